"""Stages 1 and 2 on NumPy and adelie."""

from collections.abc import Callable
from dataclasses import dataclass

import adelie
import numpy as np
from scipy.interpolate import BSpline

from cores import PROCESSES, shared_out


@dataclass
class DenseDesign:
    matrix: np.ndarray
    starts: np.ndarray
    weights: np.ndarray

    def norms(self, coefficients: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(coefficients**2, self.starts, axis=-1))


def spline_design(x: np.ndarray, size: int = 6, roughness: float = 0.01) -> DenseDesign:
    """Each column's centred B-splines, whitened for the group norm that lexigam uses."""
    splines = BSpline(np.arange(-3.0, size + 1) / (size - 3), np.eye(size)[:, :-1], 3)
    differences = np.diff(np.eye(size), 2, axis=0)[:, :-1]
    matrix, weights = np.empty((len(x), x.shape[1] * (size - 1)), np.float32, order="F"), []
    for index, column in enumerate(x.T):
        basis = splines((column - column.min()) / np.ptp(column))
        basis -= basis.mean(axis=0)
        norm = basis.T @ basis / len(x) + roughness * differences.T @ differences
        basis = basis @ np.linalg.inv(np.linalg.cholesky(norm)).T
        matrix[:, index * (size - 1) : (index + 1) * (size - 1)] = basis
        weights.append(np.sqrt((basis**2).mean(axis=0).sum()))
    return DenseDesign(matrix, np.arange(0, matrix.shape[1], size - 1), np.array(weights))


def lasso_path(
    design: DenseDesign, y: np.ndarray, rows: np.ndarray, penalties: np.ndarray | None, family: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The penalties, intercepts and coefficients of a path fitted to the marked rows.

    Without `penalties` it has only the largest useful one.

    Single precision is adelie's fastest setting, and its own threads gain nothing at this size.
    """
    state = adelie.grpnet(
        design.matrix,
        getattr(adelie.glm, family)(
            y.astype(np.float32), weights=(rows / rows.sum()).astype(np.float32)
        ),
        groups=design.starts,
        penalty=design.weights.astype(np.float32),
        lmda_path=penalties,
        lmda_path_size=1,
        tol=1e-6,
        newton_tol=1e-5,
        irls_tol=1e-5,
        early_exit=False,
        progress_bar=False,
        n_threads=1,
    )
    return np.array(state.lmdas), np.array(state.intercepts), state.betas.toarray()


def deviance(family: str, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    return (y - eta) ** 2 if family == "gaussian" else 2 * (np.logaddexp(0, eta) - y * eta)


Fit = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Along a path: the intercepts, the coefficients, and a fold's share of the held-out error."""


def fold_fitter(
    designs: list[DenseDesign], y: np.ndarray, folds: np.ndarray, penalties: np.ndarray, family: str
) -> Callable[[int], Fit]:
    """Makes the fit to all rows, number 0, or one of the folds' that follow."""

    def fit(number: int) -> Fit:
        design, held_out = designs[number], folds[number - 1] & (number > 0)
        _, intercepts, coefficients = lasso_path(design, y, ~held_out, penalties, family)
        predictions = design.matrix[held_out] @ coefficients.T + intercepts
        errors = deviance(family, y[held_out, np.newaxis], predictions).sum(axis=0) / len(y)
        return intercepts, coefficients, errors

    return fit


def _best_coefficients(
    designs: list[DenseDesign], y: np.ndarray, folds: np.ndarray
) -> list[np.ndarray]:
    """Of each fit, at the penalty with the lowest held-out error."""
    largest = lasso_path(designs[0], y, np.ones(len(y), bool), None, "gaussian")[0]
    fit = fold_fitter(designs, y, folds, largest * np.geomspace(1, 0.01, 40), "gaussian")
    with shared_out(fit, range(len(designs)), PROCESSES) as run:
        _, coefficients, errors = zip(*run(), strict=True)
    return [it[sum(errors).argmin()] for it in coefficients]


def select(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The columns that survive both lasso stages, with each fold weighted by its own fit."""
    design = spline_design(x)
    size = design.starts[1]
    survivors, designs = [], []
    for coefficients in _best_coefficients([design] * (len(folds) + 1), y, folds):
        norms = design.norms(coefficients)
        survivors.append(np.flatnonzero(norms))
        matrix = np.asfortranarray(design.matrix[:, np.repeat(norms > 0, size)])
        designs.append(
            DenseDesign(matrix, np.arange(0, matrix.shape[1], size), 1 / norms[norms > 0])
        )
    return survivors[0][designs[0].norms(_best_coefficients(designs, y, folds)[0]) > 0]
