"""Parquet and Arrow, in which Polars can go straight to a row."""

from collections.abc import Iterator
from statistics import mean, median

import polars as pl

from lexigam.tables.file import TableFile
from lexigam.tables.parquet_footer import row_groups
from lexigam.tables.source import Block, Extent, Part, Source, frame_bytes

_SAMPLES, _SAMPLE_ROWS = 8, 128


def open_columnar(file: TableFile) -> Source:
    scan = file.scan()

    def chosen(columns: list[str]) -> pl.LazyFrame:
        return scan.select(map(pl.selectors.by_name, columns))

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        rows = chosen(columns)
        if part is not None:
            rows = rows.slice(part.first_row, part.rows)
        return (Block(0, frame) for frame in rows.collect_batches())

    def extents(columns: list[str]) -> list[Extent]:
        height = scan.select(pl.len()).collect().item()
        is_local_parquet = file.format == "parquet" and not file.is_remote
        groups = row_groups(file.path, columns) if is_local_parquet else None
        starts = range(0, height, max(_SAMPLE_ROWS, -(-height // _SAMPLES)))
        samples = (
            chosen(columns).slice(it, _SAMPLE_ROWS).collect(engine="streaming") for it in starts
        )
        row_bytes = [int(frame_bytes(it).sum()) // max(it.height, 1) for it in samples] or [0]
        if groups is None or sum(rows for rows, _ in groups) != height:
            return [Extent(0, height, height * int(mean(row_bytes)))]
        # Repeated values are stored once, so a group can take more than its stated size.
        return [Extent(0, rows, max(size, rows * int(median(row_bytes)))) for rows, size in groups]

    return Source(scan.collect_schema(), blocks, extents=extents)
