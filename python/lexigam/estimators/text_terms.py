"""The word vectors of a `TextGAM`, and the words that may get a curve."""

from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from lexigam import _checks, _native
from lexigam.gam.fitting.distinct import distinct_rows
from lexigam.gam.terms import words as word_choice
from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.words import FEWEST_TEXTS
from lexigam.text import as_tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors, as_word_vectors

_HALVED = WeakKeyDictionary[WordVectors, WordVectors]()


def resolve_vectors(
    source: Any, tokenizer: Any, excluded: Any, texts: list[pl.Series], seed: int, *, halve: bool
) -> WordVectors:
    """From the arguments as a user gives them, with a tokenizer that skips the `excluded` words."""
    vectors = None if source == "train" else as_word_vectors(source)
    tokenizer = as_tokenizer(tokenizer or (None if vectors is None else vectors.tokenizer))
    if excluded is not None:
        tokenizer = word_choice.without_words(tokenizer, excluded)
    if vectors is None:
        from lexigam.space import vectors_for_texts

        tokens = pl.concat(tokenize(column, tokenizer=tokenizer).alias("text") for column in texts)
        vectors = vectors_for_texts(tokens, tokenizer, seed)
    vectors = _halved(vectors) if halve else vectors
    return vectors if tokenizer == vectors.tokenizer else vectors.with_tokenizer(tokenizer)


def _halved(vectors: WordVectors) -> WordVectors:
    """The table is most of a model's file. Models of one table share its rounded copy."""
    if vectors not in _HALVED:
        table = _native.halved_vectors(vectors._table)
        _HALVED[vectors] = WordVectors._wrap(table or vectors._table)
    return _HALVED[vectors]


def candidate_words(
    column: TextColumn, min_texts: int | None, max_words: int | None, *, has_lexicon: bool
) -> list[str]:
    """Beside a lexicon, curves are few and for reading, so their words are common and plain."""
    rows, least, most = distinct_rows(column), FEWEST_TEXTS, 2000
    if has_lexicon:
        least, most = min(max(len(rows) // 200, FEWEST_TEXTS), 20), 1000
    if min_texts is not None:
        least = _checks.whole_number("min_texts", min_texts, 1)
    if max_words is not None:
        most = _checks.whole_number("max_words", max_words, 1)
    words = word_choice.common_words(column, rows, least)
    readable = word_choice.readable_words(words, column.vectors.tokenizer)
    return list(islice(readable if has_lexicon else words, most))
