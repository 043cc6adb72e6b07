"""What `ThreeStageGAM` and `TextGAM` share. They differ only in how they read the user's data."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from lexigam import _checks, _native, storage
from lexigam._arrays import Floats
from lexigam._files import FilePath
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam import reading, scores
from lexigam.gam.families import CLASS_FAMILIES, Target, check_not_all_zero, family_from
from lexigam.gam.fitted import Fitted
from lexigam.gam.folds import Splits, make_splits
from lexigam.gam.frames import complete_numbers, refuse_rows
from lexigam.gam.outcome import Outcome
from lexigam.gam.results import Results, check_width
from lexigam.gam.selection import Penalties, Search
from lexigam.gam.stages import Plan, run_stages
from lexigam.gam.variables import Inputs, Variables


@dataclass(frozen=True, eq=False)
class Rows:
    """The user's data as read: the inputs, and whatever else was given for each row."""

    inputs: Inputs
    y: Any = None
    weights: Any = None
    groups: Any = None
    time: Any = None

    def checked_weights(self) -> Floats:
        if self.weights is None:
            return np.ones(len(self.inputs))
        weights = complete_numbers("the weight", self.weights, len(self.inputs))
        refuse_rows(weights < 0, "the weight is negative", "drop or correct those rows")
        if len(weights) and not weights.any():
            raise InputError("every weight is zero")
        return weights


Candidates = tuple[Variables, list[int], Callable[[], _native.DesignBuilder]]
"""The variables, those that selection must keep, and the function that bins them."""


def _is_classifier(model: Any) -> bool:
    if model.__sklearn_is_fitted__():
        return model._fitted.outcome.classes is not None
    return _asks_for_classes(model)


def _asks_for_classes(model: Any) -> bool:
    return isinstance(model.family, str) and model.family in CLASS_FAMILIES


class StagedGAM(Results, BaseEstimator, storage.Storable):  # type: ignore[misc]
    """The base of both estimators; `ThreeStageGAM` documents the shared parameters."""

    _kind: str
    _facts: tuple[str, ...]
    """The subclass's own attributes that are saved."""
    family: str
    power: float
    theta: float | None
    n_splines: int
    roughness: float
    ridge: float
    max_selected: int | None
    cv: Any
    n_penalties: int
    penalty_ratio: float
    penalties: Sequence[float] | None
    adaptive_penalties: Sequence[float] | None
    select: bool
    shrink: bool
    random_state: int | None
    progress: bool | None

    @abstractmethod
    def _read(self, X: Any, y: Any = None, **columns: Any) -> Rows:
        """Rows for a fitted model."""

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """scikit-learn requires each to be stored unchecked, under its own name."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        if _asks_for_classes(self):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=self.family == "multinomial")
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.positive_only = self.family != "gaussian"
        return tags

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

    def _search(self, splits: Splits) -> Search:
        most = self.max_selected
        return Search(
            splits,
            self._penalty_plan("penalties"),
            self._penalty_plan("adaptive_penalties"),
            _checks.number("ridge", self.ridge, 0, 1000),
            None if most is None else _checks.whole_number("max_selected", most, 1),
        )

    def _fit_rows(
        self, rows: Rows, find_candidates: Callable[[Inputs], Candidates], log_target: bool = False
    ) -> None:
        family, inputs = family_from(self.family, self.power, self.theta), rows.inputs
        if rows.y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        if len(inputs) == 0:
            raise InputError("there are no rows to fit")
        if log_target and self.family != "gaussian":
            raise InputError(f"log_target goes with the gaussian family, not with {self.family}")
        outcome = (
            Outcome.of_labels(rows.y, self.family)
            if _asks_for_classes(self)
            else Outcome(is_logged=log_target)
        )
        responses, weights = outcome.responses(rows.y, len(inputs), family), rows.checked_weights()
        splits = None
        if self.select:
            classes = (
                None if outcome.classes is None else outcome.class_indices(rows.y, len(inputs))
            )
            splits = make_splits(
                self.cv,
                len(inputs),
                self.random_state,
                classes=classes,
                groups=rows.groups,
                time=rows.time,
            )
        if not weights.all():
            used = np.flatnonzero(weights)
            inputs, responses, weights = inputs[used], responses.take(used, axis=1), weights[used]
            splits = None if splits is None else splits.take(used, axis=1)
        check_not_all_zero(family, responses)

        variables, kept, make_design = find_candidates(inputs)
        estimates_theta = family.name == "negative_binomial" and self.theta is None
        targets = [Target(family, y, weights, inputs.offset, estimates_theta) for y in responses]
        plan = Plan(
            None if splits is None else self._search(splits), kept, bool(self.shrink), self.progress
        )
        fitted = Fitted.summarize(
            variables,
            outcome,
            inputs,
            targets,
            *run_stages(variables, inputs, make_design, targets, plan),
        )
        if len(fitted.selected) == 0:
            warnings.warn(
                "nothing predicts better than the mean, so the model has only an intercept",
                LexigamWarning,
                stacklevel=3,
            )
        elif set(fitted.selected) <= set(kept) and len(kept) < len(variables):
            warnings.warn(
                "nothing adds to the kept columns, so the model has only those",
                LexigamWarning,
                stacklevel=3,
            )
        self._fit, self.has_weights_ = fitted, rows.weights is not None

    def features(self, X: Any) -> NDArray[Any]:
        """The matrix that `gam_` takes: a column for each of `selected_`, NaN where missing."""
        return self._fitted.chosen.values(self._read(X).inputs)

    def predict(self, X: Any, **columns: Any) -> NDArray[Any]:
        """The expected outcome of each row, or its likeliest class."""
        fitted = self._fitted
        return fitted.outcome.predictions(
            fitted.eta(self._read(X, **columns).inputs), fitted.family
        )

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **columns: Any) -> Floats:
        """The probability of each of `classes_`."""
        fitted = self._fitted
        return np.exp(fitted.outcome.log_probabilities(fitted.eta(self._read(X, **columns).inputs)))

    def confidence_intervals(self, X: Any, width: float = 0.95, **columns: Any) -> Floats:
        """Lower and upper limits for each row's expected outcome, or second class's probability."""
        fitted = self._fitted
        eta, errors = fitted.eta_with_errors(self._read(X, **columns).inputs)
        margin = ndtri(0.5 + check_width(width) / 2) * errors
        convert = fitted.outcome.means if _is_classifier(self) else fitted.outcome.predictions
        return np.column_stack(
            [convert(it[np.newaxis], fitted.family).ravel() for it in (eta - margin, eta + margin)]
        )

    def prediction_intervals(self, X: Any, width: float = 0.95, **columns: Any) -> Floats:
        """Lower and upper limits for each row's outcome itself, at its `sample_weight`."""
        from lexigam.gam.intervals import outcome_quantile

        fitted, rows = self._fitted, self._read(X, **columns)
        if self.has_weights_ and rows.weights is None:
            raise InputError(
                "the model was fitted with weights, so an interval needs the row's weight"
            )
        eta, errors = fitted.eta_with_errors(rows.inputs)
        weights, tail = rows.checked_weights(), (1 - check_width(width)) / 2
        refuse_rows(weights == 0, "the weight is zero", "such a row has no interval")
        model = fitted.components[0].stage3
        limits = np.column_stack(
            [outcome_quantile(model, eta, errors, weights, it) for it in (tail, 1 - tail)]
        )
        return np.exp(limits) if fitted.outcome.is_logged else limits

    def explain(self, X: Any, **columns: Any) -> pl.DataFrame:
        """Each row's `contribution` per `term`, which add up to its prediction on the link scale.

        `value` is the term's input, and `match` the word of the text, or the level, that gave it.
        """
        return reading.explain(self._fitted, self._read(X, **columns).inputs)

    def _scored(
        self, X: Any, y: Any, columns: dict[str, Any]
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The responses, linear predictors, offsets and weights of some rows."""
        if y is None:
            raise InputError("scoring rows needs their outcome, y")
        fitted, rows = self._fitted, self._read(X, y, **columns)
        if len(rows.inputs) == 0:
            raise InputError("there are no rows to score")
        responses = fitted.outcome.responses(rows.y, len(rows.inputs), fitted.family)
        return responses, fitted.eta(rows.inputs), rows.inputs.offset, rows.checked_weights()

    def evaluate(self, X: Any, y: Any, **columns: Any) -> dict[str, float]:
        """Scores of the delivered model on these rows, beside those of the training mean."""
        fitted, (responses, eta, offset, weights) = self._fitted, self._scored(X, y, columns)
        null_eta = np.array([component.constant + offset for component in fitted.components])
        return scores.summarize(fitted.outcome, fitted.family, responses, eta, null_eta, weights)

    def calibration(self, X: Any, y: Any, **columns: Any) -> pl.DataFrame:
        """The mean `actual` and `expected` outcome in each `decile` of the predictions."""
        return scores.deciles(
            self._fitted.outcome, self._fitted.family, *self._scored(X, y, columns)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None, **columns: Any) -> float:
        """Accuracy for classes; else the share of these rows' deviance explained (gaussian: R2)."""
        fitted = self._fitted
        responses, eta, offset, weights = self._scored(
            X, y, columns | {"sample_weight": sample_weight}
        )
        own_mean = Target(fitted.family, responses[0], weights, offset).starting_eta()
        found = scores.summarize(
            fitted.outcome, fitted.family, responses, eta, np.tile(own_mean, (len(eta), 1)), weights
        )
        return found["accuracy" if _is_classifier(self) else "deviance_explained"]

    def report(self, path: FilePath, X: Any = None, y: Any = None, **columns: Any) -> None:
        """Write one self-contained HTML page about the model.

        With held-out rows `X` and `y`, its scores and deciles are of the delivered model on those.
        Without, they come from the cross-validation of the selection stages.
        """
        from lexigam.report.page import write_report

        if X is None:
            write_report(self._fitted, path)
        else:
            write_report(
                replace(self._fitted, calibration=self.calibration(X, y, **columns)),
                path,
                self.evaluate(X, y, **columns),
            )

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super().__repr__())
        ranked = self.terms_.sort("importance", descending=True)["term"].unique(maintain_order=True)
        shown = ", ".join(ranked.head(5)) + (", ..." if len(ranked) > 5 else "")
        return f"{super().__repr__()} fitted: " + (
            f"{len(ranked)} terms ({shown})" if len(ranked) else "intercept only"
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return dict(super()._repr_mimebundle_(**options))
        from lexigam.report.page import notebook_summary

        return {"text/plain": repr(self), "text/html": notebook_summary(self._fitted)}

    def _contents(self) -> storage.Contents:
        fitted, arrays = self._fitted.to_json()
        parameters = {
            name: _plain(name, value)
            for name, value in self.get_params(deep=False).items()
            if name not in ("vectors", "tokenizer")
        }
        state = {name: getattr(self, name) for name in self._facts}
        vectors = self._fitted.variables.vectors
        model = {"parameters": parameters, "state": state, "fitted": fitted}
        return storage.contents(
            self._kind, model, arrays, None if vectors is None else vectors._table
        )

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        self = cls(**model["parameters"])
        self._fit = Fitted.from_json(model["fitted"], file)
        for name in self._facts:
            setattr(self, name, model["state"][name])
        return self


def _plain(name: str, value: Any) -> Any:
    """A setting as JSON. Folds given row by row describe the training rows, and are not kept."""
    if name == "cv" and not isinstance(value, int | np.integer):
        return 5
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain("", item) for item in (sorted(value) if isinstance(value, Set) else value)]
    return value.item() if isinstance(value, np.generic) else value
