"""The texts' score: a share of their curves, plus the lexicon."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.common_words import CommonWords, sampled_rows
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import SMALL_DATA, Splits, when_held_out
from lexigam.gam.fitting.layers import LayerColumns
from lexigam.gam.fitting.lexicon import LexiconFit, fit_lexicon
from lexigam.gam.fitting.sampling import Sample
from lexigam.gam.fitting.stages import Plan, Staged
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.word_effects import TextModels
from lexigam.gam.model.component import Component, Correction, JoinedComponent
from lexigam.layers.word_states import WordStates

_LEAST_EVIDENCE = 3
"""The standard errors that a score needs to stay. Folds share rows, so chance often reaches 2."""
_LEAST_CORRELATION = 0.4
FEW_ROWS = (3.5 / _LEAST_CORRELATION) ** 2
"""With fewer, a score can stay by chance."""


@dataclass(frozen=True, eq=False)
class TextScore:
    """The texts' part of the joined model.

    Attributes:
        lexicon_scores: Of the training texts, with NaN where nothing is known of them.
    """

    candidates: Candidates
    targets: list[Target]
    staged: list[Staged]
    splits: Splits
    found: LexiconFit
    words: list[CommonWords]
    layers: LayerColumns | None
    lexicon_scores: Floats

    @property
    def held_out(self) -> Floats:
        return np.where(np.isnan(self.lexicon_scores[0]), np.nan, self.found.held_out)

    def joined(
        self, k: int, component: Component, corrections: list[Correction]
    ) -> JoinedComponent:
        """From a component whose `curves` are the calibration, with the text score first."""
        (whole, *folds), target, calibration = (
            self.staged[k].fits,
            self.targets[k],
            component.curves,
        )
        share, intercept = self.found.setting.share, self.found.intercepts[k]
        words = np.arange(self.candidates.terms.subset(whole.columns).text_count)
        curves = whole.model.part(words).scaled(share)
        scores = share * whole.text_part + self.lexicon_scores[k] + intercept
        known, weights = scores[~np.isnan(scores)], target.weights[~np.isnan(scores)]
        effects = calibration.effect(0, known)
        (spread, covariance), _ = np.cov(known, effects, aweights=weights, bias=True)
        slope = float(covariance / max(spread, 1e-300))
        others = when_held_out(self.splits, [it.other_part for it in folds])
        error = _standard_error(target, scores + whole.other_part, self.found.held_out[k] + others)
        shared: dict[str, Any] = vars(component) | {
            "curves": curves.shifted(intercept - curves.intercept)
        }
        return JoinedComponent(
            **shared,
            calibration=calibration.recentred(0, float(np.average(effects, weights=weights))),
            slope=slope,
            text_error=slope * error,
            corrections=corrections,
        )

    @property
    def models(self) -> TextModels:
        parts = self.words, self.staged, self.splits, self.found, self.layers
        return TextModels(self.candidates, *parts)


def fit_text_score(
    training: Training,
    candidates: Candidates,
    staged: list[Staged],
    of_factors: list[list[Floats]] | None,
    plan: Plan,
    searched: Sample | None,
    states: WordStates | None,
) -> TextScore:
    """Fits the lexicon beside the curves.

    `of_factors` is what large factors explain in each fit. The lexicon's settings are chosen on the
    `searched` rows, or else on all.
    """
    batch, targets = candidates.batch, training.working_targets
    if of_factors is not None:
        staged = [it.beside(own) for it, own in zip(staged, of_factors, strict=True)]
    sample = sampled_rows(batch)
    layers = None if states is None else LayerColumns.read(states, batch)
    keeps_scores = bool(candidates.large_factors)
    found = fit_lexicon(
        batch, layers, targets, staged, plan, searched, sample, keeps_scores=keeps_scores
    )
    if searched is not None:
        _native.release_memory()
    words = [CommonWords.of(it, sample, candidates.min_listed) for it in batch.texts]
    scores = found.lexicon.scores(batch)
    return TextScore(candidates, targets, staged, plan.splits, found, words, layers, scores)


def evidence(training: Training, staged: list[Staged], held_out: Floats) -> float:
    """How far some held-out scores go with what the covariates leave. From 1 on, they stay."""
    agreement = variance = 0.0
    for target, (selection, fits), scores in zip(
        training.working_targets, staged, held_out, strict=True
    ):
        residuals = target.y - when_held_out(selection.splits, [it.other_part for it in fits[1:]])
        tested = ~np.isnan(residuals + scores)
        weights, residuals, scores = target.weights[tested], residuals[tested], scores[tested]
        scores = scores - np.average(scores, weights=weights)
        agreement += weights @ (residuals * scores)
        variance += np.mean(weights * residuals**2) * (weights @ scores**2) * target.repeats
    rows = len(training.weights) / training.repeats
    # A few rows cannot reach the usual bar, however well they are predicted.
    bar = min(_LEAST_EVIDENCE + 0.5 * (rows < SMALL_DATA), _LEAST_CORRELATION * rows**0.5)
    return agreement / max(variance, 1e-300) ** 0.5 / bar


def _standard_error(target: Target, fitted: Floats, held_out: Floats) -> float:
    """Of a new text's score.

    A ridge's fitted residual is the held-out one times one less the row's leverage, and that
    leverage is the share of the held-out error that is due to the fit.
    """
    tested = ~np.isnan(held_out + fitted)
    errors, weights = (target.y - held_out)[tested], target.weights[tested]
    return max(float(np.average(errors * (fitted - held_out)[tested], weights=weights)), 0.0) ** 0.5
