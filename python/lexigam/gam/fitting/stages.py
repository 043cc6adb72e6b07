"""The three stages in turn, for each of a model's targets, on all rows and in each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import call
from typing import Literal, NamedTuple

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.amounts import Smoother
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.classes import fit_least_squares
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import TRAIN, Splits
from lexigam.gam.fitting.selection import Search, Selection, keep_all, select_columns
from lexigam.gam.fitting.smoothing import Smoothed, fit_smooths
from lexigam.gam.fitting.threads import in_parallel
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.texts import Word

_VANISHED_EDF = 0.01
"""A term that stage 3 shrinks below this is no longer among the chosen."""
_NEEDED_EDF = 0.9
"""One that takes this much in a fit to the others' residuals comes back."""


@dataclass(frozen=True, eq=False)
class Plan:
    """How to run the stages. Without a `search`, stage 3 runs alone on every column.

    Attributes:
        firsts: For each row, the first of those that must share its fold as copies.
        clusters: The same, or else each row's group.
    """

    splits: Splits
    search: Search | None
    shrink: bool
    progress: bool | None
    firsts: Indices
    clusters: Indices
    has_monotone_words: bool = False
    interactions: list[tuple[str, str]] | Literal["auto"] | None = None

    @property
    def has_groups(self) -> bool:
        return self.clusters is not self.firsts


class Curves(NamedTuple):
    """Stage 3 of one fit.

    Attributes:
        columns: The terms of the model's smooths.
        text_part, other_part: For every row, the sum of the texts' curves, and the intercept with
            the covariates' curves.
    """

    columns: Indices
    model: AdditiveModel
    text_part: Floats
    other_part: Floats

    @property
    def eta(self) -> Floats:
        """Less the offset."""
        return self.text_part + self.other_part


class Staged(NamedTuple):
    """One target's stages. `fits` has the fit to all rows, and then one for each split."""

    selection: Selection
    fits: list[Curves]

    def beside(self, parts: list[Floats]) -> "Staged":
        """With more that is explained in each fit."""
        pairs = zip(self.fits, parts, strict=True)
        return Staged(
            self.selection, [it._replace(other_part=it.other_part + more) for it, more in pairs]
        )


def run_stages(
    candidates: Candidates,
    targets: list[Target],
    plan: Plan,
    finish: Callable[[Smoother, Target], Smoothed] = call,
) -> list[Staged]:
    """`finish` applies stage 3 to a target, with any caps and loading."""
    shapes, selections = _select(candidates, targets, plan)
    selections = [
        replace(it, columns=[candidates.serving(own, k) for own in it.columns])
        for k, it in enumerate(selections)
    ]
    used = np.unique(np.concatenate([it for each in selections for it in each.columns]))
    columns = candidates.columns(used, shapes, has_lexicon=plan.has_monotone_words)
    smoother = _Smoother(candidates, used, columns, plan, finish)
    is_linear = targets[0].family.link == "identity"
    are_alike = len(used) and all(np.array_equal(it.columns[0], used) for it in selections)
    if len(targets) > 1 and plan.search is None and is_linear and are_alike:
        numbers = list(range(len(plan.splits) + 1))
        found = in_parallel(partial(smoother.fit_all, targets), numbers, "Stage 3", plan.progress)
        return [Staged(it, own) for it, *own in zip(selections, *found, strict=True)]
    jobs = [
        (target, selection, fit)
        for target, selection in zip(targets, selections, strict=True)
        for fit in range(len(selection.columns))
    ]
    fits = iter(in_parallel(lambda job: smoother.fit(*job), jobs, "Stage 3", plan.progress))
    return [Staged(it, list(islice(fits, len(it.columns)))) for it in selections]


def _select(
    candidates: Candidates, targets: list[Target], plan: Plan
) -> tuple[dict[int, Shape], list[Selection]]:
    design, rows = candidates.design(), len(candidates.batch)
    if (search := plan.search) is not None and design.shapes:
        if len(targets) == 1:
            return design.shapes, [
                select_columns(design, targets[0], plan.splits, search, plan.progress)
            ]
        select = partial(select_columns, design, splits=plan.splits, search=search, progress=False)
        return design.shapes, in_parallel(select, targets, "Stages 1 and 2", plan.progress)
    if not len(plan.splits) and len(design.shapes) >= rows:
        raise InputError(
            f"select=False needs more rows than columns, but has {rows} and {len(design.shapes)}"
        )
    return design.shapes, [keep_all(design, plan.splits)] * len(targets)


@dataclass(frozen=True, eq=False)
class _Smoother:
    """Runs stage 3 on any of the terms `used`, whose values are the `columns`."""

    candidates: Candidates
    used: Indices
    columns: Columns
    plan: Plan
    finish: Callable[[Smoother, Target], Smoothed]

    def fit(self, target: Target, selection: Selection, fit: int) -> Curves:
        if fit > 0:
            target = target.among(selection.splits[fit - 1] == TRAIN)
        chosen = selection.columns[fit]
        # Terms that vanish change no prediction, so a fold can keep them.
        if fit == 0 and selection.stage1 is not None and not selection.follows_stage1:
            chosen, columns, smoothed = self._without_vanished(chosen, target, selection)
        else:
            is_monotone = self.plan.has_monotone_words
            columns, smoothed = self._smooth(chosen, target, selection, fit, is_monotone)
        if fit == 0 and not smoothed.has_converged:
            warn("stage 3 did not converge; its curves may be unreliable", stacklevel=2)
        covariates = np.flatnonzero([not self.candidates.terms[it].reads_text for it in chosen])
        other = columns.subset(covariates).predict(smoothed.model.part(covariates), len(target.y))
        if len(covariates) == len(chosen):
            return Curves(chosen, smoothed.model, np.broadcast_to(0.0, len(other)), other)
        return Curves(chosen, smoothed.model, smoothed.eta - target.offset - other, other)

    def fit_all(self, targets: list[Target], fit: int) -> list[Curves]:
        """Least squares for every class on the same covariates, which need one Gram matrix."""
        columns, nothing = self.columns, np.broadcast_to(0.0, len(targets[0].y))
        if fit > 0:
            first = targets[0].among(self.plan.splits[fit - 1] == TRAIN)
            targets = [replace(it, weights=first.weights) for it in targets]
            columns = columns.within(first.weights > 0)
        found = fit_least_squares(columns, targets, shrink=self.plan.shrink)
        return [Curves(self.used, model, nothing, eta) for model, eta, _ in found]

    def _without_vanished(
        self, chosen: Indices, target: Target, selection: Selection
    ) -> tuple[Indices, Columns, Smoothed]:
        """A monotone curve never vanishes, so words are first tried free."""
        columns, free = self._smooth(chosen, target, selection, 0, False)
        edf = np.array([smooth.edf for smooth in free.model.smooths])
        left = chosen[(edf > _VANISHED_EDF) | np.isin(chosen, self.candidates.kept)]
        if not self.plan.has_monotone_words:
            is_whole = len(left) == len(chosen)
            return (
                (left, columns, free)
                if is_whole
                else self._without_vanished(left, target, selection)
            )
        columns, smoothed = self._smooth(left, target, selection, 0, True)
        # A bump in one word's free curve can stand for another word, which is then needed.
        allowed = 1 + 2 * free.model.edf * target.repeats / len(target.y)
        is_worse = target.deviance(smoothed.eta) > allowed * target.deviance(free.eta)
        if is_worse and len(lost := np.setdiff1d(chosen, left)):
            _, rest = self._smooth(lost, replace(target, offset=smoothed.eta), selection, 0, False)
            left = np.union1d(left, lost[[it.edf > _NEEDED_EDF for it in rest.model.smooths]])
            columns, smoothed = self._smooth(left, target, selection, 0, True)
        return left, columns, smoothed

    def _smooth(
        self, chosen: Indices, target: Target, selection: Selection, fit: int, is_monotone: bool
    ) -> tuple[Columns, Smoothed]:
        columns = self.columns.subset(np.searchsorted(self.used, chosen))
        if fit > 0 and not all(self.candidates.terms[it].reads_text for it in chosen):
            columns = columns.within(target.weights > 0)
        follows = [column not in self.candidates.kept for column in chosen]
        terms = self.candidates.terms.subset(chosen)
        words = [at for at, it in enumerate(terms) if isinstance(it, Word) and is_monotone]
        smooth = partial(
            fit_smooths,
            columns,
            shrink=self.plan.shrink,
            start=None if selection.fitted is None else selection.fitted[fit],
            follows_start=follows if selection.follows_stage1 else None,
            directions=self.candidates.directions_of(terms) | dict.fromkeys(words, 0),
            is_rough=fit > 0,
        )
        return columns, self.finish(smooth, target)
