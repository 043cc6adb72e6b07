"""Turns the arguments of a `TextGAM` into what a fit needs: vectors, candidate words and pairs."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Literal
from weakref import WeakKeyDictionary

import polars as pl

from lexigam import _checks, _native
from lexigam.errors import InputError
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.distinct import distinct_rows
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms import words as word_choice
from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.kinds import MOST_SMALL_LEVELS
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.words import FEWEST_TEXTS
from lexigam.text import as_tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors, as_word_vectors

_HALVED = WeakKeyDictionary[WordVectors, WordVectors]()
_MOST_NAMED_PAIRS = 50


def resolve_vectors(
    source: Any, tokenizer: Any, excluded: Any, texts: list[pl.Series], seed: int, *, halve: bool
) -> WordVectors:
    """Load or train the word vectors, with a tokenizer that skips the `excluded` words."""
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
    """Round a table of 4 to 64 MB to bfloat16, which moves a cosine by about 0.0001.

    The table is most of a model's file, so this halves the file. Models of one table share its
    rounded copy.
    """
    if vectors not in _HALVED:
        table = _native.halved_vectors(vectors._table)
        _HALVED[vectors] = WordVectors._wrap(table or vectors._table)
    return _HALVED[vectors]


def candidate_words(
    column: TextColumn, min_texts: int | None, max_words: int | None, *, has_lexicon: bool
) -> list[str]:
    """The words that may get a curve, commonest first.

    Beside a lexicon the curves are there to be read, so their words must be common and plain: no
    numbers, function words or Latin words of one or two letters.
    """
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


def asked_pairs(
    asked: Any, training: Training, candidates: Candidates, *, has_lexicon: bool
) -> list[tuple[str, str]] | Literal["auto"] | None:
    """Check the `interactions` argument, and give each text the name of the texts' shared score.

    "auto" becomes `None` for a model that can have no pairs.
    """
    is_possible = has_lexicon and not training.outcome.has_component_per_class
    if asked is None or (isinstance(asked, str) and asked == "auto"):
        return "auto" if asked and is_possible else None
    pairs = list(asked) if isinstance(asked, Iterable) else [asked]
    if len(pairs) > _MOST_NAMED_PAIRS or not all(map(_is_pair, pairs)):
        raise InputError(
            f'interactions must be "auto", or up to {_MOST_NAMED_PAIRS} pairs of columns, such as '
            '[("latitude", "longitude")]'
        )
    if pairs and not is_possible:
        needed = "one outcome, or two or ordered classes" if has_lexicon else "a lexicon"
        raise InputError(f"interactions need {needed}")
    named: dict[frozenset[str], tuple[str, str]] = {}
    for pair in pairs:
        first, second = (_margin_name(it, candidates) for it in pair)
        if first == second:
            raise InputError(
                f"interactions: {tuple(pair)!r} must be two columns, of which at most one is a text"
            )
        named.setdefault(frozenset((first, second)), (first, second))
    return list(named.values()) or None


def with_pairs_kept(candidates: Candidates, pairs: Any) -> Candidates:
    """Protect the columns of named pairs from selection, as one may matter only in its pair."""
    names = set(chain(*pairs)) if isinstance(pairs, list) else set()
    named = [at for at, it in enumerate(candidates.terms) if it.is_column and it.name in names]
    return replace(candidates, kept=sorted({*candidates.kept, *named}))


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and [type(it) for it in pair] == [str, str]


def _margin_name(name: str, candidates: Candidates) -> str:
    term = next((it for it in candidates.terms.covariates if it.name == name), None)
    if term is None and any(it.texts.name == name for it in candidates.batch.texts):
        return candidates.batch.text_name
    if term is None:
        raise InputError(f"interactions: {name!r} is neither a text nor a covariate")
    if isinstance(term, LargeFactor):
        raise InputError(f"interactions: {name!r} has over {MOST_SMALL_LEVELS} levels; group them")
    if name in candidates.directions:
        raise InputError(f"interactions: {name!r} is monotone, which a pair could undo")
    return name
