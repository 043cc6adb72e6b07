"""From a table's cells, which may all be strings, to the types of column that a model reads."""

from typing import Literal, TypeAlias

import polars as pl

from lexigam.errors import InputError
from lexigam.tables.numbers import is_missing
from lexigam.tables.table import Fault, Table, faults_in

Kind: TypeAlias = Literal[
    "unchanged", "category", "date", "number", "number or duration", "number or date"
]

_DATE = (
    r"^\s*(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:\s*$|[ T]\d\d?:)"
)
_NO_DATE = "is no date, or an ambiguous one; write 2024-01-31"
_TRUE_OR_FALSE = r"(?i)^\s*(true|false)\s*$"
# Not 04/03/2023, which is in March or in April.
_DATE_FORMATS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d {time}{zone}" for time in ("%H:%M:%S%.f", "%H:%M") for zone in ("", "%#z")),
    *("%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),
)


def convert(table: Table, frame: pl.DataFrame, kinds: dict[str, Kind]) -> pl.DataFrame:
    """The columns under the names that `kinds` has for them. A faulty cell is an error."""
    converted, faults = convert_leniently(table, frame, kinds)
    table.refuse(faults)
    return converted


def convert_leniently(
    table: Table, frame: pl.DataFrame, kinds: dict[str, Kind]
) -> tuple[pl.DataFrame, list[Fault]]:
    columns, faults = {}, []
    for name, kind in kinds.items():
        columns[name], found = _convert(table, frame[table.column(name)], kind)
        faults += found
    return pl.DataFrame(columns), faults


def is_dates(column: pl.Series) -> bool:
    return _is_mostly(column, _DATE)


def _convert(table: Table, column: pl.Series, kind: Kind) -> tuple[pl.Series, list[Fault]]:
    is_string = column.dtype == pl.String
    if kind == "category" and is_string:
        return column.str.strip_chars().replace("", None), []
    if kind in ("unchanged", "category"):
        return column, []
    if kind == "date" or (kind == "number or date" and is_dates(column)):
        return _read_dates(column)
    if _is_mostly(column, _TRUE_OR_FALSE):
        is_flag = column.str.contains(_TRUE_OR_FALSE)
        values = (column.str.strip_chars().str.to_lowercase() == "true").set(~is_flag, None)
        others = ~is_flag & ~is_missing(column)
        return values, faults_in(column, others, "is neither true nor false")
    if kind == "number or date" and column.dtype.is_temporal():
        return column, []
    if kind == "number or duration" and column.dtype in (pl.Duration, pl.Time):
        return column, []
    return table.read_numbers(column)


def _is_mostly(column: pl.Series, pattern: str) -> bool:
    """Against the cells that could be numbers, so that missing and faulty ones have no say."""
    if column.dtype != pl.String or not (matches := column.str.contains(pattern)).any():
        return False
    return matches.sum() > (column.str.contains(r"\d") & ~matches).sum()


def _read_dates(column: pl.Series) -> tuple[pl.Series, list[Fault]]:
    """A number is none: spreadsheets, databases and our models count from different days."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column, []
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        raise InputError(f"column {column.name!r} holds {column.dtype}, not dates")
    text = column.cast(pl.String)
    dates = _dates(text)
    return dates, faults_in(text, dates.is_null() & ~is_missing(text), _NO_DATE)


def _dates(column: pl.Series) -> pl.Series:
    text = column.str.strip_chars().str.replace(" ?UTC$", "Z").str.replace(r"(\d)T", "${1} ")
    dates = pl.Series(column.name, dtype=pl.Datetime("us", "UTC")).clear(len(text))
    for format in _DATE_FORMATS:
        if dates.count() < text.count():
            parsed = text.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False)
            dates = dates.zip_with(dates.is_not_null(), parsed)
    # The formats take 04/03/23 as a day in the year 4.
    return dates.zip_with(text.str.contains(r"\d{4}"), dates.clear(len(dates)))
