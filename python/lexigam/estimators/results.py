"""What both estimators tell about their fit, without needing any data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import exceptions

from lexigam import _checks, _native
from lexigam._arrays import Indices
from lexigam.errors import LexigamError
from lexigam.gam.model import integrity
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.effects import effects

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EFFECT_BYTES = 64
"""Of a row of `effects`: two strings and four floats."""


class NotFittedError(LexigamError, exceptions.NotFittedError):  # type: ignore[misc]
    """A model used before `fit`."""


class Results:
    """With three or more classes, the stages and `gam_` are lists in the order of `classes_`."""

    _fit: Fitted

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._fit

    @property
    def fitted_(self) -> Fitted:
        """The fit as one value, which reports and commands put into words."""
        return self._fitted

    def _check_restored(self) -> None:
        integrity.check_fit(self._fitted, vars(self))

    def _each(self, read: Callable[[Component], Any]) -> Any:
        return self._fitted.outcome.unpack([read(it) for it in self._fitted.components])

    @property
    def selected_(self) -> Indices:
        """The indices of the chosen terms among the candidates."""
        return self._fitted.selected

    @property
    def terms_(self) -> pl.DataFrame:
        """Each term's `kind`, `effect`, `importance` and `edf`, on the scale of the link."""
        return self._fitted.terms

    @property
    def stage1_(self) -> Any:
        """The group lasso's `SelectionStage`; `None` if there was nothing to choose."""
        return self._each(lambda it: it.stage1)

    @property
    def stage2_(self) -> Any:
        """The adaptive lasso's `SelectionStage`; `None` if stage 1 found nothing."""
        return self._each(lambda it: it.stage2)

    @property
    def stage3_(self) -> Any:
        """The `AdditiveModel`: smooths, penalties, coefficients and scale."""
        return self._each(lambda it: it.stage3)

    @property
    def cv_error_(self) -> float | None:
        """The mean deviance of the delivered model, on the rows that each fold held out."""
        return self._fitted.validation.cv_error

    @property
    def null_error_(self) -> float | None:
        """The same for the mean alone."""
        return self._fitted.validation.null_error

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels of a binomial or multinomial model, in the order of `predict_proba`."""
        if self._fitted.outcome.classes is None:
            raise AttributeError("only a binomial or multinomial model has classes_")
        return np.array(self._fitted.outcome.classes)

    @property
    def gam_(self) -> Any:
        """The pyGAM model, over the matrix that `features` gives. It knows no offset."""
        from lexigam.gam.reading.pygam_model import to_pygam

        fitted = self._fitted
        if vars(self).get("_gam", [None])[0] is not fitted:
            models = [to_pygam(fitted, index) for index in range(len(fitted.components))]
            self._gam = fitted, fitted.outcome.unpack(models)
        return self._gam[1]

    def effects(self, points: int = 101, width: float = 0.95) -> pl.DataFrame:
        """Each term's curve and confidence band on the scale of the link.

        The columns are `term`, `value`, `level` (of a factor), `effect`, `lower` and `upper`.
        """
        points = _checks.whole_number("points", points, 2, 100_000)
        terms = sum(len(it.columns) for it in self._fitted.components)
        _native.claim_memory(points * terms, _EFFECT_BYTES)
        return effects(self._fitted, points, check_width(width))

    def plot(self, terms: int | list[str] = 12) -> "Figure":
        """The curves of the most important terms, or of those named."""
        from lexigam.report.plot import plot_terms

        return plot_terms(self._fitted, terms)


def check_width(width: float) -> float:
    return _checks.number("width", width, 1e-6, 1 - 1e-9)
