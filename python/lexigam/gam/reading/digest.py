"""A digest by which a model knows its training rows, of which it holds none."""

from typing import Any

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.gam.data.rows import Inputs, row_blocks

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def digest(inputs: Inputs, responses: Floats) -> str:
    """A hash of these rows that does not depend on their order. Saved models depend on it."""
    keys = [_native.level_keys(_spelt(it)) for it in inputs.texts]
    # In single precision, as the last bit of a log depends on the processor.
    with np.errstate(over="ignore"):
        y = (np.arange(1, len(responses) + 1) @ responses).astype(np.float32)
    total = 0
    for rows in row_blocks(len(inputs), inputs.numbers.shape[1] + 4):
        columns: list[Any] = [y[rows], *(it[rows] for it in keys), inputs.numbers[rows]]
        bits = (np.nan_to_num(np.column_stack(columns).astype(float), nan=-np.pi) + 0.0).view("u8")
        sums = _mixed(bits + np.arange(bits.shape[1], dtype=np.uint64) * _MIXER).sum(axis=1)
        total += int(_mixed(sums).sum())
    return f"{total % 2**64:016x}"


def _spelt(texts: pl.Series) -> pl.Series:
    return (texts.list.join(" ") if texts.dtype == pl.List else texts.cast(pl.String)).fill_null("")


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ bits >> np.uint64(32)) * _MIXER
    return bits ^ bits >> np.uint64(29)
