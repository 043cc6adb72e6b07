"""Stages 1 and 2: choosing columns by the group lasso, then by the adaptive group lasso."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam.errors import LexigamWarning

TOLERANCE = 3e-6
"""A penalty is solved when no update moves its curve by this share of the residual variance."""


@dataclass(frozen=True, eq=False)
class SelectionStage:
    """What one lasso stage tried and chose.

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
        return vars(self) | lists | {"path": self.path.to_dict(as_series=False)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        arrays = {
            "selected": np.array(saved["selected"], np.int64),
            "norms": np.array(saved["norms"]),
        }
        return cls(**saved | arrays | {"path": pl.DataFrame(saved["path"])})


@dataclass(frozen=True)
class Selection:
    """The outcome of both stages. Stage 2 is skipped when stage 1 does not beat the mean."""

    stage1: SelectionStage
    stage2: SelectionStage | None
    null_error: float
    stage1_fitted: Floats


Penalties = Sequence[float] | tuple[float, int]
"""The penalties themselves, or the ratio of one to the last and the most to try."""


def select_columns(
    design: _native.Design,
    y: Floats,
    folds: NDArray[np.uint32],
    penalties: tuple[Penalties, Penalties],
    progress: bool | None,
) -> Selection:
    def run(name: str, plan: Penalties, scales: Floats | None) -> tuple[SelectionStage, Any]:
        with progress_bar(name, " penalties", show=progress) as advance:
            fit = design.fit_path(
                y, folds, plan, tolerance=TOLERANCE, scales=scales, progress=advance
            )
        if not fit["converged"]:
            warnings.warn(f"{name} did not converge at every penalty", LexigamWarning, stacklevel=5)
        best, norms = fit["best"], fit["norms"][0]
        stage = SelectionStage(
            path=pl.DataFrame(
                {"penalty": fit["penalties"], "cv_error": fit["errors"], "n_terms": fit["sizes"]}
            ),
            penalty=float(fit["penalties"][best]),
            cv_error=float(fit["errors"][best]),
            selected=np.array(design.columns(), dtype=np.int64)[norms > 0],
            norms=norms[norms > 0],
        )
        return stage, fit

    stage1, first = run("Stage 1, group lasso", penalties[0], None)
    stage2 = None
    # The best of many penalties often beats the mean by luck, but rarely by a standard error.
    if len(stage1.selected) and first["null_error"] - stage1.cv_error > first["gain_error"]:
        # Each fold is weighted by its own stage-1 fit. Weights from all rows would leak the
        # held-out targets, and let far too many columns through.
        stage2, _ = run("Stage 2, adaptive lasso", penalties[1], first["norms"])
    return Selection(stage1, stage2, first["null_error"], first["fitted"])
