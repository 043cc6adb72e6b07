"""The default model of text: a few curves and a lexicon make a score, which is then calibrated."""

from dataclasses import replace

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Target
from lexigam.gam.data.outcome import SeveralClasses, SoftmaxClasses
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.calibration import Calibrator
from lexigam.gam.fitting.curves_model import fit_curves
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import when_held_out
from lexigam.gam.fitting.lexicon import LexiconFit, fit_lexicon
from lexigam.gam.fitting.smoothing import fit_constant
from lexigam.gam.fitting.stages import Plan, Staged, run_stages
from lexigam.gam.fitting.summary import described, validated
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.working import working_targets
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import JoinedComponent
from lexigam.gam.model.fitted import Fitted

_SCREENED_PER_CURVE = 3
_LEAST_EVIDENCE = 2.5
"""In standard errors. A text that predicts no better than this is left out."""


def curves_per_target(most_curves: int | None, targets: int) -> int | None:
    """The classes share the curves. Over ten would have too few each to be worth their time."""
    return 0 if targets > 10 else None if most_curves is None else most_curves // targets


@one_blas_thread()
def fit_joined(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    targets = working_targets(training)
    staged = run_stages(candidates, targets, _for_few_curves(plan, candidates, len(targets)))
    found = fit_lexicon(candidates.batch, targets, staged, plan.splits, plan.progress)
    if _evidence(targets, staged, found, plan) < _LEAST_EVIDENCE:
        return fit_curves(training, candidates.without_texts(), plan)

    has_text = found.lexicon.scores(candidates.batch).any(axis=0)
    covariates = [_covariates(candidates, it) for it in staged]
    scores = np.where(has_text, found.held_out, np.nan)
    models, held_out = Calibrator(training, scores, covariates).fit(plan.splits, plan.progress)
    components = [
        _component(candidates, staged[k], found, k, models[k], targets[k], has_text, plan, constant)
        for k, constant in enumerate(_constants(training))
    ]
    outcome = training.outcome
    if isinstance(outcome, SeveralClasses):
        outcome = SoftmaxClasses(outcome.classes)
    if outcome.is_logged:
        tested = ~np.isnan(held_out[0])
        actual, weights = np.exp(training.responses[0, tested]), training.weights[tested]
        outcome = replace(
            outcome, amount_factor=float(weights @ actual / (weights @ np.exp(held_out[0, tested])))
        )
    fitted = Fitted(candidates.terms, outcome, list(components), found.lexicon)
    return described(validated(fitted, training, held_out, plan.splits), candidates.batch)


def _for_few_curves(plan: Plan, candidates: Candidates, targets: int) -> Plan:
    assert plan.search is not None
    if len(candidates.kept) == len(candidates.terms):
        return replace(plan, search=None, is_rough=True)
    most = curves_per_target(plan.search.max_selected, targets) or None
    screened = None if most is None else _SCREENED_PER_CURVE * most
    search = replace(
        plan.search, max_selected=most, max_screened=screened, may_follow_stage1=False
    ).coarse()
    return replace(plan, search=search, is_rough=True)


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


def _covariate_positions(candidates: Candidates, columns: Indices) -> Indices:
    return np.flatnonzero([not candidates.terms[column].reads_text for column in columns])


def _covariates(candidates: Candidates, staged: Staged) -> Columns:
    columns, model, *_ = staged.fits[0]
    positions = _covariate_positions(candidates, columns)
    shapes = [model.smooths[position].shape for position in positions]
    return Columns(shapes, candidates.terms.subset(columns[positions]).values(candidates.batch))


def _constants(training: Training) -> list[float]:
    if training.outcome.has_component_per_class:
        shares = np.average(training.responses, 1, training.weights)
        return np.log(np.maximum(shares, 1e-12)).tolist()
    return [fit_constant(target) for target in training.targets()]


def _component(
    candidates: Candidates,
    staged: Staged,
    found: LexiconFit,
    k: int,
    calibration: AdditiveModel,
    target: Target,
    has_text: np.ndarray,
    plan: Plan,
    constant: float,
) -> JoinedComponent:
    selection, (whole, *folds) = staged
    words = np.arange(len(whole.columns) - len(_covariate_positions(candidates, whole.columns)))
    curves = whole.model.part(words).scaled(found.setting.share)
    curves = curves.shifted(found.intercepts[k] - curves.intercept)

    scores, weights = found.fitted[k, has_text], target.weights[has_text]
    effects = calibration.effect(0, scores)
    (spread, covariance), _ = np.cov(scores, effects, aweights=weights, bias=True)
    slope = float(covariance / max(spread, 1e-300))
    held_out = found.held_out[k] + when_held_out(plan.splits, [it.other_part for it in folds])
    return JoinedComponent(
        selection.stage1,
        selection.stage2,
        curves,
        whole.columns,
        constant,
        calibration.recentred(0, float(np.average(effects, weights=weights))),
        slope,
        slope * _doubt(target, found.fitted[k] + whole.other_part, held_out),
    )


def _doubt(target: Target, fitted: Floats, held_out: Floats) -> float:
    """The standard error of a new text's score.

    A ridge's fitted residual is the held-out one times one less the row's leverage, and that
    leverage is the share of the held-out error that is due to the fit.
    """
    tested = ~np.isnan(held_out)
    errors, weights = (target.y - held_out)[tested], target.weights[tested]
    return max(float(np.average(errors * (fitted - held_out)[tested], weights=weights)), 0.0) ** 0.5
