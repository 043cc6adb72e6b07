"""What keeps a model of amounts or counts safe from a few extreme rows.

It is fitted to capped amounts, and then loaded to give the real total.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam._row_names import name_rows
from lexigam._warn import warn
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.smoothing import Smoothed

_TAIL_SHARE, _TAIL_SHARE_OF_POSITIVE = 0.005, 0.05
_HEAVY_EXCESS = 0.05
"""A tail is capped only if that takes this share of the total."""
_TIMES_EXPECTED = 5
"""An amount within this factor of its prediction is no outlier, however large it is."""
_EVEN_SHARE = 0.4
"""The share of the loading that all rows bear alike, as a large loss can strike any."""
_RISKIEST = 0.98
"""Above this quantile of the rates, the loading grows no further."""
_MOST_OUTLIERS = 10

Smoother = Callable[[Target], Smoothed]


@dataclass(frozen=True, eq=False)
class Protection:
    """How the amounts of the training rows are treated.

    Attributes:
        amounts: Those whose total the model must give.
        capped: Those that it is fitted to.
        ceiling: The log of the largest amount for an exposure of one. No prediction exceeds it.
    """

    amounts: Floats
    capped: Floats
    offset: Floats
    ceiling: float

    @classmethod
    def of(cls, amounts: Floats, weights: Floats, offset: Floats, *, caps_tail: bool) -> Self:
        share = min(_TAIL_SHARE, _TAIL_SHARE_OF_POSITIVE * np.mean(amounts > 0))
        exposure = np.exp(offset - offset.max())
        caps = np.quantile([amounts, amounts / exposure], 1 - share, axis=1)
        capped = np.minimum(amounts, np.maximum(caps[0], caps[1] * exposure))
        is_heavy = weights @ (amounts - capped) > _HEAVY_EXCESS * (weights @ amounts)
        ceiling = float((np.log(amounts[amounts > 0]) - offset[amounts > 0]).max())
        return cls(amounts, capped if caps_tail and is_heavy else amounts, offset, ceiling)

    @property
    def is_capped(self) -> bool:
        return self.capped is not self.amounts

    def fit(self, smooth: Smoother, target: Target) -> Smoothed:
        """Fits again with the caps lifted from the amounts that were expected, and loads that."""
        smoothed, amounts = smooth(target), self.amounts
        for _ in range(2):
            expected = _TIMES_EXPECTED * target.native_family.mean(smoothed.eta)
            lifted = np.minimum(amounts, np.maximum(target.y, expected))
            if target.weights @ (lifted - target.y) <= 0.01 * (target.weights @ amounts):
                break
            target = replace(target, y=lifted)
            smoothed = smooth(target)
        if (excess := target.weights @ (amounts - target.y)) > 0:
            # Large losses come mostly from risky rows, so the loading grows with the rate. The
            # curves are fitted to the loaded means, and so stay additive.
            rates = target.native_family.mean(smoothed.eta - target.offset)
            rates = np.minimum(rates, np.quantile(rates[target.weights > 0], _RISKIEST))
            means = target.native_family.mean(smoothed.eta)
            shares = _EVEN_SHARE + (1 - _EVEN_SHARE) * rates / np.average(
                rates, weights=target.weights * means
            )
            loadings = shares * excess / (target.weights @ means)
            loaded = smooth(replace(target, y=means * (1 + loadings), estimates_theta=False))
            model = replace(smoothed.model, coefficients=loaded.model.coefficients)
            smoothed = smoothed._replace(model=model, eta=loaded.eta)
        load = self.loading(target.weights, smoothed.eta)
        return smoothed._replace(model=smoothed.model.shifted(load), eta=smoothed.eta + load)

    def loading(self, weights: Floats, eta: Floats) -> float:
        """What these linear predictors lack to give the total, under the ceiling."""
        total, means = max(float(weights @ self.amounts), 1e-300), np.exp(eta.clip(-300, 300))
        most, factor = np.exp(self.ceiling + self.offset), 1.0
        # What the ceiling cuts from some rows falls to the others.
        for _ in range(50):
            shortfall = total / float(weights @ np.minimum(factor * means, most))
            factor *= shortfall
            if abs(shortfall - 1) < 1e-10:
                break
        return float(np.log(factor))


def without_outliers(
    y: Floats, weights: Floats, offset: Floats, rows: Indices, *, are_amounts: bool
) -> Floats:
    """With the few values that look like slips or placeholders drawn in to the others' range.

    An amount's size is the amount itself. A number's is its distance from the median, and counts
    squared, as it does in the fit.
    """
    if are_amounts:
        sizes, rates, power = y, y / np.exp(offset - offset.max()), 1
    else:
        sizes, rates = (np.abs(it - np.median(it)) for it in (y, y - offset))
        power = 2
    order = np.argsort(-sizes, kind="stable")
    one_in_100, total = max(int(np.count_nonzero(sizes)) // 100, 1), weights @ sizes**power
    for count in range(min(one_in_100, _MOST_OUTLIERS, len(order) - 1), 0, -1):
        outliers, others = order[:count], order[count:]
        if (
            sizes[outliers[-1]] > 20 * sizes[others[0]] > 0
            and rates[outliers].min() > 20 * rates[others].max()
            and weights[outliers] @ sizes[outliers] ** power > total / 2
        ):
            kept = y.clip(y[others].min(), y[others].max())
            warn(
                f"{name_rows(rows[outliers].tolist())} held up to {y[order[0]]:,.0f}, over half of "
                f"the {'total' if are_amounts else 'variance'} and 20 times the next, and "
                f"{kept[order[0]]:,.2f} is used instead; correct that, or set cap= to "
                f"{'a number, or to ' * are_amounts}None to keep it",
                stacklevel=5,
            )
            return kept
    return y
