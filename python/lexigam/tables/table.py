"""A table file of any format, as batches of rows."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lexigam.errors import FileError, FormatError, InputError, MissingFileError
from lexigam.tables.file import TableFile
from lexigam.tables.header import find_column, fold
from lexigam.tables.numbers import Cells
from lexigam.tables.source import (
    UNREADABLE,
    Block,
    Extent,
    LineNumbers,
    Part,
    Source,
    TableOptions,
    frame_bytes,
)

_PLAIN_NUMBER = r"^-?[0-9]{1,20}(?:\.[0-9]+)?$"


class Fault(NamedTuple):
    """What is wrong with a row, which is counted from 0 within its batch.

    The column is `UNREADABLE` for a line that cannot be parsed.
    """

    row: int
    column: str | None
    cause: str


class Layout(NamedTuple):
    """What takes a whole table to find out, and so is handed to the readers of its parts."""

    schema: pl.Schema
    decimals: dict[str, str]
    units: dict[str, str]
    lines_at: LineNumbers


def faults_in(cells: pl.Series, faulty: pl.Series, cause: str) -> list[Fault]:
    rows = faulty.fill_null(False).arg_true()
    values = cells.gather(rows).cast(pl.String).str.head(60).fill_null("")
    return [
        Fault(row, cells.name, f"{value!r} {cause}")
        for row, value in zip(rows, values, strict=True)
    ]


def unreadable_in(frame: pl.DataFrame) -> list[Fault]:
    if UNREADABLE not in frame.columns:
        return []
    causes = frame[UNREADABLE]
    return [Fault(row, UNREADABLE, causes[row]) for row in causes.is_not_null().arg_true()]


class Table:
    """A table file whose header has been read.

    A line that cannot be parsed is an error, unless the table `is_lenient`. Then it is a row of
    nulls, and the column `UNREADABLE` can be asked for.
    """

    def __init__(
        self,
        file: TableFile,
        source: Source,
        options: TableOptions,
        layout: Layout,
        is_lenient: bool,
    ) -> None:
        self.file = file
        stored = set(map(fold, source.schema))
        self._partitions = {
            name: value for name, value in file.partitions.items() if fold(name) not in stored
        }
        self.schema = pl.Schema({**source.schema, **dict.fromkeys(self._partitions, pl.String())})
        self.columns = self.schema.names()
        self._source = source
        self._options = options
        self._rows_before = 0
        self._decimals, self._lines_at = dict(layout.decimals), layout.lines_at
        self._units, self._is_lenient = dict(layout.units), is_lenient

    def column(self, name: str) -> str:
        """The table's own spelling of a column name."""
        return name if name in self.schema else find_column(self.file, self.columns, name)

    def frames(
        self, columns: list[str] | None = None, part: Part | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows in order, in frames of whatever size the format gives."""
        skip, left = (0, None) if part is None else (part.skip, part.rows)
        blocks = self._blocks(columns or self.columns, part)
        while left != 0 and (block := next(blocks, None)):
            frame = block.frame.slice(skip, left)
            skip = max(0, skip - block.frame.height)
            left = None if left is None else left - frame.height
            yield frame
        if left:
            raise FormatError(f"{self.file} has fewer rows than it had a moment ago")

    def batches(self, rows: int = 100_000) -> Iterator[pl.DataFrame]:
        """Frames of `rows` rows in file order. The last may be shorter, or empty if it is alone."""
        if rows < 1:
            raise InputError(f"a batch must have at least 1 row, not {rows}")
        held = pl.DataFrame(schema=self.schema)
        self._rows_before = 0
        try:
            for frame in self.frames():
                held = held.vstack(frame)
                while held.height >= rows:
                    yield held.head(rows)
                    held = held.slice(rows)
                    self._rows_before += rows
            if held.height or not self._rows_before:
                yield held
        finally:
            self._rows_before = 0

    def read(self, columns: list[str] | None = None) -> pl.DataFrame:
        empty = pl.DataFrame(schema=self.schema)[:, columns or self.columns]
        return pl.concat([empty, *self.frames(columns)])

    def divide(self, columns: list[str], max_rows: int, max_bytes: int) -> list[Part]:
        """Parts within both limits, or one part if the file can be read only from its start."""
        parts = [Part(0, 0, 0)]
        for offset, rows, size in self._extents(columns):
            row_bytes, done = max(1, size // max(rows, 1)), 0
            while done < rows:
                last, room = parts[-1], rows - done
                if self._source.is_divisible:
                    room = min(room, max_rows - last.rows, (max_bytes - last.size) // row_bytes)
                if room <= 0 and last.rows:
                    skip = 0 if self._source.extents else done
                    parts.append(Part(last.first_row + last.rows, 0, 0, offset, skip))
                    continue
                room = max(room, 1)
                parts[-1] = last._replace(rows=last.rows + room, size=last.size + room * row_bytes)
                done += room
        return parts

    def layout(self, numeric: list[str]) -> Layout:
        """With the decimal marks of the `numeric` columns, each decided from the whole column.

        Their units are those of the first rows.
        """
        names = [name for name in numeric if _is_text(self.schema[name])]
        marks = dict.fromkeys(names, self._options.decimal or ".")
        undecided = [] if self._options.decimal else names.copy()
        doubts: dict[str, InputError] = {}
        frames = self.frames(names)
        while undecided and (frame := next(frames, None)) is not None:
            for name in undecided.copy():
                text = frame[name].cast(pl.String)
                if not text.str.contains("[.,]").any():
                    continue
                cells = Cells(text)
                if mark := cells.decimal():
                    marks[name] = mark
                    undecided.remove(name)
                    doubts.pop(name, None)
                elif cells.ambiguous().any():
                    try:
                        marks[name] = self._assumed_decimal(text, cells)
                    except InputError as error:
                        doubts.setdefault(name, error)
            self._rows_before += frame.height
        self._rows_before = 0
        for doubt in doubts.values():
            raise doubt
        units = {name: Cells(self._top[name].cast(pl.String)).unit() for name in names}
        known = {name: unit for name, unit in units.items() if unit is not None}
        return Layout(self._source.schema, marks, known, self._lines_at)

    def numbers(self, column: pl.Series) -> pl.Series:
        """A column of the whole table, or of the current batch, as Float64."""
        values, faults = self.read_numbers(column)
        self.refuse(faults)
        return values

    def read_numbers(self, column: pl.Series) -> tuple[pl.Series, list[Fault]]:
        """The column as Float64, and the rows in which that value must not be used."""
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64), []
        if not _is_text(column.dtype):
            raise InputError(
                f"{self.file}: column {column.name!r} holds {column.dtype}, not numbers"
            )
        text = column.cast(pl.String)
        known = self._options.decimal or self._decimals.get(text.name)
        unit = self._units.get(text.name)
        if known == "." and unit != "%" and text.str.contains(_PLAIN_NUMBER).all():
            return text.cast(pl.Float64), []
        cells = Cells(text)
        decimal = known or cells.decimal()
        if decimal is None and cells.ambiguous().any():
            decimal = self._assumed_decimal(text, cells)
        if decimal is not None:
            self._decimals[text.name] = decimal
        decimal = decimal or "."
        if not unit:
            # Where the first rows had no unit, a currency may follow, but not a percent.
            unit = cells.unit() if unit is None else cells.currency()
        values = cells.values(decimal).alias(column.name)
        return values, [
            *faults_in(text, cells.no_number(), "is not a number; correct or empty the cell"),
            *faults_in(text, cells.other_unit(unit), "is not in the same unit as the other rows"),
            *faults_in(
                text,
                cells.unreadable(decimal),
                f"is not a number with {decimal!r} as the decimal mark; "
                "use one mark in the whole column, and name it with --decimal",
            ),
            *faults_in(text, values.is_infinite(), "is too large a number"),
        ]

    def is_numeric(self, column: pl.Series) -> bool:
        """Whether a column is numbers rather than categories or codes."""
        if column.dtype != pl.String:
            return column.dtype.is_numeric()
        cells = Cells(column.unique())
        if cells.digits.str.contains("^0[0-9]").any():
            return False
        # A stray word among many numbers is for `numbers` to name, not a reason for categories.
        words = int(cells.no_number().sum())
        return cells.digits.count() - words > 10 * words

    def describe(self, fault: Fault, rows_before: int) -> str:
        if fault.column == UNREADABLE:
            return f"{self.file}, {fault.cause}"
        column = "" if fault.column is None else f", column {fault.column!r}"
        return f"{self.file}{column}, row {rows_before + fault.row + 1}: {fault.cause}"

    def refuse(self, faults: list[Fault]) -> None:
        """Name the first of the faults in the whole table, or in the current batch."""
        if faults:
            raise InputError(self.describe(faults[0], self._rows_before))

    def _blocks(self, columns: list[str], part: Part | None = None) -> Iterator[Block]:
        stored = [name for name in columns if name not in self._partitions]
        added = [pl.lit(value, pl.String).alias(name) for name, value in self._partitions.items()]
        with self.file.reading(self._options.encoding):
            for offset, frame in self._source.blocks(part, stored or self.columns[:1]):
                if not self._is_lenient and (faults := unreadable_in(frame)):
                    raise FormatError(self.describe(faults[0], 0))
                if UNREADABLE in columns and UNREADABLE not in frame.columns:
                    frame = frame.with_columns(pl.lit(None, pl.String).alias(UNREADABLE))
                yield Block(offset, (frame.with_columns(added) if added else frame)[:, columns])

    def _extents(self, columns: list[str]) -> Iterator[Extent]:
        if self._source.extents is None:
            for offset, frame in self._blocks(columns):
                yield Extent(offset, frame.height, int(frame_bytes(frame).sum()))
        else:
            with self.file.reading():
                yield from self._source.extents(
                    [it for it in columns if it not in self._partitions]
                )

    def _assumed_decimal(self, text: pl.Series, cells: Cells) -> str:
        """For a column whose own values leave it open."""
        commas = cells.digits.str.contains(",", literal=True).any()
        money = (cells.units != "%").any()
        decimal = self._file_decimal if commas or money or self._source.localised else "."
        if decimal is None:
            cause = "is ambiguous; name the decimal mark with --decimal . or --decimal ,"
            self.refuse(faults_in(text, cells.ambiguous(), cause))
        return decimal or "."

    @cached_property
    def _top(self) -> pl.DataFrame:
        return next(self.frames(), pl.DataFrame(schema=self.schema)).head(1000)

    @cached_property
    def _file_decimal(self) -> str | None:
        """The decimal mark on which the numeric columns at the top of the file agree."""
        columns = (Cells(column) for column in self._top if column.dtype == pl.String)
        marks = {cells.decimal() for cells in columns if not cells.no_number().any()} - {None}
        return marks.pop() if len(marks) == 1 else None


def open_table(
    file: TableFile | Path,
    needed: list[str],
    options: TableOptions,
    layout: Layout | None = None,
    *,
    is_lenient: bool = False,
) -> Table:
    """Open a table that must have the columns `needed`."""
    file = file if isinstance(file, TableFile) else TableFile(str(file))
    check_readable(file)
    partitions = set(map(fold, file.partitions))
    stored = [name for name in needed if fold(name) not in partitions]
    layout = layout or Layout(pl.Schema(), {}, {}, {})
    with file.reading(options.encoding):
        source = _open_source(file, stored, options, layout)
    table = Table(file, source, options, layout, is_lenient)
    for name in needed:
        table.column(name)
    return table


def check_readable(file: TableFile) -> None:
    if not file.is_remote and not file.path.exists():
        raise MissingFileError(f"there is no file {file}")
    if not file.is_remote and not file.path.is_file():
        raise FileError(f"cannot read {file}: it is a folder or a device, not a file")
    if file.format is None:
        raise FormatError(
            f"cannot read {file}: the name must end in .parquet, .csv, .tsv, .jsonl or .xlsx"
        )


def _open_source(
    file: TableFile, needed: list[str], options: TableOptions, layout: Layout
) -> Source:
    """Each reader is imported when needed, as some of them load NumPy or calamine."""
    if file.format in ("csv", "tsv"):
        from lexigam.tables.delimited import open_csv

        return open_csv(file, needed, options, layout.lines_at)
    if file.format == "jsonl":
        from lexigam.tables.jsonl import open_jsonl

        return open_jsonl(file, options, layout.schema, layout.lines_at)
    if file.format == "fasttext":
        from lexigam.tables.fasttext import open_fasttext

        return open_fasttext(file, needed, options)
    if file.format == "xlsx":
        from lexigam.tables.xlsx import open_xlsx

        return open_xlsx(file, needed, options)
    from lexigam.tables.columnar import open_columnar

    return open_columnar(file)


def _is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)
