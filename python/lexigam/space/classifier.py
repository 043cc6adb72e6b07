"""`TagSpaceClassifier`: a tagspace as a scikit-learn estimator."""

from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from lexigam import _checks, _native
from lexigam._arrays import Floats, Singles, as_dense
from lexigam.errors import InputError
from lexigam.space.train import train_task
from lexigam.text import Tokenizer
from lexigam.vectors.transformers import _TextTransformer, embedding_names

_Form: TypeAlias = Literal["classes", "lists", "indicators"]


class TagSpaceClassifier(ClassifierMixin, _TextTransformer):  # type: ignore[misc]
    """A scikit-learn classifier of raw texts, which trains with `train_tagspace`.

    >>> model = lx.TagSpaceClassifier().fit(["hail hit the roof", "kitchen fire"], ["hail", "fire"])
    >>> model.predict(["a fire"]).tolist()
    ['fire']

    `X` is a sequence of texts, or a table with one column. `None` leaves an option at its default,
    and `options` holds any further options of training. `space_` is the trained model, whose labels
    are positions in `classes_`.

    `y` has a class for each text, a list of labels for each, or a row of an indicator matrix for
    each, and `predict` answers in the same form. For the last two it gives the labels whose
    probability reaches `threshold`. scikit-learn's splitters and scorers do not take lists.
    """

    _form: _Form = "classes"

    def __init__(
        self,
        *,
        dim: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        loss: str | None = None,
        ngrams: int | None = None,
        char_ngrams: tuple[int, int] | bool | None = None,
        min_count: int | None = None,
        dropout_lhs: float | None = None,
        threshold: float = 0.5,
        tokenizer: Tokenizer | None = None,
        random_state: int | None = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.dim = dim
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.loss = loss
        self.ngrams = ngrams
        self.char_ngrams = char_ngrams
        self.min_count = min_count
        self.dropout_lhs = dropout_lhs
        self.threshold = threshold
        self.tokenizer = tokenizer
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts with one class each, or with sets of labels."""
        texts, (form, classes, codes) = self._texts(X), _encoded(y)
        if len(codes) != len(texts):
            raise InputError(
                f"y must have a label for each of {len(texts)} texts, not {len(codes)}"
            )
        options = self.get_params(deep=False)
        _checks.number("threshold", options.pop("threshold"), 0, 1)
        options["seed"] = _checks.seed(options.pop("random_state"))
        further = options.pop("options") or {}
        options["loss"] = self.loss or (None if form == "classes" else "ova")
        rows = {"text": texts, "labels": codes}
        if sample_weight is not None:
            rows["weight"], options["weight"] = pl.Series(np.asarray(sample_weight)), "weight"
        self.space_ = train_task("tag", rows, ["text", "labels"], options | further)
        self.classes_, self._form = classes, form
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`. A missing text is treated as an empty one."""
        check_is_fitted(self)
        texts = self._texts(X)
        found = self.space_.scores(texts, probabilities=True).to_numpy()
        probabilities = np.zeros((len(texts), len(self.classes_)))
        probabilities[:, self.space_.labels.to_numpy()] = found
        if self._form == "classes":
            probabilities = np.maximum(probabilities, 1e-300)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each text, or its labels in the form that `fit` was given."""
        check_is_fitted(self)
        texts = self._texts(X)
        if self._form == "classes":
            best = self.space_.predict(texts).list.first().struct.field("label")
            return self.classes_[best.to_numpy()]
        found = self.space_.predict(texts, threshold=self.threshold)
        codes = found.explode(empty_as_null=False).struct.field("label").to_numpy()
        lengths = found.list.len().to_numpy().astype(np.int64)
        if self._form == "lists":
            labels, ends = self.classes_[codes].tolist(), lengths.cumsum().tolist()
            lists = (labels[start:end] for start, end in zip([0, *ends], ends, strict=False))
            return np.fromiter(lists, dtype=object, count=len(texts))
        indicators = np.zeros((len(texts), len(self.classes_)), dtype=np.int64)
        indicators[np.repeat(np.arange(len(texts)), lengths), codes] = 1
        return indicators

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose class, or whole set of labels, is right."""
        check_is_fitted(self)
        if self._form != "lists":
            return float(super().score(X, y, sample_weight))
        pairs = zip(self.predict(X), _rows(y), strict=True)
        return float(np.average([set(a) == set(b) for a, b in pairs], weights=sample_weight))

    def transform(self, X: Any) -> Singles:
        """The embedding of each text."""
        check_is_fitted(self)
        texts = self._texts(X)
        return self.space_.embed(texts).to_numpy(writable=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`embedding_0`, `embedding_1` and so on."""
        check_is_fitted(self)
        return embedding_names(self.space_.dim)


def _rows(y: Any) -> list[Any]:
    return y.to_list() if hasattr(y, "to_list") else list(y)


def _encoded(y: Any) -> tuple[_Form, NDArray[Any], pl.Series]:
    """The form of `y`, its classes, and each row's position among them or list of positions."""
    try:
        if len(getattr(y, "shape", ())) == 2:
            y = np.asarray(as_dense(y)) if not hasattr(y, "tocsr") or y.shape[1] == 1 else y
        elif any(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in _rows(y)):
            rows = [list(row) for row in _rows(y) if not isinstance(row, str)]
            if len(rows) < len(y):
                raise TypeError("it mixes lists with single labels")
            values = [label for row in rows for label in row]
            is_table = len(set(map(len, rows))) == 1 and len(rows[0]) > 1
            if not (is_table and set(values) <= {0, 1}):
                classes, codes = _classes(np.array(values))
                return "lists", classes, _lists(codes, list(map(len, rows)))
            y = np.array(rows)
        if np.ndim(y) < 2 or y.shape[1] == 1:
            classes, codes = _classes(np.asarray(y).ravel())
            return "classes", classes, pl.Series(codes)
        matrix = csr_array(y, dtype=np.float64)
        if not np.isin(matrix.data, (0, 1)).all():
            raise ValueError("a matrix must hold only 0 and 1")
        marked, codes = matrix.nonzero()
        lengths = np.bincount(marked, minlength=y.shape[0])
        return "indicators", np.arange(y.shape[1]), _lists(codes, lengths)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold classes of one type, none missing: {error}") from error


def _classes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if type_of_target(labels) == "continuous":
        raise ValueError("these are continuous values")
    return np.unique(labels, return_inverse=True)


def _lists(codes: NDArray[Any], lengths: Any) -> pl.Series:
    items = pl.Series(codes, dtype=pl.Int64)
    return _native.split_into_lists(items, np.asarray(lengths, dtype=np.uintp)).fill_null([])
