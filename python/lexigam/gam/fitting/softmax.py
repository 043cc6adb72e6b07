"""One softmax over the classes' scores: a slope for each score, and an intercept for each class."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from lexigam._arrays import Floats, Indices

_MOST_STEPS = 50
_PRIOR_PRECISIONS = (0.02, 0.3)
"""Those of a slope and of an intercept. They keep perfect scores and absent classes finite."""


class Softmax(NamedTuple):
    slopes: Floats
    intercepts: Floats
    deviance: float

    def eta(self, scores: Floats) -> Floats:
        return np.tensordot(self.slopes, scores, 1) + self.intercepts[:, np.newaxis]


def fit(
    classes: Indices,
    scores: Floats,
    offset: Floats | float,
    weights: Floats,
    start: Softmax | None = None,
) -> Softmax:
    """Fits by Newton's method. The axes of `scores` are the score, the class and the row."""
    weights, own = weights / weights[weights > 0].mean(), (classes, np.arange(len(classes)))
    count, width = scores.shape[:2]
    prior = np.repeat(_PRIOR_PRECISIONS, [count, width])
    observed = np.append(scores[:, *own] @ weights, np.bincount(classes, weights, width))
    at = np.append(*(start or (np.full(count, 3.0) / max(count, 1), np.zeros(width)))[:2])
    best, step, lowest, deviance = at, np.zeros_like(at), np.inf, np.inf
    for _ in range(_MOST_STEPS):
        eta = Softmax(at[:count], at[count:], 0.0).eta(scores)
        eta += offset
        found, losses = chances(eta, classes)
        loss = weights @ losses
        if loss + prior @ at**2 / 2 > lowest:
            step /= 2
            at = best + step
            continue
        best, lowest, deviance = at, loss + prior @ at**2 / 2, 2 * loss / weights.sum()
        expected, curvature = _moments(found, scores, weights)
        gradient = observed - expected - prior * at
        step = solve(curvature + np.diag(prior), gradient, assume_a="pos")
        if gradient @ step < 1e-5 * lowest:
            break
        at = best + step
    return Softmax(best[:count], best[count:], float(deviance))


def chances(eta: Floats, classes: Indices) -> tuple[Floats, Floats]:
    """Each class's chance, written over `eta`, and minus the log of that of each row's own."""
    eta -= eta.max(axis=0)
    own = eta[classes, np.arange(len(classes))]
    totals = np.exp(eta, out=eta).sum(axis=0)
    eta *= 1 / totals
    return eta, np.log(totals) - own


def _moments(chances: Floats, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The summed mean and covariance of the drawn class's scores and of its indicators."""
    weighted, count = chances * scores, len(scores)
    means = np.vstack([weighted.sum(axis=1), chances])
    expected = means @ weights
    squares = np.diag(expected)
    squares[:count, :count] = np.einsum("skr,tkr->str", weighted, scores) @ weights
    squares[:count, count:] = weighted @ weights
    squares[count:, :count] = squares[:count, count:].T
    means *= np.sqrt(weights)
    return expected, squares - means @ means.T
