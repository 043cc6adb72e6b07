"""fastText's format as a table: each line is a text, with any labels among its words."""

from collections.abc import Iterator

import polars as pl

from lexigam.tables.file import TableFile
from lexigam.tables.source import Block, Part, Source, TableOptions, line_blocks


def open_fasttext(file: TableFile, needed: list[str], options: TableOptions) -> Source:
    """The columns are `labels` and the text, which takes the first name that is `needed`."""
    # Here, as every other format would pay for importing StarSpace.
    from lexigam.space.training_files import parse_lines

    name = next((it for it in needed if it != "labels"), "text")

    def parse(lines: pl.Series) -> pl.DataFrame:
        frame = lines.str.strip_suffix("\r").to_frame("line").lazy()
        rows = parse_lines(frame, "tag", options.label_prefix, options.weighted)
        return rows.select(pl.col("text").alias(name), "labels").collect()

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        for place, block in line_blocks(file, options.encoding, part):
            lines = pl.Series([block.decode().removesuffix("\n")]).str.split("\n")
            yield Block(place, parse(lines.explode(empty_as_null=False)))

    return Source(parse(pl.Series(dtype=pl.String)).schema, blocks)
