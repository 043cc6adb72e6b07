"""The ways in which a sentence-transformers model makes one vector of a text's last layer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Indices, Singles
from lexigam.layers.rules import TokenStates, add_to_pool

# Each mode, and its switch in older files. Those concatenate their modes in this order.
MODES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


@dataclass(frozen=True)
class Pooling:
    """A sentence-transformers model's own pooling, with the interface of an `Aggregation`.

    Attributes:
        finish: The modules that follow the pooling, from a row for each text to `width` columns.
        skipped: How many of each text's first tokens do not count.
    """

    layers: tuple[int]
    dim: int
    modes: tuple[str, ...]
    finish: Callable[[Singles], Singles]
    width: int
    skipped: int = 0

    @property
    def dtype(self) -> pl.DataType:
        return pl.Array(pl.Float32, self.width)

    def apply(
        self, tokens: pl.DataFrame, n_texts: int, batches: Iterable[TokenStates]
    ) -> pl.Series:
        """A vector for each text. The arguments are those of `Aggregation.apply`."""
        texts, positions = tokens["text"].to_numpy(), tokens["token_id"].to_numpy()
        counts = np.bincount(texts[positions >= self.skipped], minlength=n_texts)
        plans = [
            (self._start_pool(mode, n_texts), *self._choose(mode, positions, counts[texts]))
            for mode in self.modes
        ]
        for batch in batches:
            for pool, kept, weights in plans:
                add_to_pool(pool, _weighted(batch, weights), kept, texts[kept])
        pooled = np.hstack([pool.finish().drop_nulls().to_numpy() for pool, _, _ in plans])
        vectors = pl.Series("", self.finish(pooled), self.dtype)
        return vectors.gather(
            pl.Series(np.cumsum(counts > 0) - 1).set(pl.Series(counts == 0), None)
        )

    def _start_pool(self, mode: str, n_texts: int) -> _native.Pool:
        return _native.Pool(n_texts, 1, self.dim, "concatenate", "max" if mode == "max" else "mean")

    def _choose(self, mode: str, positions: Indices, counts: Indices) -> tuple[Indices, Any]:
        """The tokens that count, and each token's weight in their mean, or None for 1."""
        first, last = self.skipped, self.skipped + counts - 1
        is_kept, weights = positions >= first, None
        if mode in ("cls", "lasttoken"):
            is_kept &= positions == (first if mode == "cls" else last)
        elif mode == "mean_sqrt_len_tokens":
            weights = np.sqrt(counts)
        elif mode == "weightedmean":
            weights = (positions + 1) / ((first + last) / 2 + 1)
        return np.flatnonzero(is_kept), weights


def _weighted(batch: TokenStates, weights: Any) -> TokenStates:
    if weights is None:
        return batch
    states = batch.parts[0][batch.rows[:, 0]] * weights[batch.tokens, np.newaxis].astype(np.float32)
    return TokenStates([states], np.arange(len(states))[:, np.newaxis], batch.tokens)
