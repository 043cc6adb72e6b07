"""A model of curves alone, in the real family."""

from dataclasses import replace

import numpy as np

from lexigam.gam.data.outcome import LogAmount
from lexigam.gam.fitting.common_words import CommonWords, sampled_rows
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import TRAIN, when_held_out
from lexigam.gam.fitting.levels import fit_levels
from lexigam.gam.fitting.stages import Curves, Plan, Staged, run_stages
from lexigam.gam.fitting.summary import assembled
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.word_effects import TextModels
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted


@one_blas_thread()
def fit_curves(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    final, outcome = FinalStage(training, plan.splits), training.outcome
    if factors := candidates.large_factors:
        found = fit_levels(factors, candidates, final.targets, plan.splits, None, final.amounts)
        candidates = found.into(candidates)
    if final.is_capped and plan.search is not None:
        # The means of a fit to capped amounts would pass the caps on to stage 3.
        plan = replace(plan, search=replace(plan.search, may_follow_stage1=False))
    staged = run_stages(candidates, final.targets, plan, final.fit)
    if final.is_capped and len(plan.splits):
        staged = [_flattened(staged[0], final)]
    if isinstance(outcome, LogAmount):
        # Duan's smearing assumes equal noise everywhere, and can miss a third of the total.
        outcome = LogAmount(amount_factor=float(np.exp(final.loading(staged[0].fits[0].eta))))
    components, held_out = [], []
    for constant, (selection, (whole, *folds)) in zip(final.constants, staged, strict=True):
        stages = selection.stage1, selection.stage2, whole.model
        components.append(Component(*stages, whole.columns, constant, final.ceiling(outcome)))
        held_out.append(when_held_out(selection.splits, [fold.eta for fold in folds]))
    texts = _text_models(candidates, staged, plan)
    eta = np.array(held_out) + training.inputs.offset
    return assembled(final, candidates, outcome, components, eta, plan.clusters, texts)


def _flattened(staged: Staged, final: FinalStage) -> Staged:
    """With the slope that the held-out rows call for. Curves that were chosen and fitted
    on heavy tails spread the prices too far."""
    (selection, fits), scaled = staged, []
    slope = min(final.line(when_held_out(selection.splits, [it.eta for it in fits[1:]])).slope, 1)
    for fit, rows in zip(fits, [True, *(selection.splits == TRAIN)], strict=True):
        level = final.level(slope * fit.eta, rows)
        parts = slope * fit.text_part, slope * fit.other_part + level
        scaled.append(Curves(fit.columns, fit.model.scaled(slope).shifted(level), *parts))
    return Staged(selection, scaled)


def _text_models(candidates: Candidates, staged: list[Staged], plan: Plan) -> TextModels | None:
    if not any(candidates.terms.subset(it.fits[0].columns).text_count for it in staged):
        return None
    sample = sampled_rows(candidates.batch)
    words = [CommonWords.of(it, sample, candidates.min_listed) for it in candidates.batch.texts]
    return TextModels(candidates, words, staged, plan.splits)
