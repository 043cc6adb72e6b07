"""The columns that a model can choose from, and their values in some rows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.frames import as_numbers, is_numeric, level_indices, level_names
from lexigam.vectors.word_vectors import WordVectors

MAX_LEVELS = 2000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Variable:
    """One candidate column.

    Attributes:
        name: As the user sees it.
        kind: A text's highest cosine with a word, the log of its word count (a maximum grows with
            a text's length, which this absorbs), a number, or a factor's level.
        source: Which of the texts, or which column of the numbers.
        word: For a word.
        levels: For a factor.
        is_date: For a number, whether it was dates. A matrix and a file of 0.1.0 do not tell.
    """

    name: str
    kind: Literal["word", "length", "number", "factor"]
    source: int
    word: str = ""
    levels: list[str] = field(default_factory=list)
    is_date: bool | None = None

    @property
    def is_text(self) -> bool:
        return self.kind in ("word", "length")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Some rows of data. A factor is among the numbers, as the index of its level."""

    texts: list[pl.Series]
    numbers: NDArray[Any]
    offset: Floats

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return type(self)(
            [texts[rows] for texts in self.texts], self.numbers[rows], self.offset[rows]
        )


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows whose work arrays stay small."""
    step = max(256, _BLOCK_VALUES // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def covariate(name: str, source: int, column: pl.Series, is_categorical: bool) -> Variable:
    """A smooth for numbers, and a factor for anything else or on request."""
    if is_numeric(column) and not is_categorical:
        return Variable(name, "number", source, is_date=_is_date(column))
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"column {name!r} has type {column.dtype}, which is no number or category")
    levels = level_names(column.drop_nulls().unique().sort()).unique(maintain_order=True)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"column {name!r} has {len(levels):,} categories, over the limit of {MAX_LEVELS:,}; "
            "group them, or pass numbers as numbers"
        )
    if len(levels) > max(50, len(column) // 2):
        warnings.warn(
            f"column {name!r} is a factor with {len(levels):,} levels in {len(column):,} rows, "
            "all of which the model will hold; parse dates, and leave identifiers out",
            LexigamWarning,
            stacklevel=2,
        )
    return Variable(name, "factor", source, levels=levels.to_list())


def _is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def encode(covariates: Sequence[Variable], columns: Sequence[pl.Series], rows: int) -> Floats:
    """The covariates as a matrix, with NaN for a null or an unseen level."""
    numbers = np.empty((rows, len(covariates)))
    for variable, column in zip(covariates, columns, strict=True):
        if variable.kind == "factor":
            indices = level_indices(column, variable.levels)
            if len(unseen := column.filter(indices.is_null()).drop_nulls()):
                warnings.warn(
                    f"column {variable.name!r} has levels unseen in training, such as "
                    f"{unseen[0]!r}, in {len(unseen):,} of {rows:,} rows; they get its average "
                    "effect",
                    LexigamWarning,
                    stacklevel=2,
                )
            column = indices
        elif variable.is_date not in (None, _is_date(column)) and column.count():
            held = "dates" if variable.is_date else "no dates"
            raise InputError(
                f"column {variable.name!r} held {held} in training, but has type {column.dtype}; "
                "convert it"
            )
        numbers[:, variable.source] = as_numbers(f"column {variable.name!r}", column)
    return numbers


class Variables:
    """A list of variables, with the word vectors that those of a text need."""

    def __init__(self, variables: Sequence[Variable], vectors: WordVectors | None) -> None:
        self.all = list(variables)
        self.vectors = vectors

    def __len__(self) -> int:
        return len(self.all)

    def __reduce__(self) -> tuple[Any, ...]:
        return Variables, (self.all, self.vectors)

    def subset(self, indices: Sequence[int] | Indices) -> "Variables":
        return Variables([self.all[index] for index in indices], self.vectors)

    def corpus(self, texts: pl.Series) -> _native.Corpus:
        assert self.vectors is not None
        return self.vectors._corpus(texts)

    @cached_property
    def _runs(self) -> list[tuple[str, list[Variable]]]:
        """Consecutive variables that are computed together."""
        runs = groupby(self.all, lambda it: (it.kind, it.source if it.is_text else 0))
        return [(kind, list(run)) for (kind, _), run in runs]

    def _similarity(self, words: list[Variable]) -> _native.Similarity:
        assert self.vectors is not None
        return _native.Similarity(self.vectors._table, [it.word for it in words], "max", None)

    @cached_property
    def _similarities(self) -> dict[int, _native.Similarity]:
        """For each run of words. They remember the cosines of the words that they have met."""
        runs = enumerate(self._runs)
        return {index: self._similarity(run) for index, (kind, run) in runs if kind == "word"}

    def _log_lengths(self, corpus: _native.Corpus) -> Floats:
        """NaN for a text with no known word."""
        assert self.vectors is not None
        return np.log(
            np.where(self.vectors._table.known_counts(corpus) > 0, corpus.lengths(), np.nan)
        )

    def binned(
        self,
        inputs: Inputs,
        corpora: list[_native.Corpus],
        smoothing: tuple[int, float],
        text_smoothing: tuple[int, float],
    ) -> _native.DesignBuilder:
        """Every variable as a byte a row. No matrix of similarities is ever made."""
        builder = _native.DesignBuilder()
        for kind, run in self._runs:
            first = run[0].source
            if kind == "word":
                builder.add_similarities(self._similarity(run), corpora[first], *text_smoothing)
            elif kind == "length":
                builder.add_numbers(
                    self._log_lengths(corpora[first])[:, np.newaxis], *text_smoothing
                )
            elif kind == "number":
                builder.add_numbers(inputs.numbers[:, first : first + len(run)], *smoothing)
            else:
                for factor in run:
                    codes = np.nan_to_num(inputs.numbers[:, factor.source], nan=len(factor.levels))
                    builder.add_factor(codes.astype(np.uint32), len(factor.levels))
        return builder

    def values(self, inputs: Inputs) -> NDArray[Any]:
        """A column for each variable, with NaN where it is missing."""
        used = {it.source for it in self.all if it.is_text}
        corpora = {source: self.corpus(inputs.texts[source]) for source in used}
        lengths = {
            source: self._log_lengths(corpus).astype(np.float32)
            for source, corpus in corpora.items()
        }
        parts: list[NDArray[Any]] = []
        for index, (kind, run) in enumerate(self._runs):
            first = run[0].source
            if kind == "word":
                parts.append(self._similarities[index].dense(corpora[first]))
                parts[-1][np.isnan(lengths[first])] = np.nan
            elif kind == "length":
                parts.append(lengths[first][:, np.newaxis])
            else:
                parts.append(inputs.numbers[:, [it.source for it in run]])
        if not parts:
            return np.empty((len(inputs), 0))
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.hstack(parts))

    def blocks(self, inputs: Inputs) -> Iterator[tuple[slice, NDArray[Any]]]:
        """The values in blocks, large enough to share the work on their distinct words."""
        for rows in row_blocks(len(inputs), len(self) // 8 + 16):
            yield rows, self.values(inputs[rows])
