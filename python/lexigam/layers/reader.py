"""Token sequences of any length in, hidden states out, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Indices
from lexigam.layers.batches import cut_blocks, cut_windows, plan_batches
from lexigam.layers.pieces import PieceTokenizer, Sequences
from lexigam.layers.rules import Aggregation, TokenStates, add_to_pool, rows_in_layers

if TYPE_CHECKING:
    from lexigam.layers.network import Network

Advance = Callable[[int], object]

# Texts are tokenised and sorted by length this many batches at a time.
_BLOCK_BATCHES = 64
_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Reader:
    """Runs a network over tokenised texts, cut into windows and grouped into batches."""

    tokenizer: PieceTokenizer
    network: Network
    max_length: int
    batch_tokens: int
    max_padding: int

    def blocks(self, texts: pl.Series, prompt: str = "") -> list[slice]:
        """Runs of texts whose tokens take a bounded amount of memory."""
        sizes = texts.str.len_bytes().fill_null(0).cast(pl.Int64).to_numpy() // _BYTES_PER_TOKEN
        # A tokenised text takes room even if it is empty.
        return cut_blocks(
            sizes + 8 + len(prompt) // _BYTES_PER_TOKEN, _BLOCK_BATCHES * self.batch_tokens
        )

    def read(
        self, sequences: Sequences, layers: Sequence[int], advance: Advance
    ) -> Iterator[TokenStates]:
        """Every token's states, once. `advance` is told of the texts that are finished.

        Each window of a long text has its own special tokens. Their states are averaged, so that
        a token such as [CLS] speaks for the whole text.
        """
        layout = _Layout(sequences, self.max_length)
        whole = Aggregation(tuple(layers), self.network.dim, "concatenate")
        shared = layout.shared_tokens
        shared_pool = whole.start_pool(len(shared))
        advance(int(np.count_nonzero(sequences.lengths == 0)))

        def run(windows: Indices) -> tuple[Any, ...]:
            tokens, is_kept, is_shared = layout.cells(windows)
            ids = np.where(tokens >= 0, sequences.ids[tokens], self.tokenizer.padding_id)
            return windows, tokens, is_kept, is_shared, self.network.run(ids, tokens >= 0, layers)

        limits = self.batch_tokens, self.max_padding, self.network.threads
        batches = list(plan_batches(layout.lengths, *limits))
        for windows, tokens, is_kept, is_shared, parts in self.network.map(run, batches):
            rows = rows_in_layers(np.arange(tokens.size), tokens.size, len(layers))
            yield TokenStates(parts, rows[is_kept.ravel()], tokens[is_kept])
            if is_shared.any():
                copies = np.arange(np.count_nonzero(is_shared))
                batch = TokenStates(parts, rows[is_shared.ravel()], copies)
                add_to_pool(shared_pool, batch, copies, np.searchsorted(shared, tokens[is_shared]))
            advance(int(np.count_nonzero(layout.windows.starts[windows] == 0)))
        if len(shared):
            means = shared_pool.finish().to_numpy().reshape(-1, self.network.dim)
            yield TokenStates([means], np.arange(len(means)).reshape(len(shared), -1), shared)


class _Layout:
    """Which token stands where in each window."""

    def __init__(self, sequences: Sequences, max_length: int) -> None:
        self._leading, self._added = sequences.leading, sequences.leading + sequences.trailing
        self._starts = sequences.starts
        self._own_lengths = np.maximum(sequences.lengths - self._added, 0)
        self._is_long = sequences.lengths > max_length
        self.windows = cut_windows(self._own_lengths, max_length - self._added)
        # A null text has no token, and a prompt may merge with a text into fewer than its own.
        self.lengths = np.minimum(
            self.windows.ends - self.windows.starts + self._added,
            sequences.lengths[self.windows.texts],
        )
        is_shared = self._is_long[sequences.texts]
        is_shared[sequences.own_tokens] = False
        self.shared_tokens = np.flatnonzero(is_shared)

    def cells(self, windows: Indices) -> tuple[Indices, NDArray[np.bool_], NDArray[np.bool_]]:
        """For a padded batch: each cell's token or -1; whether the cell gives that token's states;
        and whether it gives one of several that are to be averaged."""
        texts, starts, ends, kept_starts, kept_ends = (
            field[windows, np.newaxis] for field in self.windows
        )
        columns = np.arange(self.lengths[windows].max())
        is_token = columns < self.lengths[windows, np.newaxis]
        own = starts + columns - self._leading
        is_leading, is_trailing = own < starts, own >= ends
        skipped = np.where(
            is_leading, 0, np.where(is_trailing, starts + self._own_lengths[texts] - ends, starts)
        )
        tokens = np.where(is_token, self._starts[texts] + skipped + columns, -1)
        is_added = is_token & (is_leading | is_trailing)
        is_shared = is_added & self._is_long[texts]
        return (
            tokens,
            (is_added & ~is_shared) | ((kept_starts <= own) & (own < kept_ends)),
            is_shared,
        )
