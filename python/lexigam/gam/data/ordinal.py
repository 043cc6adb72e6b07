"""Ordered classes, by the cumulative logit (McCullagh, "Regression models for ordinal data", 1980).

The chance of a class up to the `k`th is `expit(thresholds[k] - eta)`, and the response is the
class's place in the order.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lexigam import _special
from lexigam._arrays import Floats, Indices

_NARROWEST = 1e-6
_POOL_WIDTH, _POOL_REACH = 1 / 64, 64
"""Pooling rows this close moves a threshold by about 1e-5. Further out, the loss is straight."""


@dataclass(frozen=True)
class CumulativeLogit:
    """It has the methods of a native family."""

    thresholds: tuple[float, ...]

    def _margins(self, y: Floats | Indices, eta: Floats) -> tuple[Floats, Floats]:
        """From `eta` up to the class's upper threshold, and down to its lower one."""
        ends, places = np.array([-np.inf, *self.thresholds, np.inf]), y.astype(np.int64)
        return ends[places + 1] - eta, eta - ends[places]

    def log_likelihood(self, y: Floats, eta: Floats) -> Floats:
        above, below = self._margins(y, eta)
        ends = _special.log_expit(above) + _special.log_expit(below)
        return ends + np.log(-np.expm1(-(above + below)))

    def log_probabilities(self, eta: Floats) -> Floats:
        """A row for each class."""
        return self.log_likelihood(np.c_[: len(self.thresholds) + 1], eta)

    def mean(self, eta: Floats) -> Floats:
        """The expected place."""
        return _special.expit(eta - np.c_[list(self.thresholds)]).sum(axis=0)

    def link(self, mean: Floats) -> Floats:
        """The thresholds are centred, so the middle of the scale is a good start."""
        return np.zeros(len(mean))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return -2 * self.log_likelihood(y, eta)

    def score(self, y: Floats, eta: Floats) -> Floats:
        above, below = self._margins(y, eta)
        return _special.expit(-below) - _special.expit(-above)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        above, below = map(_special.expit, self._margins(y, eta))
        return above * (1 - above) + below * (1 - below)

    def information(self, eta: Floats) -> Floats:
        at_most = _special.expit(np.c_[[-np.inf, *self.thresholds, np.inf]] - eta)
        return (np.diff(at_most, axis=0) * (at_most[1:] + at_most[:-1] - 1) ** 2).sum(axis=0)

    @classmethod
    def of_shares(cls, totals: Floats) -> Self:
        thresholds = _special.logit(
            (totals + _NARROWEST * totals.sum()).cumsum()[:-1]
            / totals.sum()
            / (1 + _NARROWEST * len(totals))
        )
        return cls(tuple((thresholds - thresholds.mean()).tolist()))

    def likeliest(self, y: Floats, weights: Floats, eta: Floats) -> Self:
        """With centred thresholds.

        They are fitted together with a stretch of `eta`, which the next step of the curves then
        makes. Taken in turn, the two would creep towards their common scale.
        """
        from scipy.optimize import minimize

        places, count = y.astype(np.int64), len(self.thresholds) + 1
        middle = np.average(eta, weights=weights)
        weights, centred = weights / weights.sum(), eta - middle
        # Half a row keeps the thresholds of a class apart in a fold that lacks it.
        totals = np.bincount(places, weights, count)[1:-1] + 0.5 / len(y) * (
            np.bincount(places, weights, count)[1:-1] == 0
        )

        places, weights, centred = _pooled(places, weights, centred)

        def loss(at: Floats) -> tuple[float, Floats]:
            stretch, gaps = at[0], np.exp(at[2:])
            above, below = type(self)(tuple(np.append(at[1], gaps).cumsum()))._margins(
                places, stretch * centred
            )
            ends = _special.log_expit(above) + _special.log_expit(below)
            value = weights @ ends + totals @ np.log(-np.expm1(-gaps))
            up, down = weights * _special.expit(-above), weights * _special.expit(-below)
            each = np.bincount(places, up, count)[:-1] - np.bincount(places, down, count)[1:]
            onwards = each[::-1].cumsum()[::-1]
            of_gaps = gaps * (onwards[1:] + totals / np.expm1(gaps))
            return -value, -np.array([(down - up) @ centred, onwards[0], *of_gaps])

        first = self.thresholds[0] - middle
        start = [1.0, first, *np.log(np.diff(self.thresholds))]
        bounds: Any = [(0.8, 1.25), (-60, 60), *[(np.log(_NARROWEST), 3)] * (count - 2)]
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        thresholds = np.append(0, np.exp(found[2:]).cumsum())
        return type(self)(tuple((thresholds - thresholds.mean()).tolist()))


def _pooled(places: Indices, weights: Floats, eta: Floats) -> tuple[Any, Any, Any]:
    """Rows of one class and nearly equal `eta` as one row, so that a search costs little."""
    steps = np.floor(eta.clip(-_POOL_REACH, _POOL_REACH) / _POOL_WIDTH).astype(np.int64)
    steps -= steps.min()
    count = steps.max() + 1
    totals, sums = (np.bincount(places * count + steps, it) for it in (weights, weights * eta))
    pools = np.flatnonzero(totals)
    return pools // count, totals[pools], sums[pools] / totals[pools]
