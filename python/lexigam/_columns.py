"""The one rule of row-wise functions: an expression for an expression, a Series for data."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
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
    """As strings, with 3.0 as "3": pandas makes floats of integers."""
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


def missing_as_none(column: Any) -> Any:
    """A pandas column as objects, with `None` for each of its kinds of missing value."""
    return column.astype(object).where(~column.isna(), None)


def text_series(texts: object) -> pl.Series:
    """Texts in hand as a Series, with pandas' and NumPy's missing values as null."""
    if isinstance(texts, pl.Series) and texts.dtype != pl.Object:
        return texts
    if (
        not isinstance(texts, Iterable)
        or isinstance(texts, str | bytes | Mapping | set)
        or hasattr(texts, "columns")
        or hasattr(texts, "toarray")
    ):
        raise InputError(f"expected a column of texts, not {type(texts).__name__}")
    name = getattr(texts, "name", None)
    name = name if isinstance(name, str) else ""
    rows = texts.tolist() if hasattr(texts, "tolist") else list(texts)
    if getattr(texts, "shape", ())[1:] == (1,):
        rows = [row for (row,) in rows]
    try:
        return (
            pl.Series(name, rows, dtype=pl.String)
            if set(map(type, rows)) <= {str, type(None)}
            else _mixed_series(name, rows)
        )
    except (TypeError, UnicodeEncodeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"texts must all be valid strings, or all lists of them: {error}"
        ) from error


def _mixed_series(name: str, rows: list[Any]) -> pl.Series:
    pandas_null = getattr(sys.modules.get("pandas"), "NA", None)
    cleaned: list[str | list[str] | None] = []
    for position, row in enumerate(rows):
        if row is None or row is pandas_null or (isinstance(row, float) and row != row):
            cleaned.append(None)
        elif isinstance(row, str):
            cleaned.append(str(row))
        elif isinstance(row, Iterable) and not isinstance(row, bytes):
            cleaned.append(list(row))
        else:
            column = f"column {name!r}" if name else "the texts"
            raise InputError(
                f"row {position} of {column} is {row!r} ({type(row).__name__}), not text"
            )
    kinds = {type(row) for row in cleaned if row is not None}
    if len(kinds) > 1:
        raise TypeError("found both")
    return pl.Series(name, cleaned, dtype=None if kinds == {list} else pl.String)
