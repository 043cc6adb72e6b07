"""The terms with a coefficient for each level: factors, and what is derived from other columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._warn import warn
from lexigam.gam.data.frames import LevelFinder, are_plain_names, listed_names
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import (
    MISSING,
    BandedCurve,
    Curve,
    Run,
    Smoothing,
    Tabulation,
    Term,
)
from lexigam.protocol import Input
from lexigam.vectors.word_vectors import WordVectors

_UNSEEN = -1


@dataclass(frozen=True)
class Factor(Term):
    """A categorical covariate. Its value is the index of a level.

    Attributes:
        has_missing_level: Whether the last level stands for null.
    """

    levels: list[str]
    has_missing_level: bool | None = None
    kind, contrast = "factor", "top level against bottom"
    has_levels = True

    @property
    def is_column(self) -> bool:
        return type(self) is Factor

    @property
    def level_count(self) -> int:
        return len(self.levels)

    @property
    def input(self) -> Input:
        return Input(self.name, "category", self.levels)

    @cached_property
    def _finder(self) -> LevelFinder:
        return LevelFinder(self.levels)

    def _code(self, name: str | None) -> float:
        """An empty cell is missing, as it is in a CSV file, unless training had it as a level."""
        if name is None or not (name in self._finder.exact or name.strip()):
            return len(self.levels) - 1 if self.has_missing_level else np.nan
        return _UNSEEN if (index := self._finder.index(name)) is None else index

    def takes_as_list(self, values: Any) -> bool:
        return are_plain_names(values)

    def encode(self, column: pl.Series | list[Any]) -> Floats:
        names, places = listed_names(column)
        listed = list(map(self._code, names))
        codes = np.array(listed, np.float64)[places]
        if _UNSEEN in listed:
            unseen = np.flatnonzero(codes == _UNSEEN)
            warn(
                f"column {self.name!r} has levels unseen in training, such as "
                f"{column[int(unseen[0])]!r}, in {len(unseen):,} of {len(column):,} rows; they get "
                "its average effect",
                stacklevel=2,
            )
            codes[unseen] = np.nan
        return codes

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        for factor, values in zip(run.terms, self.values(run, batch).T, strict=True):
            codes = np.nan_to_num(values, nan=len(factor.levels))
            design.add_factor(codes.astype(np.uint32), len(factor.levels))

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        starts = np.cumsum([0] + [len(it.levels) for it in run.terms[:-1]])
        indices = np.fmax(self.values(run, batch) + starts, -1).astype(np.int64)
        return [level for it in run.terms for level in it.levels], indices

    def effect(self, curve: Curve, shape: Shape, values: NDArray[Any]) -> float:
        return float(np.ptp(curve(np.arange(float(shape.size)))))

    def tabulated(self, curve: BandedCurve, shape: Shape, count: int) -> Tabulation:
        values = np.arange(float(shape.size))
        return Tabulation(values, self.levels, *curve(values))

    @property
    def profile_bins(self) -> int:
        return len(self.levels)

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        return shape.is_factor and shape.size == len(set(self.levels)) == len(self.levels) > 0


@dataclass(frozen=True)
class Gap(Factor):
    """Whether a numeric covariate is missing."""

    saved_kind = "gap"

    @classmethod
    def of(cls, column: str, source: int) -> Gap:
        return cls(f"{column} {MISSING}", source, ["present", "missing"])

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        numbers = super().values(run, batch)
        return np.isnan(numbers).astype(numbers.dtype)


@dataclass(frozen=True)
class TextGap(Gap):
    """Whether a text is null or has no token."""

    saved_kind = "text gap"

    @property
    def of_text(self) -> bool:
        return True

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        is_empty = [~batch.texts[it.source].marked.has_tokens() for it in run.terms]
        return np.column_stack(is_empty).astype(np.float32)


@dataclass(frozen=True)
class Special(Factor):
    """Which of its `special` values a number has, if any. The first level is for all others."""

    special: list[float] = field(default_factory=list)
    saved_kind = "special"

    @classmethod
    def of(cls, number: Number, special: list[float]) -> Special:
        spell = _date_name if number.is_date else lambda it: repr(it).removesuffix(".0")
        names = [spell(it) for it in special]
        name = f"{number.name} (is {' or '.join(names)})"
        return cls(name, number.source, ["other", *names], special=special)

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        codes = np.zeros((len(batch), len(run.terms)))
        for own, term in zip(codes.T, run.terms, strict=True):
            numbers = batch.inputs.numbers[:, term.source]
            for code, special in enumerate(term.special, 1):
                own[numbers == special] = code
            # A missing value gets the average of this term too.
            own[np.isnan(numbers)] = np.nan
        return codes

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        return super().suits(shape, vectors) and len(self.levels) == len(self.special) + 1


def _date_name(days: float) -> str:
    moment = np.datetime64(round(days * 86_400e3), "ms")
    return str(np.datetime_as_string(moment, "auto"))


_CYCLES = {
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "month": [
        *("January", "February", "March", "April", "May", "June", "July", "August"),
        *("September", "October", "November", "December"),
    ],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}


@dataclass(frozen=True)
class Calendar(Factor):
    """A date's place in a `cycle`, by the clocks of its time zone in training."""

    cycle: str = "weekday"
    time_zone: str | None = None
    saved_kind = "calendar"

    @classmethod
    def all_of(cls, date: Number, time_zone: str | None) -> list[Calendar]:
        return [
            cls(f"{date.name} ({cycle})", date.source, levels, None, cycle, time_zone)
            for cycle, levels in _CYCLES.items()
        ]

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return np.column_stack([it._codes(batch.inputs.numbers[:, it.source]) for it in run.terms])

    def _codes(self, days: Floats) -> Floats:
        ms = np.round(np.nan_to_num(days) * 86_400e3).astype(np.int64)
        if self.time_zone is not None:
            moments = pl.Series(ms).cast(pl.Datetime("ms", "UTC"))
            local = moments.dt.convert_time_zone(self.time_zone).dt.replace_time_zone(None)
            ms = local.dt.epoch("ms").to_numpy()
        # 1970 began on a Thursday.
        unit, first = {"weekday": ("D", 3), "month": ("M", 0), "hour": ("h", 0)}[self.cycle]
        counts = ms.astype("M8[ms]").astype(f"M8[{unit}]").astype(np.int64)
        return np.where(np.isnan(days), np.nan, (counts + first) % len(self.levels))

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        self._codes(np.zeros(1))
        return super().suits(shape, vectors) and self.levels == _CYCLES[self.cycle]
