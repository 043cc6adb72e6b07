"""The kinds of term. Each owns its values, its bins and its description."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.frames import (
    as_numbers,
    distinct_levels,
    is_numeric,
    level_indices,
    without_blanks,
)
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.shape import Shape
from lexigam.protocol import Input
from lexigam.vectors.word_vectors import WordVectors

MAX_LEVELS = 2000
PROFILE_BINS = 40
MISSING = "(missing)"
FEWEST_MISSING = 20
"""With fewer such rows in training, a missing value gets the average effect."""

Curve = Callable[[Floats], Floats]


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
        """It remembers the cosines of the words that it has met."""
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
    reads_text: ClassVar[bool] = False

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        """A column for each term of this one's run, with NaN where it is missing."""
        return batch.inputs.numbers[:, [it.source for it in run.terms]]

    @abstractmethod
    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        """The same values as a byte a row."""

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
        """Able to tell which new rows lie clearly beyond these of training."""
        return self

    def is_held(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows hold the term's own word."""
        return np.zeros(len(values), bool)

    def points(self, shape: Shape, count: int) -> tuple[Floats, list[Any]]:
        """Where to tabulate the curve, and the level at each point."""
        return shape.grid(count), [None] * count

    @property
    def profile_bins(self) -> int:
        return PROFILE_BINS

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        """Whether these can be the basis and the vectors that the term was saved with."""
        return not shape.is_factor and (vectors is not None or not self.reads_text)

    def to_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if value is not None}
        return {"kind": self.kind, "word": "", "levels": []} | own


@dataclass(frozen=True)
class Word(Term):
    """A text's highest cosine with a word."""

    word: str
    kind, contrast, reads_text = "word", "when present", True

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return run.similarity.dense(batch.texts[self.source].affirmed)

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        design.add_similarities(run.similarity, batch.texts[self.source].affirmed, *smoothing)

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        column = batch.texts[self.source]
        cosines = column.cosines([it.word for it in run.terms])
        return column.affirmed.words(), _native.best_words(column.affirmed, cosines)

    def effect(self, curve: Curve, shape: Shape, values: NDArray[Any]) -> float:
        without = curve(values[values < 1])
        return float(curve(np.ones(1))[0] - (without.mean() if len(without) else 0))

    def is_held(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return values == 1

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        return not shape.is_factor and vectors is not None and self.word in vectors


@dataclass(frozen=True)
class WordCount(Term):
    """The log of a text's word count. A maximum grows with a text's length, which this absorbs."""

    kind, contrast, reads_text = "length", "long against short", True

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return batch.texts[self.source].log_lengths.astype(np.float32)[:, np.newaxis]

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        design.add_numbers(batch.texts[self.source].log_lengths[:, np.newaxis], *smoothing)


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

    def is_outside(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        low, high = self.limits or (-np.inf, np.inf)
        return (numbers[:, self.source] < low) | (numbers[:, self.source] > high)

    def encode(self, column: pl.Series) -> Floats:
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
        design.add_numbers(batch.inputs.numbers[:, columns], *smoothing)


@dataclass(frozen=True)
class Factor(Term):
    """A categorical covariate. Its value is the index of a level.

    Attributes:
        has_missing_level: Whether the last level stands for null.
    """

    levels: list[str]
    has_missing_level: bool | None = None
    kind, contrast = "factor", "top level against bottom"

    @property
    def input(self) -> Input:
        return Input(self.name, "category", self.levels)

    def encode(self, column: pl.Series) -> Floats:
        column = without_blanks(column, self.levels)
        indices = level_indices(column, self.levels)
        if len(unseen := column.filter(indices.is_null()).drop_nulls()):
            warn(
                f"column {self.name!r} has levels unseen in training, such as {unseen[0]!r}, in "
                f"{len(unseen):,} of {len(column):,} rows; they get its average effect",
                stacklevel=2,
            )
        if self.has_missing_level:
            indices = indices.zip_with(
                column.is_not_null(), pl.Series([len(self.levels) - 1], dtype=indices.dtype)
            )
        return as_numbers(f"column {self.name!r}", indices)

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        for factor, values in zip(run.terms, self.values(run, batch).T, strict=True):
            codes = np.nan_to_num(values, nan=len(factor.levels))
            design.add_factor(codes.astype(np.uint32), len(factor.levels))

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        starts = np.cumsum([0] + [len(it.levels) for it in run.terms[:-1]])
        indices = np.nan_to_num(self.values(run, batch) + starts, nan=-1).astype(np.int64)
        return [level for it in run.terms for level in it.levels], indices

    def effect(self, curve: Curve, shape: Shape, values: NDArray[Any]) -> float:
        return float(np.ptp(curve(np.arange(float(shape.size)))))

    def points(self, shape: Shape, count: int) -> tuple[Floats, list[Any]]:
        return np.arange(float(shape.size)), self.levels

    @property
    def profile_bins(self) -> int:
        return len(self.levels)

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        return shape.is_factor and shape.size == len(set(self.levels)) == len(self.levels) > 0


@dataclass(frozen=True)
class Gap(Factor):
    """Whether a numeric covariate is missing."""

    @classmethod
    def of(cls, column: str, source: int) -> Gap:
        return cls(f"{column} {MISSING}", source, ["present", "missing"])

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        numbers = super().values(run, batch)
        return np.isnan(numbers).astype(numbers.dtype)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"kind": "gap"}


@dataclass(frozen=True)
class TextGap(Gap):
    """Whether a text is null or has no token."""

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        is_empty = [~batch.texts[it.source].marked.has_tokens() for it in run.terms]
        return np.column_stack(is_empty).astype(np.float32)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"kind": "text gap"}


Covariate = Number | Factor
_KINDS = {kind.kind: kind for kind in (Word, WordCount, Number, Factor)} | {
    "gap": Gap,
    "text gap": TextGap,
}


def term_from_json(saved: dict[str, Any]) -> Term:
    kind = _KINDS[saved["kind"]]
    return kind(**{it.name: saved[it.name] for it in fields(kind) if it.name in saved})


def covariate(name: str, source: int, column: pl.Series, is_categorical: bool) -> Covariate:
    """A smooth for numbers, and a factor for anything else or on request."""
    if is_numeric(column) and not is_categorical:
        return Number(name, source, _is_date(column))
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"column {name!r} has type {column.dtype}, which is no number or category")
    levels = distinct_levels(column)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"column {name!r} has {len(levels):,} categories, over the limit of {MAX_LEVELS:,}; "
            "group them, or pass numbers as numbers"
        )
    if len(levels) > max(50, len(column) // 2):
        warn(
            f"column {name!r} is a factor with {len(levels):,} levels in {len(column):,} rows, "
            "all of which the model will hold; parse dates, and leave identifiers out",
            stacklevel=2,
        )
    if column.null_count() >= FEWEST_MISSING and len(levels) and MISSING not in levels:
        return Factor(name, source, [*levels, MISSING], True)
    return Factor(name, source, levels.to_list())


def encode(covariates: list[Covariate], columns: list[pl.Series], rows: int) -> Floats:
    """The covariates as a matrix, with NaN for a null or an unseen level."""
    numbers = np.empty((rows, len(covariates)))
    for term, column in zip(covariates, columns, strict=True):
        numbers[:, term.source] = term.encode(column)
    return numbers


def _is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)
