"""From a table's cells, which may all be strings, to the types of column that a model reads."""

from dataclasses import dataclass, field

import polars as pl

from lexigam.errors import InputError
from lexigam.protocol import Role
from lexigam.tables.dates import DATE, UNORDERED, orders_shown, read_dates
from lexigam.tables.faults import Fault, faults_in
from lexigam.tables.numbers import Cells, is_missing

_TRUE_OR_FALSE = r"(?i)^\s*(true|false)\s*$"
_PLAIN_NUMBER = r"^-?[0-9]{1,20}(?:\.[0-9]+)?$"


@dataclass
class Notation:
    """How a column writes its numbers or dates, as far as its cells have shown it.

    It `is_doubtful` if it has a number that could have either decimal mark.
    """

    decimal: str | None = None
    date_orders: set[str] = field(default_factory=set)
    unit: str | None = None
    is_doubtful: bool = False

    def learn(self, text: pl.Series, is_localised: bool) -> bool:
        """Takes in the column's next cells, and returns whether it needs no more."""
        self.date_orders = self.date_orders or orders_shown(text)
        if is_dates(text):
            return bool(self.date_orders) or not text.str.contains(UNORDERED).any()
        if self.unit is None:
            self.unit = Cells(text.drop_nulls().head(1000)).unit()
        if self.decimal is None and text.str.contains("[.,]").any():
            cells = Cells(text)
            self.decimal = cells.decimal()
            self.is_doubtful |= cells.doubtful(is_localised).any()
        return self.decimal is not None and self.unit is not None


def is_dates(column: pl.Series) -> bool:
    return _is_mostly(column, DATE)


def convert(column: pl.Series, role: Role, notation: Notation) -> tuple[pl.Series, list[Fault]]:
    """The column as a model takes it, and the rows in which its value must not be used."""
    if role in ("offset", "exposure"):
        column, faults = convert(column, "number", notation)
        values = column.cast(pl.Float64).fill_nan(None)
        faults += faults_in(values, values.is_null(), "is no value, and one is needed")
        is_low = (values <= 0) & (role == "exposure")
        return column, faults + faults_in(values, is_low, "is no exposure, which is over 0")
    dtype = column.dtype
    is_date, is_duration = dtype in (pl.Date, pl.Datetime), dtype in (pl.Duration, pl.Time)
    if role in ("text", "category") or (is_date and "date" in role):
        return column, []
    if "number" in role and (is_duration or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        return column if is_duration else column.cast(pl.Float64), []
    if is_date or dtype.is_nested() or dtype in (pl.Duration, pl.Binary):
        wanted = "dates" if role == "date" else "numbers"
        raise InputError(f"column {column.name!r} holds {dtype}, not {wanted}")
    text = column.cast(pl.String)
    if role == "date" or (role == "number or date" and is_dates(text)):
        orders = notation.date_orders
        return read_dates(text, min(orders) if len(orders) == 1 else None)
    if _is_mostly(text, _TRUE_OR_FALSE):
        is_flag = text.str.contains(_TRUE_OR_FALSE)
        values = (text.str.strip_chars().str.to_lowercase() == "true").set(~is_flag, None)
        return values, faults_in(text, ~is_flag & ~is_missing(text), "is neither true nor false")
    return _read_numbers(text, notation)


def _read_numbers(text: pl.Series, notation: Notation) -> tuple[pl.Series, list[Fault]]:
    decimal, unit = notation.decimal or ".", notation.unit
    is_open = notation.is_doubtful and notation.decimal is None
    if decimal == "." and unit != "%" and not is_open and text.str.contains(_PLAIN_NUMBER).all():
        return text.cast(pl.Float64), []
    cells = Cells(text)
    values = cells.values(decimal).alias(text.name)
    # Where the first rows had no unit, a currency may follow, but not a percent.
    is_other_unit = cells.other_unit(unit or cells.currency())
    mark = f"is not a number with {decimal!r} as the decimal mark; use one mark in the whole column"
    causes = [
        (cells.no_number(), "is not a number; correct or empty the cell"),
        (cells.doubtful(True) & is_open, 'is ambiguous; give `decimal="."` or `decimal=","`'),
        (is_other_unit, "is not in the same unit as the other rows"),
        (cells.unreadable(decimal), f"{mark}, and name it with `decimal`"),
        (values.is_infinite(), "is too large a number"),
    ]
    return values, [it for faulty, cause in causes for it in faults_in(text, faulty, cause)]


def _is_mostly(column: pl.Series, pattern: str) -> bool:
    """Against the cells that could be numbers, so that missing and faulty ones have no say."""
    if column.dtype != pl.String or not (matches := column.str.contains(pattern)).any():
        return False
    return matches.sum() > (column.str.contains(r"\d") & ~matches).sum()
