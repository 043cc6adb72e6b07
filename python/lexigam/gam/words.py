"""The columns that a text gives: its similarity to candidate words, and its length."""

import warnings
from collections.abc import Iterable

import numpy as np

from lexigam import _checks, _native
from lexigam._arrays import Floats, Singles
from lexigam.errors import InputError, LexigamWarning
from lexigam.vectors.hub import MULTILINGUAL_MODEL
from lexigam.vectors.word_vectors import WordVectors

WORD_COUNT = "(word count)"
"""The name of the length's term. A maximum grows with a text's length, which this absorbs."""


def common_words(
    vectors: WordVectors, corpus: _native.Corpus, min_texts: int, max_words: int
) -> list[str]:
    """The known words that enough texts hold, commonest first."""
    min_texts = _checks.whole_number("min_texts", min_texts, 1)
    max_words = _checks.whole_number("max_words", max_words, 1)
    words, counts = corpus.words(), corpus.text_counts().tolist()
    known = vectors._table.known_words(corpus)
    if not known.any():
        raise InputError("no text has a word with a vector")
    usable = np.flatnonzero(known & (np.array(counts) >= min_texts))
    return [words[i] for i in sorted(usable, key=lambda i: (-counts[i], words[i]))[:max_words]]


def given_words(vectors: WordVectors, words: Iterable[str]) -> list[str]:
    tokenizer = vectors.tokenizer
    tokens = dict.fromkeys(tokenizer.normalize(_checks.word_list("words", words)))
    stopwords = set(tokenizer.normalize(tokenizer.stopwords))
    return [token for token in tokens if token not in stopwords]


def warn_if_poorly_covered(vectors: WordVectors, corpus: _native.Corpus) -> None:
    counts = corpus.text_counts()
    total = max(int(counts.sum()), 1)
    unknown = counts[~vectors._table.known_words(corpus)].sum() / total
    has_letters = np.array([word.isalpha() for word in corpus.words()], dtype=bool)
    fragmented = counts[has_letters & (vectors._table.piece_counts(corpus) >= 3)].sum() / total
    if unknown > 0.2:
        problem = f"{unknown:.0%} of the words have no vector and are skipped"
    elif fragmented > 0.2:
        problem = f"{fragmented:.0%} of the words are foreign to these vectors, and match by spelling more than by meaning"
    else:
        return
    warnings.warn(
        f"{problem}; use vectors for this language, such as {MULTILINGUAL_MODEL!r}",
        LexigamWarning,
        stacklevel=3,
    )


def log_lengths(vectors: WordVectors, corpus: _native.Corpus) -> Floats:
    """The log of each text's number of tokens, or NaN where none has a vector."""
    has_known_word = vectors._table.known_counts(corpus) > 0
    return np.log(np.where(has_known_word, corpus.lengths(), np.nan))


def similarity(vectors: WordVectors, words: list[str]) -> _native.Similarity:
    return _native.Similarity(vectors._table, words, "max", None)


def text_features(
    vectors: WordVectors, corpus: _native.Corpus, words: list[str], with_length: bool
) -> Singles:
    """A column for each word and then the length, with NaN for a text that has no known word."""
    lengths = log_lengths(vectors, corpus)
    # A spare column for the length, so that the matrix is not copied to make room.
    columns = words + words[:1] * with_length
    if not columns:
        return lengths[:, np.newaxis][:, : int(with_length)].astype(np.float32)
    features = similarity(vectors, columns).dense(corpus)
    features[np.isnan(lengths)] = np.nan
    if with_length:
        features[:, -1] = lengths
    return features
