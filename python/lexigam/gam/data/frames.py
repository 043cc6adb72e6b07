"""Frames and columns as users pass them: Polars, pandas, NumPy or plain Python."""

from collections.abc import Container, Mapping, Sized
from functools import cached_property
from itertools import chain, pairwise
from math import isnan
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _columns
from lexigam._arrays import Floats, Indices
from lexigam._columns import TEXT_TYPES, spell_floats
from lexigam._fork import require_polars_threads
from lexigam._row_names import name_rows
from lexigam._spelling import plain_spelling
from lexigam.errors import InputError

_FEW_ROWS = 256
"""Python looks at so many values in less time than Polars needs to plan a query."""


def is_frame(data: Any) -> bool:
    """A data frame, a dict of columns, one record or a list of records."""
    is_dict = isinstance(data, Mapping) and not hasattr(data, "toarray")
    return (
        is_dict or _is_records(data) or isinstance(data, pl.LazyFrame) or hasattr(data, "columns")
    )


def column_names(frame: Any) -> list[Any]:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect_schema().names()
    if _is_records(frame):
        return list(dict.fromkeys(chain.from_iterable(frame)))
    return list(frame if isinstance(frame, Mapping) else frame.columns)


def get_columns(frame: Any, names: list[Any], lists: Container[Any] = ()) -> dict[Any, Any]:
    """The named columns. A lazy query runs once, so that rows line up.

    A dict of single values is one record. In the columns `lists`, a single value is a list.
    """
    if not is_frame(frame):
        raise InputError(
            f"expected a data frame with the columns {names[:20]}, not {type(frame).__name__}"
        )
    present = column_names(frame)
    if absent := set(names) - set(present):
        shown = ", ".join(map(repr, present[:20])) + (", ..." if len(present) > 20 else "")
        raise InputError(
            f"there is no column {min(absent, key=names.index)!r}; the columns are {shown}"
        )
    if isinstance(frame, pl.LazyFrame):
        frame = frame.select(pl.selectors.by_name(*dict.fromkeys(names))).collect()
    elif isinstance(frame, Mapping) and any(_is_single(frame[name]) for name in names):
        if several := [it for it in names if not _is_single(frame[it]) and it not in lists]:
            raise InputError(
                f"{several[0]!r} has several values and other keys have one; give each key one "
                "value for a record, or a list of all its rows for a table"
            )
        return {name: [frame[name]] for name in names}
    if _is_records(frame):
        return {name: [record.get(name) for record in frame] for name in names}
    columns = {name: frame[name] for name in names}
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("the columns differ in length")
    return columns


def _is_records(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return is_list and all(isinstance(it, Mapping) for it in data)


def _is_single(value: Any) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Sized)


def check_indexes(X: Any, **others: Any) -> None:
    """Rows are matched by position, which is wrong for pandas objects in different orders."""
    indexes: dict[str, Any] = {
        name: getattr(it, "index", None) for name, it in {"X": X, **others}.items()
    }
    indexed = [(name, it) for name, it in indexes.items() if hasattr(it, "get_indexer")]
    for (first, index), (name, other) in pairwise(indexed):
        if len(index) == len(other) and not index.equals(other):
            raise InputError(
                f"the pandas indexes of {first} and {name} differ, so their rows may not match; "
                f"align them with {name}.loc[{first}.index], or pass {name}.to_numpy() to match "
                "them by position"
            )


def are_plain_numbers(values: Any) -> bool:
    """Whether it is a short list of what a double holds exactly, or `None`, as records give."""
    return (
        type(values) is list
        and len(values) <= _FEW_ROWS
        and all(it is None or (type(it) in (int, float) and abs(it) <= 2**53) for it in values)
    )


def are_plain_names(values: Any) -> bool:
    """Whether it is a short list of printable strings or `None`, as records give."""
    is_short = type(values) is list and len(values) <= _FEW_ROWS
    return is_short and all(it is None or (type(it) is str and it.isprintable()) for it in values)


def as_series(name: str, column: Any, rows: int | None = None) -> pl.Series:
    """One value for each row, with NaN as null."""
    require_polars_threads()
    if isinstance(column, str):
        raise InputError(f"{name} must be the values themselves, not the name {column!r}")
    if isinstance(column, Real) and rows is not None:
        column = np.full(rows, column)
    if isinstance(column, pl.DataFrame) and column.width == 1:
        column = column.to_series()
    series: pl.Series = column if isinstance(column, pl.Series) else _foreign_series(name, column)
    if rows is not None and len(series) != rows:
        raise InputError(
            f"{name} must have one value for each of the {rows} rows, but has {len(series)}"
        )
    # Any NaN shows in the sum, which unlike `fill_nan` is no query.
    return series.fill_nan(None) if series.dtype.is_float() and isnan(series.sum()) else series


def _foreign_series(name: str, column: Any) -> pl.Series:
    if type(column) is list and set(map(type, column)) - {NoneType} == {str}:
        return _columns.series_of(name, column, False).alias("")
    is_categorical = str(getattr(column, "dtype", "")) == "category"
    is_loose = is_categorical or isinstance(column, list | tuple)
    values = np.asarray(column, dtype=object if is_loose else None)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)) or values.dtype.kind == "c":
        raise InputError(
            f"{name} must be one column of real values, but has shape {values.shape} and type "
            f"{values.dtype}"
        )
    series = _columns.as_series(name, values.ravel(), strict=False).alias("")
    if is_loose and series.dtype == pl.Object:
        # Such as the intervals of `pandas.cut`, in their column or in records.
        return pl.Series([it and str(it) for it in series])
    if is_categorical and column.dtype.ordered:
        order = level_names(_foreign_series(name, column.dtype.categories.to_numpy()))
        return level_names(series).cast(pl.Enum(order))
    return level_names(series) if is_categorical else series


def level_names(column: pl.Series) -> pl.Series:
    """Values as strings, in which 3 and 3.0 are the same: pandas makes floats of integers."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    return spell_floats(column) if column.dtype.is_float() else column.cast(pl.String)


def distinct_levels(column: pl.Series) -> pl.Series:
    """Sorted by value, not by spelling."""
    return level_names(column.drop_nulls().unique().sort()).unique(maintain_order=True)


class LevelFinder:
    """Finds names among some levels.

    A name that is not there as written matches the one level that another program could have
    written so: `True` for `true` or `1`, `2.0` for `2`, `South.` for `south`.
    """

    def __init__(self, levels: list[str]) -> None:
        self.exact = {level: index for index, level in enumerate(levels)}

    @cached_property
    def _alike(self) -> dict[str, int | None]:
        alike: dict[str, int | None] = {}
        for level, index in self.exact.items():
            key = plain_spelling(level)
            alike[key] = None if key in alike else index
        return alike

    def index(self, name: str) -> int | None:
        if (index := self.exact.get(name, self.exact.get(name.strip()))) is None:
            return self._alike.get(plain_spelling(name))
        return index


def listed_names(column: pl.Series | list[Any]) -> tuple[list[str | None], Indices | slice]:
    """A short list of the `level_names`, and where each row's is in it."""
    if isinstance(column, list):
        return column, slice(None)
    names = column if column.dtype == pl.String else level_names(column)
    if len(names) <= _FEW_ROWS:
        return names.to_list(), slice(None)
    found = names.drop_nulls().unique()
    places = names.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(len(found))
    return [*found.to_list(), None], places.to_numpy()


def level_indices(column: pl.Series, levels: list[str]) -> pl.Series:
    """Where a `LevelFinder` finds each value among the levels, or null."""
    (names, places), finder = listed_names(column), LevelFinder(levels)
    indices = [None if name is None else finder.index(name) for name in names]
    return pl.Series(column.name, indices, pl.UInt32)[places]


def without_blanks(column: pl.Series, levels: list[str]) -> pl.Series:
    """An empty cell is missing, as it is in a CSV file, unless training had it as a level."""
    if column.dtype not in TEXT_TYPES:
        return column
    blanks = {it for it in column.drop_nulls().unique() if not it.strip()} - set(levels)
    return column.cast(pl.String).replace(list(blanks), None) if blanks else column


def as_levels(column: pl.Series, levels: list[str]) -> pl.Series:
    """Each value as the level that it matches, or else as it is written."""
    column = without_blanks(column, levels)
    matched = pl.Series(column.name, levels, pl.String).gather(level_indices(column, levels))
    return matched.zip_with(matched.is_not_null(), level_names(column))


def is_numeric(column: pl.Series) -> bool:
    return (
        column.dtype.is_numeric()
        or column.dtype.is_temporal()
        or column.dtype in (pl.Boolean, pl.Null)
    )


def as_numbers(name: str, column: pl.Series) -> Floats:
    """Doubles, with NaN for null. Dates (since 1970), times and durations count in days."""
    if not is_numeric(column):
        raise InputError(f"{name} must be numeric, but has type {column.dtype}")
    if column.dtype in (pl.Duration, pl.Time):
        column = column.cast(pl.Duration("us")).dt.total_microseconds() / 86_400e6
    elif column.dtype.is_temporal():
        column = column.dt.epoch("ms") / 86_400e3
    values: Floats = column.cast(pl.Float64).to_numpy()
    refuse_rows(
        np.abs(values) > 1e100, f"{name} is infinite or beyond 1e100", "drop or correct those rows"
    )
    return np.require(values, requirements=["A", "C"])


def complete_numbers(name: str, column: Any, rows: int) -> Floats:
    values = as_numbers(name, as_series(name, column, rows))
    refuse_rows(np.isnan(values), f"{name} is null or NaN", "drop or fill those rows")
    return values


def frame_to_json(frame: pl.DataFrame) -> list[tuple[str, list[Any]]]:
    """As pairs, since a JSON object does not keep its keys in order."""
    return list(frame.to_dict(as_series=False).items())


def refuse_rows(faulty: NDArray[np.bool_], problem: str, remedy: str) -> None:
    if count := np.count_nonzero(faulty):
        first = name_rows([int(faulty.argmax())])
        raise InputError(
            f"{problem} in {count:,} of {len(faulty):,} rows, first in {first}; {remedy}"
        )
