"""What the readers of all table formats share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, TypeAlias

import polars as pl

from lexigam.errors import InputError

BLOCK_BYTES = 4 << 20

UNREADABLE = "\0unreadable"
"""A column that a block has if some of its rows cannot be parsed: the line and cause of each.
Their other cells are null."""

LineNumbers: TypeAlias = dict[int, int]
"""Of some offsets in a text file, so that naming a line does not take reading all before it."""


@dataclass(frozen=True)
class TableOptions:
    """The options --encoding, --separator, --decimal, --sheet, --label-prefix and --weighted."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    label_prefix: str = "__label__"
    weighted: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , not {self.decimal!r}")


class Block(NamedTuple):
    """Some rows, and the offset in a text file from which reading gives them first."""

    offset: int
    frame: pl.DataFrame


class Extent(NamedTuple):
    """A block without its content: `size` is the memory that it takes."""

    offset: int
    rows: int
    size: int


class Part(NamedTuple):
    """A run of rows that can be read without those before it: `skip` rows on from `offset`."""

    first_row: int
    rows: int
    size: int
    offset: int = 0
    skip: int = 0


@dataclass(frozen=True)
class Source:
    """An opened table.

    Attributes:
        blocks: Reads at least the named columns, from the start or from a part's offset.
        localised: Whether the format is one in which spreadsheets write 1234 as 1.234 in some
            countries.
        extents: Measures some columns, if that needs no reading through. Then `blocks` gives
            exactly a part's rows.
        is_divisible: Whether a later part costs no more to read than the first.
    """

    schema: pl.Schema
    blocks: Callable[[Part | None, list[str]], Iterator[Block]]
    localised: bool = False
    extents: Callable[[list[str]], list[Extent]] | None = None
    is_divisible: bool = True


def mark_unreadable(frame: pl.DataFrame, faults: dict[int, str]) -> pl.DataFrame:
    """`faults` has the line and the cause, by row."""
    if not faults:
        return frame
    causes = pl.Series(UNREADABLE, dtype=pl.String).clear(frame.height)
    return frame.hstack([causes.scatter(list(faults), list(faults.values()))])


def frame_bytes(frame: pl.DataFrame) -> pl.Series:
    """About how much memory each row takes."""
    sizes = pl.zeros(frame.height, pl.Int64, eager=True)
    fixed = 0
    for column in frame:
        if column.dtype in (pl.String, pl.Binary):
            lengths = column.str.len_bytes() if column.dtype == pl.String else column.bin.size()
            sizes += lengths.fill_null(0)
            fixed += 16
        else:
            fixed += int(column.estimated_size()) // max(frame.height, 1)
    return sizes + fixed


def read_block(file: BinaryIO) -> bytes:
    """The next few megabytes, up to the end of a line."""
    # Finding the end first saves a copy.
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    size = BLOCK_BYTES + len(file.readline())
    file.seek(start)
    return file.read(size)


def line_at(file: BinaryIO, offset: int, known: LineNumbers) -> int:
    """The number of the line that starts at `offset`, which is added to `known`."""
    if offset not in known:
        position = file.tell()
        line = known.get(file.seek(max((it for it in known if it < offset), default=0)), 1)
        while (left := offset - file.tell()) > 0 and (block := read_block(file)[:left]):
            line += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
        file.seek(position)
        known[offset] = line
    return known[offset]
