"""Stage 3: penalised splines, with smoothing parameters by REML.

The rows are summed into a Gram matrix once. Each term is then written in coordinates that are
centred and make its penalties diagonal, and Fellner-Schall updates find the penalties' weights.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import blas, lapack

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import LexigamWarning
from lexigam.gam.additive import AdditiveModel, Smooth, row_blocks

RIDGE = float(np.sqrt(np.finfo(float).eps))
"""Keeps collinear unpenalised terms solvable; pyGAM adds the same."""
_MOST_STEPS = 500
_EDF_TOLERANCE = 1e-3


def centred_axes(means: Floats) -> tuple[Floats, Floats]:
    """Orthonormal coefficient vectors whose curves average zero, and the roughness of each.

    The first is the straight line.
    """
    size = len(means)
    centred = np.linalg.qr(means[:, np.newaxis], mode="complete")[0][:, 1:]
    differences = np.diff(np.eye(size), 2, axis=0) @ centred
    roughness, rotation = np.linalg.eigh(differences.T @ differences)
    roughness[0] = 0.0
    return centred @ rotation, roughness


def fit_smooths(
    x: NDArray[Any],
    sizes: list[int],
    y: Floats,
    *,
    shrink: bool,
    stage1_means: Floats | None = None,
) -> AdditiveModel:
    """Fit a spline of the given size to each column of `x`, in which NaN is a missing value.

    With `shrink` each straight-line part is penalised too. With `stage1_means` the curves are
    fitted to those, and only the scale to `y`.
    """
    lows, highs = np.nanmin(x, axis=0).tolist(), np.nanmax(x, axis=0).tolist()
    centre, spread = float(y.mean()), float(y.std()) or 1.0
    targets = (np.column_stack([y if stage1_means is None else stage1_means, y]) - centre) / spread
    gram, moments = _sum_rows(_native.Bases(list(zip(lows, highs, sizes, strict=True))), x, targets)

    totals = np.split(gram[-1], np.cumsum(sizes, dtype=int))[:-1]
    means = [total / total.sum() for total in totals]
    axes = [centred_axes(mean) for mean in means]
    to_splines = sparse.block_diag([*(vectors for vectors, _ in axes), [[1.0]]], format="csr")
    gram = to_splines.T @ (to_splines.T @ gram).T
    moments = to_splines.T @ moments
    squares = (targets**2).sum(axis=0)

    # Term j's line has weight 2j, its wiggles 2j + 1, and the intercept the last.
    owners = np.array(
        [2 * j + (i > 0) for j, size in enumerate(sizes) for i in range(size - 1)]
        + [2 * len(sizes)]
    )
    shapes = np.concatenate([*(np.r_[float(shrink), rough[1:]] for _, rough in axes), [0.0]])
    problem = _Problem(gram, moments[:, 0], squares[0], len(y), owners, shapes)
    weights = problem.find_weights()

    penalties = weights[owners] * shapes + RIDGE
    inverse = _inverse(gram + np.diag(penalties))
    solution = inverse @ moments[:, 0]
    edf = np.bincount(owners // 2, 1 - penalties * inverse.diagonal())
    variance = _variance(gram, moments[:, 1], squares[1], solution, len(y) - edf.sum()) * spread**2
    coefficients = to_splines @ solution * spread
    coefficients[-1] += centre
    smooths = [
        Smooth(
            lows[j],
            highs[j],
            means[j].tolist(),
            float(weights[2 * j + 1]),
            float(weights[2 * j]),
            float(edf[j]),
        )
        for j in range(len(sizes))
    ]
    covariance = np.ascontiguousarray(variance * (to_splines @ (to_splines @ inverse).T))
    return AdditiveModel(
        smooths, coefficients, covariance, variance**0.5, len(y), stage1_means is not None
    )


def _sum_rows(bases: _native.Bases, x: NDArray[Any], targets: Floats) -> tuple[Floats, Floats]:
    """`B'B` and `B'targets`, a block of rows at a time."""
    size = bases.width + 1
    gram, moments = np.zeros((size, size), order="F"), np.zeros((size, targets.shape[1]))
    for rows in row_blocks(len(x), size):
        design = bases.design(np.ascontiguousarray(x[rows], np.float64)).T
        gram = blas.dsyrk(1.0, design, beta=1.0, c=gram, overwrite_c=True)
        moments += blas.dgemm(1.0, design, targets[rows])
    return _mirror(gram), moments


def _mirror(upper: Floats) -> Floats:
    return upper + np.triu(upper, 1).T


def _inverse(matrix: Floats) -> Floats:
    return _mirror(lapack.dpotri(_cholesky(matrix), overwrite_c=True)[0])


def _cholesky(matrix: Floats) -> Floats:
    """The upper factor. `matrix` is used up."""
    # A relative nudge that outweighs the rounding in a Gram matrix of very many rows.
    matrix[np.diag_indices_from(matrix)] *= 1 + 1e-13
    factor: Floats
    factor, failure = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the penalised Gram matrix is not positive definite")
    return factor


def _variance(
    gram: Floats, moments: Floats, squares: float, solution: Floats, freedom: float
) -> float:
    residual = squares - 2 * solution @ moments + solution @ blas.dsymv(1.0, gram.T, solution)
    return float(max(residual, 1e-12 * squares, 1e-300) / max(freedom, 1.0))


@dataclass
class _Problem:
    """Least squares in which coefficient `i` has the penalty `weights[owners[i]] * shapes[i]`."""

    gram: Floats
    moments: Floats
    squares: float
    rows: int
    owners: Indices
    shapes: Floats

    def find_weights(self) -> Floats:
        owners, shapes = self.owners, self.shapes
        penalised = shapes > 0
        information = np.bincount(owners, self.gram.diagonal() * penalised)
        total_shape = np.bincount(owners, shapes)
        # The weight at which a penalty matches the data, to which the others are relative.
        unit = np.divide(
            information, total_shape, out=np.zeros_like(information), where=total_shape > 0
        )
        weights, previous = 0.1 * unit, np.full(len(unit), np.inf)
        for _ in range(_MOST_STEPS):
            penalties = weights[owners] * shapes + RIDGE
            factor = _cholesky(self.gram + np.diag(penalties))
            solution = lapack.dpotrs(factor, self.moments)[0]
            root = lapack.dtrtri(factor, overwrite_c=True)[0]
            freedom = 1 - penalties * np.einsum("ij,ij->i", root, root)
            variance = _variance(
                self.gram, self.moments, self.squares, solution, self.rows - freedom.sum()
            )
            edf = np.bincount(owners, freedom * penalised)
            if np.abs(edf - previous).max() < _EDF_TOLERANCE:
                return weights
            previous = edf
            wanted = variance * edf / (np.bincount(owners, shapes * solution**2) + 1e-200)
            weights = np.where(
                edf > 1e-6,
                np.clip(wanted, 1e-9 * unit, 1e7 * unit),
                np.maximum(weights, np.minimum(wanted, 1e7 * unit)),
            )
        warnings.warn("stage 3's smoothing parameters did not settle", LexigamWarning, stacklevel=5)
        return weights
