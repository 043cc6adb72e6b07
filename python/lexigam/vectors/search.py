"""Search inside a frame: each row's nearest rows, and the join that they make."""

from typing import Any, Literal, TypeVar, overload

import numpy as np
import polars as pl

from lexigam import _checks
from lexigam._columns import Column, as_expression
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.vectors.finder import Finder, is_text
from lexigam.vectors.matrices import Metric
from lexigam.vectors.word_vectors import WordVectors

_Frame = TypeVar("_Frame", pl.DataFrame, pl.LazyFrame)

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
    vectors: WordVectors | FilePath | None = None,
) -> pl.Expr: ...
@overload
def neighbours(
    embeddings: Any,
    among: Any = None,
    k: int | None = 5,
    threshold: float | None = None,
    *,
    metric: Metric = "cosine",
    vectors: WordVectors | FilePath | None = None,
) -> pl.Series: ...
def neighbours(
    embeddings: Any,
    among: Any = None,
    k: int | None = 5,
    threshold: float | None = None,
    *,
    metric: Metric = "cosine",
    vectors: WordVectors | FilePath | None = None,
) -> pl.Expr | pl.Series:
    """Find each row's most similar rows, by spelling for texts or by cosine for vectors.

    >>> found = lx.neighbours(["Acme Ltd", "Globex", "ACME Ltd."], k=1)
    >>> [[it["index"] for it in row] for row in found]
    [[2], [], [0]]

    The result is a `List(Struct{index, similarity})` column named `<column>_neighbours`, best
    first. A tie goes to an equal text, and then to the earlier row. Null gives null. A text with no
    word, or a vector of zeros, gives an empty list. None of these is any row's neighbour. The
    search is exact, and never builds the full matrix of similarities.

    Texts are compared by the cosine of their character 3-grams:

    - The words are those of the default tokenizer, after closing up `-`, `.`, `/` and `'` inside a
      word. Case, other punctuation and the order of the words do not count. Accents do.
    - Each word gets a space on either side, and is cut into runs of three characters.
    - A 3-gram weighs `1 + ln(count)` times `1 + ln((1 + rows) / (1 + rows with the 3-gram))`. The
      rows are those of the searched side that have a word.
    - Texts that share no 3-gram never match.

    Args:
        embeddings: A column name or an expression, of vectors or of texts; or a Series, a list or a
            matrix in hand.
        among: The vectors or texts to search, whose positions `index` gives: in hand, or another
            column of the same query. By default, the other rows of `embeddings`.
        k: The most neighbours of a row. With a `threshold`, `None` is no limit.
        threshold: The lowest similarity of a neighbour.
        metric: "cosine", or for vectors also "dot".
        vectors: For texts: word vectors, their file or a model's name. The `k + 30` best distinct
            texts by spelling are then ranked again, by 0.85 of that cosine plus 0.15 of the cosine
            of their embeddings. The vectors are weighted by the distinct texts that are searched,
            unless they are weighted already. Where either text has no known word, spelling alone
            decides.
    """
    finder = Finder(k, threshold, metric, vectors)
    is_query = isinstance(embeddings, str | pl.Expr)
    if isinstance(among, str | pl.Expr):
        if not is_query:
            raise InputError('among must be the texts or vectors themselves, such as df["name"]')
        columns = [as_expression(embeddings), as_expression(among)]
        found = pl.map_batches(
            columns, lambda it: finder.find(it[0], finder.prepare("among", it[1])), _DTYPE
        )
        return found.name.suffix(_SUFFIX)
    candidates = None if among is None else finder.prepare("among", among)
    if not is_query:
        name = getattr(embeddings, "name", None) or ("text" if is_text(embeddings) else "embedding")
        return finder.find(embeddings, candidates).alias(f"{name}{_SUFFIX}")
    found = as_expression(embeddings).map_batches(
        lambda column: finder.find(column, candidates), _DTYPE, is_elementwise=among is not None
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
    vectors: WordVectors | FilePath | None = None,
    suffix: str = "_right",
) -> _Frame:
    """Put each row of `left` beside its most similar rows of `right`, with their `similarity`.

    >>> orders = pl.DataFrame({"name": ["acme ltd", "Globbex"]})
    >>> firms = pl.DataFrame({"name": ["Globex Corp.", "Acme Ltd"]})
    >>> lx.similarity_join(orders, firms, on="name")["name_right"].to_list()
    ['Acme Ltd', 'Globex Corp.']

    The rows of `left` keep their order, each with its best match first. A lazy `left` gives a lazy
    result, and is streamed past `right`, which is collected and indexed once.

    Args:
        left, right: Polars frames. If `right` is omitted or is `left` itself, each row is matched
            with the other rows, and with itself only if `right_on` differs from `on`.
        on: The column of texts or of vectors, or an expression that makes them. A column of vectors
            that is named here is left out of `right`'s part of the result.
        k, threshold, metric, vectors: As for `neighbours`.
        right_on: The column of `right`, if it differs from `on`.
        how: "left" keeps a row that has no match, beside nulls. "inner" drops it.
        suffix: Added to the names of `right`, and to `similarity`, if they are taken.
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
            raise InputError(f"{name} has no column {column!r}; name the texts or vectors with on=")

    finder = Finder(k, threshold, metric, vectors)
    is_self = right is left and (
        right_on is on or as_expression(on).meta.eq(as_expression(right_on))
    )
    fixed = None if is_self else right.collect() if isinstance(right, pl.LazyFrame) else right
    among = None if fixed is None else finder.prepare("right", _values(fixed, right_on))

    def join(rows: pl.DataFrame) -> pl.DataFrame:
        others, queries = rows if fixed is None else fixed, _values(rows, on)
        if isinstance(right_on, str) and not (is_text(queries) or is_text(others[right_on])):
            kept = [it for it in others if it.name != right_on]
        else:
            kept = others.get_columns()
        return _joined(rows, kept, finder.find(queries, among), how == "left", suffix)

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


def _values(frame: pl.DataFrame, column: Column) -> pl.Series:
    values = frame[column] if isinstance(column, str) else frame.select(column).to_series()
    if len(values) != frame.height:
        raise InputError(
            f"an expression made {len(values):,} {'texts' if is_text(values) else 'vectors'} for "
            f"{frame.height:,} rows; to leave rows out, filter the frame"
        )
    return values
