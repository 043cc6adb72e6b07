"""A text column's common words and phrases, and which training rows hold each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lexigam import _native
from lexigam._arrays import Indices
from lexigam.gam.fitting.distinct import distinct_rows
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.gam.terms.words import is_negator, negated

_MOST_TEXTS, _MOST_TOKENS, _MOST_WORDS = 20_000, 1_000_000, 4000
_NO_TOKEN = 2**32 - 1


def sampled_rows(batch: Batch) -> Indices:
    """Distinct texts, evenly spaced if there are many."""
    rows = np.unique(np.concatenate([distinct_rows(column) for column in batch.texts]))
    tokens = sum(int(column.affirmed.lengths()[rows].sum()) for column in batch.texts)
    count = int(len(rows) / max(len(rows) / _MOST_TEXTS, tokens / _MOST_TOKENS, 1))
    return rows[np.linspace(0, len(rows) - 1, max(count, 1)).round().astype(np.int64)]


@dataclass(frozen=True, eq=False)
class CommonWords:
    """The words, plain or negated, and then the phrases of two words. Each is an item.

    Attributes:
        sample, is_sampled: Some training rows, and which of them are distinct texts of this column.
        words: Each word, and whether it is negated.
        tokens: The same as twice the word's id, plus one if it is negated.
        phrases: Each phrase's two words, as their places among those.
        holders: A row for each training row and a column for each item: 1 if the row holds it.
        counts: How many distinct texts hold each item.
    """

    native: _native.Items
    sample: Indices
    is_sampled: NDArray[np.bool_]
    words: list[tuple[str, bool]]
    tokens: Indices
    phrases: Indices
    holders: sparse.csr_array
    counts: Indices

    @classmethod
    def of(cls, column: TextColumn, sample: Indices, least_texts: int) -> Self:
        vocabulary, rows = column.affirmed.words(), distinct_rows(column)
        is_sampled, tokenizer = np.isin(sample, rows), column.vectors.tokenizer
        listable = [not is_negator(word, tokenizer) for word in vocabulary]
        items = _native.Items(column.marked, sample[is_sampled], listable, least_texts, _MOST_WORDS)
        pairs, (held, lengths) = items.tokens().astype(np.int64), items.held()
        tokens = pairs[pairs[:, 1] == _NO_TOKEN, 0]
        sorter = np.argsort(tokens)
        phrases = sorter[np.searchsorted(tokens, pairs[len(tokens) :], sorter=sorter)]
        starts = np.append(0, lengths.cumsum()).astype(np.int32 if len(held) < 2**31 else np.int64)
        holders = sparse.csr_array(
            (np.ones(len(held), np.float32), held.view(np.int32), starts),
            (len(lengths), len(pairs)),
        )
        counts = np.bincount(rows, minlength=len(lengths)).astype(np.float32) @ holders
        words = [(vocabulary[it // 2], bool(it % 2)) for it in tokens.tolist()]
        found = words, tokens, phrases, holders, counts.astype(np.int64)
        return cls(items, sample, is_sampled, *found)

    @property
    def names(self) -> list[str]:
        names = [negated(word) if is_negated else word for word, is_negated in self.words]
        return names + [
            f"{names[first]} {names[second]}" for first, second in self.phrases.tolist()
        ]
