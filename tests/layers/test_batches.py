import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lexigam.layers.batches import cut_blocks, cut_windows, plan_batches

LENGTHS = st.lists(st.integers(0, 200), max_size=30).map(lambda it: np.array(it, dtype=np.int64))


@given(LENGTHS, st.integers(1, 64))
def test_windows_keep_each_token_once_and_with_context(lengths, size):
    windows = np.column_stack(cut_windows(lengths, size))
    for text, length in enumerate(lengths):
        own, kept = windows[windows[:, 0] == text, 1:], []
        assert (len(own) == 1) == (length <= size)
        for start, end, kept_start, kept_end in own:
            assert end - start <= size
            assert start == kept_start == 0 or kept_start - start >= size // 8
            assert end == kept_end == length or end - kept_end >= size // 8
            kept.extend(range(kept_start, kept_end))
        assert kept == list(range(length))


@given(LENGTHS, st.integers(1, 500), st.integers(0, 50), st.integers(1, 4))
def test_batches_hold_everything_once_within_their_budgets(
    lengths, max_tokens, max_padding, threads
):
    batches = list(plan_batches(lengths, max_tokens, max_padding, threads))
    assert sorted(at for batch in batches for at in batch) == np.flatnonzero(lengths).tolist()
    for batch in batches:
        cells = len(batch) * lengths[batch].max()
        assert cells <= max_tokens or len(batch) == 1
        assert cells - lengths[batch].sum() <= max_padding


@given(LENGTHS, st.integers(1, 500))
def test_blocks_are_consecutive_and_bounded(sizes, budget):
    blocks = [np.arange(len(sizes))[block] for block in cut_blocks(sizes, budget)]
    assert [at for block in blocks for at in block] == list(range(len(sizes)))
    assert all(sizes[block[:-1]].sum() < budget for block in blocks)
