"""A table file of any format, as batches of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import polars as pl

from lexigam.errors import FileError, FormatError, InputError, MissingFileError, first_line
from lexigam.tables.delimited import open_csv
from lexigam.tables.header import find_column
from lexigam.tables.jsonl import open_jsonl
from lexigam.tables.numbers import Cells
from lexigam.tables.source import Source, TableOptions
from lexigam.tables.xlsx import open_xlsx


class Table:
    """A table file whose header has been read."""

    def __init__(self, path: Path, source: Source, options: TableOptions) -> None:
        self.path = path
        self.columns = source.schema.names()
        self._source = source
        self._options = options
        self._rows_before = 0
        self._decimals: dict[str, str] = {}

    def column(self, name: str) -> str:
        """The table's own spelling of a column name."""
        return find_column(self.path, self.columns, name)

    def batches(self, rows: int = 100_000) -> Iterator[pl.DataFrame]:
        """Frames of `rows` rows in file order. The last may be shorter, or empty if it is alone."""
        if rows < 1:
            raise InputError(f"a batch must have at least 1 row, not {rows}")
        held = pl.DataFrame(schema=self._source.schema)
        self._rows_before = 0
        try:
            for frame in self._frames():
                held = held.vstack(frame)
                while held.height >= rows:
                    yield held.head(rows)
                    held = held.slice(rows)
                    self._rows_before += rows
            if held.height or not self._rows_before:
                yield held
        finally:
            self._rows_before = 0

    def read(self) -> pl.DataFrame:
        return pl.concat(self.batches())

    def numbers(self, column: pl.Series) -> pl.Series:
        """A column of the whole table, or of the current batch, as Float64."""
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64)
        if not _is_text(column):
            raise InputError(
                f"{self.path}: column {column.name!r} holds {column.dtype}, not numbers"
            )
        text = column.cast(pl.String)
        cells = Cells(text)
        self._refuse(text, cells.no_number(), "is not a number; correct or empty the cell")
        self._refuse(text, cells.other_unit(), "is not in the same unit as the other rows")
        decimal = self._decimal(text, cells)
        self._refuse(
            text,
            cells.unreadable(decimal),
            f"is not a number with {decimal!r} as the decimal mark; "
            "use one mark in the whole column, and name it with --decimal",
        )
        values = cells.values(decimal)
        self._refuse(text, values.is_infinite(), "is too large a number")
        return values.alias(column.name)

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

    def _frames(self) -> Iterator[pl.DataFrame]:
        with _reading(self.path, self._options):
            yield from self._source.frames()

    def _decimal(self, text: pl.Series, cells: Cells) -> str:
        decimal = self._options.decimal or self._decimals.get(text.name) or cells.decimal()
        if decimal is None:
            doubtful = cells.ambiguous()
            if not doubtful.any():
                return "."
            commas = cells.digits.str.contains(",", literal=True).any()
            money = (cells.units != "%").any()
            decimal = self._file_decimal if commas or money or self._source.localised else "."
            if decimal is None:
                self._refuse(
                    text,
                    doubtful,
                    "is ambiguous; name the decimal mark with --decimal . or --decimal ,",
                )
        return self._decimals.setdefault(text.name, decimal or ".")

    @cached_property
    def _file_decimal(self) -> str | None:
        """The decimal mark on which the numeric columns at the top of the file agree."""
        top = next(self._frames(), pl.DataFrame()).head(1000)
        columns = (Cells(column) for column in top if column.dtype == pl.String)
        marks = {cells.decimal() for cells in columns if not cells.no_number().any()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _refuse(self, text: pl.Series, faulty: pl.Series, cause: str) -> None:
        if faulty.any():
            index = faulty.arg_true()[0]
            raise InputError(
                f"{self.path}, column {text.name!r}, row {self._rows_before + index + 1}: "
                f"{text[index][:60]!r} {cause}"
            )


def open_table(path: Path, needed: list[str], options: TableOptions) -> Table:
    """Open a table that must have the columns `needed`."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , not {options.decimal!r}")
    if not path.exists():
        raise MissingFileError(f"there is no file {path}")
    if not path.is_file():
        raise FileError(f"cannot read {path}: it is a folder or a device, not a file")
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        raise FormatError(
            f"cannot read {path}: the name must end in .parquet, .csv, .tsv, .jsonl or .xlsx"
        )
    with _reading(path, options):
        table = Table(path, opener(path, needed, options), options)
    for name in needed:
        table.column(name)
    return table


def _open_parquet(path: Path, needed: list[str], options: TableOptions) -> Source:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return Source(scan.collect_schema(), lambda: iter(scan.collect_batches()))


_OPENERS = {
    **dict.fromkeys([".parquet", ".pq"], _open_parquet),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], open_csv),
    **dict.fromkeys([".jsonl", ".ndjson"], open_jsonl),
    **dict.fromkeys([".xlsx", ".xlsm"], open_xlsx),
}


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


@contextmanager
def _reading(path: Path, options: TableOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FormatError(
            f"{path} is not {options.encoding} text; name its encoding with --encoding, "
            "such as windows-1252 or utf-16"
        ) from error
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or first_line(error)}") from error
    except pl.exceptions.PolarsError as error:
        raise FormatError(f"cannot read {path}: {first_line(error)}") from error
