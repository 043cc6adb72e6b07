"""Finds a model's words in a text as it was written."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import polars as pl

from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.words import is_negator, negated
from lexigam.text import Tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors

_MOST_TOKENS = 120
_MARKUP = re.compile(r"<[^<>]*>|&#?\w+;")


class Piece(NamedTuple):
    """A token, or what stands between two.

    Attributes:
        text: As written.
        word: The token, as the model spells it; `None` for a negator, which is never a name.
        name: What an explanation calls it here, such as "not fire".
        readings: The words that the model reads in it: as a rule `name`, but also its parts, or
            an entry of the table that ends with it.
    """

    text: str
    word: str | None = None
    name: str | None = None
    readings: tuple[str, ...] = ()

    def share_of(self, contributions: dict[str, float]) -> float:
        return sum(contributions.get(it, 0) for it in self.readings)


def pieces(cell: str | pl.Series | None, vectors: WordVectors, prefix: str) -> list[Piece]:
    """The start of a text, or of a list of tokens. `prefix` tells its column from others."""
    text = " ".join(cell.drop_nulls()) if isinstance(cell, pl.Series) else cell or ""
    # Stop words may be excluded names, so they must not pass for punctuation.
    tokens = tokenize([text], tokenizer=replace(vectors.tokenizer, stopwords=()))[0].to_list()
    kept = tokens[:_MOST_TOKENS]
    cased = replace(vectors.tokenizer, lowercase=False)
    if (places := _places(_blank_markup(text, cased), kept)) is None:
        text = cased._plain([text])[0]
    if (places := places or _places(text, kept)) is None:
        text = " ".join(kept)
        ends = accumulate(len(it) + 1 for it in kept)
        places = [(end - 1 - len(it), end - 1) for it, end in zip(kept, ends, strict=True)]
    # A token's readings are what it adds, with the punctuation after it, to the words before it.
    stops = [start for start, _ in places]
    stops += [end + 2 * (len(kept) == len(tokens)) for _, end in places[-1:]]
    beginnings = pl.Series([text[:stop] for stop in stops], dtype=pl.String)
    steps = pairwise(TextColumn(beginnings, vectors).marked.texts())
    found, done = [Piece(prefix)], 0
    for token, (start, end), (before, after) in zip(kept, places, steps, strict=True):
        read = [negated(it) if is_negated else it for it, is_negated in after[len(before) :]]
        name = prefix + (negated(token) if negated(token) in read else token)
        word = None if is_negator(token, vectors.tokenizer) else prefix + token
        readings = tuple(prefix + it for it in read)
        found += [Piece(text[done:start]), Piece(text[start:end], word, name, readings)]
        done = end
    found.append(Piece(" …" if len(kept) < len(tokens) else text[done:][:40]))
    return [it for it in found if it.text]


def _blank_markup(text: str, tokenizer: Tokenizer) -> str:
    """With as many spaces in place of each tag or reference that is read as no word."""

    def blank(match: re.Match[str]) -> str:
        is_word = any(map(str.isalnum, tokenizer._plain([match[0]])[0]))
        return match[0] if is_word else " " * len(match[0])

    return _MARKUP.sub(blank, text)


def _places(text: str, tokens: list[str]) -> list[tuple[int, int]] | None:
    """`None` if the tokenizer changed more of a word than its case and its apostrophes."""
    plain, places, done = text.replace("’", "'"), [], 0
    for token in tokens:
        match = re.compile(re.escape(token.replace("’", "'")), re.IGNORECASE).search(plain, done)
        if match is None or any(map(str.isalnum, plain[done : match.start()])):
            return None
        places.append(match.span())
        done = match.end()
    return places
