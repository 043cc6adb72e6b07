"""What the model reads at a time: blocks of texts, windows of a long text, batches of windows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lexigam._arrays import Indices

# With fewer, a batch waits for the weights to be read from memory.
_FEWEST_TOKENS = 192


class Windows(NamedTuple):
    """Stretches of the texts' own tokens, each of which fits the model. Ends are exclusive."""

    texts: Indices
    starts: Indices
    ends: Indices
    kept_starts: Indices
    """Each token is kept from one window, the one in which it has the most context."""
    kept_ends: Indices


def cut_blocks(sizes: Indices, budget: int) -> list[slice]:
    """Consecutive runs, each of which exceeds `budget` by less than its last item."""
    block_numbers = (np.cumsum(sizes) - sizes) // budget
    starts = np.flatnonzero(np.diff(block_numbers, prepend=-1)).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(sizes)])]


def cut_windows(lengths: Indices, size: int) -> Windows:
    """At least one window for each text. Neighbours overlap by a quarter."""
    overlap = size // 4
    step = size - overlap
    counts = np.maximum(1, -((overlap - lengths) // step))
    texts = np.repeat(np.arange(len(lengths)), counts)
    starts = positions_within(counts) * step
    ends = np.minimum(starts + size, lengths[texts])
    kept_starts = np.where(starts == 0, 0, starts + overlap // 2)
    kept_ends = np.where(ends == lengths[texts], ends, starts + step + overlap // 2)
    return Windows(texts, starts, ends, kept_starts, kept_ends)


def plan_batches(
    lengths: Indices, max_tokens: int, max_padding: int, threads: int = 1
) -> Iterator[Indices]:
    """Groups of similar length, longest first, so that a lack of memory shows at once.

    A batch ends at `max_tokens`, padding included, or where more padding would cost more than
    starting another batch does. The last batches of several threads shrink, so that they all end
    together. Whatever has no tokens is left out.
    """
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    left = int(lengths.sum())
    while len(order):
        longest = lengths[order[0]]
        share = max(left // (2 * threads - 1), _FEWEST_TOKENS)
        candidates = order[: max(1, min(max_tokens, share + max_padding) // longest)]
        count = np.count_nonzero(np.cumsum(longest - lengths[candidates]) <= max_padding)
        yield order[:count]
        left, order = left - lengths[order[:count]].sum(), order[count:]


def positions_within(lengths: Indices) -> Indices:
    """0, 1, 2 and so on for each run in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
