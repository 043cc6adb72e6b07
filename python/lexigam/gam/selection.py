"""Stages 1 and 2: choosing columns by the group lasso, then by the adaptive group lasso."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.families import Target
from lexigam.gam.folds import SMALL_DATA, TEST, TRAIN, Splits
from lexigam.gam.frames import frame_to_json

_MATCHING_PATH = (0.92, 200)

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


def tolerance(rows: int) -> float:
    """A penalty is solved when no update changes the fit by this share of the mean deviance.

    Noise alone moves a curve by about `1 / rows`, so more rows call for a finer solution.
    """
    return min(max(0.05 / rows, 3e-6), 1e-5)


def select_columns(
    design: _native.Design,
    target: Target,
    search: Search,
    kept: Indices,
    *,
    may_follow_stage1: bool,
    progress: bool | None,
) -> Selection:
    splits, can_judge = _informative_splits(search.splits, target)

    def run(name: str, plan: Penalties, to: Target = target, **settings: Any) -> dict[str, Any]:
        with progress_bar(name, " penalties", show=progress) as advance:
            fit = design.fit_path(
                to, splits, plan, tolerance=tolerance(len(to.y)), progress=advance, **settings
            )
        if not fit["converged"]:
            warnings.warn(f"{name} did not converge at every penalty", LexigamWarning, stacklevel=2)
        return fit

    def outcome(stage2: SelectionStage | None, chosen: Indices, fit: dict[str, Any]) -> Selection:
        columns = np.union1d(chosen[: search.max_selected], kept)
        error = float(fit["errors"][fit["best"]])
        return Selection(
            stage1,
            stage2,
            columns,
            first["null_error"],
            error,
            fit is first,
            fit["fitted"],
            fit["held_out"],
        )

    first = run("Stage 1, group lasso", search.penalties, ridge=search.ridge)
    stage1 = _stage(design, first)
    survivors = _strongest(stage1, kept)
    # The best of many penalties often wins by luck, the more so on few rows.
    margin = first["gain_error"] * (1.5 if len(target.y) < SMALL_DATA else 1)
    is_luck = first["gain"] <= max(margin, 1e-9 * first["null_error"])
    if is_luck or not can_judge or not len(survivors):
        return outcome(None, kept[:0], run("The model without selected columns", [1e300]))

    # Each fold is weighted by its own stage-1 fit. Weights from all rows would leak the held-out
    # targets, and let far too many columns through.
    second = run(
        "Stage 2, adaptive lasso",
        search.adaptive_penalties,
        scales=first["norms"],
        most_groups=search.max_selected,
    )
    stage2 = _stage(design, second)
    chosen = _strongest(stage2, kept)
    if not may_follow_stage1 or stage2.cv_error <= stage1.cv_error:
        return outcome(stage2, chosen, second)

    # The signal is spread thinly. Half of stage 1's columns can carry nearly all of it, if they
    # are chosen to match its fit and not the noise.
    first["fitted"] = _unshrunk(target, first["fitted"], first["held_out"])
    wanted = min(len(survivors) // 2, search.max_selected or len(survivors))
    if wanted > len(chosen):
        means = replace(target, y=target.native_family.mean(first["fitted"]))
        scales = np.tile(first["norms"][0], (len(first["norms"]), 1))
        closest = run(
            "Stage 2, matching stage 1", _MATCHING_PATH, means, scales=scales, most_groups=wanted
        )
        chosen = _strongest(_stage(design, closest), kept)
    return outcome(stage2, chosen, first)


def _informative_splits(splits: Splits, target: Target) -> tuple[Splits, bool]:
    """The splits with a finite fit, and whether their held-out rows can judge a model.

    Rows without any event, or of one class, would be fitted by a mean of exactly zero or one.
    """

    def has_events(rows: NDArray[np.bool_]) -> bool:
        y, name = target.y[rows], target.family.name
        return name == "gaussian" or bool(y.any() and not (name == "binomial" and y.all()))

    usable = splits[[has_events(roles == TRAIN) for roles in splits]]
    if not len(usable):
        raise InputError("every fold trains on only one class, or on no event; use other folds")
    if len(usable) < len(splits):
        warnings.warn(
            f"{len(splits) - len(usable)} of {len(splits)} folds are left out, as their training "
            "rows have no event or only one class",
            LexigamWarning,
            stacklevel=2,
        )
    return usable, has_events((usable == TEST).any(axis=0))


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
