"""One softmax over the classes' scores, with a shared slope and an intercept for each class."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from lexigam._arrays import Floats, Indices

_MOST_STEPS = 50
_PRIOR_PRECISIONS = (0.02, 0.3)
"""Of the slope and of an intercept. They keep perfect scores and absent classes finite."""


class Softmax(NamedTuple):
    slope: float
    intercepts: Floats
    deviance: float

    def eta(self, scores: Floats) -> Floats:
        return self.slope * scores + self.intercepts[:, np.newaxis]


def fit(
    classes: Indices,
    scores: Floats,
    offset: Floats | float,
    weights: Floats,
    start: Softmax | None = None,
) -> Softmax:
    """By Newton's method. `scores` has a row for each class."""
    weights, own = weights / weights[weights > 0].mean(), (classes, np.arange(len(classes)))
    prior = np.repeat(_PRIOR_PRECISIONS, [1, len(scores)])
    observed = np.append(weights @ scores[own], np.bincount(classes, weights, len(scores)))
    at = np.append(3.0, np.zeros(len(scores))) if start is None else np.append(*start[:2])
    best, step, lowest, deviance = at, np.zeros_like(at), np.inf, np.inf
    for _ in range(_MOST_STEPS):
        eta = at[0] * scores + (at[1:, np.newaxis] + offset)
        eta -= eta.max(axis=0)
        own_eta, chances = eta[own], np.exp(eta, out=eta)
        totals = chances.sum(axis=0)
        loss = weights @ (np.log(totals) - own_eta)
        if loss + prior @ at**2 / 2 > lowest:
            step /= 2
            at = best + step
            continue
        best, lowest, deviance = at, loss + prior @ at**2 / 2, 2 * loss / weights.sum()
        expected, curvature = _moments(np.divide(chances, totals, out=chances), scores, weights)
        gradient = observed - expected - prior * at
        step = solve(curvature + np.diag(prior), gradient, assume_a="pos")
        if gradient @ step < 1e-5 * lowest:
            break
        at = best + step
    return Softmax(float(best[0]), best[1:], float(deviance))


def _moments(chances: Floats, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The summed mean and covariance of the drawn class's score and of its indicators."""
    weighted = chances * scores
    means = np.vstack([weighted.sum(axis=0), chances])
    expected = means @ weights
    squares = np.diag(np.append(np.einsum("ij,ij->j", weighted, scores) @ weights, expected[1:]))
    squares[0, 1:] = squares[1:, 0] = weighted @ weights
    means *= np.sqrt(weights)
    return expected, squares - means @ means.T
