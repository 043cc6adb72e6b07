"""The search behind `neighbours` and `similarity_join`, for columns of vectors or of texts."""

import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._arrays import Singles
from lexigam._columns import TEXT_TYPES, plain_rows, text_series
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.vectors.matrices import finite_singles
from lexigam.vectors.word_vectors import WordVectors, as_word_vectors


class _Vectors(NamedTuple):
    matrix: Singles
    """The rows that can match: those that are neither null nor all zeros."""
    is_kept: NDArray[np.bool_] | None
    """Which rows those are, if there are others."""
    is_present: NDArray[np.bool_] | None


class _Texts:
    """Texts with their index, which is built again after pickling."""

    def __init__(self, texts: pl.Series, vectors: WordVectors | None) -> None:
        self._arguments = texts, vectors
        self._index = _native.TextIndex(texts, None if vectors is None else vectors._table)

    def find(self, queries: pl.Series | None, most: int, floor: float) -> pl.Series:
        return self._index.neighbours(queries, most, floor, _heed_ctrl_c)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Texts, self._arguments


def _heed_ctrl_c(_steps: int) -> None:
    """Raise if Ctrl-C was pressed. A lazy query's threads get no signal, but Polars then raises."""
    pl.Series([0]).sum()


SearchedRows: TypeAlias = _Vectors | _Texts


class Finder:
    """A search's settings. They are checked at once, though a lazy query may run much later."""

    def __init__(
        self,
        k: int | None,
        threshold: float | None,
        metric: str,
        vectors: WordVectors | FilePath | None,
    ) -> None:
        if k is None and threshold is None:
            raise InputError("k=None needs a threshold; for all pairs, use pairwise_similarity")
        self._most = sys.maxsize if k is None else _checks.whole_number("k", k, 1)
        self._floor = -np.inf if threshold is None else _checks.number("threshold", threshold)
        self._metric = _checks.one_of("metric", metric, ("cosine", "dot"))
        self._vectors = None if vectors is None else as_word_vectors(vectors)

    def prepare(self, name: str, values: Any) -> SearchedRows:
        """The rows to search, ready for any number of queries."""
        column = self._read(name, values)
        return column if isinstance(column, _Vectors) else _Texts(column, self._vectors)

    def find(self, values: Any, among: SearchedRows | None) -> pl.Series:
        """Each row's neighbours among the candidates, or among the other rows."""
        queries = self._read("embeddings", values)
        if isinstance(queries, _Vectors) and isinstance(among, _Texts):
            queries = _as_nulls(queries)
        if isinstance(queries, _Vectors):
            assert not isinstance(among, _Texts)
            return self._among_vectors(queries, among)
        if among is None:
            return _Texts(queries, self._vectors).find(None, self._most, self._floor)
        texts = among if isinstance(among, _Texts) else _Texts(_as_nulls(among), None)
        return texts.find(queries, self._most, self._floor)

    def _among_vectors(self, queries: _Vectors, among: _Vectors | None) -> pl.Series:
        left, right = queries.matrix, (among or queries).matrix
        if len(left) and len(right) and left.shape[1] != right.shape[1]:
            raise InputError(
                f"the embeddings have {left.shape[1]} dimensions, but those searched have "
                f"{right.shape[1]}"
            )
        candidates = None if among is None else among[:2]
        return _native.neighbours(
            queries[:2], queries.is_present, candidates, self._most, self._floor, self._metric
        )

    def _read(self, name: str, values: Any) -> pl.Series | _Vectors:
        if is_text(values):
            if self._metric != "cosine":
                raise InputError(f"texts are compared by their cosine, not metric={self._metric!r}")
            return text_series(values)
        rows = _as_vectors(name, values)
        if self._vectors is not None and len(rows.matrix):
            raise InputError(f"vectors= is for texts, but {name} holds vectors already")
        return rows


def is_text(values: Any) -> bool:
    if isinstance(values, pl.Series) and (dtype := values.dtype) != pl.Object:
        return (dtype.inner if isinstance(dtype, pl.List) else dtype) in TEXT_TYPES
    if isinstance(values, list | tuple | pl.Series) or getattr(values, "ndim", None) == 1:
        # Neither a number nor a missing value has a length.
        return isinstance(next((it for it in values if hasattr(it, "__len__")), None), str)
    return False


def _as_nulls(rows: _Vectors) -> pl.Series:
    """An all-null column as null texts, to be matched with texts. Vectors are refused."""
    if rows.is_present is None or rows.is_present.any():
        raise InputError("one side holds texts and the other vectors; embed both, or neither")
    return pl.Series(dtype=pl.String).clear(len(rows.is_present))


def _as_vectors(name: str, vectors: Any) -> _Vectors:
    if isinstance(vectors, list) or (hasattr(vectors, "iloc") and vectors.ndim == 1):
        vectors = _as_series(name, vectors)
    is_present = None
    if isinstance(vectors, pl.Series):
        name = f"column {vectors.name!r}" if vectors.name else name
        if not isinstance(dtype := vectors.dtype, pl.Array | pl.List | pl.Null):
            raise InputError(f"{name} has type {dtype}, which is neither text nor vectors")
        is_present = np.ones(len(vectors), bool)
        if vectors.has_nulls():
            vectors, is_present = vectors.drop_nulls(), vectors.is_not_null().to_numpy()
        if vectors.is_empty():
            return _Vectors(np.zeros((0, 1), dtype=np.float32), is_present, is_present)
    matrix = finite_singles(name, vectors, is_present)
    # The first value clears nearly every row, without a pass over the whole matrix.
    suspects = np.flatnonzero(matrix[:, 0] == 0)
    if not len(suspects) or not len(zeros := suspects[~matrix[suspects].any(axis=1)]):
        return _Vectors(matrix, is_present, is_present)
    is_kept = np.ones(len(matrix), bool) if is_present is None else is_present.copy()
    is_kept[np.flatnonzero(is_kept)[zeros]] = False
    return _Vectors(np.delete(matrix, zeros, axis=0), is_kept, is_present)


def _as_series(name: str, rows: Any) -> pl.Series:
    """A Series from a list or a pandas column of vectors, in which a missing row is None or NaN."""
    try:
        return pl.Series(plain_rows(name, rows), dtype=pl.List(pl.Float32))
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} must hold a text or a vector in each row: {error}") from error
