"""The default model: the texts and the large factors make scores, which are then calibrated."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from lexigam._arrays import Floats
from lexigam._warn import warn
from lexigam.gam.data.outcome import LogAmount, Outcome, SeveralClasses, SoftmaxClasses
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.calibration import Calibrator, score_shape
from lexigam.gam.fitting.corrections import Misfit, WordTests
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import holding_out_all
from lexigam.gam.fitting.levels import LevelFit, fit_levels
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.stages import Plan, Staged, run_stages
from lexigam.gam.fitting.summary import assembled
from lexigam.gam.fitting.text_score import FEW_ROWS, TextScore, evidence, fit_text_score
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Component, Correction
from lexigam.gam.model.fitted import Fitted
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
    final, working = FinalStage(training, plan.splits, fits_means=True), training.working_targets
    plan = replace(plan, splits=holding_out_all(plan.splits, plan.firsts))
    staged = run_stages(candidates, working, _for_few_curves(plan, candidates, len(working)))
    joiner, text, tests = _Joiner(final, candidates, staged, None), None, None
    if candidates.batch.texts:
        # Each of the two scores is fitted to what the other leaves: the factors, the texts, and the
        # factors again. Whole texts come only last, so that their words get the credit first.
        of_factors = None
        if factors := candidates.terms.of_kind(LargeFactor):
            curves = [[it.text_part for it in fits] for _, fits in staged]
            rough = fit_levels(factors, candidates, working, plan.splits, curves, warns=False)
            joiner, of_factors = joiner.with_levels(rough), rough.parts
        text = fit_text_score(training, candidates, staged, of_factors, plan, states)
        tests = WordTests(final, candidates.batch, text.words, plan.clusters)
        # One word can matter among much noise, where the score as a whole shows nothing.
        if evidence(training, text.staged, text.held_out) < 1 and not tests.misfits(
            joiner.calibrator.rough().eta, training.weights, ()
        ):
            candidates, text, tests = candidates.without_texts(), None, None
            staged = run_stages(candidates, working, _for_few_curves(plan, candidates, 1))
        elif (rows := len(training.weights)) < FEW_ROWS:
            warn(
                f"with only {rows} rows, the held-out score is uncertain, and the text may have "
                "been kept by chance",
                stacklevel=4,
            )
    known = None
    if text is not None and candidates.large_factors:
        models = replace(joiner, text=text).calibrator.rough().models
        known = np.stack(
            [_text_effects(models, it) for it in text.found.every_score.swapaxes(0, 1)], axis=1
        )
    joiner = _Joiner(final, candidates, staged, text)
    if factors := candidates.large_factors:
        joiner = joiner.with_levels(
            fit_levels(factors, candidates, final.targets, plan.splits, known, final.amounts)
        )
    calibrations, held_out, misfits = joiner.calibrator.fit(tests, plan.progress)
    components = [joiner.component(k, it, misfits) for k, it in enumerate(calibrations)]
    outcome, spread = _outcome(training, held_out[0]), final.spread(held_out[0])
    texts = text.models if text else None
    return assembled(
        final, joiner.candidates, outcome, components, held_out, plan.clusters, texts, spread
    )


def _text_effects(calibrations: list[AdditiveModel], scores: Floats) -> Floats:
    """What the texts add to each component; for a class, to its odds against the rest."""
    effects = np.array([it.effect(0, own) for it, own in zip(calibrations, scores, strict=True)])
    if len(effects) == 1:
        return effects
    logs = effects + np.c_[[it.intercept for it in calibrations]]
    logs -= logsumexp(logs, axis=0)
    return logs - np.log(-np.expm1(np.minimum(logs, -1e-12)))


def _outcome(training: Training, held_out: Floats) -> Outcome:
    outcome, tested = training.outcome, ~np.isnan(held_out)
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


@dataclass(frozen=True, eq=False)
class _Joiner:
    """Hands the scores and the covariates to the calibration, and makes components of its result.

    Attributes:
        factors: The names of the large factors that take part.
    """

    final: FinalStage
    candidates: Candidates
    staged: list[Staged]
    text: TextScore | None
    factors: tuple[str, ...] = ()

    def with_levels(self, found: LevelFit) -> "_Joiner":
        """A factor that selection may drop needs evidence to stay."""
        kept, training = self.candidates.terms.subset(self.candidates.kept), self.final.training
        factors = tuple(
            term.name
            for term, scores in zip(found.terms, found.held_out, strict=True)
            if term in kept or evidence(training, self.staged, scores) >= 1
        )
        return replace(self, candidates=found.into(self.candidates), factors=factors)

    @property
    def calibrator(self) -> Calibrator:
        terms, batch, covariates = self.candidates.terms, self.candidates.batch, []
        for _, (whole, *_) in self.staged:
            words = terms.subset(whole.columns).text_count
            others, smooths = terms.subset(whole.columns[words:]), whole.model.smooths[words:]
            covariates.append(Columns([it.shape for it in smooths], others.values(batch)))
        return Calibrator(
            self.final,
            None if self.text is None else self.text.held_out,
            [batch.inputs.held_out[name] for name in self.factors],
            covariates,
            self.candidates.directions_of(others),
        )

    def component(self, k: int, calibration: AdditiveModel, misfits: list[Misfit]) -> Component:
        (selection, (whole, *_)), terms, final = self.staged[k], self.candidates.terms, self.final
        words, has_text = terms.subset(whole.columns).text_count, self.text is not None
        places = {
            it.name: at
            for at, it in enumerate(terms)
            if isinstance(it, LargeFactor) and it.serves(k)
        }
        others = np.array([*(places[it] for it in self.factors), *whole.columns[words:]], np.int64)
        own = [it for it in misfits if it.component == k]
        corrections = [
            self._correction(it, calibration, at)
            for at, it in enumerate(own, has_text + len(others))
        ]
        calibration = calibration.part(np.append(np.arange(has_text), has_text + others.argsort()))
        # A model of logs keeps its family, though its calibration is to the amounts.
        if final.family != final.training.family:
            calibration = replace(calibration, family=final.training.family)
        component = Component(
            selection.stage1,
            selection.stage2,
            calibration,
            np.append(whole.columns[:words], np.sort(others)),
            final.constants[k],
            final.ceiling(final.training.outcome),
        )
        return component if self.text is None else self.text.joined(k, component, corrections)

    def _correction(self, misfit: Misfit, calibration: AdditiveModel, term: int) -> Correction:
        assert self.text is not None
        without, holding = calibration.effect(term, np.arange(2.0)).tolist()
        word, share = (
            self.text.words[misfit.source].words[misfit.item],
            calibration.smooths[term].means[1],
        )
        return Correction(misfit.source, *word, holding - without, share)
