"""The candidate terms, binned for the lasso stages.

Stages 1 and 2 see each column as one byte a row: exactly if it has at most 255 distinct values, and
else in bins. Stage 3 and prediction use exact values.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lexigam import _native
from lexigam._arrays import Indices
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import Smoothing, Term
from lexigam.gam.terms.words import FEWEST_TEXTS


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
        directions: By name, 1 for each covariate that may only rise and -1 if it may only fall.
        own_scales: Whether a term may choose the scale of its curve, as in a `TextGAM`.
        bounds: By source, the range of a number's curve, where that is not the range of its values.
        design_effects: By name, as in `Columns`.
        min_listed: A word's effect is listed if this many distinct texts hold it.
    """

    terms: Terms
    batch: Batch
    kept: list[int]
    smoothing: Smoothing
    text_smoothing: Smoothing
    directions: dict[str, int]
    own_scales: bool = False
    min_listed: int = FEWEST_TEXTS
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)
    design_effects: dict[str, float] = field(default_factory=dict)

    @property
    def large_factors(self) -> list[LargeFactor]:
        return [it for it in self.terms if isinstance(it, LargeFactor) and it.serves(0)]

    @property
    def has_choice(self) -> bool:
        """Whether the lasso has anything to choose."""
        others = set(range(len(self.terms))) - set(self.kept)
        return not all(isinstance(self.terms[it], LargeFactor) for it in others)

    @property
    def keeps_covariates(self) -> bool:
        """Whether the lasso chooses among the texts' terms alone."""
        return not self.without_texts().has_choice

    def adding(self, term: Term, like: Term | None = None) -> Self:
        """These candidates and one more, which is kept unless it is `like` one that is not."""
        is_kept = like is None or self.terms.index(like) in self.kept
        terms = Terms([*self.terms, term], self.terms.vectors)
        return replace(self, terms=terms, kept=self.kept + [len(self.terms)] * is_kept)

    def serving(self, columns: Indices, component: int) -> Indices:
        """The columns, less the terms that are another component's."""
        return columns[[self.terms[it].serves(component) for it in columns.tolist()] or slice(0)]

    def without_texts(self) -> Self:
        first = self.terms.text_count
        terms = self.terms.subset(range(first, len(self.terms)))
        return replace(self, terms=terms, kept=[column - first for column in self.kept])

    def directions_of(self, terms: Terms) -> dict[int, int]:
        """The direction of each monotone term, by its position among these terms."""
        names = {} if not self.directions else {term.name: at for at, term in enumerate(terms)}
        return {names[name]: sign for name, sign in self.directions.items() if name in names}

    def columns(self, used: Indices, shapes: dict[int, Shape], *, has_lexicon: bool) -> Columns:
        """Some terms for stage 3, given the bases of the lasso stages."""
        terms, binned = self.terms.subset(used), [shapes[it] for it in used]
        columns = Columns.of(terms, binned, self.batch)
        columns = replace(columns, design_effects=self.design_effects_of(terms))
        if not self.own_scales or not len(used):
            return columns
        _, values = next(iter(columns.blocks()))
        sample = values[:: len(values) // 5000 + 1].T
        own = [
            term.shape(shape, it[~np.isnan(it)]) if has_lexicon or not term.reads_text else shape
            for term, shape, it in zip(terms, binned, sample, strict=True)
        ]
        return replace(columns, shapes=own)

    def design_effects_of(self, terms: Terms) -> tuple[float, ...]:
        found = self.design_effects
        return tuple(found.get(it.name, 1.0) for it in terms) if found else ()

    def design(self) -> Design:
        terms = (
            Terms((it.within(self.bounds) for it in self.terms), self.terms.vectors)
            if self.bounds
            else self.terms
        )
        builder = terms.binned(self.batch, self.smoothing, self.text_smoothing)
        binned, bases = builder.finish(len(self.batch), self.kept)
        shapes = {column: Shape(*basis) for column, basis in enumerate(bases) if basis is not None}
        return Design(binned, shapes, np.array([it for it in self.kept if it in shapes], np.int64))
