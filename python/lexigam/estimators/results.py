"""What both estimators tell about their fit, without needing any data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import exceptions

from lexigam import _checks, _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import LexigamError
from lexigam.gam.data.outcome import OrderedClasses, TwoClasses
from lexigam.gam.model import integrity
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import ColumnSummary
from lexigam.gam.reading.columns import importances
from lexigam.gam.reading.effects import effects

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EFFECT_BYTES = 64
"""The size of a row of `effects`: two strings and four floats."""


class NotFittedError(LexigamError, exceptions.NotFittedError):  # type: ignore[misc]
    """A model used before `fit`."""


class NotKeptError(LexigamError, AttributeError):
    """A result that the model's file does not hold."""


class Results:
    """The attributes and plots of a fitted estimator.

    With three or more classes, the stages and `gam_` are lists in the order of `classes_`.
    """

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

    def _summaries(self, wanted: str) -> list[ColumnSummary]:
        if (columns := self._fitted.columns) is None:
            raise NotKeptError(f"a model first saved before format 3 has no {wanted}; fit it again")
        return columns

    @property
    def importances_(self) -> pl.DataFrame:
        """Each `column` with its `importance`, the most important first. A text counts whole.

        That is the standard deviation of all that the column adds to the training rows'
        predictions, on the scale of the link. A lexicon's or large factor's part is held out, as
        those can learn noise. The two columns of an interaction get half of it each. With three or
        more classes it is the root of their mean variance. Large data are sampled.
        """
        return importances(self._summaries("importances_"))

    @property
    def feature_importances_(self) -> Floats:
        """The importances as shares that add up to one: the texts, and then the other columns."""
        sizes = np.array([it.importance for it in self._summaries("feature_importances_")])
        return sizes / (sizes.sum() or 1.0)

    @property
    def level_effects_(self) -> pl.DataFrame:
        """Each `level` of a large factor's `column` that five rows have, tested as a word is.

        Its `effect` is against the average row. Unlike the bands of `effects`, these allow for
        related rows and for the number of levels.
        """
        self._summaries("level_effects_")
        assert self._fitted.level_effects is not None
        return self._fitted.level_effects

    @property
    def held_out_predictions_(self) -> Floats:
        """Each training row's prediction by the fold that held it out, in their order. Not saved.

        Classes have a probability each, as in `predict_proba`. A row that no fold held out has NaN.
        """
        fitted = self._fitted
        if fitted.held_out is None:
            raise NotKeptError("held_out_predictions_ are not saved with a model; fit it again")
        (eta, rows, count), outcome = fitted.held_out, fitted.outcome
        is_tested = ~np.isnan(eta).any(axis=0)
        eta, rows = eta.compress(is_tested, axis=1), rows[is_tested]
        is_class = isinstance(outcome, TwoClasses)
        found = (
            np.exp(outcome.log_probabilities(eta)).T
            if isinstance(outcome, TwoClasses)
            else outcome.expected(eta, fitted.family)
        )
        # A row of many trials was fitted in pieces.
        pieces = np.bincount(rows, minlength=count)
        means = np.array([np.bincount(rows, it, count) for it in found]) / np.where(
            pieces, pieces, np.nan
        )
        return means.T if is_class else means[0]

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
        """The `cv_error_` of a model that predicts the mean alone."""
        return self._fitted.validation.null_error

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels of a model of classes, in the order of `predict_proba`."""
        if self._fitted.outcome.classes is None:
            raise AttributeError("only a model of classes has classes_")
        return np.array(self._fitted.outcome.classes)

    @property
    def thresholds_(self) -> Floats:
        """Where each class of an ordinal model but the last ends, on the scale of the link."""
        if not isinstance(outcome := self._fitted.outcome, OrderedClasses):
            raise AttributeError("only an ordinal model has thresholds_")
        return np.array(outcome.thresholds)

    @property
    def gam_(self) -> Any:
        """The fit as a pyGAM model, over the matrix that `features` gives.

        It knows no offset, and takes no missing value. With three or more classes it is a list, and
        the probabilities are its predictions, scaled to add up to one.
        """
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
        """The curves of the most important terms, or of those named, as a matplotlib figure.

        A name can also be that of a pair, or a word of `word_effects_` that has no curve. Such a
        word is drawn with its negation and its phrases. Words and levels that are not clear are
        grey. pyplot does not know the figure: call its `savefig`, or leave it as the last value of
        a notebook cell. Characters that no installed font has are drawn as boxes.
        """
        from lexigam.report.plot import plot_terms

        return plot_terms(self._fitted, terms)

    def plot_words(self, words: int = 20) -> "Figure":
        """One figure, fit to print: the leading clear words, with their bands, on one axis."""
        from lexigam.report.plot import plot_words

        return plot_words(self._fitted, _checks.whole_number("words", words, 1, 200))


def check_width(width: float) -> float:
    return _checks.number("width", width, 1e-6, 1 - 1e-9)
