"""The default model of text: a few curves and a lexicon make a score, which is then calibrated."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.data.outcome import LogAmount, Outcome, SeveralClasses, SoftmaxClasses
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.calibration import Calibrator, score_shape
from lexigam.gam.fitting.curves_model import fit_curves
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.distinct import first_equals
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import SMALL_DATA, Splits, holding_out_all, when_held_out
from lexigam.gam.fitting.layers import LayerColumns
from lexigam.gam.fitting.lexicon import LexiconFit, fit_lexicon
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.stages import Plan, Staged, run_stages
from lexigam.gam.fitting.summary import assembled
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.word_effects import Fits, TextModels, sampled_rows
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import JoinedComponent
from lexigam.gam.model.fitted import Fitted
from lexigam.layers.word_states import WordStates

_SCREENED_PER_CURVE = 3
_LEAST_EVIDENCE = 3
"""The standard errors that a text needs to stay. Folds share rows, so chance often reaches 2."""


def curves_per_target(most_curves: int | None, targets: int) -> int | None:
    """The classes share the curves. Over ten would have too few each to be worth their time."""
    return 0 if targets > 10 else None if most_curves is None else most_curves // targets


@one_blas_thread()
def fit_joined(
    training: Training, candidates: Candidates, plan: Plan, states: WordStates | None
) -> Fitted:
    targets, judging = training.working_targets, plan.splits
    plan = replace(plan, splits=holding_out_all(judging, first_equals(candidates.batch.texts)))
    staged = run_stages(candidates, targets, _for_few_curves(plan, candidates, len(targets)))
    sample = sampled_rows(candidates.batch)
    layers = None if states is None else LayerColumns.read(states, candidates.batch)
    found = fit_lexicon(
        candidates.batch, layers, targets, staged, plan.splits, sample, plan.progress
    )
    is_small = len(training.weights) / training.repeats < SMALL_DATA
    if _evidence(targets, staged, found, plan) < _LEAST_EVIDENCE + 0.5 * is_small:
        return fit_curves(training, candidates.without_texts(), replace(plan, splits=judging))

    lexicon_scores = found.lexicon.scores(candidates.batch)
    has_text = ~np.isnan(lexicon_scores[0])
    scores = np.where(has_text, found.held_out, np.nan)
    final = FinalStage(training, judging, fits_means=True)
    calibrations, held_out = _calibrator(final, candidates, staged, scores).fit(plan.progress)
    joiner = _Joiner(final, found, lexicon_scores, has_text, plan.splits)
    parts = zip(targets, staged, calibrations, final.constants, strict=True)
    components = [joiner.component(k, *it) for k, it in enumerate(parts)]

    outcome = _outcome(training, held_out[0])
    fits = [
        Fits(it.fits[: len(sampled)], sampled, component.neutral_score)
        for it, sampled, component in zip(staged, found.sampled, components, strict=True)
    ]
    calibration = (
        components[0].slope if outcome.has_component_per_class else components[0].calibration
    )
    share, slope = found.setting.share, components[0].slope
    models = TextModels(
        candidates, sample, fits, share, found.every_fit, calibration, layers, slope
    )
    effects, spread = models.word_effects(outcome, plan.splits), final.spread(held_out[0])
    return assembled(
        final, candidates, outcome, list(components), held_out, found.lexicon, effects, spread
    )


def _outcome(training: Training, held_out: Floats) -> Outcome:
    outcome, tested = training.outcome, ~np.isnan(held_out)
    if isinstance(outcome, SeveralClasses):
        return SoftmaxClasses(outcome.classes)
    if not isinstance(outcome, LogAmount):
        return outcome
    # The calibration is to the amounts, whose mean is further above their log where they vary more.
    (target,), predicted = training.targets, held_out - training.inputs.offset
    shape = score_shape(predicted)
    logs = replace(target, weights=target.weights * tested, offset=np.nan_to_num(held_out))
    gap = fit_smooths(Columns([shape], predicted[:, np.newaxis]), logs, shrink=True).model
    points = shape.grid(21)
    expected = points + gap.predict(points[:, np.newaxis])
    return replace(outcome, expected_logs=np.column_stack([points, expected]).tolist())


def _for_few_curves(plan: Plan, candidates: Candidates, targets: int) -> Plan:
    assert plan.search is not None
    if len(candidates.kept) == len(candidates.terms):
        return replace(plan, search=None)
    most = curves_per_target(plan.search.max_selected, targets) or None
    screened = None if most is None else _SCREENED_PER_CURVE * max(most, 7)
    search = replace(
        plan.search, max_selected=most, max_screened=screened, may_follow_stage1=False
    ).coarse()
    return replace(plan, search=search, has_monotone_words=True)


def _evidence(targets: list[Target], staged: list[Staged], found: LexiconFit, plan: Plan) -> float:
    """How far the held-out text scores go with what the covariates leave, in standard errors."""
    agreement = variance = 0.0
    for target, (_, fits), scores in zip(targets, staged, found.held_out, strict=True):
        residuals = target.y - when_held_out(plan.splits, [it.other_part for it in fits[1:]])
        tested = ~np.isnan(residuals)
        weights, residuals, scores = target.weights[tested], residuals[tested], scores[tested]
        scores = scores - np.average(scores, weights=weights)
        agreement += weights @ (residuals * scores)
        variance += np.mean(weights * residuals**2) * (weights @ scores**2) * target.repeats
    return agreement / max(variance, 1e-300) ** 0.5


def _calibrator(
    final: FinalStage, candidates: Candidates, staged: list[Staged], scores: Floats
) -> Calibrator:
    wholes = [it.fits[0] for it in staged]
    chosen = [candidates.terms.subset(it.columns) for it in wholes]
    others = [terms.subset(range(terms.text_count, len(terms))) for terms in chosen]
    covariates = [
        Columns(
            [it.shape for it in whole.model.smooths[terms.text_count :]],
            own.values(candidates.batch),
        )
        for whole, terms, own in zip(wholes, chosen, others, strict=True)
    ]
    return Calibrator(final, scores, covariates, candidates.directions_of(others[0]))


@dataclass(frozen=True, eq=False)
class _Joiner:
    """Puts a target's parts together. `lexicon_scores` are those of the training texts."""

    final: FinalStage
    found: LexiconFit
    lexicon_scores: Floats
    has_text: NDArray[np.bool_]
    splits: Splits

    def component(
        self, k: int, target: Target, staged: Staged, calibration: AdditiveModel, constant: float
    ) -> JoinedComponent:
        selection, (whole, *folds) = staged
        share, intercept = self.found.setting.share, self.found.intercepts[k]
        words = np.arange(len(whole.columns) - (len(calibration.smooths) - 1))
        curves = whole.model.part(words).scaled(share)
        scores = share * whole.text_part + self.lexicon_scores[k] + intercept
        known, weights = scores[self.has_text], target.weights[self.has_text]
        # A model of logs keeps its family, though its calibration is to the amounts.
        if self.final.family != self.final.training.family:
            calibration = replace(calibration, family=self.final.training.family)
        effects = calibration.effect(0, known)
        (spread, covariance), _ = np.cov(known, effects, aweights=weights, bias=True)
        slope = float(covariance / max(spread, 1e-300))
        held_out = self.found.held_out[k] + when_held_out(
            self.splits, [it.other_part for it in folds]
        )
        return JoinedComponent(
            selection.stage1,
            selection.stage2,
            curves.shifted(intercept - curves.intercept),
            whole.columns,
            constant,
            self.final.ceiling(self.final.training.outcome),
            calibration.recentred(0, float(np.average(effects, weights=weights))),
            slope,
            slope * _doubt(target, scores + whole.other_part, held_out),
        )


def _doubt(target: Target, fitted: Floats, held_out: Floats) -> float:
    """The standard error of a new text's score.

    A ridge's fitted residual is the held-out one times one less the row's leverage, and that
    leverage is the share of the held-out error that is due to the fit.
    """
    tested = ~np.isnan(held_out + fitted)
    errors, weights = (target.y - held_out)[tested], target.weights[tested]
    return max(float(np.average(errors * (fitted - held_out)[tested], weights=weights)), 0.0) ** 0.5
