"""Labels, items and ids. The core knows them as strings, and users get back their own type."""

from typing import Any

import polars as pl

from lexigam._columns import as_expression, as_series, spell_floats
from lexigam.errors import InputError

_NUMBERS = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.Float32, pl.Float64]
_NUMBERS += [pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64]
_TYPES = {kind.__name__: kind() for kind in [*_NUMBERS, pl.Boolean, pl.String, pl.Categorical]}


def symbol_type(name: str, dtype: pl.DataType) -> pl.DataType:
    """The type of the symbols in a column that holds one in a row, or a list of them."""
    inner = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype
    if isinstance(inner, pl.Enum):
        return inner
    kind = "String" if inner == pl.Null else inner.base_type().__name__
    if kind not in _TYPES:
        raise InputError(
            f"column {name!r} has type {dtype}, but must hold strings, numbers or Booleans"
        )
    return _TYPES[kind]


def type_to_json(dtype: pl.DataType) -> str | list[str]:
    return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else dtype.base_type().__name__


def type_from_json(stored: str | list[str]) -> pl.DataType:
    return _TYPES[stored] if isinstance(stored, str) else pl.Enum(stored)


def common_type(types: set[pl.DataType]) -> pl.DataType:
    """A Polars type that can hold labels of all these types."""
    if len(types) == 1 or (types and all(it.is_numeric() for it in types)):
        return pl.concat(
            [pl.DataFrame(schema={"it": it}) for it in types], how="vertical_relaxed"
        ).dtypes[0]
    return pl.String()


def as_strings(column: pl.Series) -> pl.Series:
    """`String` or `List(String)`, with NaN as null, and 1.0 spelt as 1: pandas makes it a float."""
    inner = symbol_type(column.name, column.dtype)
    if not column.dtype.is_nested():
        return spell_floats(column.fill_nan(None)) if inner.is_float() else column.cast(pl.String)
    lists = column.arr.to_list() if column.dtype == pl.Array else column
    if inner.is_float():
        return lists.list.eval(spell_floats(pl.element().fill_nan(None)))
    return lists.cast(pl.List(pl.String))


def from_strings(strings: list[str], dtype: pl.DataType) -> pl.Series:
    column = pl.Series("label", strings, dtype=pl.String)
    return column == "true" if dtype == pl.Boolean else column.cast(dtype)


def string_lists(name: str, rows: Any) -> pl.Expr | pl.Series:
    """A column, an expression or values in hand, with symbols of any type, as strings."""
    if isinstance(rows, str | pl.Expr):
        return as_expression(rows).map_batches(_as_lists, pl.List(pl.String), is_elementwise=True)
    if isinstance(rows, list) and any(
        isinstance(row, list | tuple) and len({type(it) for it in row if it is not None}) > 1
        for row in rows
    ):
        # Such as a graph's [entity, relation], when only the entities are numbers.
        rows = [row and [as_strings(pl.Series([it]))[0] for it in row] for row in rows]
    return as_strings(as_series(name, rows))


def _as_lists(column: pl.Series) -> pl.Series:
    strings = pl.lit(as_strings(column))
    return pl.select(pl.when(strings.is_not_null()).then(pl.concat_list(strings))).to_series()
