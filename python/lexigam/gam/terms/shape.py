"""The basis of one term's curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats


class Shape(NamedTuple):
    """A basis: `size` splines over a range and flat outside it, or a factor's indicators.

    The knots are equally spaced on the scale on which the `anchors` are. There are two, the ends
    of the range, unless most rows crowd into a small part of it.
    """

    anchors: list[float]
    size: int
    is_factor: bool

    @property
    def low(self) -> float:
        return self.anchors[0]

    @property
    def high(self) -> float:
        return self.anchors[-1]

    def positions(self, values: NDArray[Any]) -> Floats:
        """Where values lie on that scale, from 0 to 1."""
        return np.interp(values, self.anchors, np.linspace(0, 1, len(self.anchors)))

    def grid(self, points: int) -> Floats:
        """Values equally spaced on that scale."""
        return np.interp(
            np.linspace(0, 1, points), np.linspace(0, 1, len(self.anchors)), self.anchors
        )

    def at_high(self, coefficients: Floats) -> float:
        return float(_native.Bases([self]).sums(np.array([[self.high]]), coefficients)[0])

    def centred_axes(self, means: Floats) -> tuple[Floats, Floats]:
        """Orthonormal coefficient vectors whose curves average zero, and the roughness of each.

        A spline's first is the straight line. A factor's are all equally rough. `means` may have a
        row for each of several bases of this size.
        """
        centred = np.linalg.qr(means[..., np.newaxis], mode="complete")[0][..., 1:]
        if self.is_factor:
            return centred, np.ones_like(means[..., 1:])
        differences = np.diff(centred, 2, axis=-2)
        roughness, rotation = np.linalg.eigh(differences.swapaxes(-1, -2) @ differences)
        roughness[..., 0] = 0.0
        return centred @ rotation, roughness
