"""One schema for the output of files that differ, so that its shards can be read together."""

from collections.abc import Iterable

import polars as pl

from lexigam._columns import TEXT_TYPES
from lexigam._spelling import plain_spelling
from lexigam.errors import InputError


def widen(schema: pl.Schema, other: pl.Schema, file: object, is_settled: bool = False) -> pl.Schema:
    """A schema that holds the columns of both. A new one goes before the first that follows it."""
    types, order, position = dict(schema), schema.names(), len(schema)
    for own, name in reversed(_spellings(other, schema).items()):
        held, common = types.get(name), _common_type(types.get(name, pl.Null()), other[own])
        if common is None or (is_settled and (held is None or common != held)):
            others = "the finished shards" if is_settled else "other files"
            raise InputError(
                f"{file}: column {own!r} holds {other[own]}, but {held or 'nothing'} in {others}; "
                f"correct it, leave it out with `keep`{', or pass `overwrite=True`' * is_settled}"
            )
        if held is None:
            order.insert(position, name)
        types[name], position = common, order.index(name)
    return pl.Schema({name: types[name] for name in order})


def conform(frame: pl.DataFrame, schema: pl.Schema, file: object) -> pl.DataFrame:
    """The frame with the schema's names, types and order. A column that it lacks is null."""
    if frame.schema == schema:
        return frame
    present = {name: frame[own] for own, name in _spellings(frame.columns, schema).items()}
    nulls = pl.Series(dtype=pl.Null).clear(frame.height)
    return pl.DataFrame(
        {name: _cast(present.get(name, nulls), dtype, file) for name, dtype in schema.items()}
    )


def _spellings(names: Iterable[str], schema: pl.Schema) -> dict[str, str]:
    """Each name as the schema spells it: `ID` in one file is `id` in another."""
    spellings = {name: name for name in names}
    free = {plain_spelling(name): name for name in schema if name not in spellings}
    return {it: it if it in schema else free.pop(plain_spelling(it), it) for it in spellings}


def _common_type(first: pl.DataType, second: pl.DataType) -> pl.DataType | None:
    """A type for the values of both, or None. Polars' own rule would take a date for a number."""
    if first == second or pl.Null in (first, second):
        return second if first == pl.Null else first
    both = (first, second)
    if any(it in TEXT_TYPES for it in both):
        has_spelling = not any(it.is_nested() or it in (pl.Binary, pl.Duration) for it in both)
        return pl.String() if has_spelling else None
    if not (
        all(it.is_numeric() for it in both)
        or all(it in (pl.Date, pl.Datetime) for it in both)
        or first.base_type() == second.base_type()
    ):
        return None
    try:
        empties = [pl.DataFrame(schema={"it": it}) for it in both]
        return pl.concat(empties, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return None


def _cast(column: pl.Series, dtype: pl.DataType, file: object) -> pl.Series:
    cast = column.cast(dtype, strict=False)
    is_exact = column.dtype in (dtype, pl.Null) or dtype == pl.String
    if not (is_exact or cast.cast(column.dtype, strict=False).equals(column)):
        raise InputError(
            f"{file}: column {column.name!r} has values that would change as {dtype}, the type "
            "that suits the other files; give it one type, or leave it out with `keep`"
        )
    return cast
