"""An outcome as the stages see it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.data.families import Family


@dataclass(frozen=True, eq=False)
class Target:
    """One outcome with its rows' weights and offsets.

    Attributes:
        weights: Zero for a row that is held out.
        repeats: How many rows hold as much evidence as one that is independent of the others.
            It multiplies the noise that smoothing assumes.
    """

    family: Family
    y: Floats
    weights: Floats
    offset: Floats
    estimates_theta: bool = False
    repeats: float = 1.0

    @property
    def native_family(self) -> Any:
        return self.family.native

    def among(self, rows: NDArray[np.bool_]) -> Self:
        """With the other rows held out."""
        return replace(self, weights=self.weights * rows)

    def has_events(self, rows: NDArray[np.bool_]) -> bool:
        """Whether these rows alone have a finite fit."""
        return self.family.has_events(self.y[rows])

    def deviance(self, eta: Floats) -> float:
        """The weighted sum over the rows."""
        return float((self.weights * self.native_family.deviance(self.y, eta)).sum())

    def pearson(self, eta: Floats) -> float:
        scores = self.native_family.score(self.y, eta)
        return float(
            (self.weights * scores**2 / np.maximum(self.family.information(eta), 1e-300)).sum()
        )

    def starting_eta(self) -> Floats:
        return self.family.starting_eta(self.y, self.weights, self.offset)

    def best_constant(self, known: Floats | float = 0.0) -> float:
        """The intercept of least deviance, beside the offset and any other `known` part."""
        return self.family.best_constant(self.y, self.weights, self.offset + known)

    def with_best_theta(self, eta: Floats) -> Self:
        """With the most likely theta, or thresholds, at these means, if those are estimated."""
        if not self.estimates_theta:
            return self
        return replace(self, family=self.family.likeliest(self.y, self.weights, eta))
