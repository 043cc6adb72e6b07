"""Finds a model's words in a text as it was written."""

import re
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.words import is_negator
from lexigam.text import tokenize
from lexigam.vectors.word_vectors import WordVectors

_MOST_TOKENS = 120


class Piece(NamedTuple):
    """A token, or what stands between two.

    Attributes:
        text: As written.
        word: The token, as the model spells it; `None` for a negator, which is never a name.
        name: What an explanation calls it here, such as "not fire".
    """

    text: str
    word: str | None = None
    name: str | None = None


def pieces(cell: str | pl.Series | None, vectors: WordVectors, prefix: str) -> list[Piece]:
    """The start of a text, or of a list of tokens. `prefix` tells its column from others."""
    text = " ".join(cell.drop_nulls()) if isinstance(cell, pl.Series) else cell or ""
    # Stop words may be excluded names, so they must not pass for punctuation.
    tokens = tokenize([text], tokenizer=replace(vectors.tokenizer, stopwords=()))[0].to_list()
    kept = tokens[:_MOST_TOKENS]
    if (places := _places(text, kept)) is None:
        text = " ".join(kept)
        ends = accumulate(len(it) + 1 for it in kept)
        places = [(end - 1 - len(it), end - 1) for it, end in zip(kept, ends, strict=True)]
    # A token is negated if it adds nothing to the affirmed tokens before it.
    beginnings = pl.Series([text[:end] for _, end in places], dtype=pl.String)
    lengths = TextColumn(beginnings, vectors).affirmed.lengths().astype(np.int64)
    found, done = [Piece(prefix)], 0
    for token, (start, end), added in zip(kept, places, np.diff(lengths, prepend=0), strict=True):
        name = prefix + "not " * (not added) + token
        word = None if is_negator(token, vectors.tokenizer) else prefix + token
        found += [Piece(text[done:start]), Piece(text[start:end], word, name)]
        done = end
    found.append(Piece(" …" if len(kept) < len(tokens) else text[done:][:40]))
    return [it for it in found if it.text]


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
