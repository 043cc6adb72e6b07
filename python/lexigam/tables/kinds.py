"""From a table's cells, which may all be strings, to the types of column that a model reads."""

from typing import Literal, TypeAlias

import polars as pl

from lexigam.tables.table import Fault, Table, faults_in

Kind: TypeAlias = Literal["unchanged", "number", "category", "number or date"]

_ISO_DATE = r"^\s*\d{4}-\d\d-\d\d"
_TRUE_OR_FALSE = r"(?i)^\s*(true|false)\s*$"
_ISO_FORMATS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%dT{time}{zone}" for time in ("%H:%M:%S%.f", "%H:%M") for zone in ("", "%#z")),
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


def is_iso_dates(column: pl.Series) -> bool:
    return _is_mostly(column, _ISO_DATE)


def _convert(table: Table, column: pl.Series, kind: Kind) -> tuple[pl.Series, list[Fault]]:
    is_string = column.dtype == pl.String
    if kind == "category" and is_string:
        return column.str.strip_chars().replace("", None), []
    if kind in ("unchanged", "category"):
        return column, []
    if _is_mostly(column, _TRUE_OR_FALSE):
        others = ~column.str.contains(_TRUE_OR_FALSE)
        values = column.str.strip_chars().str.to_lowercase() == "true"
        return values, faults_in(column, others, "is neither true nor false")
    if kind == "number or date" and is_iso_dates(column):
        dates = _dates(column)
        others = dates.is_null() & (column.str.strip_chars() != "")
        return dates, faults_in(column, others, "is not an ISO date, such as 2024-01-31")
    if kind == "number or date" and column.dtype.is_temporal():
        return column, []
    return table.read_numbers(column)


def _is_mostly(column: pl.Series, pattern: str) -> bool:
    """By majority, so that one faulty cell does not condemn all the others."""
    return column.dtype == pl.String and 2 * column.str.contains(pattern).sum() > column.count()


def _dates(column: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars().str.replace(" ?UTC$", "Z").str.replace(" ", "T")
    parsed = (
        text.str.to_datetime(it, time_unit="us", time_zone="UTC", strict=False)
        for it in _ISO_FORMATS
    )
    return column.to_frame().select(pl.coalesce(parsed)).to_series()
