"""What every kind of term owns: its values, its bins and its description."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.shape import Shape
from lexigam.vectors.word_vectors import WordVectors

PROFILE_BINS = 40
MISSING = "(missing)"
FEWEST_MISSING = 20
"""With fewer such rows in training, a missing value gets the average effect."""

Curve = Callable[[Floats], Floats]
BandedCurve = Callable[[Floats], tuple[Floats, Floats]]
"""The effects at some values, and their standard errors."""


class Tabulation(NamedTuple):
    """A term's effect at some of its values, each with its level if it has one."""

    values: Floats
    levels: list[Any]
    effects: Floats
    errors: Floats


class Smoothing(NamedTuple):
    """A spline basis as the lasso stages see it."""

    n_splines: int
    roughness: float


@dataclass(frozen=True, eq=False)
class Run:
    """Neighbouring terms that are computed together: of one kind and, for text, of one column."""

    terms: list[Any]
    vectors: WordVectors | None

    @cached_property
    def similarity(self) -> _native.Similarity:
        """The similarity to the terms' words. It caches the cosines of the words that it meets."""
        assert self.vectors is not None
        return _native.Similarity(self.vectors._table, [it.word for it in self.terms], "max", None)


@dataclass(frozen=True)
class Term(ABC):
    """A column that a model can choose.

    Attributes:
        name: As the user sees it.
        source: Which of the texts, or which column of the numbers.
    """

    name: str
    source: int
    kind: ClassVar[str]
    contrast: ClassVar[str]
    """What `effect` compares."""
    saved_kind: ClassVar[str] = ""
    """What tells it in a file from others of its `kind`."""
    reads_text: ClassVar[bool] = False
    """Whether it is part of the text score."""
    has_levels: ClassVar[bool] = False
    """Whether it is shown level by level, and not as a curve."""

    @property
    def is_column(self) -> bool:
        """Whether it is the one term that stands for a covariate's column."""
        return False

    @property
    def of_text(self) -> bool:
        """Whether its `source` is a text."""
        return self.reads_text

    def serves(self, component: int) -> bool:
        return True

    def takes_as_list(self, values: Any) -> bool:
        """Whether it can encode these values of its column without a Series being made."""
        return False

    def within(self, bounds: dict[int, tuple[float, float]]) -> Term:
        """The term as it is to be binned, so that a number's curve stays within its bounds."""
        return self

    def shape(self, binned: Shape, sample: NDArray[Any]) -> Shape:
        """The basis of its curve in a `TextGAM`, from that of the lasso and some of its values."""
        return binned

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        """A column for each term of this one's run, with NaN where it is missing."""
        return batch.inputs.numbers[:, [it.source for it in run.terms]]

    @abstractmethod
    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        """Add the run's `values` to the lasso's design, binned to a byte a row."""

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        """Names, and for each value the index of the word or level that gave it, or -1."""
        return [], np.full((len(batch), len(run.terms)), -1)

    def effect(self, curve: Curve, shape: Shape, values: NDArray[Any]) -> float:
        """The size of the term, from its values in some training rows."""
        present = values[~np.isnan(values)]
        low, high = np.quantile(present, [0.05, 0.95]) if len(present) else (0, 0)
        ends = curve(np.array([low, high] if low < high else [shape.low, shape.high], float))
        return float(ends[1] - ends[0])

    def with_limits(self, numbers: NDArray[Any]) -> Term:
        """The term with limits, by which it tells new rows that lie far beyond training's."""
        return self

    def is_held(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows hold the term's own word."""
        return np.zeros(len(values), bool)

    def tabulated(self, curve: BandedCurve, shape: Shape, count: int) -> Tabulation:
        values = shape.grid(count)
        return Tabulation(values, [None] * count, *curve(values))

    def level_shares(self, shares: list[float]) -> list[float]:
        """The share of the rows in each level that `tabulated` lists, from those of the profile."""
        return shares

    @property
    def profile_bins(self) -> int:
        return PROFILE_BINS

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        """Whether these can be the basis and the vectors that the term was saved with."""
        return not shape.is_factor and (vectors is not None or not self.reads_text)

    def to_json(self) -> dict[str, Any]:
        values = {it.name: getattr(self, it.name) for it in fields(self)}
        own = {name: value for name, value in values.items() if value is not None}
        return {"kind": self.saved_kind or self.kind, "word": "", "levels": []} | own
