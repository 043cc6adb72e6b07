"""A transformer's mean states as dense columns of the lexicon's ridge. Each text is read once."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lexigam import _native
from lexigam._arrays import Indices, Singles
from lexigam.gam.model.layers import Distinct, LayerWeights, add_rows
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.layers.word_states import WordStates

_MOST_TOKENS = 12_000
"""Three times as many as `word_effects_` can list."""


class _Column(NamedTuple):
    """What turns coefficients into weights of the states, and those into effects of words.

    Attributes:
        slots: Each token's row of `parts`. The rare ones share the last, which is zero.
        parts: What a token adds to the mean state of a text that holds it, on average.
    """

    centre: Singles
    scale: Singles
    slots: Indices
    parts: Singles


@dataclass(frozen=True, eq=False)
class LayerColumns:
    """`dense` has each text column's standardised means, whose squares add up to about one."""

    states: WordStates
    dense: Singles
    columns: list[_Column]

    @classmethod
    def read(cls, states: WordStates, batch: Batch) -> Self:
        _native.claim_memory(len(batch), 4 * states.width * (len(batch.texts) + 1))
        dense = np.empty((len(batch), len(batch.texts), states.width - 1), np.float32)
        columns = [_read(states, it, dense[:, source]) for source, it in enumerate(batch.texts)]
        return cls(states, dense.reshape(len(batch), -1), columns)

    def weights(self, coefficients: Singles) -> LayerWeights:
        """From a row of coefficients for each score."""
        matrices = []
        for column, own in zip(
            self.columns, np.hsplit(coefficients, len(self.columns)), strict=True
        ):
            slopes = own * column.scale
            matrices.append(np.column_stack([slopes, -slopes @ column.centre]))
        return LayerWeights(self.states, np.array(matrices, np.float32))

    def effects(self, weights: LayerWeights, source: int, tokens: Indices) -> Singles:
        """Each token's mean share of each score, in the texts that hold it."""
        column = self.columns[source]
        return column.parts[column.slots[tokens]] @ weights.weights[source].T


def _read(states: WordStates, column: TextColumn, out: Singles) -> _Column:
    distinct = Distinct.of(column)
    entries, texts, tokens = distinct.entries()
    counts = np.bincount(tokens, minlength=2 * len(column.affirmed.words()))
    common = np.argsort(-counts, kind="stable")[: min(_MOST_TOKENS, np.count_nonzero(counts))]
    slots = np.full(len(counts), len(common))
    slots[common] = np.arange(len(common))
    # Deleting a text's only word leaves no text, and `word_effects` counts that fall whole.
    is_alone = (np.bincount(texts) == 1)[texts[entries]]
    of_words = np.append(np.where(is_alone, len(common), slots[distinct.tokens]), len(common))
    means = np.zeros((len(distinct.lengths) + 1, states.width), np.float32)
    parts = np.zeros((len(common) + 1, states.width), np.float32)
    for pieces in distinct.read(states):
        add_rows(means, pieces.texts, pieces.parts)
        add_rows(parts, of_words[pieces.words], pieces.parts)
    parts /= np.append(counts[common], np.inf).astype(np.float32)[:, np.newaxis]

    means, is_read = means[:, :-1], means[:, -1] > 0
    count = max(int(is_read.sum()), 1)
    centre = (means.sum(axis=0, dtype=np.float64) / count).astype(np.float32)
    np.subtract(means, centre, out=means, where=is_read[:, np.newaxis])
    spread = np.sqrt(np.einsum("td,td->d", means, means, dtype=np.float64) / count)
    # A state that never varies holds only rounding errors.
    scale = (1 / np.maximum(spread, 1e-3 * np.abs(centre) + 1e-6) / len(centre) ** 0.5).astype("f4")
    means *= scale
    np.take(means, distinct.owners, axis=0, out=out, mode="clip")
    return _Column(centre, scale, slots, parts)
