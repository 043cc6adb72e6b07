"""The last stage: the real family, on held-out text scores, the covariates and the offset."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from lexigam._arrays import Floats
from lexigam.gam.data.target import Target
from lexigam.gam.fitting import softmax
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import TEST, TRAIN, when_held_out
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.threads import in_parallel
from lexigam.gam.model.additive import AdditiveModel, Smooth
from lexigam.gam.terms.shape import Shape

_SPLINES = 7
"""Four cubic pieces."""
_TAIL_SHARE, _MOST_TAIL_ROWS = 0.005, 50
"""The curve is flat beyond these, where too few rows lie to fit it."""
_SWEEPS = 2
_NEGLIGIBLE_EDF = 0.002
"""Degrees of freedom per row. A calibration with fewer overfits too little to need folds."""


class Calibration(NamedTuple):
    """For each component, a model of the text score and then the covariates, and its predictors."""

    models: list[AdditiveModel]
    eta: Floats


@dataclass(frozen=True, eq=False)
class Calibrator:
    """`scores` has a row for each component, with NaN for an unknown or never held-out text.

    `directions` are those of the monotone covariates.
    """

    final: FinalStage
    scores: Floats
    covariates: list[Columns]
    directions: dict[int, int]

    def fit(self, progress: bool | None) -> Calibration:
        """The models of all rows, with predictors that the splits hold out of this stage too."""
        splits, targets = self.final.splits, self.final.targets
        is_tested, weights = (splits == TEST).any(axis=0), self.final.training.weights
        models, eta = self._fit(targets, weights, is_rough=False)
        edf = sum(model.edf for model in models) * self.final.training.repeats
        # Folds by time must not see the future, however few the degrees of freedom.
        if edf > _NEGLIGIBLE_EDF * len(weights) or not is_tested.all():
            others = list(weights * (splits == TRAIN))
            folds = in_parallel(
                lambda it: self._fit(targets, it, is_rough=True).eta,
                others,
                "Calibration",
                progress,
            )
            eta = when_held_out(splits, folds)
        return Calibration(models, eta)

    def _fit(self, targets: list[Target], weights: Floats, *, is_rough: bool) -> Calibration:
        targets = [replace(target, weights=weights) for target in targets]
        if self.final.training.outcome.has_component_per_class:
            return self._fit_classes(targets)
        (score,), (covariates,) = self.scores, self.covariates
        columns = covariates.after(score_shape(score), score)
        directions = {0: 1} | {1 + term: sign for term, sign in self.directions.items()}
        smooth = partial(
            fit_smooths, columns, shrink=True, directions=directions, is_rough=is_rough
        )
        (target,) = targets
        # Less smoothing is safe for this one curve, but not for the rare levels of a factor.
        if self.final.is_loaded and (target.family.has_unit_scale or not covariates.shapes):
            target = _with_typical_noise(target, smooth(target, is_rough=True).eta)
        fit = self.final.fit(smooth, target)
        return Calibration([fit.model], fit.eta[np.newaxis])

    def _fit_classes(self, targets: list[Target]) -> Calibration:
        """The covariates' curves are fitted a class at a time, with the other classes held still.
        That is a binomial fit, whose offset holds the others."""
        weights, classes = targets[0].weights, self.final.training.strata
        assert classes is not None
        means = np.nanmean(self.scores, axis=1)
        centred = np.nan_to_num(self.scores - means[:, np.newaxis])
        line = softmax.fit(classes, centred, 0.0, weights)
        eta, fits = line.eta(centred), [_no_terms(targets[0])] * len(targets)
        for _ in range(_SWEEPS * any(it.shapes for it in self.covariates)):
            text_eta = line.eta(centred)
            for k, (target, columns) in enumerate(zip(targets, self.covariates, strict=True)):
                others = logsumexp(np.delete(eta, k, axis=0), axis=0)
                own = replace(target, offset=text_eta[k] - others)
                fit = fit_smooths(columns, own, shrink=True, start=eta[k] - others, is_rough=True)
                eta[k], fits[k] = fit.eta + others, fit.model
            line = softmax.fit(classes, centred, eta - text_eta, weights, line)
            eta += line.eta(centred) - text_eta
        reach = 4 * float(np.abs(centred).max()) + 1
        models = [
            _line(fit, mean, reach, line.slope).beside(fit.shifted(intercept))
            for fit, mean, intercept in zip(fits, means.tolist(), line.intercepts, strict=True)
        ]
        return Calibration(models, eta + self.final.training.inputs.offset)


def _with_typical_noise(target: Target, eta: Floats) -> Target:
    """Smoothing then goes by the deviance of these residuals.

    A count family assumes a noise that real counts often exceed. Pearson's measure follows the few
    largest amounts, and would iron out real bends.
    """
    deviance, rows = target.deviance(eta), np.count_nonzero(target.weights)
    if target.family.has_unit_scale:
        return replace(target, repeats=target.repeats * max(deviance / rows, 1.0))
    ratio = deviance / max(target.pearson(eta), 1e-300)
    return replace(target, repeats=target.repeats * float(np.clip(ratio, 0.3, 1)))


def score_shape(score: Floats) -> Shape:
    tail = min(_TAIL_SHARE, _MOST_TAIL_ROWS / len(score))
    low, high = np.nanquantile(score, [tail, 1 - tail])
    if high - low < 1e-6:
        low, high = np.nanmin(score) - 1e-6, np.nanmax(score) + 1e-6
    return Shape([float(low), float(high)], _SPLINES, False)


def _no_terms(target: Target) -> AdditiveModel:
    rows = int(np.count_nonzero(target.weights))
    return AdditiveModel(target.family, [], np.zeros(1), np.zeros((1, 1)), 1.0, 1.0, rows, False)


def _line(like: AdditiveModel, centre: float, reach: float, slope: float) -> AdditiveModel:
    smooth = Smooth(Shape([centre - reach, centre + reach], 2, False), [0.5, 0.5], 0.0, 0.0, 0.0)
    coefficients = slope * np.array([-reach, reach, 0.0])
    return replace(like, smooths=[smooth], coefficients=coefficients, covariance=np.zeros((3, 3)))
