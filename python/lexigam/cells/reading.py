"""From cells, which may all be strings, to the types of column that a model reads."""

from dataclasses import replace

import polars as pl

from lexigam._columns import TEXT_TYPES
from lexigam._row_names import name_rows
from lexigam._warn import warn
from lexigam.cells.dates import is_no_date, read_dates, read_times
from lexigam.cells.faults import Fault, faults_in
from lexigam.cells.notation import Notation, is_mostly, kind_written
from lexigam.cells.numbers import Cells, is_missing
from lexigam.errors import InputError
from lexigam.protocol import Role

_TRUE_OR_FALSE = r"(?i)^\s*(true|false)\s*$"
_PLAIN_NUMBER = r"^-?[0-9]{1,20}(?:\.[0-9]+)?$"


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
    if notation.is_lenient:
        text = _invalid_as_missing(text, notation)
    kind = notation.kind or (kind_written(text) if role == "number or date" else role)
    if kind == "date":
        return read_dates(text, notation.date_order)
    if kind == "time":
        return read_times(text)
    if is_mostly(text, _TRUE_OR_FALSE):
        flags = text.set(~text.str.contains(_TRUE_OR_FALSE), None)
        faults = faults_in(text, flags.is_null() & ~is_missing(text), "is neither true nor false")
        return flags.str.strip_chars().str.to_lowercase() == "true", faults
    return _read_numbers(text, notation)


def read_column(column: pl.Series, notation: Notation) -> pl.Series:
    """A frame's strings, or lists of them, by their notation. Other types need no reading."""
    if notation.kind == "list":
        return _joined(column) if column.dtype in (pl.List, pl.Array) else column
    if column.dtype not in TEXT_TYPES:
        return column
    if notation.kind == "number" and notation.decimal is None:
        notation.is_doubtful = Cells(column.cast(pl.String)).doubtful(False).any()
    values, faults = convert(column, "number or date", notation)
    if faults:
        row = faults[0].row
        forms = " or ".join(map(repr, _forms_that_take(column[row : row + 1], notation)))
        raise InputError(
            f"column {column.name!r}, {name_rows([row])}: {faults[0].cause}; correct it, or give "
            f"the column {forms} in `notations`"
        )
    return values


def invalid_cells(text: pl.Series, notation: Notation, *, any_unit: bool = False) -> pl.Series:
    """Which cells are neither missing nor of the column's kind and unit."""
    if notation.kind == "date":
        return is_no_date(text)
    if notation.kind == "time":
        return read_times(text)[0].is_null() & ~is_missing(text)
    if notation.unit != "%" and (is_plain := text.str.contains(_PLAIN_NUMBER)).all():
        return ~is_plain.fill_null(True)
    if is_mostly(text, _TRUE_OR_FALSE):
        return ~text.str.contains(_TRUE_OR_FALSE).fill_null(True) & ~is_missing(text)
    cells = Cells(text)
    if any_unit:
        return cells.no_number()
    unit = cells.unit() if notation.unit is None else notation.unit
    return cells.no_number() | cells.other_unit(unit or cells.currency())


def _invalid_as_missing(text: pl.Series, notation: Notation) -> pl.Series:
    if (is_invalid := invalid_cells(text, notation)).any():
        warn(
            f"column {text.name!r} has cells that are not written as its {notation.kind}s are, "
            f"such as {text.filter(is_invalid)[0][:60]!r}, in {is_invalid.sum():,} of "
            f"{len(text):,} rows; they are read as missing",
            stacklevel=2,
        )
    return text.set(is_invalid, None)


def _forms_that_take(cell: pl.Series, notation: Notation) -> list[str]:
    """The notations by which a faulty cell would be no fault."""
    cell, forms = (
        cell.cast(pl.String),
        [Notation(date_orders={it}, kind="date") for it in ("dmy", "mdy")],
    )
    if notation.kind == "number":
        forms = [Notation(it, unit=Cells(cell).unit(), kind="number") for it in ".,"]
    fitting = [it for it in forms if not convert(cell, "number or date", it)[1]]
    return list(map(str, fitting or [replace(notation, is_lenient=True)]))


def _joined(lists: pl.Series) -> pl.Series:
    """Each list as one text, with semicolons, which keep a negation within its own item."""
    try:
        return lists.cast(pl.List(pl.String)).list.join("; ")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"column {lists.name!r} holds {lists.dtype}, not strings") from error


def _read_numbers(text: pl.Series, notation: Notation) -> tuple[pl.Series, list[Fault]]:
    decimal, unit = notation.decimal or ".", notation.unit
    is_open = notation.is_doubtful and notation.decimal is None
    if decimal == "." and unit != "%" and not is_open and text.str.contains(_PLAIN_NUMBER).all():
        return text.cast(pl.Float64), []
    cells = Cells(text)
    values = cells.values(decimal).alias(text.name)
    # Where the first rows had no unit, a currency may follow, but not a percent.
    is_other_unit = cells.other_unit(unit or cells.currency())
    others, remedy = "the other rows", ""
    if notation.trained_on is not None:
        others = f"in training, where the notation was {notation.trained_on!r}"
        remedy = "write it so, or fit the model with this unit in its `notations`"
    causes = [
        (cells.no_number(), "is not a number", "correct or empty the cell"),
        (cells.doubtful(True) & is_open, "is ambiguous", 'give `decimal="."` or `decimal=","`'),
        (is_other_unit, f"is not in the same unit as {others}", remedy),
        (
            cells.unreadable(decimal),
            f"is not a number with {decimal!r} as the decimal mark",
            "use one mark in the whole column, and name it with `decimal`",
        ),
        (values.is_infinite(), "is too large a number", ""),
    ]
    return values, [it for cause in causes for it in faults_in(text, *cause)]
