"""Which of a text column's words are candidates."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from lexigam import _checks, _native
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.terms.kinds import Term, Word, WordCount
from lexigam.text import Tokenizer, tokenize
from lexigam.vectors.hub import MULTILINGUAL_MODEL
from lexigam.vectors.word_vectors import WordVectors

WORD_COUNT = "(word count)"


def given_words(vectors: WordVectors, words: Iterable[str]) -> list[str]:
    """The user's words as tokens, less the stop words."""
    listed = _checks.word_list("words", words)
    split = tokenize(listed, tokenizer=vectors.tokenizer).to_list()
    for word, tokens in zip(listed, split, strict=True):
        if len(tokens) > 1:
            raise InputError(f"words must be single words, but {word!r} is the tokens {tokens}")
    return list(dict.fromkeys(token for tokens in split for token in tokens))


def without_words(tokenizer: Tokenizer, words: Iterable[str]) -> Tokenizer:
    """With each token of these words, which may be names of several, as a stop word."""
    split = tokenize(_checks.word_list("exclude_words", words), tokenizer=tokenizer).to_list()
    return replace(tokenizer, stopwords=(*tokenizer.stopwords, *chain.from_iterable(split)))


def text_terms(
    words: list[str], source: int, column: str, has_others: bool, taken: list[str]
) -> list[Term]:
    """A term also names its column if there are other texts, or a covariate has its name."""

    def name(term: str) -> str:
        return f"{column}: {term}" if has_others or term in taken else term

    return [
        *(Word(name(word), source, word) for word in words),
        WordCount(name(WORD_COUNT), source),
    ]


def check_coverage(vectors: WordVectors, corpus: _native.Corpus, column: str) -> None:
    """Say so if the vectors do not suit the texts' language."""
    counts, known = corpus.text_counts(), vectors._table.known_words(corpus)
    if not known.any():
        raise InputError(f"no text has a word with a vector in column {column!r}")
    has_letters = np.array([word.isalpha() for word in corpus.words()], dtype=bool)
    unknown = counts[~known].sum() / counts.sum()
    fragmented = (
        counts[has_letters & (vectors._table.piece_counts(corpus) >= 3)].sum() / counts.sum()
    )
    if unknown > 0.2:
        problem = f"{unknown:.0%} of the words have no vector and are skipped"
    elif fragmented > 0.2:
        problem = (
            f"{fragmented:.0%} of the words are foreign to these vectors, and match by spelling "
            "more than by meaning"
        )
    else:
        return
    warnings.warn(
        f"{problem}; use vectors='train', or a multilingual table such as {MULTILINGUAL_MODEL!r}",
        LexigamWarning,
        stacklevel=4,
    )
