"""scikit-learn transformers for the similarity matrix, embeddings and hashed ngrams."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lexigam import _checks
from lexigam._arrays import Singles
from lexigam._columns import text_series
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.layers.features import with_layer_rules
from lexigam.text import Tokenizer, ngram_hashes
from lexigam.vectors.word_vectors import Method, WordVectors, as_word_vectors, common_words


class _TextTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Takes texts, or a frame or array of one text column. A null text counts as an empty one."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

    def fit_transform(self, X: Any, y: Any = None, **parameters: Any) -> Any:
        """Fit, and transform the same texts, which a generator gives only once."""
        return super().fit_transform(list(X) if isinstance(X, Iterator) else X, y, **parameters)

    @staticmethod
    def _texts(X: Any) -> pl.Series:
        if len(getattr(X, "shape", ())) == 2:
            if X.shape[1] != 1:
                raise InputError(f"expected one text column, not {X.shape[1]}")
            X = X[X.columns[0]] if hasattr(X, "columns") else X
        texts = text_series(X)
        if texts.dtype == pl.List:
            return texts.fill_null([])
        return (
            texts.cast(pl.String).fill_null("")
            if texts.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)
            else texts
        )


class SimilarityTransformer(_TextTransformer):
    """Turns texts into their similarity to each of a list of words.

    Args:
        vectors: As for `TextGAM`.
        words: By default, the `max_words` commonest of those that `min_texts` training texts hold.
        method, epsilon, sparse: As for `WordVectors.similarity`.

    >>> vectors = lx.WordVectors(["hail", "storm", "fire"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> lx.SimilarityTransformer(vectors, ["storm"]).fit_transform(["hail", "a fire"])
    array([[0.8],
           [0.6]], dtype=float32)
    """

    def __init__(
        self,
        vectors: WordVectors | FilePath | None = None,
        words: Iterable[str] | None = None,
        *,
        method: Method = "max",
        epsilon: float | None = None,
        sparse: bool = False,
        min_texts: int = 5,
        max_words: int = 2000,
    ) -> None:
        self.vectors = vectors
        self.words = words
        self.method = method
        self.epsilon = epsilon
        self.sparse = sparse
        self.min_texts = min_texts
        self.max_words = max_words

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the vectors as `vectors_`, and choose the columns as `words_`."""
        vectors = as_word_vectors(self.vectors)
        if self.words is not None:
            words = _checks.word_list("words", self.words)
        elif not (
            words := common_words(
                vectors, vectors._corpus(self._texts(X)), self.min_texts, self.max_words
            )
        ):
            raise InputError(f"no known word is in {self.min_texts} texts; lower min_texts")
        self.vectors_, self.words_ = vectors, words
        return self

    def transform(self, X: Any) -> Any:
        """A row for each text, and a column for each of `words_`."""
        check_is_fitted(self)
        texts = self._texts(X)
        if self.sparse:
            return self.vectors_.similarity(
                texts, self.words_, self.method, self.epsilon, sparse=True
            )
        return self.vectors_.similarity(texts, self.words_, self.method, self.epsilon).to_numpy(
            writable=True
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The words."""
        check_is_fitted(self)
        return np.array(self.words_, dtype=np.object_)


class EmbeddingTransformer(_TextTransformer):
    """Turns texts into embeddings. A null text counts as an empty one.

    >>> vectors = lx.WordVectors(["hail", "fire"], [[1, 0], [0, 1]])
    >>> lx.EmbeddingTransformer(vectors, weighted=False).fit_transform(["hail and fire"])
    array([[0.5, 0.5]], dtype=float32)

    Args:
        model: Anything with an `embed` method, or the file or Hub name of word vectors. With an
            `Encoder`, a blank text, or one left with no token, is a row of zeros.
        weighted: Whether to fit word vectors to the training texts, with `WordVectors.weighted`.
            Other models, and vectors that are weighted already, are used as they are.
        layers, across_layers, across_tokens, tokens_select, tokens_deselect, prompt: For an
            `Encoder`, as in `Encoder.embed`.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        weighted: bool = True,
        layers: int | str | Iterable[int] = "auto",
        across_layers: str = "concatenate",
        across_tokens: str = "auto",
        tokens_select: str | Iterable[str] | None = None,
        tokens_deselect: str | Iterable[str] | None = None,
        prompt: str | None = None,
    ) -> None:
        self.model = model
        self.weighted = weighted
        self.layers = layers
        self.across_layers = across_layers
        self.across_tokens = across_tokens
        self.tokens_select = tokens_select
        self.tokens_deselect = tokens_deselect
        self.prompt = prompt

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the model as `model_`, and weight it if it is word vectors."""
        model = with_layer_rules(self.model, self.get_params(deep=False))
        model = model if hasattr(model, "embed") else as_word_vectors(model)
        if self.weighted and isinstance(model, WordVectors) and not model.is_weighted:
            model = model.weighted(self._texts(X))
        self.model_ = model
        return self

    def transform(self, X: Any) -> Singles:
        """A row for each text."""
        check_is_fitted(self)
        embeddings: Singles = self.model_.embed(self._texts(X)).to_numpy(writable=True)
        return embeddings

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`embedding_0`, `embedding_1` and so on."""
        check_is_fitted(self)
        return embedding_names(len(self.model_.embed(["a"])[0]))


class HashingTransformer(_TextTransformer):
    """Turns texts into sparse counts of their hashed words and ngrams. It needs no fitting.

    >>> lx.HashingTransformer(n=1, buckets=4).transform(["hail hail fire"]).toarray()
    array([[0., 1., 0., 2.]], dtype=float32)

    Follow it with scikit-learn's `TfidfTransformer` to weight and normalise the counts.

    Args:
        n, buckets, tokenizer: As for `ngram_hashes`.
    """

    def __init__(
        self, n: int = 2, buckets: int = 2**20, *, tokenizer: Tokenizer | None = None
    ) -> None:
        self.n = n
        self.buckets = buckets
        self.tokenizer = tokenizer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. Nothing is learnt."""
        self.transform([])
        return self

    def transform(self, X: Any) -> csr_array:
        """A row for each text, and a column for each bucket."""
        texts = self._texts(X)
        return ngram_hashes(texts, self.n, self.buckets, tokenizer=self.tokenizer, sparse=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`ngram_0`, `ngram_1` and so on."""
        return np.array([f"ngram_{index}" for index in range(self.buckets)], dtype=np.object_)


def embedding_names(dim: int) -> NDArray[np.object_]:
    return np.array([f"embedding_{index}" for index in range(dim)], dtype=np.object_)
