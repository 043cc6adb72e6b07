"""The three-stage GAM for a column of text."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from lexigam import _checks, _native
from lexigam._arrays import Floats, Indices, Singles
from lexigam._columns import text_series
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.gam import words as text_columns
from lexigam.gam.estimator import StagedGAM
from lexigam.gam.inputs import as_target, get_columns, is_frame, refuse_rows
from lexigam.text import Tokenizer, as_tokenizer
from lexigam.vectors.word_vectors import WordVectors, as_word_vectors

_PREDICTION_ROWS = 100_000


class TextGAM(StagedGAM):
    """Predicts an outcome from a text, as a short list of words with a curve each.

    A word's curve is over the text's highest cosine with that word, so it also speaks for similar
    words, seen in training or not. Word order and negation are ignored. A text that is null or has
    no known word gets every term's average effect.

    Args:
        text: The name of the text column.
        vectors: `WordVectors`, a vector file, a model folder or a hub name. By default the input
            table of all-MiniLM-L6-v2, downloaded once.
        log_target: Fit to the log of the target, and predict amounts that add up to the training
            total.
        words: The candidate words. By default, the `max_words` commonest of those that at least
            `min_texts` texts hold.
        exclude_words: Words to treat as absent from every text, such as names.
        tokenizer: By default, that of the vectors.

    The other parameters and the attributes are those of `ThreeStageGAM`, and also:

    Attributes:
        words_: The chosen words, in the order of `terms_`.
        candidates_: The columns that `selected_` and the stages index: words, then the word count.
        vectors_: The word vectors, which are saved with the model.
        n_missing_: The number of training texts with no known word.
    """

    _kind = "TextGAM"

    def __init__(
        self,
        text: str | None = None,
        vectors: WordVectors | FilePath | None = None,
        family: str = "gaussian",
        *,
        log_target: bool = False,
        words: Iterable[str] | None = None,
        exclude_words: Iterable[str] | None = None,
        min_texts: int = 5,
        max_words: int = 2000,
        tokenizer: Tokenizer | None = None,
        n_splines: int = 6,
        roughness: float = 0.01,
        cv: Any = 5,
        n_penalties: int = 120,
        penalty_ratio: float = 0.89,
        penalties: Sequence[float] | None = None,
        adaptive_penalties: Sequence[float] | None = None,
        select: bool = True,
        shrink: bool = True,
        random_state: int | None = 0,
        progress: bool | None = None,
    ) -> None:
        self.text = text
        self.vectors = vectors
        self.family = family
        self.log_target = log_target
        self.words = words
        self.exclude_words = exclude_words
        self.min_texts = min_texts
        self.max_words = max_words
        self.tokenizer = tokenizer
        self.n_splines = n_splines
        self.roughness = roughness
        self.cv = cv
        self.n_penalties = n_penalties
        self.penalty_ratio = penalty_ratio
        self.penalties = penalties
        self.adaptive_penalties = adaptive_penalties
        self.select = select
        self.shrink = shrink
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a frame, or to the texts alone. `y` is the outcome, or its column's name."""
        if isinstance(y, str):
            X, y = get_columns(X, [self._text_name(), y])
        texts = self._texts(X)
        amounts = as_target(y, len(texts))
        if self.log_target:
            refuse_rows(
                amounts <= 0,
                "the target is 0 or less, and has no log,",
                "drop those rows, or fit without the log",
            )
        smoothing = self._smoothing()
        vectors = self._resolve_vectors()
        corpus = vectors._corpus(texts)
        words = text_columns.common_words(vectors, corpus, self.min_texts, self.max_words)
        if self.words is not None:
            words = text_columns.given_words(vectors, self.words)
        text_columns.warn_if_poorly_covered(vectors, corpus)
        lengths = text_columns.log_lengths(vectors, corpus)

        columns = _native.Columns()
        if words:
            columns.add_similarities(text_columns.similarity(vectors, words), corpus, *smoothing)
        columns.add_numbers(lengths[:, np.newaxis], *smoothing)

        def exact_values(chosen: Indices) -> Singles:
            chosen_words = [words[column] for column in chosen if column < len(words)]
            return text_columns.text_features(vectors, corpus, chosen_words, len(words) in chosen)

        target = np.log(amounts) if self.log_target else amounts
        selected, x = self._fit_stages(columns.take_design(), target, exact_values)
        self.vectors_ = vectors
        self.candidates_ = [*words, text_columns.WORD_COUNT]
        self.n_missing_ = int(np.isnan(lengths).sum())
        # Duan's smearing assumes equal noise everywhere, and can miss a third of the total.
        self.amount_factor_ = (
            float(amounts.sum() / np.exp(self.stage3_.predict(x)).sum())
            if self.log_target
            else None
        )
        self._describe_terms(
            [self.candidates_[column] for column in selected], x, selected < len(words)
        )
        return self

    @property
    def words_(self) -> list[str]:
        self._check_fitted()
        return [
            self.candidates_[column]
            for column in self.selected_
            if column < len(self.candidates_) - 1
        ]

    def features(self, X: Any) -> Singles:
        """The matrix that `gam_` takes: a column for each of `terms_`, NaN where it is missing."""
        words = self.words_
        corpus = self.vectors_._corpus(self._texts(X))
        return text_columns.text_features(
            self.vectors_, corpus, words, len(words) < len(self.selected_)
        )

    def predict(self, X: Any) -> Floats:
        self._check_fitted()
        texts = self._texts(X)
        out = np.empty(len(texts))
        for start in range(0, len(texts), _PREDICTION_ROWS):
            rows = slice(start, start + _PREDICTION_ROWS)
            out[rows] = self.stage3_.predict(self.features(texts[rows]))
        return out if self.amount_factor_ is None else self.amount_factor_ * np.exp(out)

    def _text_name(self) -> str:
        if self.text is None:
            raise InputError('name the text column: TextGAM(text="...")')
        return self.text

    def _texts(self, X: Any) -> pl.Series:
        if isinstance(X, str):
            raise InputError(f"expected a frame or a list of texts; for one text, pass [{X!r}]")
        return text_series(get_columns(X, [self._text_name()])[0] if is_frame(X) else X)

    def _resolve_vectors(self) -> WordVectors:
        vectors = as_word_vectors(self.vectors)
        tokenizer = vectors.tokenizer if self.tokenizer is None else as_tokenizer(self.tokenizer)
        if self.exclude_words is not None:
            excluded = _checks.word_list("exclude_words", self.exclude_words)
            tokenizer = Tokenizer(
                **vars(tokenizer) | {"stopwords": [*tokenizer.stopwords, *excluded]}
            )
        return vectors if tokenizer == vectors.tokenizer else vectors.with_tokenizer(tokenizer)

    def _own_state(self) -> tuple[dict[str, Any], _native.Vectors]:
        state = {
            "candidates": self.candidates_,
            "n_missing": self.n_missing_,
            "amount_factor": self.amount_factor_,
        }
        return state, self.vectors_._table

    def _restore_own_state(self, state: dict[str, Any], file: _native.ModelFile) -> None:
        self.vectors = self.vectors_ = WordVectors._restore(state, file)
        self.candidates_ = state["candidates"]
        self.n_missing_ = state["n_missing"]
        self.amount_factor_ = state["amount_factor"]
