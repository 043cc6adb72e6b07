"""A `TextGAM`'s file, opened only to predict."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native, storage
from lexigam._arrays import Floats
from lexigam.gam.data.outcome import TwoClasses
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model import integrity
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.words import explain_words
from lexigam.gam.terms.layout import Layout

if TYPE_CHECKING:
    from lexigam.report.worked import Worked


class SavedTextGAM(storage.Storable):
    """What jobs ask of a `TextGAM`, without the second that scikit-learn takes to import.

    It reads and predicts by the same `Layout` and `Fitted` as the estimator.
    """

    def __init__(self, fitted: Fitted, parameters: dict[str, Any], state: dict[str, Any]) -> None:
        self._fitted, self._parameters, self._state = fitted, parameters, state
        self._layout = Layout(**state["columns_"], notations=state["notations_"])
        self.family, self.vectors_ = parameters["family"], fitted.candidates.vectors
        self.inputs_ = self._layout.described([it.input for it in fitted.candidates.covariates])
        if fitted.outcome.classes is not None:
            self.classes_ = np.array(fitted.outcome.classes)

    def _read(self, X: Any, offset: Any = None, exposure: Any = None) -> Inputs:
        covariates = self._fitted.candidates.covariates
        return self._layout.rows(X, covariates, None, offset, exposure, None).inputs

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> NDArray[Any]:
        eta = self._fitted.checked_eta(self._read(X, offset, exposure))
        return self._fitted.outcome.predictions(eta, self._fitted.family)

    def predict_proba(self, X: Any) -> Floats:
        outcome, eta = self._fitted.outcome, self._fitted.checked_eta(self._read(X))
        assert isinstance(outcome, TwoClasses)
        return np.exp(outcome.log_probabilities(eta))

    def explain(self, X: Any, by: Literal["word"]) -> pl.DataFrame:
        return explain_words(self._fitted, self._read(X))

    def work_out(self, X: Any) -> "list[Worked]":
        from lexigam.report.worked import work_out

        return work_out(self._fitted, self._read(X))

    def _contents(self) -> storage.Contents:
        return self._fitted.contents("TextGAM", self._parameters, self._state)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        return cls(Fitted.from_json(model["fitted"], file), model["parameters"], model["state"])

    def _check_restored(self) -> None:
        integrity.check_fit(self._fitted, self._state)
