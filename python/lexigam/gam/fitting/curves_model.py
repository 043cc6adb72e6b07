"""A model of curves alone, in the real family."""

from dataclasses import replace

import numpy as np
import polars as pl

from lexigam.gam.fitting.amounts import amount_target, ceiling
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import when_held_out
from lexigam.gam.fitting.smoothing import fit_constant
from lexigam.gam.fitting.stages import Plan, Staged, run_stages
from lexigam.gam.fitting.summary import described, validated
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.word_effects import MOST_FOLDS, Fits, TextModels, sampled_rows
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import WORD_EFFECTS, Fitted


@one_blas_thread()
def fit_curves(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    outcome, offset, highest = training.outcome, training.inputs.offset, ceiling(training)
    is_loaded = training.is_protected and not outcome.is_logged
    staged = run_stages(
        candidates, [amount_target(training)] if is_loaded else training.targets(), plan
    )
    if outcome.is_logged:
        # Duan's smearing assumes equal noise everywhere, and can miss a third of the total.
        whole = staged[0].fits[0]
        actual, expected = np.exp(training.responses[0]), np.exp(whole.eta + offset)
        factor = float((training.weights * actual).sum() / (training.weights * expected).sum())
        outcome = replace(outcome, amount_factor=factor)
        highest = None if highest is None else highest - float(np.log(factor))
    components, held_out = [], []
    for target, (selection, (whole, *folds)) in zip(training.targets(), staged, strict=True):
        stages = selection.stage1, selection.stage2, whole.model
        components.append(Component(*stages, whole.columns, fit_constant(target), highest))
        eta = when_held_out(selection.splits, [fold.eta for fold in folds])
        held_out.append(np.minimum(eta, np.inf if highest is None else highest) + offset)
    fitted = Fitted(candidates.terms, outcome, components)
    if candidates.batch.texts:
        fitted = replace(fitted, word_effects=_word_effects(fitted, candidates, staged, plan))
    return described(validated(fitted, training, np.array(held_out)), candidates.batch)


def _word_effects(
    fitted: Fitted, candidates: Candidates, staged: list[Staged], plan: Plan
) -> pl.DataFrame:
    if not fitted.chosen.text_count:
        return fitted.outcome.stack([pl.DataFrame(schema=WORD_EFFECTS)])
    sample, fits = sampled_rows(candidates.batch), [it.fits[: MOST_FOLDS + 1] for it in staged]
    scored = [Fits(own, [it.text_part[sample] for it in own]) for own in fits]
    return TextModels(candidates, sample, scored).word_effects(fitted.outcome, plan.splits)
