"""The term of a numeric covariate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.errors import InputError
from lexigam.gam.data.frames import are_plain_numbers, as_numbers
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import Run, Smoothing, Term
from lexigam.protocol import Input


@dataclass(frozen=True)
class Number(Term):
    """A numeric covariate.

    Attributes:
        is_date: Whether it was dates, or `None` if that is not known, as in a matrix.
        limits: Values outside these are clearly beyond those of training.
    """

    is_date: bool | None = None
    limits: list[float] | None = None
    kind, contrast = "number", "high against low"

    @classmethod
    def of(cls, name: str, source: int, column: pl.Series) -> Number:
        return cls(name, source, _is_date(column))

    @property
    def is_column(self) -> bool:
        return True

    def within(self, bounds: dict[int, tuple[float, float]]) -> Number:
        return replace(self, limits=list(bounds[self.source])) if self.source in bounds else self

    def shape(self, binned: Shape, sample: NDArray[Any]) -> Shape:
        """The basis, on the log scale if the values are positive and a log removes most skew."""
        if binned.low <= 0 or binned.high < 3 * binned.low or binned.size < 4:
            return binned
        sample = sample[(binned.low <= sample) & (sample <= binned.high)]
        if len(sample) < 3 or not _skewness(sample) > max(1, 2 * abs(_skewness(np.log(sample)))):
            return binned
        return binned._replace(anchors=np.geomspace(binned.low, binned.high, 65).tolist())

    def with_limits(self, numbers: NDArray[Any]) -> Number:
        """New rows pass the training range a little by chance, and a long tail by more."""
        values = numbers[:, self.source]
        ordered = np.sort(values[~np.isnan(values)]).astype(float)
        if not len(ordered):
            return self
        inner, least = min(20, len(ordered) // 10), 0.05 * (ordered[-1] - ordered[0])
        low = ordered[0] - max(ordered[inner] - ordered[0], least)
        high = ordered[-1] + max(ordered[-1] - ordered[-1 - inner], least)
        return replace(self, limits=[float(low), float(high)])

    @property
    def input(self) -> Input:
        if self.is_date is None:
            return Input(self.name, "number or date")
        return Input(self.name, "date" if self.is_date else "number")

    def takes_as_list(self, values: Any) -> bool:
        return not self.is_date and are_plain_numbers(values)

    def encode(self, column: pl.Series | list[Any]) -> Floats | list[Any]:
        if isinstance(column, list):
            return column
        if self.is_date not in (None, _is_date(column)) and column.count():
            held = "dates" if self.is_date else "no dates"
            raise InputError(
                f"column {self.name!r} held {held} in training, but has type {column.dtype}; "
                "convert it"
            )
        return as_numbers(f"column {self.name!r}", column)

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        columns = slice(self.source, self.source + len(run.terms))
        values = batch.inputs.numbers[:, columns]
        if any(it.limits for it in run.terms):
            lows, highs = np.transpose([it.limits or (-np.inf, np.inf) for it in run.terms])
            values = values.clip(lows, highs)
        design.add_numbers(values, *smoothing)


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / (centred.std() or 1.0)) ** 3))


def _is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)
