"""What `ThreeStageGAM` and `TextGAM` share: the three stages, their results, and saving."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin

from lexigam import _checks, _native, storage
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError, LexigamError, LexigamWarning
from lexigam.gam.additive import AdditiveModel
from lexigam.gam.folds import fold_ids
from lexigam.gam.reml import fit_smooths
from lexigam.gam.selection import Penalties, SelectionStage, select_columns

if TYPE_CHECKING:
    from lexigam.gam.pygam_model import SelectedGAM

MAX_COEFFICIENTS = 20_000
"""Stage 3 holds a few square matrices of this size: 3.2 GB each."""


class NotFittedError(LexigamError, exceptions.NotFittedError):  # type: ignore[misc]
    """A model used before `fit`."""


class StagedGAM(RegressorMixin, BaseEstimator, storage.Storable):  # type: ignore[misc]
    """The base of both estimators; `ThreeStageGAM` documents the shared parameters."""

    family: str
    n_splines: int
    roughness: float
    cv: Any
    n_penalties: int
    penalty_ratio: float
    penalties: Sequence[float] | None
    adaptive_penalties: Sequence[float] | None
    select: bool
    shrink: bool
    random_state: int | None
    progress: bool | None

    stage1_: SelectionStage | None
    stage2_: SelectionStage | None
    stage3_: AdditiveModel
    selected_: Indices
    null_error_: float | None
    terms_: pl.DataFrame

    def _smoothing(self) -> tuple[int, float]:
        n_splines = _checks.whole_number("n_splines", self.n_splines, 2, 64)
        return n_splines, _checks.number("roughness", self.roughness, 0, 1e6)

    def _penalty_plan(self, name: str) -> Penalties:
        given = getattr(self, name)
        if given is None:
            ratio = _checks.number("penalty_ratio", self.penalty_ratio, 0.01, 0.999)
            return ratio, _checks.whole_number("n_penalties", self.n_penalties, 1, 1000)
        values = {_checks.number(name, value) for value in np.ravel(given).tolist()}
        if not values or min(values) <= 0:
            raise InputError(f"{name} must hold one or more positive numbers")
        return sorted(values, reverse=True)

    def _fit_stages(
        self, design: _native.Design, y: Floats, exact_values: Callable[[Indices], NDArray[Any]]
    ) -> tuple[Indices, NDArray[Any]]:
        """Run the stages, and return the chosen columns and their values."""
        _checks.one_of("family", self.family, ["gaussian"])
        if len(y) == 0:
            raise InputError("there are no rows to fit")
        columns = np.array(design.columns(), dtype=np.int64)
        stage1 = stage2 = null_error = stage1_means = None
        selected = columns
        if self.select:
            plans = self._penalty_plan("penalties"), self._penalty_plan("adaptive_penalties")
            found = select_columns(
                design, y, fold_ids(self.cv, len(y), self.random_state), plans, self.progress
            )
            stage1, stage2, null_error = found.stage1, found.stage2, found.null_error
            selected = columns[:0] if stage2 is None else stage2.selected
            # Stage 1 is then the better predictor, and stage 3 a sparser account of it.
            if self.shrink and stage2 is not None and stage1.cv_error < stage2.cv_error:
                stage1_means = found.stage1_fitted
        if len(selected) == 0:
            warnings.warn(
                "nothing predicts better than the mean, so the model has only an intercept",
                LexigamWarning,
                stacklevel=3,
            )
        sizes = (np.array(design.sizes(), dtype=int)[np.isin(columns, selected)] + 1).tolist()
        if sum(sizes) > MAX_COEFFICIENTS:
            raise InputError(
                f"{len(sizes):,} terms need {sum(sizes):,} coefficients, over the limit of {MAX_COEFFICIENTS:,}; use fewer columns or splines"
            )
        x = exact_values(selected)
        self.stage3_ = fit_smooths(x, sizes, y, shrink=bool(self.shrink), stage1_means=stage1_means)
        self.stage1_, self.stage2_, self.null_error_, self.selected_ = (
            stage1,
            stage2,
            null_error,
            selected,
        )
        return selected, x

    def _describe_terms(
        self, names: list[str], x: NDArray[Any], is_word: NDArray[np.bool_]
    ) -> None:
        """Set `terms_`, from a bounded and evenly spaced sample of the rows."""
        sample = x[:: len(x) // 50_000 + 1]
        curves = self.stage3_.effects(sample)
        ends = np.zeros((2, len(names)))
        if not is_word.all():
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                ends[:, ~is_word] = np.nanquantile(sample[:, ~is_word], [0.05, 0.95], axis=0)
        level = ends[0] == ends[1]
        ends[:, level] = (
            np.array([[it.low, it.high] for it in self.stage3_.smooths]).reshape(-1, 2).T[:, level]
        )
        low, high = self.stage3_.effects(ends)
        without = sample < 1
        low[is_word] = ((curves * without).sum(axis=0) / np.maximum(without.sum(axis=0), 1))[
            is_word
        ]
        self.terms_ = pl.DataFrame(
            {
                "term": names,
                "effect": high - low,
                "importance": curves.std(axis=0),
                "edf": [it.edf for it in self.stage3_.smooths],
            },
            schema=_TERMS_SCHEMA,
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "terms_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    @property
    def cv_error_(self) -> float | None:
        """The cross-validated squared error of the selection stage that stage 3 follows."""
        self._check_fitted()
        if self.stage1_ is None or self.stage2_ is None:
            return self.null_error_
        return (self.stage1_ if self.stage3_.preconditioned else self.stage2_).cv_error

    @property
    def gam_(self) -> SelectedGAM:
        """The model as a pyGAM `LinearGAM` over the columns of `features`."""
        self._check_fitted()
        built_for, gam = vars(self).get("_gam", (None, None))
        if built_for is not self.stage3_:
            from lexigam.gam.pygam_model import to_pygam

            gam = to_pygam(self.stage3_, self.terms_["term"].to_list())
            self._gam = self.stage3_, gam
        return gam

    @abstractmethod
    def _own_state(self) -> tuple[dict[str, Any], _native.Vectors | None]:
        """What the subclass adds to a saved model."""

    @abstractmethod
    def _restore_own_state(self, state: dict[str, Any], file: _native.ModelFile) -> None: ...

    def _contents(self) -> storage.Contents:
        self._check_fitted()
        state, vectors = self._own_state()
        stage3, arrays = self.stage3_.to_json()
        model = {
            "parameters": {
                name: _plain(name, value)
                for name, value in self.get_params(deep=False).items()
                if name not in ("vectors", "tokenizer")
            },
            "stages": [None if it is None else it.to_json() for it in (self.stage1_, self.stage2_)],
            "stage3": stage3,
            "selected": self.selected_.tolist(),
            "null_error": self.null_error_,
            "terms": self.terms_.to_dict(as_series=False),
            "state": state,
        }
        return storage.contents(self._kind, model, arrays, vectors)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        self = cls(**model["parameters"])
        self.stage1_, self.stage2_ = (
            None if it is None else SelectionStage.from_json(it) for it in model["stages"]
        )
        self.stage3_ = AdditiveModel.from_json(model["stage3"], file)
        self.selected_ = np.array(model["selected"], dtype=np.int64)
        self.null_error_ = model["null_error"]
        self.terms_ = pl.DataFrame(model["terms"], schema=_TERMS_SCHEMA)
        self._restore_own_state(model["state"], file)
        return self


_TERMS_SCHEMA = pl.Schema(
    {"term": pl.String, "effect": pl.Float64, "importance": pl.Float64, "edf": pl.Float64}
)


def _plain(name: str, value: Any) -> Any:
    """A parameter as JSON. Fold ids describe training rows, so only their number is kept."""
    if name == "cv" and np.ndim(value) > 0:
        return len(set(value))
    return np.asarray(sorted(value) if isinstance(value, set | frozenset) else value).tolist()
