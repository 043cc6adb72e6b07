"""Smoothing parameters by REML, for penalised least squares whose penalties are diagonal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import nnls

from lexigam._arrays import Floats, Indices

_STRENGTH_RANGE = (1e-9, 1e7)
"""Relative to the strength at which a penalty matches the data."""
_LONGEST_STRIDE = 8.0
"""The most updates of a strength that are taken as one."""


@dataclass(frozen=True, eq=False)
class DiagonalPenalty:
    """Coefficient `i` has the penalty `strengths[owners[i]] * shapes[i] + fixed[i] + ridge`.

    `design_effects` multiply the noise by which each strength is chosen.
    """

    owners: Indices
    shapes: Floats
    fixed: Floats
    ridge: float
    design_effects: Floats | float = 1.0

    def diagonal(self, strengths: Floats) -> Floats:
        return strengths[..., self.owners] * self.shapes + self.fixed + self.ridge

    def totals(self, values: Floats) -> Floats:
        """From a value for each coefficient to their sum for each strength, on the last axis."""
        if values.ndim == 1:
            return np.asarray(np.bincount(self.owners, values), float)
        return values @ np.eye(self.owners.max() + 1)[self.owners]


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The residual sum of squares `squares - 2 b'moments + b'gram b`, over `rows` rows.

    The noise variance is estimated, unless `has_unit_scale`. Rows that repeat multiply it.
    With one more axis in front, the arrays hold several problems.
    """

    gram: Floats
    moments: Floats
    squares: Floats | float
    rows: int
    has_unit_scale: bool
    repeats: float

    def residual_squares(self, solution: Floats) -> Floats:
        fitted = solution * ((self.gram @ solution[..., np.newaxis])[..., 0] - 2 * self.moments)
        return np.maximum(self.squares + fitted.sum(axis=-1), 1e-12 * self.squares + 1e-300)

    def variance(self, solution: Floats, edf: Floats) -> Floats:
        if self.has_unit_scale:
            return np.array(self.repeats)
        return self.residual_squares(solution) / np.maximum(self.rows / self.repeats - edf, 1.0)


def find_strengths(
    problem: LeastSquares,
    penalties: DiagonalPenalty,
    strengths: Floats | None,
    steps: int,
    tolerance: float,
) -> tuple[Floats, Floats, bool]:
    """New strengths, their solution, and whether they settled.

    The updates are Wood and Fasiolo's ("A generalized Fellner-Schall method", 2017). They creep, so
    a strength's stride doubles while it keeps its direction. Each turn halves its longest stride,
    which ends any swinging. The strengths have settled when no penalty's degrees of freedom move by
    `tolerance`.
    """
    shapes, totals = penalties.shapes, penalties.totals
    penalised, total_shape = shapes > 0, totals(shapes)
    # Centring can leave a column without information a rounding error below zero.
    information = totals(problem.gram.diagonal(0, -2, -1).clip(0) * penalised)
    unit = information / np.where(total_shape > 0, total_shape, 1)
    least, most = (it * unit for it in _STRENGTH_RANGE)
    strengths = 0.1 * unit if strengths is None else strengths
    previous, is_moving = np.full(unit.shape, np.inf), np.ones(unit.shape[:-1], bool)
    solution, variances = np.empty((2, *problem.moments.shape))
    last_moves, strides = np.zeros(unit.shape), np.ones(unit.shape)
    longest = _LONGEST_STRIDE * strides
    for step in range(1, steps + 1):
        diagonal = penalties.diagonal(strengths)
        for at in np.flatnonzero(is_moving) if is_moving.ndim else [...]:
            factor = _cholesky(problem.gram[at], diagonal[at])
            solution[at] = lapack.dpotrs(factor, problem.moments[at])[0]
            root = lapack.dtrtri(factor, overwrite_c=True)[0]
            variances[at] = np.einsum("ij,ij->i", root, root)
        freedom = 1 - diagonal * variances
        edf = totals(freedom * penalised)
        is_moving = ~(np.abs(edf - previous).max(axis=-1) < tolerance)
        if not is_moving.any() or step == steps:
            break
        previous, noise = edf, problem.variance(solution, freedom.sum(axis=-1))
        sizes = totals(shapes * solution**2) / noise[..., np.newaxis]
        # A term that has all but vanished stays so: its update would be rounding over rounding.
        floor = np.where(edf > 1e-6, least, np.minimum(strengths, most))
        updated = np.clip(penalties.design_effects * edf / (sizes + 1e-200), floor, most)
        moves = np.log((updated + 1e-300) / (strengths + 1e-300))
        longest = np.where(moves * last_moves < 0, np.maximum(longest / 2, 1), longest)
        strides = np.where(moves * last_moves > 0, np.minimum(2 * strides, longest), 1)
        # No stride goes beyond a factor of e, as a term that it made vanish could not return.
        room, last_moves = np.maximum(1 - np.abs(moves), 0), moves
        updated = np.clip(
            updated * np.exp(np.clip((strides - 1) * moves, -room, room)), floor, most
        )
        strengths = np.where(is_moving[..., np.newaxis], updated, strengths)
    return strengths, solution, not is_moving.any()


def inverse(gram: Floats, diagonal: Floats) -> Floats:
    upper = lapack.dpotri(_cholesky(gram, diagonal), overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T


def constrained(gram: Floats, diagonal: Floats, solution: Floats, rises: Floats) -> Floats:
    """The best solution for which no entry of `rises @ solution` is negative, from its dual."""
    if (rises @ solution >= 0).all():
        return solution
    factor = _cholesky(gram, diagonal)
    pushes = solve_triangular(factor, rises.T, trans="T")
    lengths = np.linalg.norm(pushes, axis=0)
    multipliers = nnls(pushes / lengths, -factor @ solution, maxiter=30 * len(rises))[0]
    return solution + solve_triangular(factor, pushes @ (multipliers / lengths))


def _cholesky(gram: Floats, diagonal: Floats) -> Floats:
    """The upper factor of `gram + diag(diagonal)`."""
    matrix = np.array(gram.T if gram.flags.c_contiguous else gram, order="F")
    # The relative nudge outweighs the rounding in a Gram matrix of very many rows.
    matrix.flat[:: len(matrix) + 1] = gram.diagonal() * (1 + 1e-12) + diagonal
    factor: Floats
    factor, failure = lapack.dpotrf(matrix, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the penalised Gram matrix is not positive definite")
    return factor
