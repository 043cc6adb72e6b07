"""Parquet and Arrow, in which Polars can go straight to a row."""

from collections.abc import Iterator

import polars as pl

from lexigam.tables.file import TableFile
from lexigam.tables.source import Block, Extent, Part, Place, Source, frame_bytes

_SAMPLES, _SAMPLE_ROWS = 8, 128
_SMALL_FILE = 1 << 20


def open_columnar(file: TableFile) -> Source:
    scan = file.scan()

    def chosen(columns: list[str], first: int, rows: int | None) -> pl.LazyFrame:
        return scan.select(map(pl.selectors.by_name, columns)).slice(first, rows)

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        rows = chosen(columns, part.first_row, part.rows) if part else chosen(columns, 0, None)
        return (Block(Place(), frame) for frame in rows.collect_batches())

    def measure(columns: list[str]) -> list[Extent] | None:
        height = scan.select(pl.len()).collect().item()
        starts = range(0, height + 1, max(_SAMPLE_ROWS, height // _SAMPLES + 1))
        rows = (chosen(columns, it, _SAMPLE_ROWS).collect(engine="streaming") for it in starts)
        sizes = frame_bytes(pl.concat(rows))
        size = height * int(sizes.sum()) // max(len(sizes), 1)
        # A file that is larger than its samples suggest may have long texts between them.
        is_explained = file.is_remote or _SMALL_FILE < file.path.stat().st_size < size
        return [(Place(), height, size)] if is_explained else None

    return Source(scan.collect_schema(), blocks, measure=measure)
