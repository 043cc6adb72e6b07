"""A list of terms, and their values in some rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Indices
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.term import Run, Smoothing, Term
from lexigam.vectors.word_vectors import WordVectors

T = TypeVar("T", bound=Term)


class Terms(Sequence[Term]):
    """Text terms and then covariates, with the word vectors that the text terms need."""

    def __init__(self, terms: Iterable[Term], vectors: WordVectors | None) -> None:
        self._terms, self.vectors = list(terms), vectors

    def __len__(self) -> int:
        return len(self._terms)

    def __getitem__(self, index: Any) -> Any:
        return self._terms[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return Terms, (self._terms, self.vectors)

    def subset(self, indices: Iterable[Any]) -> "Terms":
        return Terms((self._terms[index] for index in indices), self.vectors)

    def of_kind(self, kind: type[T]) -> list[T]:
        return [term for term in self._terms if type(term) is kind]

    @cached_property
    def covariates(self) -> list[Covariate]:
        """One for each column of the numbers."""
        return [it for it in self._terms if isinstance(it, Covariate) and it.is_column]

    @cached_property
    def text_count(self) -> int:
        return sum(term.reads_text for term in self._terms)

    @cached_property
    def _runs(self) -> list[tuple[Term, Run]]:
        """Each run with its first term."""
        groups = groupby(self._terms, lambda it: (type(it), it.source if it.reads_text else 0))
        runs = (Run(list(terms), self.vectors) for _, terms in groups)
        return [(run.terms[0], run) for run in runs]

    def values(self, batch: Batch) -> NDArray[Any]:
        """A column for each term, with NaN where it is missing."""
        parts = [first.values(run, batch) for first, run in self._runs]
        if not parts:
            return np.empty((len(batch), 0))
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts, 1))

    def blocks(self, batch: Batch) -> Iterator[tuple[slice, NDArray[Any]]]:
        return ((rows, self.values(part)) for rows, part in batch.split(len(self)))

    def binned(
        self, batch: Batch, smoothing: Smoothing, text_smoothing: Smoothing
    ) -> _native.DesignBuilder:
        """Every term as a byte a row. No matrix of similarities is ever made."""
        design = _native.DesignBuilder()
        for first, run in self._runs:
            # A run of its own, so that the cosines of all the candidates are not kept.
            passing = Run(run.terms, run.vectors)
            first.add_bins(
                passing, batch, design, text_smoothing if first.reads_text else smoothing
            )
        return design

    def matches(self, batch: Batch) -> tuple[pl.Series, Indices]:
        """A list of names, null first, and for each value the index of its word or level."""
        names: list[str | None] = [None]
        parts = [np.empty((len(batch), 0), np.int64)]
        for first, run in self._runs:
            own, indices = first.matches(run, batch)
            parts.append(np.where(indices < 0, 0, indices + len(names)))
            names += own
        return pl.Series(names, dtype=pl.String), np.hstack(parts)
