"""The one rule of row-wise functions: an expression for an expression, a Series for data."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, TypeAlias, TypeVar

import polars as pl
import polars.selectors as cs
from polars.plugins import register_plugin_function

from lexigam import _native
from lexigam.errors import InputError

Column: TypeAlias = str | pl.Expr
"""A column's name, or an expression."""
Texts: TypeAlias = pl.Series | Iterable[str | Iterable[str] | None]
"""Texts in hand: a Series, a list, a NumPy array or a pandas Series."""

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)

_Values = TypeVar("_Values", pl.Series, pl.Expr)
_PLUGIN = Path(_native.__file__)


def map_texts(
    texts: Column | Texts, suffix: str, function: _native.Handle | Mapping[str, Any]
) -> pl.Expr | pl.Series:
    """Apply a model, or a function described by its settings, to each text."""
    is_model = isinstance(function, _native.Handle)
    recipe = json.dumps(
        {"model": function.key} if isinstance(function, _native.Handle) else function
    )
    if not isinstance(texts, str | pl.Expr):
        column = text_series(texts)
        return _native.apply(recipe, column).alias(f"{column.name or 'text'}{suffix}")
    name = texts if isinstance(texts, str) else None
    expression = register_plugin_function(
        plugin_path=_PLUGIN,
        function_name="map_texts",
        # Polars' own error for a missing column could not suggest passing a list.
        args=[texts] if name is None else [cs.by_name(name, require_all=False), pl.lit(True)],
        kwargs={"recipe": recipe, "column": name},
        is_elementwise=True,
        input_wildcard_expansion=name is not None,
        use_abs_path=True,
    )
    if is_model:
        return expression.name.map(_Owner(function, suffix))
    return expression.name.suffix(suffix)


def as_strings(texts: Column | Texts, suffix: str = "") -> pl.Expr | pl.Series:
    """The texts as plain strings, with the errors that every row-wise function gives."""
    return map_texts(texts, suffix, {"strings": None})


def as_expression(column: Column) -> pl.Expr:
    # Unlike pl.col, this takes a name such as "*" literally.
    return cs.by_name(column).as_expr() if isinstance(column, str) else column


def spell_floats(floats: _Values) -> _Values:
    """The floats as strings, with 3.0 as "3": pandas makes floats of integers."""
    return floats.cast(pl.String).str.strip_suffix(".0")


class _Owner:
    """Names the output, and keeps the model alive for as long as the query."""

    def __init__(self, model: object, suffix: str) -> None:
        self._model = model
        self._suffix = suffix

    def __call__(self, name: str) -> str:
        return name + self._suffix

    def __reduce__(self) -> tuple[Any, ...]:
        return _Owner, (None, self._suffix)


def as_series(name: str, values: Any, *, strict: bool = True) -> pl.Series:
    """A list, an array or a pandas column as a Series. Mixed types are an error if `strict`."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "convert_dtypes") and values.ndim == 1 and values.hasnans and strict:
        # One missing value makes pandas turn whole numbers into floats.
        values = values.convert_dtypes().astype(object)
    # A plain array would show what a mask hides.
    is_masked = hasattr(values, "fill_value")
    if hasattr(values, "__array__") and not hasattr(values, "columns") and not is_masked:
        array = values.__array__()
        if array.ndim == 1 and (kind := array.dtype.kind) in "biufMm":
            return pl.Series(name, array.astype(f"{kind}8[us]") if kind in "Mm" else array)
    return series_of(name, plain_rows(name, values), strict)


def text_series(texts: object) -> pl.Series:
    """A column of strings, or of lists of them, as a Series."""
    if isinstance(texts, pl.Series) and texts.dtype != pl.Object:
        return texts
    name = getattr(texts, "name", None)
    name = name if isinstance(name, str) else ""
    rows = plain_rows("texts", texts)
    if not set(map(type, rows)) <= {str, list, NoneType}:
        at, row = next(it for it in enumerate(rows) if not isinstance(it[1], str | list | None))
        owner = f"column {name!r}" if name else "the texts"
        raise InputError(f"row {at} of {owner} is {row!r} ({type(row).__name__}), not text")
    column = series_of("texts", rows, True).alias(name)
    return column.cast(pl.String) if column.dtype == pl.Null else column


def plain_rows(name: str, values: Any) -> list[Any]:
    """Python's own scalars and lists, with `None` for every kind of missing value."""
    if (
        not isinstance(values, Iterable)
        or isinstance(values, str | bytes | Mapping | set)
        or hasattr(values, "columns")
        or hasattr(values, "toarray")
    ):
        raise InputError(f"expected a column of {name}, not {type(values).__name__}")
    rows = values.tolist() if hasattr(values, "tolist") else list(values)
    if getattr(values, "shape", ())[1:] == (1,):
        rows = [row for (row,) in rows]
    if set(map(type, rows)) <= {str, NoneType}:
        return rows
    pandas_null = getattr(sys.modules.get("pandas"), "NA", None)

    def plain(row: Any) -> Any:
        row = row.tolist() if hasattr(row, "tolist") else row
        if isinstance(row, str):
            return str(row)
        if isinstance(row, Iterable) and not isinstance(row, bytes):
            return list(row)
        return None if row is pandas_null or row != row else row

    return list(map(plain, rows))


def series_of(name: str, rows: list[Any], strict: bool) -> pl.Series:
    try:
        return pl.Series(name, rows, strict=strict)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} must be a column of valid values of one type: {error}") from error
