"""Finds a model's words in a text as it was written."""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from lexigam import _native
from lexigam.gam.terms.words import is_negator, negated
from lexigam.text import tokenize
from lexigam.vectors.word_vectors import WordVectors

_MOST_TOKENS = 120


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
    tokenizer = vectors.tokenizer
    # Markup can hold addresses and names, so none is shown, even if this tokenizer reads it.
    visible = _native.without_tags(
        " ".join(cell.drop_nulls()) if isinstance(cell, pl.Series) else cell or ""
    )
    # Stop words may be excluded names, so they must not pass for punctuation.
    tokens = tokenize([visible], tokenizer=replace(tokenizer, stopwords=()))[0].to_list()
    kept, is_whole = tokens[:_MOST_TOKENS], len(tokens) <= _MOST_TOKENS
    spellings = visible, replace(tokenizer, lowercase=False)._plain([visible])[0], " ".join(kept)
    text, places = next((it, at) for it in spellings if (at := _places(it, kept, is_whole)))
    stopwords = set(tokenizer.normalize(tokenizer.stopwords))
    words = iter(_native.words_by_token(visible, vectors._table))
    found = [Piece(prefix)]
    for token, (done, start, end) in zip(kept, places, strict=False):
        own = [] if token in stopwords else next(words)
        read = [negated(it) if is_negated else it for it, is_negated in own]
        name = prefix + (negated(token) if negated(token) in read else token)
        word = None if is_negator(token, tokenizer) else prefix + token
        readings = tuple(prefix + it for it in read)
        found += [Piece(text[done:start]), Piece(text[start:end], word, name, readings)]
    found.append(Piece(text[places[-1][0] :][:40] if is_whole else " …"))
    return [it for it in found if it.text]


def _places(text: str, tokens: list[str], is_whole: bool) -> list[tuple[int, int, int]]:
    """Where the gap before each token starts, and the token's span; last, the gap after them.

    Empty if the tokenizer changed more of a word than its case and its apostrophes. So no letter
    or digit is ever shown as part of a gap.
    """
    plain, places, done = text.replace("’", "'"), [], 0
    for token in tokens:
        match = re.compile(re.escape(token.replace("’", "'")), re.IGNORECASE).search(plain, done)
        if match is None or any(map(str.isalnum, plain[done : match.start()])):
            return []
        places.append((done, *match.span()))
        done = match.end()
    if is_whole and any(map(str.isalnum, plain[done:])):
        return []
    return [*places, (done, len(text), len(text))]
