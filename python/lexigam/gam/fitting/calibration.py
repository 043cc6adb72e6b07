"""The joined model's final fit: the real family, on held-out scores, covariates and the offset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lexigam._arrays import Floats
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import Column, Columns
from lexigam.gam.fitting.classes import ClassColumns, MultinomialFit
from lexigam.gam.fitting.corrections import Misfit, WordTests
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import TEST, TRAIN, when_held_out
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.stages import Plan
from lexigam.gam.fitting.threads import in_parallel
from lexigam.gam.model.additive import AdditiveModel, Smooth
from lexigam.gam.terms.shape import Shape

_SPLINES = 7
"""The text score's curve has four cubic pieces."""
_MOST_TAIL_SHARE, _TAIL_ROWS = 0.005, (10, 50)
"""The curve is flat beyond its outermost rows, which are too few to fit it."""
_ROUNDS = 4
"""The most times that the words are tested, and the worst of them corrected."""
_HOLDS = Shape([-0.5, 1.5], 2, True)
_NEGLIGIBLE_EDF = 0.002
"""Degrees of freedom per row. A calibration with fewer overfits too little to need folds."""
_CORRECTION_EDF = 40
"""What a correction counts as. Its word was the worst of thousands, and the worst of even a million
gains less than this by chance."""


class Calibration(NamedTuple):
    """For each component, a model and its predictors. The smooths are of the scores, of the
    covariates, and last of its `misfits`. A fold of several classes keeps only its predictors."""

    models: list[AdditiveModel]
    eta: Floats
    misfits: list[Misfit]


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Gives the text score a rising curve, and a factor's score a slope. Classes share slopes.

    Attributes:
        text: The texts' held-out score for each component, with NaN for an unknown text.
        factors: The same for each large factor.
        directions: Those of the monotone covariates.
        pairs: The sum of any interactions in each row: of the fit to all rows, and of each split's.
    """

    final: FinalStage
    text: Floats | None
    factors: list[Floats]
    covariates: list[Columns]
    directions: dict[int, int]
    pairs: Floats | None = None

    @property
    def _scores(self) -> list[Floats]:
        return self.factors if self.text is None else [self.text, *self.factors]

    def rough(self) -> Calibration:
        return self._fit(0, [], None, is_rough=True)

    def corrected(
        self, fit: int, tests: WordTests | None, start: Floats | None = None
    ) -> Calibration:
        """A calibration with a term for each word that it would get wrong.

        Fit 0 is to all rows, and each split is one more. `start` only saves steps.
        """
        found = self._fit(fit, [], start, is_rough=fit > 0)
        for _ in range(_ROUNDS):
            mended = {it[:3] for it in found.misfits}
            if tests is None or not (more := tests.misfits(found.eta, self._weights(fit), mended)):
                break
            found = self._fit(fit, found.misfits + more, found.eta, is_rough=fit > 0)
        return found

    def held_out(self, whole: Calibration, tests: WordTests | None, plan: Plan) -> Floats:
        """The predictors of the fit to all rows, as the splits that hold each row out give them."""
        splits, training = self.final.splits, self.final.training
        edf = sum(model.edf for model in whole.models) + _CORRECTION_EDF * len(whole.misfits)
        rows = len(training.weights) / training.repeats
        if plan.has_groups:
            # A few large groups are little evidence.
            sizes = np.bincount(plan.clusters)
            rows = min(rows, sizes.sum() ** 2 / (sizes @ sizes))
        # Folds by time must not see the future, however few the degrees of freedom.
        is_all_tested = (splits == TEST).any(axis=0).all()
        if is_all_tested and self.pairs is None and edf <= _NEGLIGIBLE_EDF * rows:
            return whole.eta
        # Each fold chooses its own corrections, so that its held-out rows can judge that choice.
        fit = partial(self.corrected, tests=tests if whole.misfits else None, start=whole.eta)
        folds = in_parallel(fit, list(range(1, len(splits) + 1)), "Calibration", plan.progress)
        return when_held_out(splits, [it.eta for it in folds])

    def _weights(self, fit: int) -> Floats:
        weights = self.final.training.weights
        return weights * (self.final.splits[fit - 1] == TRAIN) if fit else weights

    def _columns(
        self, k: int, misfits: list[Misfit], weights: Floats, scores: Sequence[Column] = ()
    ) -> Columns:
        """A component's columns: any `scores`, its covariates and its corrections.

        A text of which nothing is known gets the average of a correction too.
        """
        own = [Column(_HOLDS, it.rows) for it in misfits if it.component == k]
        columns = self.covariates[k] if weights.all() else self.covariates[k].within(weights > 0)
        # Dozens of corrections can be most of a large fit's memory. Only covariates need doubles.
        dtype = np.float32 if own and not columns.shapes else np.float64
        columns = columns.between(list(scores), own, dtype)
        if own:
            assert not isinstance(columns.values, tuple)
            columns.values[np.isnan(self._scores[0][k]), -len(own) :] = np.nan
        return columns

    def _fit(
        self, fit: int, misfits: list[Misfit], start: Floats | None, *, is_rough: bool
    ) -> Calibration:
        weights, pairs = self._weights(fit), 0.0 if self.pairs is None else self.pairs[fit]
        targets = [
            replace(it, weights=weights, offset=it.offset + pairs) for it in self.final.targets
        ]
        if self.final.training.outcome.has_component_per_class:
            return self._fit_classes(targets, misfits, has_models=fit == 0)
        scores, (covariates,), (target,) = [it[0] for it in self._scores], self.covariates, targets
        shapes = [] if self.text is None else [score_shape(self.text[0], self.final.amounts)]
        shapes += [_spanning(it[0], 2) for it in self.factors]
        directions = dict.fromkeys(range(len(scores)), 1)
        directions |= {len(scores) + term: sign for term, sign in self.directions.items()}
        columns = self._columns(0, misfits, weights, list(map(Column, shapes, scores)))
        if (protection := self.final.training.protection) is not None:
            # Large losses are no outliers in the texts of a word that is known to bring them.
            are_expected = np.any([it.rows for it in misfits if it.is_underrated], axis=0)
            target = replace(target, y=np.where(are_expected, protection.amounts, target.y))
        smooth = partial(
            fit_smooths,
            columns,
            shrink=True,
            start=None if start is None else start[0],
            directions=directions,
            is_rough=is_rough,
            proven=range(len(columns.shapes) - len(misfits), len(columns.shapes)),
        )
        # Less smoothing is safe for the scores' curves, but not for the rare levels of a factor.
        if self.final.is_loaded and (target.family.has_unit_scale or not covariates.shapes):
            target = _with_typical_noise(target, smooth(target, is_rough=True).eta)
        found = self.final.fit(smooth, target)
        return Calibration([found.model], found.eta[np.newaxis], misfits)

    def _class_columns(self, misfits: list[Misfit], weights: Floats) -> list[ClassColumns]:
        """The columns of each class that has rows. Classes without corrections share theirs."""
        groups: dict[tuple[Columns, int | None], list[int]] = {}
        corrected = [it.component for it in misfits]
        for k, (target, columns) in enumerate(
            zip(self.final.targets, self.covariates, strict=True)
        ):
            if (columns.shapes or k in corrected) and target.has_events(weights > 0):
                groups.setdefault((columns, k if k in corrected else None), []).append(k)
        return [
            ClassColumns(
                self._columns(it[0], misfits, weights), np.array(it), corrected.count(it[0])
            )
            for it in groups.values()
        ]

    def _fit_classes(
        self, targets: list[Target], misfits: list[Misfit], *, has_models: bool
    ) -> Calibration:
        training, shared = self.final.training, self._class_columns(misfits, targets[0].weights)
        classes = training.strata
        assert classes is not None
        scores = np.reshape(self._scores, (-1, *training.responses.shape))
        means = np.nanmean(scores, axis=2)
        centred = np.nan_to_num(scores - means[..., np.newaxis])
        fit = MultinomialFit(classes, centred, shared, targets[0])
        line, eta = fit.line, fit.eta + training.inputs.offset
        if not has_models:
            return Calibration([], eta, misfits)
        curves, no_terms = fit.models(), _no_terms(targets[0])
        models = [curves.get(k, no_terms).shifted(it) for k, it in enumerate(line.intercepts)]
        for at in reversed(range(len(scores))):
            # A text's line must reach every score, as its words share its effect in proportion.
            reach = (4 * np.abs(centred[at]).max() + 1) * np.array([-1, 1])
            is_text = at == 0 and self.text is not None
            for k, mean in enumerate(means[at]):
                shape = _spanning(mean + reach if is_text else scores[at, k], 2)
                models[k] = _line(models[k], shape, mean, line.slopes[at]).beside(models[k])
        return Calibration(models, eta, misfits)


def _with_typical_noise(target: Target, eta: Floats) -> Target:
    """The target, with the noise that smoothing assumes taken from these residuals' deviance.

    A count family assumes a noise that real counts often exceed. Pearson's measure follows the few
    largest amounts, and would iron out real bends.
    """
    deviance, rows = target.deviance(eta), np.count_nonzero(target.weights)
    if target.family.has_unit_scale:
        return replace(target, repeats=target.repeats * max(deviance / rows, 1.0))
    ratio = deviance / max(target.pearson(eta), 1e-300)
    return replace(target, repeats=target.repeats * float(np.clip(ratio, 0.3, 1)))


def score_shape(score: Floats, amounts: Floats | None = None) -> Shape:
    # So many rows give a mean amount whose standard error is no larger than itself.
    needed = 0.0 if amounts is None else amounts.var() / amounts.mean() ** 2
    tail = min(_MOST_TAIL_SHARE, float(np.clip(needed, *_TAIL_ROWS)) / len(score))
    ends = np.nanquantile(score, [tail, 1 - tail])
    return _spanning(ends if np.ptp(ends) >= 1e-6 else score, _SPLINES)


def _spanning(values: Floats, size: int) -> Shape:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = 1e-6 * (high - low <= 1e-12 * max(abs(low), 1e-90))
    return Shape([low - room, high + room], size, False)


def _no_terms(target: Target) -> AdditiveModel:
    rows = int(np.count_nonzero(target.weights))
    return AdditiveModel(target.family, [], np.zeros(1), np.zeros((1, 1)), 1.0, 1.0, rows, False)


def _line(like: AdditiveModel, shape: Shape, centre: float, slope: float) -> AdditiveModel:
    at = float(shape.positions(np.array(centre)))
    coefficients = slope * np.array([shape.low - centre, shape.high - centre, 0.0])
    smooth = Smooth(shape, [1 - at, at], 0.0, 0.0, 0.0)
    return replace(like, smooths=[smooth], coefficients=coefficients, covariance=np.zeros((3, 3)))
