"""Word vectors from a model's layers: words alone, words in context, or the whole vocabulary."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Indices, Singles
from lexigam._columns import text_series
from lexigam.errors import InputError, LexigamWarning
from lexigam.layers.batches import positions_within
from lexigam.layers.pieces import Sequences
from lexigam.layers.reader import Advance, Reader
from lexigam.layers.rules import Aggregation, add_to_pool
from lexigam.text import Tokenizer, tokenize

_PIECES_AT_A_TIME = 16_384


def piece_vectors(reader: Reader, aggregation: Aggregation, advance: Advance) -> Singles:
    """A row for each id of the tokenizer."""
    ids = range(reader.tokenizer.size)
    pool = aggregation.start_pool(len(ids))
    for first in ids[::_PIECES_AT_A_TIME]:
        sequences = reader.tokenizer.single_pieces(ids[first : first + _PIECES_AT_A_TIME])
        _add_alone(pool, reader, aggregation, sequences, first, advance)
    return pool.finish().to_numpy()


def vectors_alone(
    reader: Reader, aggregation: Aggregation, words: Sequence[str], advance: Advance
) -> Singles:
    """A row for each word: the mean of its pieces, with no other word beside it."""
    pool = aggregation.start_pool(len(words))
    for block in reader.blocks(text_series(words)):
        sequences = reader.tokenizer.words(words[block])
        _add_alone(pool, reader, aggregation, sequences, block.start, advance)
    vectors = pool.finish()
    if vectors.has_nulls():
        word = words[vectors.is_null().arg_true()[0]]
        raise InputError(f"the model's tokenizer finds no token in the word {word!r}")
    _warn_if_confused(words, vectors.to_numpy())
    return vectors.to_numpy()


def _warn_if_confused(words: Sequence[str], matrix: Singles) -> None:
    """Warn if two words got one vector, as unknown characters and stripped accents can cause."""
    first: dict[bytes, str] = {}
    for word, row in zip(words, matrix, strict=True):
        # Half precision hides the rounding that differs between batches.
        twin = first.setdefault(row.astype("float16").tobytes(), word)
        if twin.casefold() != word.casefold():
            warnings.warn(
                f"the model cannot tell {twin!r} from {word!r}, so they have the same vector; "
                "word_vectors() without a list keeps such words apart",
                LexigamWarning,
                stacklevel=4,
            )
            return


def _add_alone(
    pool: _native.Pool,
    reader: Reader,
    aggregation: Aggregation,
    sequences: Sequences,
    first_word: int,
    advance: Advance,
) -> None:
    tokens = sequences.own_tokens
    words = first_word + sequences.texts[tokens]
    for batch in reader.read(sequences, aggregation.layers, advance):
        add_to_pool(pool, batch, tokens, words)


def vectors_in_context(
    reader: Reader,
    aggregation: Aggregation,
    texts: pl.Series,
    tokenizer: Tokenizer,
    advance: Advance,
) -> tuple[list[str], Singles]:
    """The words of `texts`, commonest first, and the mean of each one's pieces in context."""
    corpus = _native.Corpus(texts, tokenizer._json())
    found = corpus.words()
    words = [
        found[word] for word in np.argsort(-corpus.text_counts().astype(np.int64), kind="stable")
    ]
    numbers = {word: number for number, word in enumerate(words)}
    pool = aggregation.start_pool(len(words))
    for block in reader.blocks(texts):
        strings, word_spans, owners = _find_words(texts[block], tokenizer, numbers)
        sequences, spans = reader.tokenizer.texts_with_spans(strings)
        tokens = sequences.own_tokens
        text_starts = np.cumsum([0, *map(len, strings)])
        spans += text_starts[sequences.texts[tokens], np.newaxis]
        pieces, occurrences = _overlaps(spans, word_spans)
        tokens, groups = tokens[pieces], owners[occurrences]
        for batch in reader.read(sequences, aggregation.layers, advance):
            add_to_pool(pool, batch, tokens, groups)
    vectors = pool.finish()
    # The model's tokenizer may drop a character that is a word to ours.
    has_vector = vectors.is_not_null()
    if not has_vector.any():
        raise InputError("corpus has no words")
    return list(compress(words, has_vector)), vectors.drop_nulls().to_numpy()


def _find_words(
    texts: pl.Series, tokenizer: Tokenizer, numbers: dict[str, int]
) -> tuple[list[str], Indices, Indices]:
    """The texts; the span of each word, counted through all of them; and the word's number."""
    # Words are found in a normalised text, so the model must read the same one. Case is kept.
    cased = replace(tokenizer, lowercase=False, stopwords=())
    strings = cased._plain(texts.to_list())
    joined, end = "".join(strings), 0
    spellings = tokenize(texts, tokenizer=cased).explode(empty_as_null=False).to_list()
    rows = []
    for spelling, word in zip(spellings, tokenizer.normalize(spellings), strict=True):
        start = joined.index(spelling, end)
        end = start + len(spelling)
        if word in numbers:
            rows.append((start, end, numbers[word]))
    table = np.array(rows, dtype=np.int64).reshape(-1, 3)
    return strings, table[:, :2], table[:, 2]


def _overlaps(pieces: Indices, words: Indices) -> tuple[Indices, Indices]:
    """Every pair of a piece and a word that share a character. The words' spans rise."""
    first = np.searchsorted(words[:, 1], pieces[:, 0], side="right")
    counts = np.maximum(np.searchsorted(words[:, 0], pieces[:, 1]) - first, 0)
    return np.repeat(np.arange(len(pieces)), counts), np.repeat(first, counts) + positions_within(
        counts
    )
