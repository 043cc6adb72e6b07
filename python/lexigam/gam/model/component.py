"""The fit to one target: the whole of most models, or one class's part."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.data.frames import frame_to_json
from lexigam.gam.model.additive import AdditiveModel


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
class Component:
    """One target's fit.

    Attributes:
        columns: The terms of `stage3`'s smooths.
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
