"""Stages 1 and 2: choosing columns by the group lasso, then by the adaptive group lasso.

The method is that of Huang, Horowitz and Wei, "Variable selection in nonparametric additive
models" (2010).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.design import Design
from lexigam.gam.fitting.folds import SMALL_DATA, TEST, TRAIN, Splits
from lexigam.gam.model.component import SelectionStage

_MATCHING_PATH = (0.92, 200)

PathPlan: TypeAlias = Sequence[float] | tuple[float, int]
"""The penalties themselves, or the ratio of one to the last and the most to try."""


@dataclass(frozen=True, eq=False)
class Selection:
    """What stage 3 starts from. The first fit is to all rows, and each split is one more.

    Attributes:
        stage2: `None` if stage 1 found nothing to add to the kept columns.
        columns: Those of each fit. A fold chooses its own, so that its held-out rows can judge it.
        fitted: Each fit's linear predictors.
        follows_stage1: Whether stage 1 predicts better, so that stage 3 is a sparser account of it.
    """

    stage1: SelectionStage | None
    stage2: SelectionStage | None
    splits: Splits
    columns: list[Indices]
    fitted: Floats | None
    follows_stage1: bool = False


@dataclass(frozen=True, eq=False)
class Search:
    """The settings of both stages; `ThreeStageGAM` documents most of them.

    Attributes:
        max_screened: Stage 1 stops before it has more columns than this.
        looseness: A factor on the solver's tolerance.
        screening: An idle column is skipped until the penalty, times this, falls to where it
            would last have entered. With 0, every column is checked at every penalty.
    """

    penalties: PathPlan
    adaptive_penalties: PathPlan
    ridge: float
    max_selected: int | None
    may_follow_stage1: bool
    max_screened: int | None = None
    looseness: float = 1.0
    screening: float = 0.0

    def coarse(self) -> "Search":
        """This search in longer steps, solved less finely: enough to find a few dozen columns."""
        # A long step could leap from no column to more than a handful.
        strides = 3, 3 if self.max_selected is None or self.max_selected > 10 else 1
        plans = zip((self.penalties, self.adaptive_penalties), strides, strict=True)
        first, second = (
            (it[0] ** stride, it[1]) if isinstance(it, tuple) else it for it, stride in plans
        )
        return replace(
            self, penalties=first, adaptive_penalties=second, looseness=30, screening=0.6
        )


def tolerance(rows: int) -> float:
    """A penalty is solved when no update changes the fit by this share of the mean deviance.

    Noise alone moves a curve by about `1 / rows`, so more rows call for a finer solution.
    """
    return min(max(0.05 / rows, 3e-6), 1e-5)


@dataclass(frozen=True, eq=False)
class _Lasso:
    """Runs paths on one design and its folds."""

    design: Design
    splits: Splits
    search: Search
    progress: bool | None

    def path(
        self,
        name: str,
        target: Target,
        plan: PathPlan,
        *,
        ridge: float = 0.0,
        scales: Floats | None = None,
        outcomes: Floats | None = None,
        most_groups: int | None = None,
    ) -> _native.PathFit:
        with progress_bar(name, " penalties", show=self.progress) as advance:
            fit = self.design.binned.fit_path(
                target,
                self.splits,
                plan,
                tolerance=self.search.looseness * tolerance(len(target.y)),
                ridge=ridge,
                scales=scales,
                outcomes=outcomes,
                most_groups=most_groups,
                screening=self.search.screening,
                progress=advance,
            )
        if not fit.converged:
            warn(f"{name} did not converge at every penalty", stacklevel=2)
        return fit

    def norms(self, path: _native.PathFit, fit: int = 0) -> Floats:
        """The size of each column's curve. A factor with many levels is several groups."""
        columns = np.array(self.design.binned.columns(), np.int64)
        return np.sqrt(np.bincount(columns, path.norms[fit] ** 2))

    def strongest(self, path: _native.PathFit, fit: int = 0) -> Indices:
        """The columns that a path chose of its own accord, largest curve first."""
        norms = self.norms(path, fit)
        ranked = np.argsort(-norms, kind="stable")[: np.count_nonzero(norms)]
        return ranked[~np.isin(ranked, self.design.kept)]

    def chosen(self, path: _native.PathFit, most: int | None) -> list[Indices]:
        """Each fit's columns."""
        fits = range(len(path.norms))
        return [np.union1d(self.strongest(path, fit)[:most], self.design.kept) for fit in fits]

    def stage(self, fit: _native.PathFit) -> SelectionStage:
        path = {"penalty": fit.penalties, "cv_error": fit.errors, "n_terms": fit.sizes}
        norms = self.norms(fit)
        return SelectionStage(
            path=pl.DataFrame(path),
            penalty=fit.penalties[fit.best],
            cv_error=fit.errors[fit.best],
            selected=np.flatnonzero(norms),
            norms=norms[norms > 0],
        )


def keep_all(design: Design, splits: Splits) -> Selection:
    return Selection(
        None, None, splits, [np.array(list(design.shapes), np.int64)] * (len(splits) + 1), None
    )


def select_columns(
    design: Design, target: Target, splits: Splits, search: Search, progress: bool | None
) -> Selection:
    splits, can_judge = informative_splits(splits, target)
    lasso, most = _Lasso(design, splits, search, progress), search.max_selected
    first = lasso.path(
        "Stage 1, group lasso",
        target,
        search.penalties,
        ridge=search.ridge,
        most_groups=search.max_screened,
    )
    stage1, survivors = lasso.stage(first), len(lasso.strongest(first))
    if _is_luck(first, target) or not can_judge or not survivors:
        return Selection(stage1, None, splits, [design.kept] * (len(splits) + 1), None)

    # Each fold is weighted by its own stage-1 fit. Weights from all rows would leak the held-out
    # targets, and let far too many columns through.
    second = lasso.path(
        "Stage 2, adaptive lasso",
        target,
        search.adaptive_penalties,
        scales=first.norms,
        most_groups=most,
    )
    stage2 = lasso.stage(second)
    if not search.may_follow_stage1 or stage2.cv_error <= stage1.cv_error:
        return Selection(stage1, stage2, splits, lasso.chosen(second, most), second.fitted)

    # The signal is spread thinly. Half of stage 1's columns can carry nearly all of it, if they
    # are chosen to match its fit and not the noise.
    fitted = _unshrunk(target, first.fitted, first.held_out)
    wanted = min(survivors // 2, most or survivors)
    if wanted > len(lasso.strongest(second)):
        means = np.array([target.native_family.mean(eta) for eta in fitted])
        second = lasso.path(
            "Stage 2, matching stage 1",
            target,
            _MATCHING_PATH,
            scales=first.norms,
            outcomes=means,
            most_groups=wanted,
        )
        stage2 = lasso.stage(second)
    return Selection(stage1, stage2, splits, lasso.chosen(second, most), fitted, True)


def _is_luck(fit: _native.PathFit, target: Target) -> bool:
    """The best of many penalties often wins by luck, the more so on few rows."""
    is_small = len(target.y) / target.repeats < SMALL_DATA
    margin = fit.gain_error * target.repeats**0.5 * (1.5 if is_small else 1)
    return fit.gain <= max(margin, 1e-9 * fit.null_error)


def informative_splits(splits: Splits, target: Target) -> tuple[Splits, bool]:
    """The splits with a finite fit, and whether their held-out rows can judge a model.

    Rows without any event, or of one class, would be fitted by a mean of exactly zero or one.
    """
    usable = splits[[target.has_events(roles == TRAIN) for roles in splits]]
    if not len(usable):
        raise InputError("every fold trains on only one class, or on no event; use other folds")
    if len(usable) < len(splits):
        warn(
            f"{len(splits) - len(usable)} of {len(splits)} folds are left out, as their training "
            "rows have no event or only one class",
            stacklevel=2,
        )
    return usable, target.has_events((usable == TEST).any(axis=0))


def _unshrunk(target: Target, fitted: Floats, held_out: Floats) -> Floats:
    """The fit, stretched by the slope that its held-out predictions call for."""
    rows, family = ~np.isnan(held_out), target.native_family
    y, weights, eta = target.y[rows], target.weights[rows], held_out[rows]
    centre = np.average(eta - target.offset[rows], weights=weights)
    spread = eta - target.offset[rows] - centre
    curvature = (weights * target.family.information(eta) * spread**2).sum()
    # One scoring step from a slope of one, which is exact for squared error.
    stretch = np.clip(
        (weights * family.score(y, eta) * spread).sum() / max(curvature, 1e-300), -0.2, 0.2
    )
    return fitted + stretch * (fitted - target.offset - centre)
