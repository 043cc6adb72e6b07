"""The part of a text score that is linear in the mean of a transformer's states."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats, Indices, Singles
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.layers.batches import positions_within
from lexigam.layers.word_states import Pieces, WordStates


class Distinct(NamedTuple):
    """A column's distinct texts that have a token. The encoder reads these tokens, and not the
    raw text, so that a word which the model leaves out is hidden from it too.

    Attributes:
        owners: Which of them each row has. One past the last stands for none.
        tokens: Twice the word's id, plus one if it is negated.
    """

    owners: Indices
    lengths: Indices
    tokens: Indices
    words: pl.Series

    @classmethod
    def of(cls, column: TextColumn) -> Self:
        (lengths, tokens), firsts = column.marked.tokens(), column.first_equals
        is_read = (firsts == np.arange(len(firsts))) & (lengths > 0)
        owners = np.where(lengths > 0, np.cumsum(is_read)[firsts] - 1, is_read.sum())
        tokens = tokens[np.repeat(is_read, lengths)]
        words = pl.Series(column.affirmed.words(), dtype=pl.String).gather(tokens // 2)
        return cls(owners, lengths[is_read], tokens, words)

    def read(self, states: WordStates) -> Iterator[Pieces]:
        return states.read(self.words, self.lengths) if len(self.lengths) else iter(())

    def entries(self) -> tuple[Indices, Indices, Indices]:
        """A text's different tokens, in order of appearance, are its entries. Returns each token's
        entry, and each entry's text and token."""
        texts = np.repeat(np.arange(len(self.lengths)), self.lengths)
        keys = texts * (self.tokens.max(initial=0) + 1) + self.tokens
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        ordered = np.sort(firsts)
        return np.searchsorted(ordered, firsts)[kinds], texts[ordered], self.tokens[ordered]


def add_rows(sums: NDArray[np.floating], groups: Indices, rows: NDArray[np.floating]) -> None:
    """`np.add.at`, at the speed of a product."""
    from scipy.sparse import csr_array

    present, owners = np.unique(groups, return_inverse=True)
    ones = np.ones(len(groups), rows.dtype)
    members = csr_array((ones, (owners, np.arange(len(groups)))), (len(present), len(groups)))
    sums[present] += members @ rows


@dataclass(frozen=True, eq=False)
class LayerWeights:
    """`weights` has a matrix for each text column: a row for each score, as wide as the states."""

    states: WordStates
    weights: Singles

    def scores(self, batch: Batch) -> Floats:
        """A row for each score."""
        if batch.layer_scores is None:
            self._read(batch, by_word=False)
        assert batch.layer_scores is not None
        return batch.layer_scores

    def shares(self, batch: Batch) -> list[Floats]:
        """For each column, the scores divided among each row's entries."""
        return self._read(batch, by_word=True)

    def _read(self, batch: Batch, *, by_word: bool) -> list[Floats]:
        scores, shares = np.zeros((self.weights.shape[1], len(batch))), []
        for column, weights in zip(batch.texts, self.weights, strict=True):
            distinct = Distinct.of(column)
            totals = np.zeros((len(distinct.lengths) + 1, len(weights)))
            of_tokens = np.zeros((len(distinct.tokens) * by_word + 1, len(weights)))
            for pieces in distinct.read(self.states):
                # Not by BLAS, whose threads would compete with the encoder's.
                own = np.einsum("pd,sd->ps", pieces.parts, weights)
                add_rows(totals, pieces.texts, own)
                if by_word:
                    add_rows(of_tokens, pieces.words, own)
            scores += totals[distinct.owners].T
            if by_word:
                shares.append(_of_entries(distinct, of_tokens[:-1], totals[:-1]))
        batch.layer_scores = scores
        return shares


def _of_entries(distinct: Distinct, of_tokens: Floats, totals: Floats) -> Floats:
    """A text's words share equally what its special tokens add."""
    entries, texts, _ = distinct.entries()
    rest, shares = totals.copy(), np.zeros((len(texts), totals.shape[1]))
    add_rows(rest, texts[entries], -of_tokens)
    add_rows(shares, entries, of_tokens + (rest / distinct.lengths[:, np.newaxis])[texts[entries]])
    counts = np.bincount(texts, minlength=len(totals) + 1)
    starts, of_rows = (np.cumsum(counts) - counts)[distinct.owners], counts[distinct.owners]
    return shares[np.repeat(starts, of_rows) + positions_within(of_rows)]
