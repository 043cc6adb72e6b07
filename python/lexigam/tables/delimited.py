"""CSV and TSV.

Polars parses the blocks that are well formed. The `csv` module, which is slower but lets us
name the line of a fault, parses the rest.
"""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import BinaryIO

import polars as pl

from lexigam.errors import FormatError, InputError, LexigamWarning
from lexigam.tables.delimited_clean import count_quotes, parse_clean
from lexigam.tables.delimited_lines import RowLines, read_lines
from lexigam.tables.file import TableFile
from lexigam.tables.formulas import restore
from lexigam.tables.header import HEADER_ROWS, count_needed, filled, find_header, name_columns
from lexigam.tables.margins import is_units, without_total
from lexigam.tables.source import (
    Block,
    LineNumbers,
    Part,
    Source,
    TableOptions,
    line_at,
    mark_unreadable,
    read_block,
)

# Also bounds the memory that an unclosed quote can take.
MAX_CELL = 1 << 26
SAMPLE_LINES = 1000
_BAD_QUOTE = 'a quote is not closed at the end of its cell; inside quotes, write " as ""'


def open_csv(
    path: TableFile, needed: list[str], options: TableOptions, lines_at: LineNumbers
) -> Source:
    csv.field_size_limit(MAX_CELL)
    with path.open_utf8(options.encoding, SAMPLE_LINES) as file:
        origin = file.tell()
        lines = list(islice(read_lines(file), SAMPLE_LINES))
    if any("\0" in line for line in lines[:1]):
        raise FormatError(f"{path} is not {options.encoding} text; try --encoding utf-16")
    try:
        separator, top = _locate_header(path, lines, needed, options.separator)
        # A header like `id, text` shows that the space is part of the separator.
        spaced = separator in lines[top] and not re.search(
            re.escape(separator) + "[^ ]", lines[top]
        )
        reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=spaced)
        header = next(reader)
        start = top + reader.line_num
        rows = [row for row in reader if filled(row)]
    except csv.Error as error:
        raise FormatError(f"cannot read {path}: {error}") from error
    if start > top + 1:
        try:
            next(csv.reader(lines[top:], delimiter=separator, skipinitialspace=spaced, strict=True))
        except csv.Error:
            raise FormatError(f"{path}, line {top + 1}: {_BAD_QUOTE}") from None
    # Some programs end every row but the header with a separator.
    if len(rows) > 1 and all(row[len(header) :] == [""] for row in rows[:HEADER_ROWS]):
        header.append("")
    names = name_columns(path, restore(pl.Series(header)).to_list(), rows, needed)
    if rows and is_units(path, next(csv.reader(lines[start : start + 1], delimiter=separator))):
        start += 1
    offset = origin + len("".join(lines[:start]).encode())
    body = _Body(path, options.encoding, separator, spaced, header, names, lines_at)

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        if part is None:
            return without_total(path, body.blocks(offset))
        # Dividing the table gave the warnings, and left a row of totals out of every part.
        return replace(body, warned={"short", "repeated"}).blocks(part.offset or offset)

    schema = pl.Schema(dict.fromkeys(names.values(), pl.String()))
    return Source(
        schema, blocks, localised=separator != ",", is_divisible=path.is_plain(options.encoding)
    )


def _locate_header(
    path: TableFile, lines: list[str], needed: list[str], given: str | None
) -> tuple[str, int]:
    """The separator, and the index of the line on which the header starts."""
    separators = "\t,;|" if path.format == "tsv" else ",;\t|"
    if given is not None:
        separators = "\t" if given in ("tab", r"\t") else given
        if len(separators.encode()) != 1 or separators in '"\r\n':
            raise InputError(f"--separator must be one ASCII character or 'tab', not {given!r}")
    ranks: dict[tuple[str, int], tuple[int, bool, int, int]] = {}
    for separator in separators:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        rows, starts = [], [0]
        for row in islice(reader, HEADER_ROWS):
            rows.append(row)
            starts.append(reader.line_num)
        if any(map(filled, rows)) or not ranks:
            top = find_header(path, rows, needed)
            found = count_needed(rows[top], needed)
            ranks[separator, starts[top]] = (found, len(rows[top]) > 1, -top, len(rows[top]))
    return max(ranks, key=ranks.__getitem__)


def _whole_rows(file: BinaryIO) -> bytes:
    """A block that ends outside quotes, unless its quotes are misplaced."""
    parts = [read_block(file)]
    quotes = count_quotes(parts[0])
    while quotes % 2 and len(parts) < 1000:
        parts.append(file.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


class _QuoteError(csv.Error):
    """After one, it is in doubt where the next row starts."""


@dataclass
class _Body:
    """The rows below the header."""

    path: TableFile
    encoding: str
    separator: str
    spaced: bool
    header: list[str]
    names: dict[int, str]
    lines_at: LineNumbers
    warned: set[str] = field(default_factory=set)

    def blocks(self, offset: int) -> Iterator[Block]:
        threads = min(pl.thread_pool_size(), 8)
        with self.path.open_utf8(self.encoding) as file, ThreadPoolExecutor(threads) as pool:
            start = file.seek(offset)
            ahead: deque[tuple[int, Future[pl.DataFrame | None]]] = deque()
            while True:
                while len(ahead) <= threads and (block := _whole_rows(file)):
                    ahead.append((file.tell(), pool.submit(self._parse_clean, block)))
                if not ahead:
                    return
                end, parsed = ahead.popleft()
                frame = parsed.result()
                if frame is None:
                    position = file.tell()
                    frame = self._parse_by_row(file, start, end)
                    if file.tell() == end:
                        file.seek(position)
                    else:
                        # The last row ran on, so the blocks ahead were cut in the wrong places.
                        end = file.tell()
                        ahead.clear()
                yield Block(start, self._tidy(frame))
                start = end

    @cached_property
    def _schema(self) -> pl.Schema:
        return pl.Schema({str(index): pl.String() for index in range(len(self.header))})

    @cached_property
    def _unnamed(self) -> list[int]:
        return [index for index in range(len(self.header)) if index not in self.names]

    def _parse_clean(self, block: bytes) -> pl.DataFrame | None:
        frame = None if self.spaced else parse_clean(block, self.separator, self._schema)
        if frame is None or any(frame.to_series(index).count() for index in self._unnamed):
            return None
        return frame

    def _parse_by_row(self, file: BinaryIO, start: int, end: int) -> pl.DataFrame:
        """The rows that begin between two offsets. Leaves `file` after the last of them."""
        width, origin, lines_before = len(self.header), file.seek(start), 0
        lines = RowLines(file)
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=True
        )

        def place(later: int = 0) -> str:
            return f"line {line_at(file, origin, self.lines_at) + lines_before + later}"

        rows: list[list[str]] = []
        faults: dict[int, str] = {}
        while start < end:
            try:
                row = self._next_row(reader, lines.taken)
            except _QuoteError as error:
                lines.take_spoilt(self.separator)
                for later in range(len(lines.taken)):
                    cause = f"may be part of the cell that starts on {place()}" if later else error
                    faults[len(rows)] = f"{place(later)}: {cause}"
                    rows.append([""] * width)
            except csv.Error as error:
                faults[len(rows)] = f"{place()}: {error}"
                rows.append([""] * width)
            else:
                if row and len(row) <= max(self.names) and self._first_time("short"):
                    _warn(
                        f"{self.path}, {place()}: only {len(row)} of {width} fields; the missing "
                        "cells of such rows are read as empty"
                    )
                rows.append(row + [""] * (width - len(row)))
            start += len("".join(lines.taken).encode())
            lines_before += len(lines.taken)
            lines.taken.clear()
        file.seek(start)
        frame = pl.DataFrame(rows, schema=self._schema, orient="row")
        return mark_unreadable(frame, faults)

    def _next_row(self, reader: Iterator[list[str]], lines: list[str]) -> list[str]:
        """The next row, with no more cells than the header. `reader` adds its text to `lines`."""
        width, tabs = len(self.header), self.separator == "\t"
        try:
            row = next(reader)
        except csv.Error:
            if not tabs or len(lines) > 1 or lines[0].count('"') % 2:
                raise _QuoteError(_BAD_QUOTE) from None
            # TSV is often written with no quoting, so `"Stop" he said` is a cell.
            row = lines[0].rstrip("\r\n").split("\t")
        if tabs and len(lines) > 1 and all(line.count("\t") == width - 1 > 0 for line in lines):
            raise _QuoteError(
                f"a quote is not closed on its line, and would join {len(lines)} rows"
            )
        if len(row) != width and not filled(row):
            return []
        if len(row) > width:
            raise csv.Error(
                f"{len(row)} fields, but the header has {width}; put quotes "
                f"around cells that hold {self.separator!r}, or give --separator"
            )
        if any(filled(row[index : index + 1]) for index in self._unnamed):
            raise csv.Error("a value in a column that has no name in the header")
        return row

    def _first_time(self, warning: str) -> bool:
        first = warning not in self.warned
        self.warned.add(warning)
        return first

    def _tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        if len(self.names) > 1:
            frame = self._data_rows(frame)
        columns = {}
        for index, name in self.names.items():
            column = frame.to_series(index)
            # Both an empty cell and one that starts with an apostrophe sort before this.
            if (column < "(").any():
                column = restore(column).replace("", None)
            columns[name] = column
        return pl.DataFrame(columns).hstack(frame[:, len(self.header) :].get_columns())

    def _data_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without empty rows, or the headers of files that were joined end to end."""
        first = frame.to_series()
        # The first column alone usually shows that there are none.
        if ((first >= "!") & (first < "~") & (first != self.header[0])).sum() == len(first):
            return frame
        cells = [pl.nth(index).fill_null("") for index in range(frame.width)]
        blank = [cell.str.strip_chars_start() == "" for cell in cells]
        repeated = [cell == name for cell, name in zip(cells, self.header, strict=False)]
        data = frame.filter(~pl.all_horizontal(repeated))
        if data.height < frame.height and self._first_time("repeated"):
            _warn(f"{self.path}: rows that repeat the header are left out")
        return data.filter(~pl.all_horizontal(blank))


def _warn(message: str) -> None:
    warnings.warn(message, LexigamWarning, stacklevel=2)
