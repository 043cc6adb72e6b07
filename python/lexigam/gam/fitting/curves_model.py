"""A model of curves alone, in the real family."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lexigam.gam.data.families import Target
from lexigam.gam.fitting.amounts import amount_target, ceiling, fit_loaded, loading
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import TRAIN, when_held_out
from lexigam.gam.fitting.smoothing import fit_constant, fit_smooths
from lexigam.gam.fitting.stages import Curves, Plan, Staged, run_stages
from lexigam.gam.fitting.summary import described, validated
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.word_effects import MOST_FOLDS, Fits, TextModels, sampled_rows
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import WORD_EFFECTS, Fitted
from lexigam.gam.terms.shape import Shape


@one_blas_thread()
def fit_curves(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    outcome, offset, highest = training.outcome, training.inputs.offset, ceiling(training)
    is_loaded = training.is_protected and not outcome.is_logged
    targets = [amount_target(training)] if is_loaded else training.targets()
    staged = run_stages(candidates, targets, plan)
    if targets[0].is_capped and len(plan.splits):
        staged = [_recalibrated(staged[0], targets[0])]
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
        held_out.append(when_held_out(selection.splits, [fold.eta for fold in folds]) + offset)
    fitted = Fitted(candidates.terms, outcome, components)
    if candidates.batch.texts:
        fitted = replace(fitted, word_effects=_word_effects(fitted, candidates, staged, plan))
    return described(validated(fitted, training, np.array(held_out), plan.splits), candidates.batch)


def _recalibrated(staged: Staged, target: Target) -> Staged:
    """With the slope that the held-out rows call for. Curves that were chosen and fitted
    on heavy tails spread the prices too far."""
    selection, fits = staged
    held_out = when_held_out(selection.splits, [fold.eta for fold in fits[1:]])
    low, high = float(np.nanmin(held_out)) - 1, float(np.nanmax(held_out)) + 1
    columns = Columns([Shape([low, high], 2, False)], held_out[:, np.newaxis])
    tested = replace(target, weights=target.weights * ~np.isnan(held_out))
    line = fit_loaded(partial(fit_smooths, columns, shrink=True, directions={0: 1}), tested).model
    at_low, at_high = line.predict(np.array([[low], [high]])).tolist()
    slope = min((at_high - at_low) / (high - low), 1.0)
    scaled = []
    for fit, is_trained in zip(fits, [True, *(selection.splits == TRAIN)], strict=True):
        own = replace(target, weights=target.weights * is_trained)
        level = loading(own, target.offset + slope * fit.eta)
        model = fit.model.scaled(slope).shifted(level)
        scaled.append(
            Curves(fit.columns, model, slope * fit.text_part, slope * fit.other_part + level)
        )
    return Staged(selection, scaled)


def _word_effects(
    fitted: Fitted, candidates: Candidates, staged: list[Staged], plan: Plan
) -> pl.DataFrame:
    if not fitted.chosen.text_count:
        return fitted.outcome.stack([pl.DataFrame(schema=WORD_EFFECTS)])
    sample, fits = sampled_rows(candidates.batch), [it.fits[: MOST_FOLDS + 1] for it in staged]
    scored = [Fits(own, [it.text_part[sample] for it in own]) for own in fits]
    return TextModels(candidates, sample, scored).word_effects(fitted.outcome, plan.splits)
