"""What the readers of all table formats share."""

import codecs
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from lexigam.errors import InputError

BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class TableOptions:
    """The options --encoding, --separator, --decimal and --sheet."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Source:
    """An opened table. Each call of `frames` reads it from the start, in pieces of any size."""

    schema: pl.Schema
    frames: Callable[[], Iterator[pl.DataFrame]]
    # Whether the format is one in which spreadsheets write 1234 as 1.234 in some countries.
    localised: bool = False


def open_utf8(path: Path, encoding: str) -> BinaryIO:
    """The file's text as UTF-8, placed after any byte-order mark."""
    try:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            file: BinaryIO = path.open("rb")
        else:
            file = io.BytesIO(path.read_bytes().decode(encoding).encode())
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown; try windows-1252") from None
    if file.read(3) != codecs.BOM_UTF8:
        file.seek(0)
    return file


def read_block(file: BinaryIO) -> bytes:
    """The next few megabytes, up to the end of a line."""
    return file.read(BLOCK_BYTES) + file.readline()


def line_at(file: BinaryIO, offset: int) -> int:
    """The number of the line that starts at `offset`. It rereads the file, so is for messages."""
    position = file.tell()
    file.seek(0)
    line = 1
    while file.tell() < offset:
        left = offset - file.tell()
        block = read_block(file)[:left]
        line += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
    file.seek(position)
    return line
