"""What the readers of all table formats share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import polars as pl

from lexigam.cells.faults import Fault
from lexigam.errors import InputError
from lexigam.tables.file import TableFile

BLOCK_BYTES = 4 << 20
UNREADABLE = "\0unreadable"
"""A column with the line and cause of each row that cannot be parsed. Its other cells are null."""


@dataclass(frozen=True)
class TableOptions:
    """How to read a table.

    With `every_row`, it is read to be copied: rows that are empty, or hold units or totals, stay.
    A line that cannot be parsed is then a row too, and the column `UNREADABLE` can be asked for.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    label_prefix: str = "__label__"
    weighted: bool = False
    every_row: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` must be . or , not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"`date_order` must be dmy, mdy or ymd, not {self.date_order!r}")


class Place(NamedTuple):
    """The start of a line in a text file."""

    offset: int = 0
    line: int = 1


class Block(NamedTuple):
    """Some rows, and the place from which reading gives them first."""

    place: Place
    frame: pl.DataFrame


Extent = tuple[Place, int, int]
"""A block without its content: its place, its rows and the memory that they take."""


class Part(NamedTuple):
    """A run of rows that can be read alone. In text, it starts `skip` rows on from `place`."""

    first_row: int
    rows: int
    size: int
    place: Place = Place()
    skip: int = 0


class Source(NamedTuple):
    """An opened table.

    Attributes:
        blocks: Reads at least the named columns, from the start or from a part.
        is_localised: Whether spreadsheets write 1234 as 1.234 in this format, in some countries.
        measure: The extents of some columns, if it can tell them without reading through.
        true_numbers: By column, the strings that stand for numbers that were not typed as text.
    """

    schema: pl.Schema
    blocks: Callable[[Part | None, list[str]], Iterator[Block]]
    is_localised: bool = False
    measure: Callable[[list[str]], list[Extent] | None] = lambda columns: None
    true_numbers: dict[str, list[str]] | None = None


def unreadable_in(frame: pl.DataFrame) -> list[Fault]:
    rows = frame[UNREADABLE].is_not_null().arg_true() if UNREADABLE in frame else pl.Series()
    return [Fault(row, UNREADABLE, frame[UNREADABLE][row]) for row in rows]


def frame_bytes(frame: pl.DataFrame) -> pl.Series:
    """About how much memory each row takes."""
    sizes, fixed = pl.zeros(frame.height, pl.Int64, eager=True), 0
    for column in frame:
        if column.dtype in (pl.String, pl.Binary):
            lengths = column.str.len_bytes() if column.dtype == pl.String else column.bin.size()
            sizes, fixed = sizes + lengths.fill_null(0), fixed + 16
        else:
            fixed += int(column.estimated_size()) // max(frame.height, 1)
    return sizes + fixed


def read_block(file: BinaryIO, size: int | None = None) -> bytes:
    """The next few megabytes, up to the end of a line."""
    # Finding the end first saves a copy.
    start = file.tell()
    end = file.seek(start + (size or BLOCK_BYTES)) + len(file.readline())
    return file.read(end - file.seek(start))


def line_blocks(file: TableFile, encoding: str, part: Part | None) -> Iterator[tuple[Place, bytes]]:
    """Blocks of whole lines, each with its place, for the formats in which a line is a row."""
    offset, line = part.place if part else Place()
    with file.open_utf8(encoding) as content:
        offset = content.seek(offset or content.tell())
        while block := read_block(content):
            yield Place(offset, line), block
            offset, line = offset + len(block), line + block.count(b"\n")
