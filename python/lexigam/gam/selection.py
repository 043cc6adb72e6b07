"""Stages 1 and 2: choosing columns by the group lasso, then by the adaptive group lasso."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam.errors import LexigamWarning
from lexigam.gam.families import Target
from lexigam.gam.folds import Splits
from lexigam.gam.frames import frame_to_json

TOLERANCE = 3e-6
"""A penalty is solved when no update changes the fit by this share of the mean deviance."""

Penalties: TypeAlias = Sequence[float] | tuple[float, int]
"""The penalties themselves, or the ratio of one to the last and the most to try."""


@dataclass(frozen=True, eq=False)
class SelectionStage:
    """What one lasso stage tried and chose. An error is a held-out mean deviance.

    Attributes:
        path: `penalty`, `cv_error` and `n_terms` at each step.
        penalty: The one with the lowest cross-validated error.
        cv_error: That error.
        selected: The columns in the fit at that penalty.
        norms: The size of each one's curve.
    """

    path: pl.DataFrame
    penalty: float
    cv_error: float
    selected: Indices
    norms: Floats

    def to_json(self) -> dict[str, Any]:
        lists = {"selected": self.selected.tolist(), "norms": self.norms.tolist()}
        return vars(self) | lists | {"path": frame_to_json(self.path)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        path, selected = pl.DataFrame(dict(saved["path"])), np.array(saved["selected"], np.int64)
        return cls(path, saved["penalty"], saved["cv_error"], selected, np.array(saved["norms"]))


@dataclass(frozen=True, eq=False)
class Selection:
    """The outcome of both stages, and of the one that stage 3 should follow.

    Attributes:
        stage2: `None` if stage 1 found nothing to add to the kept columns.
        null_error: The held-out error of the mean alone.
        follows_stage1: Whether stage 1 predicts better, so that stage 3 is a sparser account of it.
        fitted, held_out: Each row's linear predictor in the full fit, and when held out.
    """

    stage1: SelectionStage
    stage2: SelectionStage | None
    columns: Indices
    null_error: float
    cv_error: float
    follows_stage1: bool
    fitted: Floats
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Search:
    """The settings of both stages; `ThreeStageGAM` documents them."""

    splits: Splits
    penalties: Penalties
    adaptive_penalties: Penalties
    ridge: float
    max_selected: int | None


def select_columns(
    design: _native.Design,
    target: Target,
    search: Search,
    kept: Indices,
    *,
    may_follow_stage1: bool,
    progress: bool | None,
) -> Selection:
    def run(name: str, plan: Penalties, **settings: Any) -> dict[str, Any]:
        with progress_bar(name, " penalties", show=progress) as advance:
            fit = design.fit_path(
                target, search.splits, plan, tolerance=TOLERANCE, progress=advance, **settings
            )
        if not fit["converged"]:
            warnings.warn(f"{name} did not converge at every penalty", LexigamWarning, stacklevel=2)
        return fit

    first = run("Stage 1, group lasso", search.penalties, ridge=search.ridge)
    stage1, null_error = _stage(design, first), first["null_error"]
    # The best of many penalties often wins by luck, but rarely by a standard error.
    is_luck = first["gain"] <= max(first["gain_error"], 1e-9 * null_error)
    if is_luck or not len(_strongest(stage1, kept)):
        better = run("Kept columns", [1e300])
        stage2, chosen, follows_stage1 = None, kept[:0], False
    else:
        # Each fold is weighted by its own stage-1 fit. Weights from all rows would leak the
        # held-out targets, and let far too many columns through.
        second = run("Stage 2, adaptive lasso", search.adaptive_penalties, scales=first["norms"])
        stage2 = _stage(design, second)
        follows_stage1 = may_follow_stage1 and stage1.cv_error < stage2.cv_error
        better, chosen = first if follows_stage1 else second, _strongest(stage2, kept)
        if follows_stage1:
            # The signal is spread thinly, and half of stage 1's columns can carry nearly all of it.
            survivors = _strongest(stage1, kept)
            others = survivors[~np.isin(survivors, chosen)]
            chosen = np.r_[chosen, others[: max(0, len(survivors) // 2 - len(chosen))]]
    columns = np.union1d(chosen[: search.max_selected], kept)
    cv_error = float(better["errors"][better["best"]])
    return Selection(
        stage1,
        stage2,
        columns,
        null_error,
        cv_error,
        follows_stage1,
        better["fitted"],
        better["held_out"],
    )


def _strongest(stage: SelectionStage, kept: Indices) -> Indices:
    """The columns that a stage chose of its own accord, largest curve first."""
    ranked: Indices = stage.selected[np.argsort(-stage.norms, kind="stable")]
    return ranked[~np.isin(ranked, kept)]


def _stage(design: _native.Design, fit: dict[str, Any]) -> SelectionStage:
    # A factor with many levels is several groups.
    norms = np.sqrt(np.bincount(np.array(design.columns(), np.int64), fit["norms"][0] ** 2))
    return SelectionStage(
        path=pl.DataFrame(
            {"penalty": fit["penalties"], "cv_error": fit["errors"], "n_terms": fit["sizes"]}
        ),
        penalty=float(fit["penalties"][fit["best"]]),
        cv_error=float(fit["errors"][fit["best"]]),
        selected=np.flatnonzero(norms),
        norms=norms[norms > 0],
    )
