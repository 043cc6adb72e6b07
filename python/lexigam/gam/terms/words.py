"""Which of a text column's words are candidates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from lexigam import _checks, _native
from lexigam._arrays import Indices
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.term import Term
from lexigam.gam.terms.texts import Word, WordCount
from lexigam.text import Tokenizer, tokenize
from lexigam.vectors.hub import MULTILINGUAL_MODEL
from lexigam.vectors.word_vectors import WordVectors

WORD_COUNT = "(word count)"
FEWEST_TEXTS = 5
"""A rarer word is not spelt out unless the user asks, as it may be a name."""
_FUNCTION_WORDS = frozenset(
    """about after all also and any are because been before being between both but can could did
    does each for from had has have her here hers him his how into its itself just may might our
    ours over own shall she should some such than that the their theirs them then there these they
    this those through under until upon was were what when where which while who whom whose why
    will with would you your yours i'd i'll i'm i've he's it's she's that's there's they're we're
    you're""".split()  # noqa: SIM905
)


def common_words(column: TextColumn, rows: Indices, min_texts: int) -> list[str]:
    """The known words that enough of these rows hold, commonest first."""
    words, counts = column.affirmed.words(), _native.count_among(column.affirmed, rows)
    usable = np.flatnonzero((counts >= min_texts) & column.known)
    return [word for _, word in sorted((-int(counts[index]), words[index]) for index in usable)]


def negated(word: str) -> str:
    return f"not {word}"


def is_negator(word: str, tokenizer: Tokenizer) -> bool:
    plain = word.lower()
    return ("n't" if plain.endswith("n't") else plain) in tokenizer.negators


def readable_words(words: Iterable[str], tokenizer: Tokenizer) -> Iterator[str]:
    """The words that would tell a reader something as the name of a curve."""
    for word in words:
        plain = word.lower()
        is_number = any(map(str.isdigit, word)) and not any(map(str.isalpha, word))
        is_fragment = len(word) <= 2 and all(ord(it) < 0x250 and it.isalpha() for it in word)
        if not (
            is_number or is_fragment or is_negator(word, tokenizer) or plain in _FUNCTION_WORDS
        ):
            yield word


def given_words(vectors: WordVectors, words: Iterable[str]) -> list[str]:
    """The user's words as tokens, less the stop words."""
    listed = _checks.word_list("words", words)
    split = tokenize(listed, tokenizer=vectors.tokenizer).to_list()
    for at, (word, tokens) in enumerate(zip(listed, split, strict=True)):
        # A text's tokens also match an entry that they spell, such as "x-ray".
        if (entry := vectors.tokenizer.normalize([word])[0]) in vectors._corpus([word]).words():
            split[at] = [entry]
        elif len(tokens) > 1:
            raise InputError(f"words must be single words, but {word!r} is the tokens {tokens}")
    return list(dict.fromkeys(token for tokens in split for token in tokens))


def without_words(tokenizer: Tokenizer, words: Iterable[str]) -> Tokenizer:
    """The tokenizer with each token of these words or names as a stop word."""
    split = tokenize(_checks.word_list("exclude_words", words), tokenizer=tokenizer).to_list()
    tokens = with_possessives(chain.from_iterable(split))
    return replace(tokenizer, stopwords=(*tokenizer.stopwords, *tokens))


def with_possessives(tokens: Iterable[str]) -> list[str]:
    """A name that is left out must not come back as "ann's", which is a token of its own."""
    return [form for token in tokens for form in (token, f"{token}'s")]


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


def check_coverage(column: TextColumn, name: str) -> None:
    """Say so if the vectors do not suit the texts' language."""
    vectors, corpus, known = column.vectors, column.affirmed, column.known
    counts = corpus.text_counts()
    if not known.any():
        raise InputError(f"no text has a word with a vector in column {name!r}")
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
    warn(
        f"{problem}; use vectors='train', or a multilingual table such as {MULTILINGUAL_MODEL!r}",
        stacklevel=4,
    )
