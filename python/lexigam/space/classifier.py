"""Tagspace for scikit-learn."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from lexigam._arrays import Floats, Singles
from lexigam.errors import InputError
from lexigam.space.train import train_task
from lexigam.text import Tokenizer
from lexigam.vectors.transformers import _TextTransformer


class TagSpaceClassifier(ClassifierMixin, _TextTransformer):  # type: ignore[misc]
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
        """Train on texts with one class each."""
        texts, target = self._texts(X), np.asarray(y)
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
        check_is_fitted(self)
        texts = self._texts(X)
        found = self.space_.scores(texts, probabilities=True).to_numpy()
        probabilities = np.zeros((len(texts), len(self.classes_)))
        probabilities[:, self.space_.labels.to_numpy()] = found
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each text."""
        check_is_fitted(self)
        texts = self._texts(X)
        best = self.space_.predict(texts).list.first().struct.field("label")
        return self.classes_[best.to_numpy()]

    def transform(self, X: Any) -> Singles:
        """The embedding of each text."""
        check_is_fitted(self)
        texts = self._texts(X)
        return self.space_.embed(texts).to_numpy(writable=True)
