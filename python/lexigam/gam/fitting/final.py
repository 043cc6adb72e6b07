"""The last step of every model: curves alone, the joined model and the scorecard.

Each of them makes scores or columns. This stage owns the family, the cap, the loading, the ceiling
and the held-out score.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lexigam._arrays import Floats
from lexigam.gam.data.families import Family
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.amounts import Smoother
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.folds import TRAIN, Splits, when_held_out
from lexigam.gam.fitting.smoothing import Smoothed, fit_smooths
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.fitted import Validation
from lexigam.gam.model.spread import Spread
from lexigam.gam.reading.scores import Scored
from lexigam.gam.terms.shape import Shape


class Line(NamedTuple):
    """The slope of the outcome on some held-out scores, and its evidence in standard errors."""

    slope: float
    evidence: float


class Residuals(NamedTuple):
    """For each component and row: the weighted slope of the log-likelihood, and its variance."""

    scores: Floats
    variances: Floats
    dispersion: float


@dataclass(frozen=True, eq=False)
class FinalStage:
    """Fits to the training rows, and judges by the `splits`.

    Attributes:
        fits_means: Whether a model of an amount's log is fitted to the amounts, and not to the log.
    """

    training: Training
    splits: Splits
    fits_means: bool = False

    @cached_property
    def family(self) -> Family:
        training = self.training
        return training.outcome.mean_family(training.family) if self.fits_means else training.family

    @property
    def is_loaded(self) -> bool:
        """Whether the fit is to protected amounts."""
        return self.training.protection is not None and self.family.link == "log"

    @cached_property
    def targets(self) -> list[Target]:
        """One for each component, with a heavy tail capped."""
        targets, protection = self.training.targets, self.training.protection
        if protection is None or not self.is_loaded:
            return targets
        family = targets[0].family if self.family == self.training.family else self.family
        return [replace(targets[0], family=family, y=protection.capped)]

    @property
    def is_capped(self) -> bool:
        return self.is_loaded and getattr(self.training.protection, "is_capped", False)

    @property
    def amounts(self) -> Floats | None:
        """The outcome before any cap, if the fit is to protected amounts."""
        protection = self.training.protection
        return protection.amounts if protection and self.is_loaded else None

    @cached_property
    def constants(self) -> list[float]:
        """For each component, the intercept of a model without terms."""
        training = self.training
        if training.outcome.has_component_per_class and self.fits_means:
            shares = np.average(training.responses, 1, training.weights)
            return np.log(np.maximum(shares, 1e-12)).tolist()
        return [it.best_constant() for it in training.targets]

    def fit(self, smooth: Smoother, target: Target) -> Smoothed:
        """One of `targets`, so that the result gives the real total."""
        protection = self.training.protection
        return protection.fit(smooth, target) if protection and self.is_loaded else smooth(target)

    def line(self, held_out: Floats, *, is_loaded: bool = True) -> Line:
        """How much of some scores holds on rows that had no say in them. NaN marks the others."""
        target = self.targets[0].among(~np.isnan(held_out))
        low, high = float(np.nanmin(held_out)), float(np.nanmax(held_out))
        if not high - low > 1e-12 * max(abs(low), abs(high), 1e-100):
            return Line(0.0, 0.0)
        columns = Columns([Shape([low, high], 2, False)], held_out[:, np.newaxis])
        smooth = partial(fit_smooths, columns, shrink=True, directions={0: 1})
        model, eta, _ = self.fit(smooth, target) if is_loaded else smooth(target)
        at_low, at_high = model.predict(np.array([[low], [high]]))
        gain = target.deviance(target.best_constant() + target.offset) - target.deviance(eta)
        noise = target.repeats * target.pearson(eta) / np.count_nonzero(target.weights)
        return Line(
            float(at_high - at_low) / (high - low), (max(gain, 0) / (noise or 1e-300)) ** 0.5
        )

    def level(self, scores: Floats, rows: NDArray[np.bool_] | bool = True) -> float:
        """The intercept that these rows call for beside the scores, with any loading."""
        target = self.targets[0].among(np.broadcast_to(rows, len(scores)))
        level = target.best_constant(scores)
        return level + self.loading(level + scores, target.weights) if self.is_loaded else level

    def loading(self, scores: Floats, weights: Floats | None = None) -> float:
        """The log of the factor by which the exponentials of the scores fall short of the total."""
        training = self.training
        weights, eta = (
            training.weights if weights is None else weights,
            scores + training.inputs.offset,
        )
        if training.protection is not None:
            return training.protection.loading(weights, eta)
        actual = training.outcome.actual(training.responses)[0]
        return float(np.log(weights @ actual / (weights @ np.exp(eta))))

    def ceiling(self, outcome: Outcome) -> float | None:
        """The highest linear predictor, less the offset."""
        protection = self.training.protection
        return (
            None
            if protection is None
            else protection.ceiling - float(np.log(outcome.amount_factor))
        )

    def residuals(self, eta: Floats, weights: Floats) -> Residuals:
        """Of the real outcomes, with no cap. A row of weight zero has none."""
        training, first = self.training, replace(self.targets[0], weights=weights)
        family = first.with_best_theta(eta[0]).family
        if len(eta) > 1 and self.fits_means:
            chances = softmax(eta, axis=0)
            scores, information = training.responses - chances, chances * (1 - chances)
        else:
            y = training.responses
            if self.is_loaded and (protection := training.protection) is not None:
                y = protection.amounts[np.newaxis]
                eta = np.minimum(eta, protection.ceiling + protection.offset)
            scores = np.array([family.native.score(*it) for it in zip(y, eta, strict=True)])
            information = np.array([family.information(it) for it in eta])
        dispersion = training.repeats
        if family.link != "logit":
            pearson = (weights * scores**2 / (information + 1e-300)).sum() / (weights > 0).sum()
            dispersion *= max(pearson, float(family.has_unit_scale))
        return Residuals(weights * scores, dispersion * weights * information, float(dispersion))

    def scored(self, outcome: Outcome, family: Family, held_out: Floats) -> Scored:
        """From linear predictors that are NaN in the rows that no split holds out."""
        training, tested = self.training, ~np.isnan(held_out).any(axis=0)
        offset, weights = training.inputs.offset[tested], training.weights[tested]
        responses, eta = (it.compress(tested, axis=1) for it in (training.responses, held_out))
        if (ceiling := self.ceiling(outcome)) is not None:
            eta = np.minimum(eta, ceiling + offset)
        return Scored(outcome, family, responses, eta, offset, weights)

    def validation(self, outcome: Outcome, family: Family, held_out: Floats) -> Validation:
        if not (tested := ~np.isnan(held_out).any(axis=0)).any():
            return Validation()
        scored = self.scored(outcome, family, held_out)
        null_error = scored.null_deviance(self._held_out_constants()[:, tested] + scored.offset)
        return Validation(scored.mean_deviance(), null_error, scored.deciles(), True)

    def _held_out_constants(self) -> Floats:
        """A fold without events takes that of all rows."""
        if len(self.constants) > 1:
            return np.broadcast_to(np.c_[self.constants], self.training.responses.shape)
        (target,), (whole,) = self.training.targets, self.constants
        constants = [
            target.among(rows).best_constant() if target.has_events(rows) else whole
            for rows in self.splits == TRAIN
        ]
        return when_held_out(self.splits, constants)[np.newaxis]

    def spread(self, held_out: Floats) -> Spread | None:
        """Of the held-out residuals, if the family takes its prediction intervals from those."""
        training, tested = self.training, ~np.isnan(held_out)
        offset, weights = training.inputs.offset, training.weights
        found = training.family.residuals(training.responses[0], held_out, weights, offset)
        if found is None:
            return None
        residuals = found * np.sqrt(weights)
        return Spread.of((held_out - offset)[tested], residuals[tested], training.repeats)
