"""Tokens and ngram hashes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import polars as pl

from lexigam import _checks, _native
from lexigam._columns import Column, Texts, map_texts
from lexigam.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, init=False)
class Tokenizer:
    """How texts become tokens. It is saved inside every model.

    Args:
        lowercase: Whether to lower-case the tokens.
        split: "words" keeps Unicode words, numbers, emoji, emoticons and the signs of words
            such as `A+`, and drops other punctuation and HTML. "whitespace" keeps whatever
            stands between spaces.
        stopwords: Tokens to leave out.
        negators: Words that negate the next three tokens of their clause, for `TextGAM`. By
            default English ones; `n't` also stands for every word that ends so, and makes `hasnt`
            the token `hasn't`.
        version: Of the rules. 2 reads texts as release 0.3 did, which dropped emoticons and let a
            negation run across lines. 1 gives the tokens of releases 0.1 and 0.2, which kept
            ligatures and HTML, and made a token of each Chinese character.
    """

    lowercase: bool
    split: str
    stopwords: tuple[str, ...]
    negators: tuple[str, ...]
    version: int

    def __init__(
        self,
        lowercase: bool = True,
        split: Literal["words", "whitespace"] = "words",
        stopwords: Iterable[str] | None = None,
        negators: Iterable[str] | None = None,
        version: int = 3,
    ) -> None:
        negating = _native.NEGATORS if negators is None else _checks.word_list("negators", negators)
        words = () if stopwords is None else _checks.word_list("stopwords", stopwords)
        object.__setattr__(self, "lowercase", bool(lowercase))
        object.__setattr__(self, "split", _checks.one_of("split", split, ("words", "whitespace")))
        object.__setattr__(self, "stopwords", tuple(sorted(set(words))))
        object.__setattr__(self, "negators", tuple(sorted(set(negating))))
        object.__setattr__(self, "version", _checks.whole_number("version", version, 1, 3))

    def normalize(self, words: Iterable[str]) -> list[str]:
        """The words as they would appear among the tokens of a text."""
        return _native.normalize(self._json(), _checks.word_list("words", words))

    def _plain(self, texts: list[str]) -> list[str]:
        """Normalised and without their HTML, so that each text holds its tokens as they are."""
        return _native.plain_texts(self._json(), texts)

    def _json(self) -> str:
        return json.dumps(vars(self))


def as_tokenizer(tokenizer: object) -> Tokenizer:
    if tokenizer is None:
        return Tokenizer()
    if not isinstance(tokenizer, Tokenizer):
        raise InputError(f"tokenizer must be a lexigam.Tokenizer, not {type(tokenizer).__name__}")
    return tokenizer


@overload
def tokenize(texts: Column, *, tokenizer: Tokenizer | None = None) -> pl.Expr: ...  # type: ignore[overload-overlap]
@overload
def tokenize(texts: Texts, *, tokenizer: Tokenizer | None = None) -> pl.Series: ...
def tokenize(texts: Column | Texts, *, tokenizer: Tokenizer | None = None) -> pl.Expr | pl.Series:
    """Split each text into tokens: `List(String)`, named `<column>_tokens`."""
    return map_texts(texts, "_tokens", {"tokenize": vars(as_tokenizer(tokenizer))})


@overload
def ngram_hashes(  # type: ignore[overload-overlap]
    texts: Column, n: int = 2, buckets: int = 2**20, *, tokenizer: Tokenizer | None = None
) -> pl.Expr: ...
@overload
def ngram_hashes(
    texts: Texts, n: int = 2, buckets: int = 2**20, *, tokenizer: Tokenizer | None = None
) -> pl.Series: ...
@overload
def ngram_hashes(
    texts: Texts,
    n: int = 2,
    buckets: int = 2**20,
    *,
    tokenizer: Tokenizer | None = None,
    sparse: Literal[True],
) -> csr_array: ...
def ngram_hashes(
    texts: Column | Texts,
    n: int = 2,
    buckets: int = 2**20,
    *,
    tokenizer: Tokenizer | None = None,
    sparse: bool = False,
) -> pl.Expr | pl.Series | csr_array:
    """The bucket of each word, then of each pair, up to `n` words: `List(UInt32)`.

    The column is named `<column>_ngrams`. The same tokens give the same values in every release.
    With `sparse` and texts in hand, the result is a SciPy `csr_array` of each text's count in each
    bucket, in which a null text is an empty row.
    """
    tokenizer = as_tokenizer(tokenizer)
    n = _checks.whole_number("n", n, 1, _checks.LIMITS["ngram_order"])
    buckets = _checks.whole_number("buckets", buckets, 1, _checks.LIMITS["hash_buckets"])
    if not sparse:
        settings: dict[str, Any] = {"tokenizer": vars(tokenizer), "n": n, "buckets": buckets}
        return map_texts(texts, "_ngrams", {"hash_ngrams": settings})
    from lexigam._sparse import sparse_rows

    return sparse_rows(
        texts, buckets, lambda it: _native.count_ngrams(it, tokenizer._json(), n, buckets)
    )
