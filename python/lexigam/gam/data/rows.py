"""Some rows of data, as a model takes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.frames import as_series, complete_numbers, refuse_rows

_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Inputs:
    """What prediction reads.

    Attributes:
        numbers: A column for each covariate. A factor has the index of its level there, and a large
            factor its key.
        given: The covariates as they came, in a `TextGAM`. A few plain values stay a list, as
            making a Series takes longer than predicting from them.
        held_out: In training, each large factor's scores from the folds that held the row out.
    """

    texts: list[pl.Series]
    numbers: NDArray[Any]
    offset: Floats
    given: list[pl.Series | list[Any]] = field(default_factory=list)
    held_out: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[pl.Series]:
        """Each of `given` as a Series."""
        return [as_series("a column", it) if isinstance(it, list) else it for it in self.given]

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, rows: slice | Indices) -> Self:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return type(self)(
            [texts[rows] for texts in self.texts],
            self.numbers[rows],
            self.offset[rows],
            [it[rows] for it in self.columns],
            {name: it[:, rows] for name, it in self.held_out.items()},
        )


@dataclass(frozen=True, eq=False)
class Rows:
    """The inputs, with the outcome and the weights as the user gave them, if at all."""

    inputs: Inputs
    y: Any = None
    weights: Any = None

    def checked_weights(self) -> Floats:
        if self.weights is None:
            return np.ones(len(self.inputs))
        weights = complete_numbers("the weight", self.weights, len(self.inputs))
        refuse_rows(weights < 0, "the weight is negative", "drop or correct those rows")
        if len(weights) and not weights.any():
            raise InputError("every weight is zero")
        return weights


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows whose work arrays stay small."""
    step = max(256, _BLOCK_VALUES // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
