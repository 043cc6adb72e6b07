"""The default model: the texts and the large factors make scores, which are then calibrated."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from lexigam._arrays import Floats
from lexigam._warn import warn
from lexigam.gam.data.families import Family
from lexigam.gam.data.outcome import (
    LogAmount,
    OrderedClasses,
    Outcome,
    SeveralClasses,
    SoftmaxClasses,
)
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.calibration import score_shape
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import holding_out_all
from lexigam.gam.fitting.interactions import fit_pairs
from lexigam.gam.fitting.joiner import Joiner
from lexigam.gam.fitting.levels import fit_levels
from lexigam.gam.fitting.sampling import Sample
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.stages import Plan, run_stages
from lexigam.gam.fitting.summary import assembled
from lexigam.gam.fitting.text_score import FEW_ROWS, evidence, fit_text_score
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.pair import Pair
from lexigam.gam.terms.levels import LargeFactor
from lexigam.layers.word_states import WordStates

_SCREENED_PER_CURVE = 3


def curves_per_target(most_curves: int | None, targets: int) -> int | None:
    """The classes share the curves. Over ten would have too few each to be worth their time."""
    return 0 if targets > 10 else None if most_curves is None else most_curves // targets


@one_blas_thread()
def fit_joined(
    training: Training, candidates: Candidates, plan: Plan, states: WordStates | None
) -> Fitted:
    final = FinalStage(training, plan.splits, fits_means=True)
    plan = replace(plan, splits=holding_out_all(plan.splits, plan.firsts))
    sample = Sample.of(training, candidates, plan)
    joiner = _with_text_score(_with_curves(final, candidates, plan, sample), plan, sample, states)
    joiner = _with_factor_scores(joiner, plan)
    calibrator, tests, pairs = joiner.calibrator, joiner.word_tests(plan), list[Pair]()
    whole = calibrator.corrected(0, tests)
    if plan.interactions is not None:
        pairs, sums = fit_pairs(final, joiner.margins(whole.models[0]), whole, plan)
        if pairs:
            calibrator = replace(calibrator, pairs=sums)
            whole = calibrator.corrected(0, tests, whole.eta + sums[0])
    held_out = calibrator.held_out(whole, tests, plan)
    components = [
        joiner.component(k, it, whole.misfits, pairs) for k, it in enumerate(whole.models)
    ]
    outcome = _outcome(training, whole.models[0].family, held_out[0])
    texts, spread = joiner.text.models if joiner.text else None, final.spread(held_out[0])
    return assembled(
        final, joiner.candidates, outcome, components, held_out, plan.clusters, texts, spread
    )


def _with_curves(
    final: FinalStage, candidates: Candidates, plan: Plan, sample: Sample | None = None
) -> Joiner:
    """Runs the stages. If they may drop a covariate, which is then lost, they see every row."""
    targets = final.training.working_targets
    run = sample.run_stages if sample and candidates.keeps_covariates else run_stages
    staged = run(candidates, targets, _for_few_curves(plan, candidates, len(targets)))
    return Joiner(final, candidates, staged)


def _with_text_score(
    joiner: Joiner, plan: Plan, sample: Sample | None, states: WordStates | None
) -> Joiner:
    """The lexicon is fitted to what the curves and a first fit of the large factors leave.

    Whole texts are not among those factors, so that their words get the credit first.
    """
    final, candidates, staged = joiner.final, joiner.unscored, joiner.staged
    training, of_factors = final.training, None
    if not candidates.batch.texts:
        return joiner
    if factors := candidates.terms.of_kind(LargeFactor):
        curves, working = (
            [[it.text_part for it in fits] for _, fits in staged],
            training.working_targets,
        )
        rough = fit_levels(factors, candidates, working, plan.splits, curves, warns=False)
        joiner, of_factors = joiner.with_levels(rough), rough.parts
    text = fit_text_score(training, candidates, staged, of_factors, plan, sample, states)
    with_text = replace(joiner, text=text)
    if evidence(training, text.staged, text.held_out) < 1:
        # One word can matter among much noise, where the score as a whole shows nothing.
        tests = with_text.word_tests(plan)
        if tests is None or not tests.misfits(joiner.calibrator.rough().eta, training.weights, ()):
            return _with_curves(final, candidates.without_texts(), plan)
    if (rows := len(training.weights)) < FEW_ROWS:
        warn(
            f"with only {rows} rows, the held-out score is uncertain, and the text may have been "
            "kept by chance",
            stacklevel=5,
        )
    return with_text


def _with_factor_scores(joiner: Joiner, plan: Plan) -> Joiner:
    """In the real family, on what the texts leave in each fit."""
    final, candidates, known = joiner.final, joiner.unscored, None
    if not (factors := candidates.large_factors):
        return joiner
    targets = final.targets
    if joiner.text is not None:
        models, scores = joiner.calibrator.rough().models, joiner.text.found.every_score
        targets = [replace(it, family=own.family) for it, own in zip(targets, models, strict=True)]
        known = np.stack([_text_effects(models, it) for it in scores.swapaxes(0, 1)], axis=1)
    found = fit_levels(factors, candidates, targets, plan.splits, known, final.amounts)
    return joiner.with_levels(found)


def _text_effects(calibrations: list[AdditiveModel], scores: Floats) -> Floats:
    """What the texts add to each component; for a class, to its odds against the rest."""
    effects = np.array([it.effect(0, own) for it, own in zip(calibrations, scores, strict=True)])
    if len(effects) == 1:
        return effects
    logs = effects + np.c_[[it.intercept for it in calibrations]]
    logs -= logsumexp(logs, axis=0)
    return logs - np.log(-np.expm1(np.minimum(logs, -1e-12)))


def _outcome(training: Training, family: Family, held_out: Floats) -> Outcome:
    outcome, tested = training.outcome, ~np.isnan(held_out)
    if isinstance(outcome, OrderedClasses):
        return outcome.fitted(family, training.responses, training.weights)
    if isinstance(outcome, SeveralClasses):
        return SoftmaxClasses(outcome.classes)
    if not isinstance(outcome, LogAmount):
        return outcome
    # The calibration is to the amounts, whose mean is further above their log where they vary more.
    (target,), predicted = training.targets, held_out - training.inputs.offset
    shape, logs = (
        score_shape(predicted),
        replace(target.among(tested), offset=np.nan_to_num(held_out)),
    )
    gap = fit_smooths(Columns([shape], predicted[:, np.newaxis]), logs, shrink=True).model
    points = shape.grid(21)
    expected = points + gap.predict(points[:, np.newaxis])
    return replace(outcome, expected_logs=np.column_stack([points, expected]).tolist())


def _for_few_curves(plan: Plan, candidates: Candidates, targets: int) -> Plan:
    assert plan.search is not None
    if not candidates.has_choice:
        return replace(plan, search=None)
    most = curves_per_target(plan.search.max_selected, targets) or None
    screened = None if most is None else _SCREENED_PER_CURVE * max(most, 7)
    search = replace(
        plan.search, max_selected=most, max_screened=screened, may_follow_stage1=False
    ).coarse()
    return replace(plan, search=search, has_monotone_words=True)
