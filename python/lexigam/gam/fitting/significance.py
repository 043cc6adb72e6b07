"""Whether the held-out rows bear out the effect that the model gives a word or a level.

The mean held-out residual of the rows that hold an item is what the model misses of it. With the
model's own effect added back, it estimates the item's effect without the ridge's shrinkage, and the
residuals' spread gives its standard error.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri, softmax

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Family
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.fitting.final import FinalStage, Residuals
from lexigam.gam.model.fitted import FALSE_DISCOVERY_RATE

_BAND_ERRORS = float(ndtri(0.975))
_MOST_ROWS = 250_000
_PRIOR_ROWS = 10
"""An item's own variance is shrunk towards the overall one, as if by this many rows."""
_FEWEST_CLUSTERS = 3
"""In effect, where they differ in size. One customer's habit of speech is no finding."""
_LEAST_SHARE = 0.1
"""An item of whose estimate the model has less, such as "the", only marks rows that differ."""
_WALD_ERROR = 0.15
"""With a smaller standard error on the scale of a link, the likelihood is as good as quadratic."""
_RESOLUTION = 1e-4
"""No standard error is below this share of the largest effect, or rounding would be a finding."""


class Evidence(NamedTuple):
    """Each has a row for each component and a column for each item. `z` tests for no effect."""

    estimates: Floats
    errors: Floats
    z: Floats

    def of(self, items: slice) -> "Evidence":
        return Evidence(*(it[:, items] for it in self))

    def findings(self, effects: Floats) -> dict[str, NDArray[Any]]:
        """The columns of `FINDINGS` for the model's `effects`, with all items as one family."""
        sizes = np.abs(self.z)
        q = benjamini_hochberg(2 * ndtr(-sizes))
        is_clear = (
            (q < FALSE_DISCOVERY_RATE) & (sizes > _BAND_ERRORS) & _agree(effects, self.estimates)
        )
        # Where an item all but decides a class, Wald's band spans zero although the test is sure.
        of_test = np.abs(self.estimates) / np.maximum(sizes, 1e-300)
        is_lost = is_clear & (np.abs(self.estimates) <= _BAND_ERRORS * self.errors)
        margins = _BAND_ERRORS * np.where(is_lost, of_test, self.errors)
        return {
            "effect": effects,
            "lower": np.minimum(self.estimates - margins, effects),
            "upper": np.maximum(self.estimates + margins, effects),
            "q": q,
            "is_clear": is_clear,
        }


def _agree(effects: Floats, estimates: Floats) -> NDArray[np.bool_]:
    return effects * estimates > _LEAST_SHARE * estimates**2


def benjamini_hochberg(p: Floats) -> Floats:
    """For each p-value, the lowest false discovery rate at which it is a discovery."""
    order, q = np.argsort(p, axis=None), np.empty(p.size)
    rates = p.ravel()[order] * p.size / np.arange(1, p.size + 1)
    q[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return q.reshape(p.shape)


@dataclass(frozen=True, eq=False)
class HeldOutTests:
    """Tests on the training rows, each as the fold that held it out predicts it.

    Attributes:
        eta: Those linear predictors, NaN in a row that no fold holds out.
        clusters: Rows of one cluster are related, as copies or as a group.
    """

    final: FinalStage
    eta: Floats
    clusters: Indices

    def of_responses(self, outcome: Outcome) -> Self:
        """For a model of logs, on the logs. A few large amounts would drown every test."""
        if self.final.family == self.final.training.family:
            return self
        eta = outcome.for_deviance(self.eta, self.final.training.inputs.offset)
        return replace(self, final=replace(self.final, fits_means=False), eta=eta)

    @cached_property
    def rows(self) -> Indices:
        """Those that the tests use."""
        rows = np.flatnonzero(~np.isnan(self.eta).any(axis=0))
        return rows[sampled(len(rows), _MOST_ROWS)]

    @cached_property
    def _family(self) -> Family:
        """With its theta, or its thresholds, as these predictors call for."""
        target = self.final.targets[0].among(~np.isnan(self.eta[0]))
        return target.with_best_theta(np.nan_to_num(self.eta[0])).family

    @cached_property
    def residuals(self) -> Residuals:
        """In all training rows, as if none were related to another."""
        training = self.final.training
        weights = training.weights * ~np.isnan(self.eta).any(axis=0)
        scores, variances, dispersion = self.final.residuals(np.nan_to_num(self.eta), weights)
        return Residuals(scores, variances / training.repeats, dispersion / training.repeats)

    def evidence(
        self, holders: sparse.csr_array, effects: Floats, also_related: Indices | None = None
    ) -> Evidence:
        """`holders` has a row for each training row, and a 1 for each item that it holds."""
        if not len(self.rows):
            return Evidence(*np.full((3, *effects.shape), np.nan))
        rows, dispersion = self.rows, max(self.residuals.dispersion, 1e-300)
        holders = holders if len(rows) == holders.shape[0] else holders[rows]
        scores, variances = (it[:, rows] for it in self.residuals[:2])
        totals, information = _sums(scores, holders), _sums(variances / dispersion, holders) + 1e-30
        groupings = [self.clusters]
        if also_related is not None and not np.array_equal(also_related, self.clusters):
            groupings.append(also_related)
        noises = [_noise(holders, scores, variances, totals, it[rows]) for it in groupings]
        assumed = np.max([it.assumed for it in noises], axis=0)
        seen = np.max([it.seen for it in noises], axis=0)
        # The intercept takes up whatever an item does in nearly all rows.
        counts = _sums(np.ones((1, len(rows))), holders)
        others = 1 - counts / (len(rows) + 1)
        steps, is_linear = totals / information / others, self.final.family.link == "identity"
        # Newton's step overshoots on the other links. Its log is exact for a rate.
        growth = 1 if is_linear else 1 + np.abs(steps)
        steps = steps if is_linear else np.sign(steps) * np.log(growth)
        # Where outcomes are skewed, rows that lack the rare large ones understate their own noise.
        errors = np.sqrt((seen if is_linear else np.maximum(assumed, seen / growth**2)) / others)
        errors /= information
        errors = np.maximum(errors, _RESOLUTION * np.abs(effects).max(initial=1e-100))
        estimates = effects + steps
        z = estimates / errors
        if not is_linear:
            # The information changes by at most a factor of e for each unit of the link.
            sizes = np.minimum(np.abs(estimates), 30)
            most = 2 * (information + np.abs(totals)) * (np.expm1(sizes) - sizes)
            noise = errors**2 * information
            are_doubtful = (
                (errors > _WALD_ERROR)
                & (most > _BAND_ERRORS**2 * noise)
                & _agree(effects, estimates)
            )
            gains = self._gains(holders, are_doubtful, -effects, steps)
            z = np.where(are_doubtful, np.sign(z) * np.sqrt(gains / noise), z)
        is_testable = np.min([it.clusters for it in noises], axis=0) >= _FEWEST_CLUSTERS
        return Evidence(estimates, errors, z * is_testable)

    def _gains(
        self, holders: sparse.csr_array, are_asked: NDArray[np.bool_], start: Floats, end: Floats
    ) -> Floats:
        """How far the deviance of an item's rows falls between two shifts of their predictors."""
        training, eta = self.final.training, self.eta[:, self.rows]
        if len(eta) > 1 and self.final.fits_means:
            chances = softmax(eta, axis=0).clip(1e-300, 1 - 1e-15)
            eta = np.log(chances / (1 - chances))
        y = training.responses[:, self.rows]
        y = training.outcome.actual(y) if self.final.is_loaded else y
        by_item, gains = holders.tocsc(), np.zeros(are_asked.shape)
        deviance, weights = (
            self._family.native.deviance,
            training.weights[self.rows],
        )
        for k, items in enumerate(map(np.flatnonzero, are_asked)):
            own = by_item[:, items]
            rows, owners = own.indices, np.repeat(items, np.diff(own.indptr))
            before, after = (
                deviance(y[k, rows], eta[k, rows] + it[k, owners]) for it in (start, end)
            )
            gains[k] = np.bincount(owners, weights[rows] * (before - after), holders.shape[1])
        return np.maximum(gains, 0)


class _Noise(NamedTuple):
    """The variance of each item's total score, by the family and by its own rows' residuals."""

    assumed: Floats
    seen: Floats
    clusters: Floats


def _noise(
    holders: sparse.csr_array, scores: Floats, variances: Floats, totals: Floats, clusters: Indices
) -> _Noise:
    """The first takes rows of a cluster as equally correlated. The second is the sandwich."""
    is_related = np.bincount(clusters)[clusters] > 1
    owners, width = np.unique(clusters[is_related], return_inverse=True)[1], holders.shape[1]
    related = holders[is_related]
    rows_held = np.repeat(np.arange(len(owners)), np.diff(related.indptr))
    # A cell is an item in a cluster.
    cells, places = np.unique(owners[rows_held] * width + related.indices, return_inverse=True)
    items = cells % width

    def crossed(values: Floats) -> tuple[Floats, Floats]:
        """Over pairs of related rows, the sum of their products: for each item, and in all."""
        own = values[:, is_related]
        of_items = [
            np.bincount(items, np.bincount(places, it[rows_held]) ** 2, width) for it in own
        ]
        in_all = [(np.bincount(owners, it) ** 2).sum() - it @ it for it in own]
        return of_items - _sums(own**2, related), np.c_[in_all]

    (of_scores, observed), (of_spreads, possible) = crossed(scores), crossed(np.sqrt(variances))
    correlation = np.clip(observed / np.maximum(possible, 1e-300), 0, 1)
    assumed = _sums(variances, holders) + correlation * np.maximum(of_spreads, 0)
    ones = np.ones((1, len(clusters)))
    rows = _sums(ones, holders)
    count = np.maximum(rows**2 / np.maximum(rows + crossed(ones)[0], 1), 1)
    squares = np.maximum(_sums(scores**2, holders) + of_scores - totals**2 / count, 0)
    seen = (count * squares + _PRIOR_ROWS * assumed) / (count - 1 + _PRIOR_ROWS)
    return _Noise(assumed + 1e-300, seen, count)


def _sums(values: Floats, holders: sparse.csr_array) -> Floats:
    """From a column for each row to one for each item."""
    return np.asarray(values @ holders)


def sampled(count: int, most: int) -> Indices:
    """All of some rows, or a fixed random sample in their order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
