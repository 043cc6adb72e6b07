"""The candidate terms, binned for the lasso stages."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import FEWEST_MISSING, Gap, Number, Smoothing, TextGap
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.words import FEWEST_TEXTS

_MOST_EXTREME_ROWS, _FEWEST_FLAGGED = 20, 3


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
        is_bounded: Whether a number's curve is flat beyond its most extreme rows.
        min_listed: A word's effect is listed if this many distinct texts hold it.
    """

    terms: Terms
    batch: Batch
    kept: list[int]
    smoothing: Smoothing
    text_smoothing: Smoothing
    directions: dict[str, int]
    is_bounded: bool
    min_listed: int = FEWEST_TEXTS

    def with_gaps(self, training: Training) -> Self:
        """With a term for each column that is missing often enough to have an effect of its own."""
        gaps: list[Gap] = []
        kept, rows = list(self.kept), len(self.batch)
        for column, term in enumerate(self.terms):
            if isinstance(term, Number):
                missing = int(np.isnan(self.batch.inputs.numbers[:, term.source]).sum())
                if min(missing, rows - missing) >= FEWEST_MISSING:
                    kept += [len(self.terms) + len(gaps)] * (column in self.kept)
                    gaps.append(Gap.of(term.name, term.source))
        for source, texts in enumerate(self.batch.texts):
            if _differ(training, ~texts.marked.has_tokens()):
                kept.append(len(self.terms) + len(gaps))
                gaps.append(TextGap.of(texts.texts.name, source))
        return replace(self, terms=Terms([*self.terms, *gaps], self.terms.vectors), kept=kept)

    def without_texts(self) -> Self:
        first = self.terms.text_count
        terms = self.terms.subset(range(first, len(self.terms)))
        return replace(self, terms=terms, kept=[column - first for column in self.kept])

    def directions_of(self, terms: Terms) -> dict[int, int]:
        """By position among these terms."""
        names = {} if not self.directions else {term.name: at for at, term in enumerate(terms)}
        return {names[name]: sign for name, sign in self.directions.items() if name in names}

    def design(self) -> Design:
        builder = self.terms.binned(self._for_bins(), self.smoothing, self.text_smoothing)
        binned, bases = builder.finish(len(self.batch), self.kept)
        shapes = {column: Shape(*basis) for column, basis in enumerate(bases) if basis is not None}
        return Design(binned, shapes, np.array([it for it in self.kept if it in shapes], np.int64))

    def _for_bins(self) -> Batch:
        """A curve spans the values that were binned."""
        if not self.is_bounded:
            return self.batch
        numbers = self.batch.inputs.numbers.copy()
        for source in (it.source for it in self.terms.of_kind(Number)):
            numbers[:, source] = numbers[:, source].clip(*_inner_range(numbers[:, source]))
        return self.batch.with_inputs(replace(self.batch.inputs, numbers=numbers))


def _inner_range(values: Floats) -> tuple[float, float]:
    """Without the extreme rows, unless those are all that differ, as with a rare flag."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _MOST_EXTREME_ROWS:
        return -np.inf, np.inf
    extreme = min(max(len(ordered) // 100, 1), _MOST_EXTREME_ROWS)
    low, high = ordered[extreme], ordered[-1 - extreme]
    if low == high:
        below, above = ordered[ordered < low], ordered[ordered > high]
        low = below[-1] if len(below) >= _FEWEST_FLAGGED else low
        high = above[0] if len(above) >= _FEWEST_FLAGGED else high
    return low, high


def _differ(training: Training, is_empty: NDArray[np.bool_]) -> bool:
    """Whether the outcome of the rows without a text is three standard errors from the others'."""
    if min(is_empty.sum(), (~is_empty).sum()) < FEWEST_MISSING * training.repeats:
        return False
    for target in training.working_targets:
        weights = target.weights
        centred = target.y - np.average(target.y, weights=weights)
        flags = is_empty - np.average(is_empty, weights=weights)
        variance = np.mean(weights * centred**2) * (weights @ flags**2) * target.repeats
        if (weights @ (centred * flags)) ** 2 > 9 * variance:
            return True
    return False
