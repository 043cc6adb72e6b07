"""CSV and TSV.

Polars is fast, but drops or trips over misplaced quotes and does not name lines. So it parses
the blocks that are proven well formed, and the `csv` module parses the rest.
"""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from lexigam.cli.table_formulas import restore
from lexigam.cli.table_header import HEADER_ROWS, count_needed, filled, find_header, name_columns
from lexigam.cli.table_source import Source, TableOptions, line_at, open_utf8, read_block
from lexigam.errors import FormatError, InputError, LexigamWarning

# Also bounds the memory that an unclosed quote can take.
MAX_CELL = 1 << 26
SAMPLE_ROWS = 1000


def open_csv(path: Path, needed: list[str], options: TableOptions) -> Source:
    csv.field_size_limit(MAX_CELL)
    with open_utf8(path, options.encoding) as file:
        origin = file.tell()
        lines = list(islice(_lines(file), SAMPLE_ROWS))
    if any("\0" in line for line in lines[:1]):
        raise FormatError(f"{path} is not {options.encoding} text; try --encoding utf-16")
    separator, top = _locate_header(path, lines, needed, options.separator)
    spaced = separator in lines[top] and not re.search(f"{re.escape(separator)}[^ ]", lines[top])
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=spaced)
    header = next(reader)
    start = top + reader.line_num
    rows = [row for row in reader if filled(row)]
    # Some programs end every row but the header with a separator.
    if len(rows) > 1 and all(row[len(header) :] == [""] for row in rows[: SAMPLE_ROWS // 2]):
        header.append("")
    names = name_columns(path, restore(pl.Series(header)).to_list(), rows, needed)
    offset = origin + len("".join(lines[:start]).encode())
    body = _Body(path, options.encoding, separator, spaced, header, names, offset)
    schema = pl.Schema(dict.fromkeys(names.values(), pl.String()))
    return Source(schema, body.frames, localised=separator != ",")


def _lines(file: BinaryIO) -> Iterator[str]:
    for chunk in file:
        for line in chunk.splitlines(keepends=True):
            yield line.decode()


def _locate_header(
    path: Path, lines: list[str], needed: list[str], given: str | None
) -> tuple[str, int]:
    """The separator, and the index of the line on which the header starts."""
    separators = "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",;\t|"
    if given is not None:
        separators = "\t" if given in ("tab", r"\t") else given
        if len(separators.encode()) != 1 or separators in '"\r\n':
            raise InputError(f"--separator must be one ASCII character or 'tab', not {given!r}")
    ranks = {}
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
    quotes = parts[0].count(b'"')
    while quotes % 2 and len(parts) < 1000:
        parts.append(file.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


@dataclass
class _Body:
    """The rows below the header, which start at byte `offset`."""

    path: Path
    encoding: str
    separator: str
    spaced: bool
    header: list[str]
    names: dict[int, str]
    offset: int
    warned: bool = False

    def frames(self) -> Iterator[pl.DataFrame]:
        threads = min(pl.thread_pool_size(), 8)
        with open_utf8(self.path, self.encoding) as file, ThreadPoolExecutor(threads) as pool:
            start = file.seek(self.offset)
            while any(blocks := [_whole_rows(file) for _ in range(threads)]):
                end = file.tell()
                for block, frame in zip(blocks, pool.map(self._parse_clean, blocks), strict=True):
                    if frame is None:
                        yield self._tidy(self._parse_by_row(file, start, end))
                        break
                    yield frame
                    start += len(block)
                start = file.tell()

    @property
    def _schema(self) -> pl.Schema:
        return pl.Schema({str(index): pl.String() for index in range(len(self.header))})

    def _parse_clean(self, block: bytes) -> pl.DataFrame | None:
        """None unless each row has all its cells, and quotes only around whole cells."""
        separator = rf"\x{ord(self.separator):02x}"
        quoted = '(?:"[^"]*")+' if self.separator != "\t" else r'(?:"[^"\t]*")+'
        cell = rf'(?:{quoted}|[^"{separator}\r\n]*)'
        cells = (cell if index in self.names else "" for index in range(len(self.header)))
        row = separator.join(cells)
        pattern = rf"\A(?:(?:{row})?\r?\n)*(?:{row})?\z"
        with suppress(pl.exceptions.PolarsError):
            if not self.spaced and pl.Series([block]).cast(pl.String).str.contains(pattern).item():
                # Polars takes the width, and any compression, from how its input starts.
                lead = self.separator.join(self._schema).encode() + b"\n"
                frame = pl.read_csv(lead + block, separator=self.separator, schema=self._schema)
                return self._tidy(frame)
        return None

    def _parse_by_row(self, file: BinaryIO, start: int, end: int) -> pl.DataFrame:
        """The rows that begin between two offsets. Leaves `file` after the last of them."""
        width = len(self.header)
        unnamed = [index for index in range(width) if index not in self.names]
        taken: list[str] = []

        def where() -> str:
            return f"{self.path}, line {line_at(file, start)}"

        def recorded() -> Iterator[str]:
            for line in _lines(file):
                taken.append(line)
                yield line

        file.seek(start)
        reader = csv.reader(
            recorded(), delimiter=self.separator, skipinitialspace=self.spaced, strict=True
        )
        rows = []
        while start < end:
            try:
                row = next(reader)
            except csv.Error:
                # TSV is often written with no quoting, so `"Stop" he said` is a cell.
                row = taken[0].rstrip("\r\n").split("\t")
                if self.separator != "\t" or len(taken) > 1 or taken[0].count('"') % 2:
                    raise FormatError(
                        f"{where()}: a quote is not closed at the end of its cell; "
                        'write a quote inside a quoted cell as ""'
                    ) from None
            if len(row) != width and not filled(row):
                row = [""] * width
            if len(row) > width:
                raise FormatError(
                    f"{where()}: {len(row)} fields, but the header has {width}; put quotes "
                    f"around cells that hold {self.separator!r}, or give --separator"
                )
            if len(row) < width:
                if len(row) <= max(self.names) and not self.warned:
                    self._warn(
                        f"{where()}: only {len(row)} of {width} fields; "
                        "the missing cells of such rows are read as empty"
                    )
                row += [""] * (width - len(row))
            if unnamed and any(row[index].strip() for index in unnamed):
                raise FormatError(f"{where()}: a value in a column that has no name in the header")
            if len(taken) > 1 and self.separator == "\t" and width > 1:
                self._check_merged(taken, where)
            rows.append(row)
            start += len("".join(taken).encode())
            taken.clear()
        file.seek(start)
        return pl.DataFrame(rows, schema=self._schema, orient="row")

    def _check_merged(self, lines: list[str], where: Callable[[], str]) -> None:
        if all(line.count("\t") == len(self.header) - 1 for line in lines):
            raise FormatError(
                f"{where()}: a quote is not closed on its line, and would join {len(lines)} rows"
            )

    def _warn(self, message: str) -> None:
        self.warned = True
        warnings.warn(message, LexigamWarning, stacklevel=2)

    def _tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        if len(self.names) > 1:
            blank = (pl.nth(i).str.contains(r"\S").not_().fill_null(True) for i in self.names)
            # Files joined end to end repeat their header.
            again = (pl.nth(i).eq_missing(self.header[i]) for i in self.names if self.header[i])
            frame = frame.filter(~pl.all_horizontal(blank), ~pl.all_horizontal(again))
        columns = {name: restore(frame.to_series(index)) for index, name in self.names.items()}
        return pl.DataFrame(columns).select(pl.when(pl.all() != "").then(pl.all()))
