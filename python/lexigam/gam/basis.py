"""The chosen columns' bases over the training rows, summed a block of rows at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import blas

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.gam.additive import Shape
from lexigam.gam.reml import Penalties, mirrored
from lexigam.gam.variables import Inputs, Variables, row_blocks

_MOST_KEPT_VALUES = 1 << 27
"""Beyond this the columns are computed again for each pass over the rows."""
_RIDGE = float(np.sqrt(np.finfo(float).eps))
"""Keeps collinear unpenalised terms solvable; pyGAM adds the same."""


def centred_axes(shape: Shape, means: Floats) -> tuple[Floats, Floats]:
    """Orthonormal coefficient vectors whose curves average zero, and the roughness of each.

    A spline's first is the straight line. A factor's are all equally rough.
    """
    centred = np.linalg.qr(means[:, np.newaxis], mode="complete")[0][:, 1:]
    if shape.is_factor:
        return centred, np.ones(shape.size - 1)
    differences = np.diff(centred, 2, axis=0)
    roughness, rotation = np.linalg.eigh(differences.T @ differences)
    roughness[0] = 0.0
    return centred @ rotation, roughness


class Basis:
    """Works in coordinates that are centred and make every penalty diagonal. The intercept is last.

    Attributes:
        means: Each term's weighted mean of its basis functions, over the rows that have it.
        to_splines: The map from these coordinates to spline coefficients.
    """

    def __init__(
        self, variables: Variables, shapes: list[Shape], inputs: Inputs, weights: Floats
    ) -> None:
        self.shapes = shapes
        self._variables, self._inputs = variables, inputs
        self._native = _native.Bases(shapes)
        is_small = len(inputs) * len(shapes) <= _MOST_KEPT_VALUES
        self._kept = list(variables.blocks(inputs)) if is_small else None
        self._last_gram: tuple[Floats, Floats] | None = None

        totals = self._totals(weights)
        parts = np.split(totals, np.cumsum([shape.size for shape in shapes], dtype=int))[:-1]
        self.means = [part / part.sum() for part in parts]
        self._axes = [centred_axes(*term) for term in zip(shapes, self.means, strict=True)]
        self.to_splines = sparse.block_diag(
            [*(axes for axes, _ in self._axes), [[1.0]]], format="csr"
        )

    def penalties(self, shrink: bool, typical_weight: float) -> Penalties:
        """Term `j`'s line has weight `2j` and its wiggles `2j + 1`; the intercept has the last."""
        owners, shapes = [], []
        for term, (shape, (_, roughness)) in enumerate(zip(self.shapes, self._axes, strict=True)):
            owners.append(2 * term + (roughness > 0))
            shapes.append(
                np.where(roughness > 0, roughness * (shrink or not shape.is_factor), float(shrink))
            )
        all_owners = np.concatenate([*owners, [2 * len(self.shapes)]]).astype(np.int64)
        return Penalties(all_owners, np.concatenate([*shapes, [0.0]]), _RIDGE * typical_weight)

    def predict(self, solution: Floats) -> Floats:
        coefficients = self.to_splines @ solution
        out = np.full(len(self._inputs), coefficients[-1])
        for rows, x in self._blocks():
            out[rows] += self._native.sums(x, coefficients[:-1])
        return out

    def gram(self, weights: Floats) -> Floats:
        """`B' diag(weights) B`."""
        if self._last_gram is None or not np.allclose(
            weights, self._last_gram[0], rtol=1e-9, atol=0
        ):
            upper = np.zeros((self._native.width + 1,) * 2, order="F")
            scales = np.sqrt(weights)
            for block, x in self._blocks():
                for rows in row_blocks(len(x), len(upper)):
                    design = self._native.design(x[rows], scales[block][rows])
                    upper = blas.dsyrk(1.0, design.T, beta=1.0, c=upper, overwrite_c=True)
            self._last_gram = weights, self.to_splines.T @ (self.to_splines.T @ mirrored(upper)).T
        return self._last_gram[1]

    def moments(self, values: Floats) -> Floats:
        """`B' values`."""
        moments: Floats = self.to_splines.T @ self._totals(values)
        return moments

    def _totals(self, values: Floats) -> Floats:
        totals = np.zeros(self._native.width)
        for rows, x in self._blocks():
            totals += self._native.totals(x, values[rows])
        return np.append(totals, values.sum())

    def _blocks(self) -> Iterable[tuple[slice, NDArray[Any]]]:
        return self._variables.blocks(self._inputs) if self._kept is None else self._kept
