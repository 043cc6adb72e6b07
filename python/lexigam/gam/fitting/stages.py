"""The three stages in turn, for each of a model's targets: one, or one for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lexigam._progress import progress_bar
from lexigam.errors import InputError
from lexigam.gam.data.families import Target
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.selection import Search, Selection, select_columns
from lexigam.gam.fitting.smoothing import fit_constant, fit_smooths
from lexigam.gam.fitting.summary import described
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted, Validation
from lexigam.gam.reading.scores import Scored
from lexigam.gam.terms.shape import Shape

_VANISHED_EDF = 0.01
"""A term that stage 3 shrinks below this is no longer among the chosen."""


@dataclass(frozen=True, eq=False)
class Plan:
    """How to run the stages. Without a `search`, stage 3 runs alone on every column."""

    search: Search | None
    shrink: bool
    progress: bool | None


def fit_curves(training: Training, candidates: Candidates, plan: Plan) -> Fitted:
    """A model of curves alone, in the real family."""
    targets = training.targets()
    shapes, selections = _select(candidates, targets, plan)
    components = []
    with progress_bar("Stage 3, smoothing", " models", len(targets), show=plan.progress) as advance:
        for target, selection in zip(targets, selections, strict=True):
            components.append(_smooth(candidates, shapes, target, selection, plan))
            advance(1)
    fitted = _balanced(Fitted(candidates.terms, training.outcome, components), training)
    fitted = replace(fitted, validation=_validate(fitted, training, selections))
    return described(fitted, candidates.batch)


def _select(
    candidates: Candidates, targets: list[Target], plan: Plan
) -> tuple[dict[int, Shape], Sequence[Selection | None]]:
    design = candidates.design()
    if plan.search is None:
        return design.shapes, [None] * len(targets)
    return design.shapes, [
        select_columns(
            design, it, plan.search, may_follow_stage1=plan.shrink, progress=plan.progress
        )
        for it in targets
    ]


def _smooth(
    candidates: Candidates,
    shapes: dict[int, Shape],
    target: Target,
    selection: Selection | None,
    plan: Plan,
) -> Component:
    columns = np.array(list(shapes), np.int64) if selection is None else selection.columns
    rows = len(candidates.batch)
    if selection is None and len(columns) >= rows:
        raise InputError(
            f"select=False needs more rows than columns, but has {rows} and {len(columns)}"
        )
    follows = selection is not None and selection.follows_stage1
    model = fit_smooths(
        Columns.of(
            candidates.terms.subset(columns), [shapes[it] for it in columns], candidates.batch
        ),
        target,
        shrink=plan.shrink,
        start=None if selection is None else selection.fitted,
        follows_start=[column not in candidates.kept for column in columns] if follows else None,
    )
    if selection is None:
        return Component(None, None, model, columns, fit_constant(target))
    edf = np.array([smooth.edf for smooth in model.smooths])
    matters = (edf > _VANISHED_EDF) | np.isin(columns, candidates.kept)
    if not follows and not matters.all():
        fewer = replace(selection, columns=columns[matters])
        return _smooth(candidates, shapes, target, fewer, plan)
    return Component(selection.stage1, selection.stage2, model, columns, fit_constant(target))


def _balanced(fitted: Fitted, training: Training) -> Fitted:
    """Duan's smearing assumes equal noise everywhere, and can miss a third of the total."""
    if not fitted.outcome.is_logged:
        return fitted
    actual, expected = np.exp(training.responses[0]), np.exp(fitted.eta(training.inputs)[0])
    factor = float((training.weights * actual).sum() / (training.weights * expected).sum())
    return replace(fitted, outcome=replace(fitted.outcome, amount_factor=factor))


def _validate(
    fitted: Fitted, training: Training, selections: Sequence[Selection | None]
) -> Validation:
    found = [it for it in selections if it is not None]
    held_out = np.array([it.held_out for it in found])
    tested = ~np.isnan(held_out).any(axis=0)
    if not found or not tested.any():
        return Validation()
    offset = training.inputs.offset[tested]
    scored = Scored(
        fitted.outcome,
        fitted.family,
        training.responses[:, tested],
        held_out[:, tested],
        offset,
        training.weights[tested],
    )
    if len(found) == 1:
        return Validation(found[0].cv_error, found[0].null_error, scored.deciles())
    null_error = scored.mean_deviance(fitted.null_eta(offset))
    return Validation(scored.mean_deviance(), null_error, scored.deciles())
