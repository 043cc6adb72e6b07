"""Tagspace for scikit-learn."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import type_of_target

from lexigam._arrays import Floats, Singles
from lexigam._columns import text_series
from lexigam.errors import InputError, LexigamError
from lexigam.space.train import train_task
from lexigam.text import Tokenizer


class _NotFittedError(LexigamError, NotFittedError):  # type: ignore[misc]
    pass


class TagSpaceClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies raw texts with `train_tagspace`. `None` leaves an option at its default.

    `X` is a sequence of texts, or a table with one column. `options` holds any further options
    of training, and `space_` is the trained model, whose labels are positions in `classes_`.
    """

    def __init__(
        self,
        *,
        dim: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        loss: str | None = None,
        ngrams: int | None = None,
        min_count: int | None = None,
        dropout_lhs: float | None = None,
        tokenizer: Tokenizer | None = None,
        random_state: int | None = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.dim = dim
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.loss = loss
        self.ngrams = ngrams
        self.min_count = min_count
        self.dropout_lhs = dropout_lhs
        self.tokenizer = tokenizer
        self.random_state = random_state
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        texts, target = _texts(X), np.asarray(y)
        if target.shape not in ((len(texts),), (len(texts), 1)):
            raise InputError(
                f"y must have a label for each of {len(texts)} texts, not {target.shape}"
            )
        try:
            kind = type_of_target(target)
            classes, codes = np.unique(target.ravel(), return_inverse=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"y must hold labels of one type, none missing: {error}") from error
        if kind == "continuous":
            raise InputError("y must hold classes, not continuous values")
        options = self.get_params(deep=False)
        options["seed"], further = options.pop("random_state"), options.pop("options") or {}
        rows = {"text": texts, "labels": pl.Series(codes)}
        if sample_weight is not None:
            rows["weight"], options["weight"] = pl.Series(np.asarray(sample_weight)), "weight"
        self.space_ = train_task("tag", rows, ["text", "labels"], options | further)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`. A missing text is treated as an empty one."""
        texts = self._known_texts(X)
        found = self.space_.scores(texts, probabilities=True).to_numpy()
        probabilities = np.zeros((len(texts), len(self.classes_)))
        probabilities[:, self.space_.labels.to_numpy()] = found
        normalised: Floats = probabilities / probabilities.sum(axis=1, keepdims=True)
        return normalised

    def predict(self, X: Any) -> NDArray[Any]:
        texts = self._known_texts(X)
        best = self.space_.predict(texts).list.first().struct.field("label")
        labels: NDArray[Any] = self.classes_[best.to_numpy()]
        return labels

    def transform(self, X: Any) -> Singles:
        """The embedding of each text."""
        texts = self._known_texts(X)
        return self.space_.embed(texts).to_numpy()

    def _known_texts(self, X: Any) -> pl.Series:
        if not hasattr(self, "space_"):
            raise _NotFittedError("this TagSpaceClassifier is not fitted yet; call fit first")
        texts = _texts(X)
        return (
            texts.fill_null([]) if texts.dtype == pl.List else texts.cast(pl.String).fill_null("")
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _texts(X: Any) -> pl.Series:
    shape = getattr(X, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise InputError(f"X must be one column of texts, but it has {shape[1]}")
        X = X.to_series() if isinstance(X, pl.DataFrame) else np.asarray(X)[:, 0]
    texts = text_series(X)
    if texts.dtype.is_numeric():
        raise InputError(f"X must hold texts, but has type {texts.dtype}")
    return texts
