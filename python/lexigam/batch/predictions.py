"""Prediction as an operation, for each kind of GAM."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

import lexigam as lx
from lexigam.batch.operations import Operation
from lexigam.errors import InputError
from lexigam.tables.categories import spelt_as
from lexigam.tables.kinds import Kind
from lexigam.tables.table import Fault, faults_in

_SPREADSHEET_1970 = 25_569
# 1997 to 2052.
_DAYS = (10_000, 30_000)


def kinds_of(model: lx.TextGAM) -> dict[str, Kind]:
    """How a fitted model's columns must be read, the texts first."""
    kinds: dict[str, Kind] = dict.fromkeys(model.input_columns_, "number")
    kinds |= {it.name: _kind(it) for it in model._covariates()}
    return kinds | dict.fromkeys(model.columns_["texts"], "unchanged")


def _kind(variable: Any) -> Kind:
    if variable.kind == "factor":
        return "category"
    if variable.is_date is None:
        return "number or date"
    return "date" if variable.is_date else "number or duration"


def _serial_dates(column: pl.Series, low: float, high: float) -> list[Fault]:
    """For a model that does not record whether its numbers from `low` to `high` were dates."""
    if not (column.dtype.is_numeric() and _DAYS[0] < low <= high < _DAYS[1]):
        return []
    days = column.cast(pl.Float64) - _SPREADSHEET_1970
    cause = (
        "is far beyond the training values, and looks like a spreadsheet's serial date; write "
        "2024-01-31, or fit the model again, so that it knows which columns are dates"
    )
    return faults_in(column, days.is_between(low - 3650, high + 3650), cause)


def offset_faults(rows: pl.DataFrame, offset: int | None, exposure: int | None) -> Iterator[Fault]:
    """Of the columns at these positions."""
    for position in {offset, exposure}:
        if position is not None:
            values = rows.to_series(position).cast(pl.Float64).fill_nan(None)
            yield from faults_in(values, values.is_null(), "is no value, and one is needed")
            if position == exposure:
                yield from faults_in(values, values <= 0, "is no exposure, which is over 0")


def prediction_columns(model: Any, name: str, X: Any, **columns: Any) -> list[pl.Series]:
    """The prediction, and for classes the probability of each."""
    if not hasattr(model, "classes_"):
        return [pl.Series(name, model.predict(X, **columns))]
    probabilities = model.predict_proba(X, **columns)
    classes = pl.Series(name, model.classes_.tolist())
    each = [
        pl.Series(f"{name}_{label}", it) for label, it in zip(classes, probabilities.T, strict=True)
    ]
    return [classes.gather(probabilities.argmax(axis=1)), *each]


class _GAMPrediction(Operation):
    name = "predict"
    _names: list[str]
    _offset: int | None
    _exposure: int | None
    """Positions among the inputs."""

    def faults(self, rows: pl.DataFrame) -> Iterator[Fault]:
        yield from offset_faults(rows, self._offset, self._exposure)
        if getattr(self.model, "has_names_", True) and rows.width >= len(self._names):
            fitted = self.model._fitted
            for variable, shape in zip(fitted.chosen, fitted.shapes, strict=True):
                if variable.kind == "number" and variable.is_date is None:
                    column = rows.to_series(self._names.index(variable.name))
                    yield from _serial_dates(column, shape.low, shape.high)

    def named(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        """The columns under the model's names, and with its spelling of their categories."""
        columns = dict(zip(self._names, rows, strict=False))
        for variable in self.model._fitted.candidates.covariates:
            if variable.kind == "factor":
                columns[variable.name] = spelt_as(columns[variable.name], variable.levels)
        return columns

    def _predictions(self, X: Any, **columns: Any) -> list[pl.Series]:
        return prediction_columns(self.model, self.settings["column"], X, **columns)


class PredictFromText(_GAMPrediction):
    def __init__(self, model: lx.TextGAM, text: list[str] | None, column: str) -> None:
        kinds, trained_on = kinds_of(model), model.columns_["texts"]
        self._names, self.n_texts, self.vectors = list(kinds), len(trained_on), model.vectors_
        text = [*(text or []), *trained_on[len(text or []) :]]
        if len(text) > self.n_texts:
            raise InputError(f"the model reads {self.n_texts} text columns, not {len(text)}")
        super().__init__(model, text=text, column=column)
        self.inputs = list(zip(text + self._names[len(text) :], kinds.values(), strict=True))
        self._offset, self._exposure = (
            None if name is None else self._names.index(name)
            for name in (model.columns_["offset"], model.columns_["exposure"])
        )

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return self._predictions(self.named(rows))

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> pl.Series | None:
        """With no other input, such a text scores as a null one does."""
        if len(self.inputs) > 1:
            return None
        return (results.to_series(-1) - self._average).abs() <= 1e-9 * abs(self._average)

    @cached_property
    def _average(self) -> float:
        return self._predictions({self._names[0]: [None]})[-1].item()


class PredictFromNumbers(_GAMPrediction):
    def __init__(
        self,
        model: lx.ThreeStageGAM,
        features: list[str] | None,
        offset: str | None,
        exposure: str | None,
        column: str,
    ) -> None:
        variables = model._fitted.candidates.covariates
        self._names = [it.name for it in variables]
        if features is None and not model.has_names_:
            raise InputError("the model was fitted on a matrix; name its columns with --features")
        features = features or self._names
        if len(features) not in (1, len(variables)):
            raise InputError(f"--features must name {len(variables)} columns, or one of arrays")
        if model.has_offset_ != (offset is not None or exposure is not None):
            raise InputError(
                "name a column with --offset or --exposure if, and only if, the model was fitted "
                "with one"
            )
        super().__init__(model, features=features, offset=offset, exposure=exposure, column=column)
        self._is_array = len(features) < len(variables)
        kinds: list[Kind] = ["unchanged"] if self._is_array else list(map(_kind, variables))
        self.inputs, self.n_texts = list(zip(features, kinds, strict=True)), 0
        self._offset, self._exposure = self._add_number(offset), self._add_number(exposure)

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        known = {"offset": self._offset, "exposure": self._exposure}
        columns = {role: rows.to_series(at) for role, at in known.items() if at is not None}
        if not self._is_array:
            return self._predictions(self.named(rows), **columns)
        arrays = rows.to_series()
        if not isinstance(arrays.dtype, pl.Array):
            raise InputError(f"column {arrays.name!r} holds {arrays.dtype}, not arrays of numbers")
        return self._predictions(arrays, **columns)

    def _add_number(self, name: str | None) -> int | None:
        if name is None:
            return None
        self.inputs.append((name, "number"))
        return len(self.inputs) - 1
