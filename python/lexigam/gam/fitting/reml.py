"""Smoothing parameters by REML, for penalised least squares whose penalties are diagonal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import nnls

from lexigam._arrays import Floats, Indices

_STRENGTH_RANGE = (1e-9, 1e7)
"""Relative to the strength at which a penalty matches the data."""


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
        return strengths[self.owners] * self.shapes + self.fixed + self.ridge


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The residual sum of squares `squares - 2 b'moments + b'gram b`, over `rows` rows.

    The noise variance is estimated, unless `has_unit_scale`. Rows that repeat multiply it.
    """

    gram: Floats
    moments: Floats
    squares: float
    rows: int
    has_unit_scale: bool
    repeats: float

    def variance(self, solution: Floats, edf: float) -> float:
        if self.has_unit_scale:
            return self.repeats
        fitted = solution * (blas.dsymv(1.0, self.gram.T, solution) - 2 * self.moments)
        residual = max(self.squares + fitted.sum(), 1e-12 * self.squares, 1e-300)
        return float(residual / max(self.rows / self.repeats - edf, 1.0))


def find_strengths(
    problem: LeastSquares,
    penalties: DiagonalPenalty,
    strengths: Floats | None,
    steps: int,
    tolerance: float,
) -> tuple[Floats, Floats, bool]:
    """New strengths, their solution, and whether they settled.

    The updates are Wood and Fasiolo's ("A generalized Fellner-Schall method", 2017). The strengths
    have settled when no penalty's degrees of freedom move by `tolerance`.
    """
    owners, shapes = penalties.owners, penalties.shapes
    penalised, total_shape = shapes > 0, np.bincount(owners, shapes)
    information = np.bincount(owners, problem.gram.diagonal() * penalised)
    unit = np.divide(
        information, total_shape, out=np.zeros(len(total_shape)), where=total_shape > 0
    )
    least, most = np.outer(_STRENGTH_RANGE, unit)
    strengths = 0.1 * unit if strengths is None else strengths
    previous = np.full(len(unit), np.inf)
    for step in range(1, steps + 1):
        diagonal = penalties.diagonal(strengths)
        factor = _cholesky(problem.gram, diagonal)
        solution = lapack.dpotrs(factor, problem.moments)[0]
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        freedom = 1 - diagonal * np.einsum("ij,ij->i", root, root)
        edf = np.bincount(owners, freedom * penalised)
        has_settled = bool(np.abs(edf - previous).max() < tolerance)
        if has_settled or step == steps:
            break
        previous = edf
        sizes = np.bincount(owners, shapes * solution**2) / problem.variance(
            solution, freedom.sum()
        )
        # A term that has all but vanished stays so: its update would be rounding over rounding.
        floor = np.where(edf > 1e-6, least, np.minimum(strengths, most))
        strengths = np.clip(penalties.design_effects * edf / (sizes + 1e-200), floor, most)
    return strengths, solution, has_settled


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
    matrix[np.diag_indices_from(matrix)] = gram.diagonal() * (1 + 1e-12) + diagonal
    factor: Floats
    factor, failure = lapack.dpotrf(matrix, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the penalised Gram matrix is not positive definite")
    return factor
