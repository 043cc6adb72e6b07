"""The three-stage GAM for any matrix or frame."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, check_array

from lexigam._arrays import Indices, as_dense, as_matrix
from lexigam.errors import InputError
from lexigam.estimators.base import StagedGAM
from lexigam.gam.data.families import Family, family_type
from lexigam.gam.data.frames import (
    as_series,
    check_indexes,
    column_names,
    get_columns,
    is_frame,
    refuse_rows,
)
from lexigam.gam.data.offsets import total_offset
from lexigam.gam.data.rows import Inputs, Rows
from lexigam.gam.fitting.curves_model import fit_curves
from lexigam.gam.fitting.derived import with_gaps
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import Folds
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.factors import Factor
from lexigam.gam.terms.kinds import covariate, encode
from lexigam.gam.terms.numbers import Number
from lexigam.protocol import Input


@dataclass(eq=False, repr=False)
class ThreeStageGAM(StagedGAM):
    """An additive model that chooses its own columns.

    A group lasso screens the columns, an adaptive group lasso thins the survivors, and what is left
    gets a spline each, smoothed by REML. An unseen level gets its term's average effect, as does a
    missing value unless 20 training rows had one. The methods that take rows also take `offset`,
    `exposure` and `sample_weight`.

    Weights are precisions, so scikit-learn's two checks that weights equal repeated rows do not
    apply. It passes the others. With metadata routing enabled, scikit-learn's searches pass on
    `offset` and `exposure`.

    >>> data = lx.simulate_additive(n_rows=500, n_columns=50, n_active=5)
    >>> data.active
    [13, 15, 24, 29, 39]
    >>> lx.ThreeStageGAM().fit(data.X, data.y).selected_
    array([13, 15, 24, 29, 39])

    Args:
        family: "gaussian", "binomial", "multinomial", "poisson", "gamma", "tweedie" or
            "negative_binomial". Binomial takes two labels, or proportions with their numbers of
            trials as weights.
        power: Tweedie's variance power, between 1 and 2.
        theta: The negative binomial's dispersion parameter. It is estimated if omitted.
        categorical: Columns, by name or index, to treat as factors. Strings always are.
        keep: Columns that selection may not drop.
        max_selected: The most columns to choose beside those; for each class, if there are several.
        cap: For amounts and counts. "auto" fits to amounts whose heavy tail is capped, and loads
            the predictions to give the real total. A number models amounts capped there, with no
            loading for the excess. `None` caps nothing. "auto" caps at the 99.5th percentile if
            that takes over 5% of the total, but spares an amount within five times its prediction.
        monotone: Numeric columns whose curves may only go one way, as in `{"age": "increasing"}`.
        n_splines: Basis functions for each column; fewer where it has fewer distinct values.
        roughness: The weight of a curve's roughness in the lasso's group norm.
        ridge: Makes stage 1 an elastic net, whose ridge is this multiple of the penalty on a
            standardised target. It helps where many similar columns each matter a little.
        cv: The number of folds, a fold id for each row, or a scikit-learn splitter.
        n_penalties: The most penalties to try in a lasso stage. It stops once the
            cross-validated error has turned up.
        penalty_ratio: Each penalty over the one before.
        penalties: Stage 1's penalties, in place of that search.
        adaptive_penalties: Stage 2's penalties, in place of its search.
        select: `False` runs stage 3 alone, on every column.
        shrink: `False` leaves straight lines and factors unpenalised, always fits stage 3 to
            the target, and neither caps nor loads amounts.
        random_state: The seed of the folds.
        progress: Whether to show progress; by default, on a terminal or in a notebook.
    """

    _kind = "ThreeStageGAM"
    _facts = ("n_features_in_", "has_names_", "has_offset_", "has_weights_")
    # scikit-learn's searches pass these on unasked, once its metadata routing is enabled.
    __metadata_request__fit: ClassVar = {"offset": True, "exposure": True}
    __metadata_request__score: ClassVar = {"offset": True, "exposure": True}

    family: str = "gaussian"
    _: KW_ONLY
    categorical: Sequence[str | int] | None = None
    keep: Sequence[str | int] | None = None
    max_selected: int | None = None
    n_splines: int = 10
    roughness: float = 0.001
    ridge: float = 0.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Fit to a matrix, a frame or an Array column.

        Args:
            X, y: The columns and the outcome.
            sample_weight: A row of weight 2 has half the variance, as the mean of two would.
            offset: A known part of the linear predictor.
            exposure: A positive amount that the mean is proportional to.
            groups: Keep rows of one group in one fold.
            time: Predict each period from those before it.
        """
        known = {"offset": offset, "exposure": exposure, "groups": groups, "time": time}
        check_indexes(X, y=y, sample_weight=sample_weight, **known)
        table = _table(X, None)
        is_named = isinstance(table, dict) and all(isinstance(name, str) for name in table)
        names = list(table) if is_named else [f"x{index}" for index in range(_width(table))]
        categorical, kept = (
            _positions(name, getattr(self, name), names) for name in ("categorical", "keep")
        )
        if isinstance(table, dict) or categorical:
            columns = _columns(table)
            found = [
                covariate(name, index, columns[index], index in categorical)
                for index, name in enumerate(names)
            ]
            numbers = encode(found, columns, len(columns[0]))
        else:
            found = [Number(name, index) for index, name in enumerate(names)]
            numbers = table
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1 and not is_frame(y):
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=2,
            )
        rows = Rows(_inputs(numbers, family_type(self.family), offset, exposure), y, sample_weight)
        training, smoothing = self._training(rows), self._smoothing()
        batch, folds = Batch(training.inputs, None), Folds(self.cv, self.random_state, groups, time)
        terms, directions = Terms(found, None), self._directions(training, found)
        candidates = Candidates(terms, batch, kept, smoothing, smoothing, directions)
        candidates, plan = (
            with_gaps(candidates, training),
            self._plan(training, folds, np.arange(len(batch))),
        )
        self._adopt(fit_curves(training, candidates, plan), candidates, rows, folds)
        self.n_features_in_ = len(names)
        self.has_names_, self.has_offset_ = is_named, offset is not None or exposure is not None
        return self

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns of training, if they had names."""
        if not getattr(self, "has_names_", False):
            raise AttributeError("the model was not fitted on named columns")
        return np.array([term.name for term in self._fitted.candidates.covariates], dtype=object)

    @property
    def inputs_(self) -> list[Input]:
        """The columns of training, each with its `name`, its `role` and any `levels`."""
        return [it.input for it in self._fitted.candidates.covariates]

    @property
    def selected_(self) -> Indices:
        """The index of each chosen term's column. Whether a number is missing is a term too."""
        return np.array([term.source for term in self._fitted.chosen], np.int64)

    def features(self, X: Any) -> NDArray[Any]:
        """The matrix that `gam_` takes."""
        return self._fitted.features(_inputs(self._numbers(X)))

    def _read(self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any) -> Rows:
        if self.has_offset_ and offset is None and exposure is None:
            raise InputError(
                "the model was fitted with an offset or exposure, and needs one for these rows"
            )
        inputs = _inputs(self._numbers(X), type(self._fitted.family), offset, exposure)
        return Rows(inputs, y, weights)

    def _numbers(self, X: Any) -> NDArray[Any]:
        """The model's columns as a matrix. A frame's are found by name, and others by position."""
        table = _table(X, self.feature_names_in_.tolist() if self.has_names_ else None)
        if _width(table) != self.n_features_in_:
            raise InputError(
                f"X has {_width(table)} features, but ThreeStageGAM is expecting "
                f"{self.n_features_in_} features as input"
            )
        terms = self._fitted.candidates
        if isinstance(table, dict) or terms.of_kind(Factor):
            columns = _columns(table)
            return encode(terms.covariates, columns, len(columns[0]))
        return table


def _inputs(
    numbers: NDArray[Any], family: type[Family] = Family, offset: Any = None, exposure: Any = None
) -> Inputs:
    return Inputs([], numbers, total_offset(len(numbers), offset, exposure, family.link == "log"))


_Table = dict[Any, Any] | NDArray[Any]


def _table(X: Any, names: list[str] | None) -> _Table:
    """`X` as a dict of a frame's columns, or else as a float matrix."""
    if isinstance(X, pl.Series) or (isinstance(X, pl.DataFrame) and X.dtypes == [pl.Array]):
        X = as_matrix("X", X)
    if is_frame(X) and column_names(X):
        return get_columns(X, names or column_names(X))
    try:
        matrix = check_array(
            as_dense(X),
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=0,
        )
    except ValueError as error:
        raise InputError(
            f"X must be a frame, or a matrix with rows and columns: {error}"
        ) from error
    refuse_rows(
        np.isinf(matrix).any(axis=1), "X has an infinite value", "use NaN for a missing one"
    )
    return np.require(matrix, requirements="A")


def _width(table: _Table) -> int:
    return len(table) if isinstance(table, dict) else table.shape[1]


def _columns(table: _Table) -> list[pl.Series]:
    named = table.items() if isinstance(table, dict) else enumerate(table.T)
    return [as_series(f"column {name!r}", column) for name, column in named]


def _positions(argument: str, columns: Sequence[str | int] | None, names: list[str]) -> list[int]:
    listed = (
        [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)
    )
    for column in listed:
        if column not in (names if isinstance(column, str) else range(len(names))):
            raise InputError(f"{argument}: there is no column {column!r}")
    return sorted({names.index(it) if isinstance(it, str) else int(it) for it in listed})
