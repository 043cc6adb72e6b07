"""Parquet and Arrow, in which Polars can go straight to a row."""

from collections.abc import Iterator

import polars as pl

from lexigam.tables.file import TableFile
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

    def extent(columns: list[str]) -> Extent:
        """Polars does not tell the sizes of row groups, so those of the rows are sampled."""
        height = scan.select(pl.len()).collect().item()
        starts = range(0, height, max(_SAMPLE_ROWS, -(-height // _SAMPLES)))
        size = rows = 0
        for start in starts:
            sample = chosen(columns).slice(start, _SAMPLE_ROWS).collect(engine="streaming")
            size, rows = size + int(frame_bytes(sample).sum()), rows + sample.height
        size = size * height // max(rows, 1)
        if not file.is_remote and len(columns) == len(schema):
            size = max(size, file.path.stat().st_size)
        return Extent(0, height, size)

    schema = scan.collect_schema()
    return Source(schema, blocks, extent=extent)
