"""From the user's table to the core's reader, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Singles
from lexigam._columns import Column, as_expression, as_series
from lexigam.errors import FileError, InputError, LexigamError
from lexigam.space import symbols
from lexigam.space.tasks import Task

Data: TypeAlias = pl.DataFrame | pl.LazyFrame | Mapping[str, Any] | Iterable[Any]
"""A Polars or pandas frame, a dictionary of columns, or Polars frames one after another."""

_BATCH_ROWS = 1 << 15
_MAX_WEIGHT = 1e9


def batches(data: Data, columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
    """The rows in order, with each column named after its role."""
    try:
        for frame in _frames(data, columns):
            if isinstance(frame, pl.DataFrame):
                yield from _select(frame, columns).iter_slices(_BATCH_ROWS)
            else:
                yield from _select(frame, columns).collect_batches(chunk_size=_BATCH_ROWS)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot read the rows: {error}") from error
    except OSError as error:
        if isinstance(error, LexigamError):
            raise
        raise FileError(f"cannot read the rows: {error}") from error


def _frames(data: Any, columns: Mapping[str, Column]) -> Iterator[pl.DataFrame | pl.LazyFrame]:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        yield data
    elif isinstance(data, Mapping) or hasattr(data, "iloc"):
        expressions = map(as_expression, columns.values())
        wanted = {name for expression in expressions for name in expression.meta.root_names()}
        wanted |= {column for column in columns.values() if isinstance(column, str)}
        _check_present(columns, list(data.keys()))
        yield pl.DataFrame({name: as_series(name, data[name]) for name in wanted})
    else:
        is_stream = isinstance(data, Iterable) and not isinstance(data, str)
        for frame in data if is_stream else [data]:
            if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
                raise InputError(f"expected a data frame, not {type(frame).__name__}")
            yield frame


def _select(frame: Any, columns: Mapping[str, Column]) -> Any:
    _check_present(columns, frame.collect_schema().names())
    return frame.select(**{role: as_expression(it) for role, it in columns.items()})


def _check_present(columns: Mapping[str, Column], present: list[str]) -> None:
    for role, column in columns.items():
        if not isinstance(column, str | pl.Expr):
            raise InputError(f"{role} must be a column's name, not {type(column).__name__}")
        if isinstance(column, str) and column == _unnamed(role):
            raise InputError(f"{role} was an expression in training; pass it again as {role}=")
        if isinstance(column, str) and column not in present:
            listed = ", ".join(map(repr, present[:20]))
            raise InputError(f"there is no column {column!r} for {role}; the columns are {listed}")


def shown_name(columns: Mapping[str, Column], role: str) -> str:
    column = columns[role]
    return column if isinstance(column, str) else role


def recorded_name(role: str, column: Column) -> str:
    """The column name that is saved for `evaluate`. An expression gets one that no column has."""
    if isinstance(column, str):
        return column
    return column.meta.output_name() if column.meta.is_column() else _unnamed(role)


def _unnamed(role: str) -> str:
    return f"<{role} expression>"


class Feeder:
    """Hands batches to a reader, and notes the types of the labels."""

    def __init__(
        self, reader: _native.RowReader, task: Task, columns: Mapping[str, Column]
    ) -> None:
        self._reader = reader
        self._task = task
        self._columns = columns
        self.label_types: set[pl.DataType] = set()

    def feed(self, data: Data, advance: Callable[[int], object], *, held_out: bool) -> None:
        first_row = 0
        for batch in batches(data, self._columns):
            if batch.is_empty():
                continue
            for role in self._task.columns:
                column = batch[role].alias(shown_name(self._columns, role))
                _native.check_text_lengths(column, first_row)
            named = self._one_item_a_row(batch)
            parts = {
                role: named[role].alias(shown_name(self._columns, role)) for role in named.columns
            }
            first, second = self._sides(parts, held_out)
            weights = _weights(parts["weight"], first_row) if "weight" in parts else None
            spread = self._feature_weights(first, parts.get("feature_weights"), first_row)
            self._reader.add((first, second), weights, spread, held_out)
            first_row += len(batch)
            advance(len(batch))

    def _one_item_a_row(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self._task.name != "page" or not batch["item"].dtype.is_nested():
            return batch
        lists = [role for role in ("item", "feature_weights") if role in batch]
        try:
            return batch.explode(lists, empty_as_null=True)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"feature_weights must have a number for each item: {error}"
            ) from error

    def _sides(self, parts: dict[str, pl.Series], held_out: bool) -> tuple[pl.Series, pl.Series]:
        task, nothing = self._task, pl.Series(dtype=pl.String)
        columns = [parts[role] for role in task.columns]
        if task.ranks_labels and not held_out:
            labels = columns[::2] if task.name == "graph" else columns[1:]
            typed = [it for it in labels if it.dtype not in (pl.Null, pl.List(pl.Null))]
            self.label_types |= {symbols.symbol_type(it.name, it.dtype) for it in typed}
        if task.name == "graph":
            triple = pl.concat_list([pl.lit(single_strings(column)) for column in columns])
            return pl.select(triple).to_series(), nothing
        if task.is_grouped:
            content = symbols.as_strings(columns[1]) if task.name == "page" else columns[1]
            return content, single_strings(columns[0])
        if task.name == "tag":
            return columns[0], symbols.as_strings(columns[1])
        return columns[0], columns[1] if task.name == "pair" else nothing

    def _feature_weights(
        self, features: pl.Series, weights: pl.Series | None, first_row: int
    ) -> Singles | None:
        if weights is None:
            return None
        if self._task.name == "page":
            return _weights(weights, first_row)[features.is_not_null().to_numpy()]
        if features.dtype != pl.List or weights.dtype != pl.List:
            raise InputError("feature_weights needs a list of tokens and a list of numbers a row")
        lengths = features.list.len().fill_null(0)
        uneven = (lengths != weights.list.len().fill_null(0)).arg_true()
        if len(uneven):
            raise InputError(
                f"row {first_row + uneven[0]} of {weights.name!r} does not have a number for"
                f" each token of {features.name!r}"
            )
        rows = np.repeat(np.arange(len(lengths)), lengths.to_numpy().astype(np.int64))
        return _weights(weights.filter(lengths > 0).explode(empty_as_null=False), first_row, rows)


def single_strings(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        raise InputError(f"column {column.name!r} must have one value a row, not {column.dtype}")
    if column.dtype.is_temporal():
        return column.to_physical().cast(pl.String)
    return symbols.as_strings(column)


def _weights(column: pl.Series, first_row: int, rows: Any = None) -> Singles:
    if not column.dtype.is_numeric():
        raise InputError(f"column {column.name!r} has type {column.dtype}, but weights are numbers")
    weights = column.cast(pl.Float32).to_numpy()
    is_valid = (weights >= 0) & (weights <= _MAX_WEIGHT)
    if not is_valid.all():
        place = int(is_valid.argmin())
        raise InputError(
            f"row {first_row + (place if rows is None else rows[place])} of {column.name!r} has"
            f" the weight {column[place]}; weights must be from 0 to {_MAX_WEIGHT:g}"
        )
    return np.ascontiguousarray(weights)
