"""CSV and TSV. The core splits the blocks that are well formed, and `Dialect` the others."""

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._warn import warn
from lexigam.errors import FormatError, InputError
from lexigam.tables.delimited_rows import IN_BAD_CELL, Dialect
from lexigam.tables.file import TableFile
from lexigam.tables.formulas import restore
from lexigam.tables.header import HEADER_ROWS, count_needed, filled, find_header, name_columns
from lexigam.tables.margins import data_rows
from lexigam.tables.source import UNREADABLE, Block, Part, Place, Source, TableOptions, read_block

_SAMPLE_LINES = 1000
# How far a cell may run past the end of its block before its quote counts as unclosed.
_LONGEST_CELL = 16 << 20


def open_csv(file: TableFile, needed: list[str], options: TableOptions) -> Source:
    origin, sample = read_sample(file, options.encoding)
    dialect, above, _ = locate_header(file, sample, needed, options.separator)
    top, *below = islice(dialect.rows(sample[len(above) :]), _SAMPLE_LINES)
    line = len(re.findall(r"\r\n?|\n", above)) + 1
    if top.fault:
        raise FormatError(f"{file}, line {line}: {top.fault}")
    header, rows = top.cells, [it.cells for it in below if filled(it.cells) and not it.fault]
    # Some programs end every row but the header with a separator.
    if len(rows) > 1 and all(row[len(header) :] == [""] for row in rows[:HEADER_ROWS]):
        header.append("")
    header = restore(pl.Series(header)).to_list()
    names = name_columns(file, header, rows, needed)
    start = Place(origin + len((above + top.text).encode()), line + top.lines)

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        # Dividing the table into parts gave the warnings, and found where it ends.
        body = _Body(file, dialect, len(header), names, may_warn=part is None)
        found = body.blocks(part.place if part and part.first_row else start, options.encoding)
        return data_rows(file, found, [header[it] for it in names], options.every_row, not part)

    schema = pl.Schema(dict.fromkeys(names.values(), pl.String()))
    return Source(schema, blocks, is_localised=dialect.separator != ",")


def read_sample(file: TableFile, encoding: str) -> tuple[int, str]:
    """The first lines, and the offset at which they start."""
    with file.open_utf8(encoding, _SAMPLE_LINES) as content:
        origin, sample = content.tell(), b"".join(islice(content, _SAMPLE_LINES)).decode()
    if re.match(r"[^\r\n]*\0", sample):
        raise FormatError(f'{file} is not {encoding} text; try `encoding="utf-16"`')
    return origin, sample


def locate_header(
    file: TableFile, sample: str, needed: list[str], given: str | None
) -> tuple[Dialect, str, int]:
    """The dialect that makes the best header, the text above it, and how many `needed` it has."""
    separators = "\t,;|" if file.format == "tsv" else ",;\t|"
    if given is not None:
        separators = "\t" if given in ("tab", r"\t") else given
        if len(separators.encode()) != 1 or separators in '"\r\n':
            raise InputError(f"`separator` must be one ASCII character or 'tab', not {given!r}")
    ranks: dict[tuple[str, str, str], tuple[int, bool, int, int]] = {}
    for separator in separators:
        rows = list(islice(Dialect(separator, separator != " ").rows(sample), HEADER_ROWS))
        if not ranks or any(filled(it.cells) for it in rows):
            top = find_header(file, [it.cells for it in rows], needed)
            (text, cells, _), above = rows[top], "".join(it.text for it in rows[:top])
            found = count_needed(cells, needed)
            ranks[separator, text, above] = (found, len(cells) > 1, -top, len(cells))
    separator, text, above = max(ranks, key=ranks.__getitem__)
    # A header like `id, text` shows that the space is part of the separator.
    is_spaced = separator in text and not re.search(re.escape(separator) + "[^ ]", text)
    return Dialect(separator, is_spaced), above, max(ranks.values())[0]


@dataclass
class _Body:
    """The rows below the header. `names` has the columns that are read, by position."""

    file: TableFile
    dialect: Dialect
    width: int
    names: dict[int, str]
    may_warn: bool

    def __post_init__(self) -> None:
        self._unnamed = [index for index in range(self.width) if index not in self.names]

    def blocks(self, place: Place, encoding: str) -> Iterator[Block]:
        """The next blocks are parsed meanwhile, in the hope that this one is clean."""
        ahead: list[Future[tuple[pl.DataFrame | None, int, int]]] = []
        with self.file.open_utf8(encoding) as content, ThreadPoolExecutor(2) as threads:
            content.seek(place.offset)
            while (block := _whole_rows(content)) or ahead:
                ahead += [threads.submit(self._parse_clean, block)] if block else []
                if len(ahead) == 3 or not block:
                    frame, size, lines = ahead.pop(0).result()
                    end = Place(place.offset + size, place.line + lines)
                    if frame is None:
                        (frame, end), ahead = self._parse_by_row(content, place, end.offset), []
                        content.seek(end.offset)
                    yield Block(place, frame)
                    place = end

    def _parse_clean(self, block: bytes) -> tuple[pl.DataFrame | None, int, int]:
        """The rows if they are clean, and the numbers of bytes and of lines."""
        separator, is_spaced = ord(self.dialect.separator), self.dialect.is_spaced
        split = None if is_spaced else _native.split_csv(block, separator, self.width)
        columns, lines, has_apostrophe = split or ([], 0, False)
        if not columns or any(columns[it].count() for it in self._unnamed):
            return None, len(block), 0
        return self._named(columns, has_apostrophe), len(block), lines

    def _parse_by_row(self, file: BinaryIO, place: Place, stop: int) -> tuple[pl.DataFrame, Place]:
        """The rows that begin before the offset `stop`, and the place after the last of them."""
        (offset, line), width = place, self.width
        text = read_block(file, stop - file.seek(offset) + _LONGEST_CELL).decode()
        rows: list[list[str | None]] = []
        for row in self.dialect.rows(text, width):
            if offset >= stop and row.fault != IN_BAD_CELL:
                break
            cells = row.cells if len(row.cells) == width or filled(row.cells) else []
            if fault := row.fault or self._fault(cells):
                rows.append([*[None] * width, f"line {line}: {fault}"])
            # A blank line is a row only in a table of one column.
            elif cells or len(row.cells) > 1 or len(self.names) == 1:
                if 0 < len(cells) < width and self.may_warn and len(cells) <= max(self.names):
                    self.may_warn, short = False, f"only {len(cells)} of {width} fields"
                    warn(f"{self.file}, line {line}: {short}; the rest of such rows is left empty")
                rows.append([it or None for it in cells] + [None] * (width + 1 - len(cells)))
            offset, line = offset + len(row.text.encode()), line + row.lines
        schema = dict.fromkeys([*map(str, range(width)), UNREADABLE], pl.String)
        columns = pl.DataFrame(rows, schema, orient="row").get_columns()
        return self._named(columns, may_be_protected=True), Place(offset, line)

    def _fault(self, cells: list[str]) -> str | None:
        if len(cells) > self.width:
            return (
                f"{len(cells)} fields, but the header has {self.width}; put quotes "
                f"around cells that hold {self.dialect.separator!r}, or give `separator`"
            )
        has_stray = self._unnamed and any(filled(cells[it : it + 1]) for it in self._unnamed)
        return "a value in a column that has no name in the header" if has_stray else None

    def _named(self, columns: list[pl.Series], may_be_protected: bool) -> pl.DataFrame:
        named = {name: columns[index] for index, name in self.names.items()}
        # A cell that starts with an apostrophe sorts before this, which is quick to rule out.
        if may_be_protected:
            named |= {name: restore(it) for name, it in named.items() if (it < "(").any()}
        return pl.DataFrame(named).hstack(columns[self.width :])


def _whole_rows(content: BinaryIO) -> bytes:
    """A block that ends outside quotes, unless its quotes are misplaced."""
    parts = [read_block(content)]
    # Several times quicker than `bytes.count`.
    marks = np.frombuffer(parts[0] if b'"' in parts[0] else b"", np.uint8)
    quotes = int(np.count_nonzero(marks == ord('"')))
    while quotes % 2 and len(parts) < 1000:
        parts.append(content.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)
