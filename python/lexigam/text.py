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
    """The rules by which texts are split into tokens. Every model saves its own.

    >>> plain = lx.Tokenizer(lowercase=False, stopwords=["the"])
    >>> lx.tokenize(["Hail hit the roof"], tokenizer=plain).to_list()
    [['Hail', 'hit', 'roof']]

    Text is first put in Unicode NFKC, which undoes ligatures and full-width letters. Curly
    apostrophes become `'`. Soft hyphens, direction marks and byte-order marks are removed. Accents
    are kept, and the lower case of `İ` is `i`. With `split="words"`, these rules follow:

    - Words are those of Unicode's UAX 29. A `.` or `:` between letters also ends a word.
    - An HTML reference that ends in `;` becomes its character. Tags, comments, scripts and style
      sheets are dropped, but `a<b and c>d`, `<unk>` and `<ann@x.org>` stay text.
    - Emoji and emoticons, such as `:-(`, `^_^` and `<3`, are tokens. `:)))` is `:)`.
    - A word keeps its sign, as in `A+`, `BBB-`, `C#`, `C++`, `18+` and `-5`. A dash can follow any
      word, so only grades, blood groups and notes keep a `-` or a `#`. After four or more letters,
      as in `covid+`, the `+` is a token of its own.
    - `hasnt` becomes `hasn't`, but only while `n't` is among the `negators`, because `dont` is also
      a French word.
    - `™`, `½`, `①` and raised digits are tokens of their own. After one or two letters a raised
      digit is part of a unit, so `cm²` is `cm2`. A lone acute accent is an apostrophe, and `№`
      negates nothing.
    - Chinese, Japanese, Thai, Lao, Khmer and Burmese are cut into their likeliest words, by the
      dictionaries of `icu_segmenter`. A run of katakana is one word.

    Args:
        lowercase: Whether to lower-case the tokens.
        split: "words" follows the rules above, and drops other punctuation. "whitespace" keeps
            whatever stands between spaces.
        stopwords: Tokens to leave out.
        negators: Words that negate the next three tokens of their clause, for `TextGAM`. By default
            English ones; `n't` also stands for every word that ends so. A clause ends at
            punctuation, at a word such as `but`, and at a line break, a tab, a bullet, `|` or a
            block of HTML. A line break straight after a negator does not end it. A negator that
            answers a label, as in `Fire? No.` or `fire = false`, negates the last three tokens of
            that label.
        version: Which release's rules to follow. 3 is today's. 2 is that of release 0.3: it has no
            emoticons, signs of words or mended contractions, and keeps HTML scripts. Only
            punctuation and words such as `but` end a negation there, and it knows no answers or
            idioms. 1 is that of releases 0.1 and 0.2: it also uses NFC, keeps HTML, makes a token
            of each Chinese character, and finds a token in a table of vectors only as it is spelt.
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
        """The texts normalised and without HTML, so that each token is a substring of its text."""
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
    """Split each text into tokens, as a `List(String)` column named `<column>_tokens`.

    >>> lx.tokenize(["Hail dented the roof!", None]).to_list()
    [['hail', 'dented', 'the', 'roof'], None]
    """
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
    """Hash each text's words, and its runs of up to `n` words, into `buckets` buckets.

    >>> lx.ngram_hashes(["hail damage"], n=2, buckets=1000).to_list()
    [[151, 632, 733]]

    The result is a `List(UInt32)` column named `<column>_ngrams`: first the bucket of each word,
    then of each pair, and so on. With `sparse=True` and texts in hand, it is a SciPy `csr_array` of
    each text's count in each bucket, in which a null text is an empty row.

    The same tokens give the same values in every release. The hash is that of fastText and
    StarSpace. A word is 32-bit FNV-1a over its sign-extended bytes, itself sign-extended to 64
    bits. An ngram folds its words as `h * 116049371 + word`, wrapping, modulo `buckets`.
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
