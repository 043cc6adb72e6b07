"""Search inside a frame: each row's nearest rows, and the join that they make."""

import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._arrays import Singles
from lexigam._columns import Column, as_expression, plain_rows
from lexigam.errors import InputError
from lexigam.vectors.matrices import Metric, finite_singles

_Frame = TypeVar("_Frame", pl.DataFrame, pl.LazyFrame)
_Rows: TypeAlias = tuple[Singles, NDArray[np.bool_] | None]
"""The vectors that are not null, and which rows those are if there are others."""

_SUFFIX = "_neighbours"
_DTYPE = pl.List(pl.Struct({"index": pl.UInt32, "similarity": pl.Float32}))


@overload
def neighbours(
    embeddings: Column,
    among: Any = None,
    k: int | None = 5,
    threshold: float | None = None,
    *,
    metric: Metric = "cosine",
) -> pl.Expr: ...
@overload
def neighbours(
    embeddings: Any,
    among: Any = None,
    k: int | None = 5,
    threshold: float | None = None,
    *,
    metric: Metric = "cosine",
) -> pl.Series: ...
def neighbours(
    embeddings: Any,
    among: Any = None,
    k: int | None = 5,
    threshold: float | None = None,
    *,
    metric: Metric = "cosine",
) -> pl.Expr | pl.Series:
    """Each row's most similar rows as `List(Struct{index, similarity})`: `<column>_neighbours`.

    The best comes first, and ties go to the earlier row. Null gives null, and is no row's
    neighbour. The full matrix of similarities is never built.

    Args:
        embeddings: A column name or an expression of vectors; or a Series or a matrix in hand.
        among: The vectors to search, whose positions `index` gives: a Series or a matrix, or
            another column of the same query. By default, the other rows of `embeddings`.
        k: The most neighbours of a row. With a `threshold`, `None` is no limit.
        threshold: The lowest similarity of a neighbour.
        metric: "cosine" or "dot".
    """
    search = _search(k, threshold, metric)
    is_query = isinstance(embeddings, str | pl.Expr)
    if isinstance(among, str | pl.Expr):
        if not is_query:
            raise InputError('among must be the vectors themselves, such as df["embedding"]')
        columns = [as_expression(embeddings), as_expression(among)]
        found = pl.map_batches(columns, lambda it: search(it[0], _rows("among", it[1])), _DTYPE)
        return found.name.suffix(_SUFFIX)
    candidates = None if among is None else _rows("among", among)
    if not is_query:
        name = getattr(embeddings, "name", None) or "embedding"
        return search(embeddings, candidates).alias(f"{name}{_SUFFIX}")
    found = as_expression(embeddings).map_batches(
        lambda column: search(column, candidates), _DTYPE, is_elementwise=among is not None
    )
    return found.name.suffix(_SUFFIX)


def similarity_join(
    left: _Frame,
    right: pl.DataFrame | pl.LazyFrame | None = None,
    on: Column = "embedding",
    k: int | None = 1,
    threshold: float | None = None,
    *,
    right_on: Column | None = None,
    how: Literal["left", "inner"] = "left",
    metric: Metric = "cosine",
    suffix: str = "_right",
) -> _Frame:
    """Each row of `left` beside its most similar rows of `right`, with their `similarity`.

    The rows of `left` keep their order, each with its best match first. A lazy `left` gives a lazy
    result; another frame as `right` is collected at once.

    Args:
        left, right: Polars frames. If `right` is omitted or is `left` itself, each row is matched
            with the other rows, and with itself only if `right_on` differs from `on`.
        on: The column of vectors, or an expression that makes them, such as `v.embed("name")`.
            A column of `right` that is named here is left out of the result.
        k, threshold, metric: As for `neighbours`.
        right_on: For `right`, if it differs.
        how: "left" keeps a row that has no match, beside nulls. "inner" drops it.
        suffix: For the names of `right`, and for `similarity`, if they are taken.
    """
    _checks.one_of("how", how, ("left", "inner"))
    right, right_on = left if right is None else right, on if right_on is None else right_on
    for name, frame, column in (("left", left, on), ("right", right, right_on)):
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise InputError(f"{name} must be a Polars frame, not {type(frame).__name__}")
        if not isinstance(column, str | pl.Expr):
            raise InputError(f"on must be a column's name, not {type(column).__name__}")
        names = frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema()
        if isinstance(column, str) and column not in names:
            raise InputError(f"{name} has no column {column!r}; name the vectors with on=")

    search = _search(k, threshold, metric)
    is_self = right is left and (
        right_on is on or as_expression(on).meta.eq(as_expression(right_on))
    )
    fixed = None if is_self else right.collect() if isinstance(right, pl.LazyFrame) else right
    among = None if fixed is None else _rows("right", _vectors(fixed, right_on))

    def join(rows: pl.DataFrame) -> pl.DataFrame:
        others = rows if fixed is None else fixed
        kept = [it for it in others if not (isinstance(right_on, str) and it.name == right_on)]
        return _joined(rows, kept, search(_vectors(rows, on), among), how == "left", suffix)

    if isinstance(left, pl.DataFrame):
        return join(left)
    return left.map_batches(
        join,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        schema=join(pl.DataFrame(schema=left.collect_schema())).schema,
        # An expression may need all the rows at once.
        streamable=not is_self and isinstance(on, str),
    )


def _joined(
    rows: pl.DataFrame, others: list[pl.Series], found: pl.Series, keeps_all: bool, suffix: str
) -> pl.DataFrame:
    """Each row once for each of the neighbours `found`, beside that row of the other columns."""
    matches = found.explode(empty_as_null=keeps_all, keep_nulls=keeps_all).struct.unnest()
    if not (keeps_all and matches.height == rows.height):
        repeats = np.maximum(found.list.len().fill_null(0).to_numpy(), keeps_all)
        rows = rows[np.repeat(np.arange(rows.height), repeats.astype(np.int64))]
    (indices, similarities), taken, added = matches.get_columns(), set(rows.columns), []
    for column in [*(it.gather(indices) for it in others), similarities]:
        name = column.name + suffix * (column.name in taken)
        if name in taken:
            raise InputError(f"the result would have two columns {name!r}; pass another suffix")
        taken.add(name)
        added.append(column.alias(name))
    return rows.hstack(added)


def _vectors(frame: pl.DataFrame, column: Column) -> pl.Series:
    vectors = frame[column] if isinstance(column, str) else frame.select(column).to_series()
    if len(vectors) != frame.height:
        raise InputError(
            f"an expression made {len(vectors):,} vectors for {frame.height:,} rows; to leave "
            "rows out, filter the frame"
        )
    return vectors


def _search(
    k: int | None, threshold: float | None, metric: str
) -> Callable[[Any, _Rows | None], pl.Series]:
    """Checks the arguments now, though a query may run much later."""
    if k is None and threshold is None:
        raise InputError("k=None needs a threshold; for all pairs, use pairwise_similarity")
    most = sys.maxsize if k is None else _checks.whole_number("k", k, 1)
    floor = -np.inf if threshold is None else _checks.number("threshold", threshold)
    _checks.one_of("metric", metric, ("cosine", "dot"))

    def search(embeddings: Any, candidates: _Rows | None) -> pl.Series:
        queries = _rows("embeddings", embeddings)
        left, right = queries[0], (candidates or queries)[0]
        if len(left) and len(right) and left.shape[1] != right.shape[1]:
            raise InputError(
                f"the embeddings have {left.shape[1]} dimensions, but those searched have "
                f"{right.shape[1]}"
            )
        return _native.neighbours(queries, candidates, most, floor, metric)

    return search


def _rows(name: str, vectors: Any) -> _Rows:
    if isinstance(vectors, list) or (hasattr(vectors, "iloc") and vectors.ndim == 1):
        vectors = _as_series(name, vectors)
    is_present = None
    if isinstance(vectors, pl.Series):
        name = f"column {vectors.name!r}" if vectors.name else name
        if not isinstance(dtype := vectors.dtype, pl.Array | pl.List | pl.Null):
            raise InputError(f"{name} has type {dtype}, not vectors; embed texts first")
        is_present = np.ones(len(vectors), bool)
        if vectors.has_nulls():
            vectors, is_present = vectors.drop_nulls(), vectors.is_not_null().to_numpy()
        if vectors.is_empty():
            return np.zeros((0, 1), dtype=np.float32), is_present
    return finite_singles(name, vectors, is_present), is_present


def _as_series(name: str, rows: Any) -> pl.Series:
    """From a list or a pandas column of vectors, in which a missing row is `None` or NaN."""
    try:
        return pl.Series(plain_rows(name, rows), dtype=pl.List(pl.Float32))
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} must hold a vector of numbers in each row: {error}") from error
