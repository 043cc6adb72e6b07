"""The chosen columns' bases over the training rows, summed a block of rows at a time."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.rows import row_blocks
from lexigam.gam.fitting.reml import DiagonalPenalty
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.shape import Shape

MAX_COEFFICIENTS = 20_000
"""Stage 3 holds a few square matrices of this size: 3.2 GB each."""
_MOST_KEPT_VALUES = 1 << 27
"""Beyond this the columns are computed again for each pass over the rows."""
_RIDGE = float(np.sqrt(np.finfo(float).eps))
"""Keeps collinear unpenalised terms solvable; pyGAM adds the same."""
_BINS = 16
_PROVEN_RIDGE = 0.2
"""The penalty on a term that a test has shown to be needed, as a number of rows."""


class Column(NamedTuple):
    shape: Shape
    values: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Columns:
    """Some terms' shapes, and their values in the training rows.

    Attributes:
        values: A column for each shape, or the means to compute them a block at a time.
        design_effects: For each, how many times more its rows' noise counts because they come in
            groups. Empty without groups.
    """

    shapes: list[Shape]
    values: NDArray[Any] | tuple[Terms, Batch]
    design_effects: tuple[float, ...] = ()

    @classmethod
    def of(cls, terms: Terms, shapes: list[Shape], batch: Batch) -> Self:
        is_small = len(batch) * len(terms) <= _MOST_KEPT_VALUES
        return cls(shapes, terms.values(batch) if is_small else (terms, batch))

    def subset(self, positions: Indices) -> "Columns":
        shapes = [self.shapes[position] for position in positions]
        effects = self.design_effects and tuple(self.design_effects[it] for it in positions)
        if isinstance(self.values, tuple):
            found = Columns.of(self.values[0].subset(positions), shapes, self.values[1])
            return replace(found, design_effects=effects)
        return Columns(shapes, self.values.take(positions, axis=1), effects)

    def between(self, first: list[Column], last: list[Column], dtype: DTypeLike) -> "Columns":
        """These columns with more in front and behind, all in one matrix of this type."""
        assert not isinstance(self.values, tuple)
        parts = [*(it.values for it in first), *self.values.T, *(it.values for it in last)]
        values = np.empty((len(self.values), len(parts)), dtype)
        for rows in row_blocks(len(values), 16 * len(parts) + 1) if parts else ():
            values[rows] = np.transpose([it[rows] for it in parts])
        shapes = [*(it.shape for it in first), *self.shapes, *(it.shape for it in last)]
        effects = (*[1.0] * len(first), *self.design_effects, *[1.0] * len(last))
        return Columns(shapes, values, self.design_effects and effects)

    def within(self, rows: NDArray[np.bool_]) -> "Columns":
        """These columns, with each curve flat beyond its values in a fold's training rows."""
        if isinstance(self.values, tuple) or not self.shapes:
            return self
        are_curves = [not it.is_factor for it in self.shapes]
        return replace(self, values=np.where(are_curves, clipped(self.values, rows), self.values))

    def predict(self, model: AdditiveModel, rows: int) -> Floats:
        """The model's linear predictor in every row. A constant one takes no memory."""
        if not self.shapes:
            return np.broadcast_to(model.intercept, rows)
        return np.concatenate([model.predict(x) for _, x in self.blocks()])

    def blocks(self) -> Iterable[tuple[slice, NDArray[Any]]]:
        if isinstance(self.values, tuple):
            return self.values[0].blocks(self.values[1])
        return [(slice(None), self.values)]


def bin_codes(values: Floats) -> Indices:
    """Each of a few values, or else each quantile, has a bin. A missing value has the last."""
    present = values[~np.isnan(values)]
    starts = np.unique(present)
    if len(starts) > 3 * _BINS:
        starts = np.unique(np.quantile(present, np.arange(1, _BINS) / _BINS, method="lower"))
    return np.where(np.isnan(values), len(starts) + 1, np.searchsorted(starts, values))


def clipped(values: NDArray[Any], rows: NDArray[np.bool_]) -> NDArray[Any]:
    """Each column within its range in these rows. One that is missing there stays as it is."""
    where = rows.reshape(-1, *[1] * (values.ndim - 1))
    low, high = (it.reduce(values, where=where, initial=np.nan) for it in (np.fmin, np.fmax))
    return np.where(values < low, low, np.where(values > high, high, values))


def _centred_axes(shapes: list[Shape], means: list[Floats]) -> list[tuple[Floats, Floats]]:
    """Each shape's centred axes. One call serves all of a size, as it is mostly overhead."""
    alike: dict[tuple[int, bool], list[int]] = {}
    for term, shape in enumerate(shapes):
        alike.setdefault((shape.size, shape.is_factor), []).append(term)
    found: dict[int, tuple[Floats, Floats]] = {}
    for terms in alike.values():
        stacks = shapes[terms[0]].centred_axes(np.array([means[it] for it in terms]))
        found.update(zip(terms, zip(*stacks, strict=True), strict=True))
    return [found[term] for term in range(len(shapes))]


def _block_diagonal(blocks: list[Floats]) -> sparse.csr_array:
    """As SciPy's `block_diag`, which would take longer than a small fit's Gram matrix."""
    heights, widths = np.array([it.shape for it in blocks]).T
    lengths = np.repeat(widths, heights)
    starts, firsts = np.append(0, lengths.cumsum()), np.repeat(widths.cumsum() - widths, heights)
    columns = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
    values = np.concatenate([it.ravel() for it in blocks])
    return sparse.csr_array((values, columns, starts), (heights.sum(), widths.sum()))


class Basis:
    """Works in coordinates that are centred and make every penalty diagonal. The intercept is last.

    Attributes:
        means: Each term's weighted mean of its basis functions, over the rows that have it.
        to_splines: The map from these coordinates to spline coefficients.
    """

    def __init__(self, columns: Columns, weights: Floats) -> None:
        self.shapes = shapes = columns.shapes
        self._columns, self._rows, self._native = columns, len(weights), _native.Bases(shapes)
        if (size := self._native.width) > MAX_COEFFICIENTS:
            raise InputError(
                f"{len(shapes):,} terms need {size:,} coefficients, over the limit of "
                f"{MAX_COEFFICIENTS:,}; use fewer columns or splines"
            )
        _native.claim_memory(3 * size, 8 * size)
        self._last_gram: tuple[Floats, Floats] | None = None

        totals = self._totals(weights)
        parts = np.split(totals, np.cumsum([shape.size for shape in shapes], dtype=int))[:-1]
        self.means = [it / it.sum() if it.any() else it + 1 / len(it) for it in parts]
        self._axes = _centred_axes(shapes, self.means)
        self.to_splines = _block_diagonal([*(axes for axes, _ in self._axes), np.ones((1, 1))])
        self._from_splines = self.to_splines.T

    def penalties(
        self,
        shrink: bool,
        typical_weight: float,
        monotone: Container[int],
        proven: Sequence[int] = (),
    ) -> DiagonalPenalty:
        """Term `j`'s line has strength `2j`, its wiggles `2j + 1`, and the intercept the last.

        A monotone curve keeps its line unpenalised, as without one it could only be flat. A
        `proven` term has only a slight penalty, which keeps it finite.
        """
        owners, shapes = [], []
        for term, (shape, (_, roughness)) in enumerate(zip(self.shapes, self._axes, strict=True)):
            owners.append(2 * term + (roughness > 0))
            line = float(shrink and (term not in monotone or shape.size == 2))
            shapes.append(
                np.where(roughness > 0, roughness * (shrink or not shape.is_factor), line)
            )
        all_owners = np.concatenate([*owners, [2 * len(self.shapes)]]).astype(np.int64)
        is_proven = np.isin(all_owners // 2, proven)
        return DiagonalPenalty(
            all_owners,
            np.concatenate([*shapes, [0.0]]) * ~is_proven,
            np.where(is_proven, _PROVEN_RIDGE * typical_weight, 0.0),
            _RIDGE * typical_weight,
            np.append(np.repeat(effects, 2), 1.0)
            if (effects := self._columns.design_effects)
            else 1.0,
        )

    def rises(self, directions: dict[int, int], solution: Floats) -> Floats:
        """A row for each step between these terms' coefficients, which is positive if the step goes
        in the term's direction. A spline whose coefficients rise, rises."""
        starts = np.cumsum([0, *(axes.shape[1] for axes, _ in self._axes)])
        steps = [np.empty((0, len(solution)))]
        for term, sign in directions.items():
            axes, span = self._axes[term][0], slice(starts[term], starts[term + 1])
            at_high = self.shapes[term].at_high(axes @ solution[span])
            steps.append(np.zeros((len(axes) - 1, len(solution))))
            steps[-1][:, span] = (sign or np.copysign(1, at_high)) * np.diff(axes, axis=0)
        return np.vstack(steps)

    def predict(self, solution: Floats) -> Floats:
        """`B solution`, or that of each row of a matrix of solutions."""
        coefficients = self.to_splines @ solution.T
        if solution.ndim > 1:
            return np.hstack([coefficients.T @ design.T for _, design in self._designs()])
        out = np.full(self._rows, coefficients[-1])
        for rows, x in self._columns.blocks():
            out[rows] += self._native.sums(x, coefficients[:-1])
        return out

    def gram(self, weights: Floats) -> Floats:
        """`B' diag(weights) B`."""
        last = self._last_gram
        if last is None or (np.abs(weights - last[0]) > 1e-9 * last[0]).any():
            gram, scales = np.zeros((self._native.width + 1,) * 2), np.sqrt(weights)
            for block, x in self._columns.blocks():
                used = np.flatnonzero(scales[block])
                for rows in row_blocks(len(used), 8 * len(gram)):
                    design = self._native.design(x[used[rows]], scales[block][used[rows]])
                    gram += design.T @ design
            last = self._last_gram = weights, self._from_splines @ (self._from_splines @ gram).T
        return last[1]

    def grams(self, weights: Floats) -> Floats:
        """The Gram matrix under each row of `weights`. Rows of weight zero cost nothing."""
        _native.claim_memory(3 * len(weights), 8 * (self._native.width + 1) ** 2)
        grams = np.zeros((len(weights), *[self._native.width + 1] * 2))
        for rows, design in self._designs():
            for gram, own in zip(grams, weights[:, rows], strict=True):
                used = np.flatnonzero(own > 0)
                scaled = design.take(used, axis=0)
                scaled *= np.sqrt(own.take(used))[:, np.newaxis]
                gram += scaled.T @ scaled
        to_splines: Floats = self.to_splines.toarray()
        return to_splines.T @ grams @ to_splines

    def moments(self, values: Floats) -> Floats:
        """`B' values`, or that of each of their rows."""
        totals = (
            self._totals(values)
            if values.ndim == 1
            else sum(values[:, rows] @ design for rows, design in self._designs())
        )
        moments: Floats = (self._from_splines @ np.transpose(totals)).T
        return moments

    def _designs(self) -> Iterator[tuple[slice, Floats]]:
        """Blocks of rows with their basis functions, and a last column of ones."""
        for block, x in self._columns.blocks():
            for rows in row_blocks(len(x), 8 * (self._native.width + 1)):
                start, own = (block.start or 0) + rows.start, x[rows]
                yield slice(start, start + len(own)), self._native.design(own, np.ones(len(own)))

    def _totals(self, values: Floats) -> Floats:
        totals = np.zeros(self._native.width)
        for rows, x in self._columns.blocks():
            totals += self._native.totals(x, values[rows])
        return np.append(totals, values.sum())
