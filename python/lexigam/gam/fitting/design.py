"""The candidate terms, binned for the lasso stages."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lexigam import _native
from lexigam._arrays import Indices
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import Smoothing
from lexigam.gam.terms.shape import Shape


@dataclass(frozen=True, eq=False)
class Design:
    """The binned columns, which are most of the memory that a fit uses.

    Attributes:
        shapes: The basis of each term that varies and repeats no other.
        kept: Those of them that selection may not drop.
    """

    binned: _native.Design
    shapes: dict[int, Shape]
    kept: Indices


@dataclass(frozen=True, eq=False)
class Candidates:
    """The terms to choose from, over the training rows.

    Attributes:
        kept: The terms that selection may not drop.
        smoothing, text_smoothing: Of the covariates' curves, and of the texts'.
    """

    terms: Terms
    batch: Batch
    kept: list[int]
    smoothing: Smoothing
    text_smoothing: Smoothing

    def without_texts(self) -> Self:
        covariates = self.terms.covariates
        first = len(self.terms) - len(covariates)
        terms = Terms(covariates, self.terms.vectors)
        return replace(self, terms=terms, kept=[column - first for column in self.kept])

    def design(self) -> Design:
        builder = self.terms.binned(self.batch, self.smoothing, self.text_smoothing)
        binned, bases = builder.finish(len(self.batch), self.kept)
        shapes = {column: Shape(*basis) for column, basis in enumerate(bases) if basis is not None}
        return Design(binned, shapes, np.array([it for it in self.kept if it in shapes], np.int64))
