"""Similarities between the rows of two matrices."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._arrays import Indices, Singles, as_matrix
from lexigam.errors import InputError

Metric: TypeAlias = Literal["cosine", "dot"]


class Neighbours(NamedTuple):
    """For each row of `a`, rows of `b` and their scores, best first."""

    indices: Indices
    scores: Singles


def pairwise_similarity(a: Any, b: Any = None, metric: Metric = "cosine") -> Singles:
    """The similarity of each row of `a` with each row of `b` (by default, of `a`).

    Both are matrices or Array columns. A zero vector has cosine 0 with everything.

    >>> lx.pairwise_similarity([[1, 0], [0, 2]], [[3, 4]])
    array([[0.6],
           [0.8]], dtype=float32)
    """
    return _native.pairwise(*_operands(a, b), metric)


def top_k(a: Any, b: Any = None, k: int = 10, metric: Metric = "cosine") -> Neighbours:
    """The `k` rows of `b` (by default, of `a`) most similar to each row of `a`.

    The full matrix of scores is never built. Ties go to the earlier row. For an expression, or a
    column with nulls, there is `neighbours`.

    >>> lx.top_k([[1, 0]], [[0, 1], [3, 4], [4, 3]], k=2).indices
    array([[2, 1]])
    """
    if isinstance(a, str | pl.Expr):
        raise InputError("top_k takes matrices; for a column in a query, use lexigam.neighbours")
    return Neighbours(*_native.top_k(*_operands(a, b), _checks.whole_number("k", k, 1), metric))


def _operands(a: Any, b: Any) -> tuple[Singles, Singles]:
    left = finite_singles("a", a)
    right = left if b is None else finite_singles("b", b)
    if left.shape[1] != right.shape[1]:
        raise InputError(f"a has {left.shape[1]} dimensions, but b has {right.shape[1]}")
    return left, right


def finite_singles(name: str, data: Any, rows: NDArray[np.bool_] | None = None) -> Singles:
    """`data` as a float32 matrix. A value that is not finite is an error that names its row.

    If `data` is a column without its nulls, `rows` marks which of the user's rows it holds.
    """
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(as_matrix(name, data), dtype=np.float32)
    if matrix.shape[1] == 0:
        raise InputError(f"{name} has no dimensions")
    if (row := _native.first_not_finite(matrix)) is not None:
        row = row if rows is None else int(np.flatnonzero(rows)[row])
        fault = "is null or has" if rows is None else "has"
        raise InputError(f"row {row} of {name} {fault} a value that is not finite")
    return matrix
