"""A model of curves alone, in the real family."""

from dataclasses import replace

import numpy as np

from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import when_held_out
from lexigam.gam.fitting.smoothing import fit_constant
from lexigam.gam.fitting.stages import Plan, run_stages
from lexigam.gam.fitting.summary import described, validated
from lexigam.gam.fitting.threads import one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted


@one_blas_thread()
def fit_curves(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    targets, offset = training.targets(), training.inputs.offset
    components, fitted_eta, held_out = [], [], []
    for target, (selection, (whole, *folds)) in zip(
        targets, run_stages(candidates, targets, plan), strict=True
    ):
        stages = selection.stage1, selection.stage2, whole.model
        components.append(Component(*stages, whole.columns, fit_constant(target)))
        fitted_eta.append(whole.text_part + whole.other_part + offset)
        parts = [fold.text_part + fold.other_part for fold in folds]
        held_out.append(when_held_out(selection.splits, parts) + offset)
    fitted = Fitted(candidates.terms, training.outcome, components)
    if fitted.outcome.is_logged:
        # Duan's smearing assumes equal noise everywhere, and can miss a third of the total.
        actual, expected = np.exp(training.responses[0]), np.exp(fitted_eta[0])
        factor = float((training.weights * actual).sum() / (training.weights * expected).sum())
        fitted = replace(fitted, outcome=replace(fitted.outcome, amount_factor=factor))
    return described(validated(fitted, training, np.array(held_out), plan.splits), candidates.batch)
