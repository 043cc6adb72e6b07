"""The three stages in turn, for each of a model's targets: one, or one for each class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam.errors import InputError
from lexigam.gam.additive import AdditiveModel, Shape
from lexigam.gam.families import Target
from lexigam.gam.selection import Search, Selection, SelectionStage, select_columns
from lexigam.gam.smoothing import fit_smooths
from lexigam.gam.variables import Inputs, Variables

MAX_COEFFICIENTS = 20_000
"""Stage 3 holds a few square matrices of this size: 3.2 GB each."""
_VANISHED_EDF = 0.01
"""A term that stage 3 shrinks below this is no longer among the chosen."""


@dataclass(frozen=True, eq=False)
class Plan:
    """How to run the stages. Without a `search`, stage 3 runs alone on every column."""

    search: Search | None
    kept: list[int]
    shrink: bool
    progress: bool | None


@dataclass(frozen=True, eq=False)
class Component:
    """One target's fit.

    Attributes:
        columns: The variables of `stage3`'s smooths.
        constant: The linear predictor, less the offset, of a model with no terms.
    """

    stage1: SelectionStage | None
    stage2: SelectionStage | None
    stage3: AdditiveModel
    columns: Indices
    constant: float

    def to_json(self, prefix: str) -> tuple[dict[str, Any], dict[str, Floats]]:
        stage3, arrays = self.stage3.to_json(prefix)
        stages = [None if it is None else it.to_json() for it in (self.stage1, self.stage2)]
        return {
            "stages": [*stages, stage3],
            "columns": self.columns.tolist(),
            "constant": self.constant,
        }, arrays

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: _native.ModelFile, prefix: str) -> Self:
        *lassos, stage3 = saved["stages"]
        stage1, stage2 = (None if it is None else SelectionStage.from_json(it) for it in lassos)
        model = AdditiveModel.from_json(stage3, file, prefix)
        return cls(stage1, stage2, model, np.array(saved["columns"], np.int64), saved["constant"])


def run_stages(
    variables: Variables,
    inputs: Inputs,
    make_design: Callable[[], _native.DesignBuilder],
    targets: list[Target],
    plan: Plan,
) -> tuple[list[Component], list[Selection]]:
    design, bases = make_design().finish(len(inputs), plan.kept)
    shapes = {column: Shape(*basis) for column, basis in enumerate(bases) if basis is not None}
    kept = np.array([column for column in plan.kept if column in shapes], np.int64)
    targets = [target.with_best_theta(target.starting_eta()) for target in targets]
    selections = []
    if plan.search is not None:
        selections = [
            select_columns(
                design, it, plan.search, kept, may_follow_stage1=plan.shrink, progress=plan.progress
            )
            for it in targets
        ]
    # The binned columns are most of the memory in use.
    del design

    components = []
    with progress_bar("Stage 3, smoothing", " models", len(targets), show=plan.progress) as advance:
        for index, target in enumerate(targets):
            selection = selections[index] if selections else None
            components.append(_smooth(variables, shapes, inputs, target, selection, plan))
            advance(1)
    return components, selections


def _smooth(
    variables: Variables,
    shapes: dict[int, Shape],
    inputs: Inputs,
    target: Target,
    selection: Selection | None,
    plan: Plan,
) -> Component:
    columns = np.array(list(shapes), np.int64) if selection is None else selection.columns
    chosen = [shapes[column] for column in columns]
    if (size := sum(shape.size for shape in chosen)) > MAX_COEFFICIENTS:
        raise InputError(
            f"{len(chosen):,} terms need {size:,} coefficients, over the limit of "
            f"{MAX_COEFFICIENTS:,}; use fewer columns or splines"
        )
    _native.claim_memory(3 * size, 8 * size)
    if selection is None and len(chosen) >= len(inputs):
        raise InputError(
            f"select=False needs more rows than columns, but has {len(inputs)} and {len(chosen)}"
        )
    follows = selection is not None and selection.follows_stage1
    model = fit_smooths(
        variables.subset(columns),
        chosen,
        inputs,
        target,
        shrink=plan.shrink,
        start=None if selection is None else selection.fitted,
        follows_start=[column not in plan.kept for column in columns] if follows else None,
    )
    if selection is not None and not follows:
        edf = np.array([smooth.edf for smooth in model.smooths])
        matters = (edf > _VANISHED_EDF) | np.isin(columns, plan.kept)
        if not matters.all():
            fewer = replace(selection, columns=columns[matters])
            return _smooth(variables, shapes, inputs, target, fewer, plan)
    constant = fit_smooths(variables.subset([]), [], inputs, target, shrink=False).intercept
    if selection is None:
        return Component(None, None, model, columns, constant)
    return Component(selection.stage1, selection.stage2, model, columns, constant)
