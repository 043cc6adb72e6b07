"""The three-stage GAM for any numeric matrix."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, as_matrix
from lexigam.errors import InputError
from lexigam.gam.estimator import StagedGAM
from lexigam.gam.inputs import as_target, column_names, is_frame, refuse_rows


class ThreeStageGAM(StagedGAM):
    """An additive model that chooses its own columns.

    A group lasso screens the columns, an adaptive group lasso thins the survivors, and what is
    left gets a spline each, smoothed by REML. A missing value gets its term's average effect.

    Args:
        family: The distribution of the target.
        n_splines: Basis functions for each column; fewer where it has fewer distinct values.
        roughness: The weight of a curve's roughness in the lasso's group norm.
        cv: The number of random folds, or a fold id for each row.
        n_penalties: The most penalties to try in a lasso stage. It stops once the
            cross-validated error has turned up.
        penalty_ratio: Each penalty over the one before.
        penalties: Stage 1's penalties, in place of that search.
        adaptive_penalties: The same for stage 2.
        select: `False` runs stage 3 alone, on every column.
        shrink: `False` leaves straight lines unpenalised and always fits stage 3 to the target.
        random_state: The seed of the folds.
        progress: Whether to show progress; by default, on a terminal or in a notebook.

    Attributes:
        selected_: The indices of the chosen columns.
        terms_: For each, its name, `effect`, `importance` and `edf`.
        stage1_, stage2_: Each lasso's path and choice, or `None` if it did not run.
        stage3_: The smooths, with their penalties and coefficients.
        cv_error_, null_error_: The cross-validated error of the selection, and of the mean alone.
        gam_: The pyGAM model.
    """

    _kind = "ThreeStageGAM"

    def __init__(
        self,
        family: str = "gaussian",
        *,
        n_splines: int = 10,
        roughness: float = 0.001,
        cv: Any = 5,
        n_penalties: int = 120,
        penalty_ratio: float = 0.89,
        penalties: Sequence[float] | None = None,
        adaptive_penalties: Sequence[float] | None = None,
        select: bool = True,
        shrink: bool = True,
        random_state: int | None = 0,
        progress: bool | None = None,
    ) -> None:
        self.family = family
        self.n_splines = n_splines
        self.roughness = roughness
        self.cv = cv
        self.n_penalties = n_penalties
        self.penalty_ratio = penalty_ratio
        self.penalties = penalties
        self.adaptive_penalties = adaptive_penalties
        self.select = select
        self.shrink = shrink
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a matrix, a numeric frame or an Array column."""
        matrix = _finite_or_missing(X)
        target = as_target(y, len(matrix))
        columns = _native.Columns()
        columns.add_numbers(matrix, *self._smoothing())
        selected, x = self._fit_stages(
            columns.take_design(), target, lambda chosen: matrix[:, chosen]
        )
        names = column_names(X) if is_frame(X) else []
        is_named = len(names) == matrix.shape[1] and all(isinstance(name, str) for name in names)
        self._restore_own_state({"width": matrix.shape[1], "names": names if is_named else None})
        terms = [names[column] if is_named else f"x{column}" for column in selected]
        self._describe_terms(terms, x, np.zeros(len(terms), dtype=bool))
        return self

    def features(self, X: Any) -> NDArray[Any]:
        """The chosen columns of `X`, which `gam_` takes. A frame's columns are found by name."""
        self._check_fitted()
        if is_frame(X) and hasattr(self, "feature_names_in_"):
            names = self.feature_names_in_.tolist()
            if absent := [name for name in names if name not in set(column_names(X))]:
                raise InputError(f"X lacks columns that the model was fitted on: {absent[:10]}")
            X = X[names]
        matrix = _finite_or_missing(X)
        if matrix.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {matrix.shape[1]} features, but ThreeStageGAM is expecting {self.n_features_in_} features as input"
            )
        return matrix[:, self.selected_]

    def predict(self, X: Any) -> Floats:
        features = self.features(X)
        return self.stage3_.predict(features)

    def _own_state(self) -> tuple[dict[str, Any], None]:
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        return {"width": self.n_features_in_, "names": names}, None

    def _restore_own_state(
        self, state: dict[str, Any], file: _native.ModelFile | None = None
    ) -> None:
        self.n_features_in_: int = state["width"]
        vars(self).pop("feature_names_in_", None)
        if state["names"] is not None:
            self.feature_names_in_ = np.array(state["names"], dtype=object)


def _finite_or_missing(X: Any) -> NDArray[Any]:
    matrix = as_matrix("X", X)
    refuse_rows(
        np.isinf(matrix).any(axis=1), "X has an infinite value", "use NaN for a missing one"
    )
    return matrix
