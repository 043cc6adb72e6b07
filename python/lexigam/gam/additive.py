"""The final model: an intercept and a centred spline for each column."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.errors import InputError

_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class Smooth:
    """One column's spline.

    Attributes:
        low, high: The training range; the curve is flat outside it.
        means: The training mean of each basis function, against which the curve is centred.
        roughness_penalty: The weight of the squared second differences of the coefficients.
        line_penalty: The weight of the curve's straight-line part.
        edf: Effective degrees of freedom.
    """

    low: float
    high: float
    means: list[float]
    roughness_penalty: float
    line_penalty: float
    edf: float


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Stage 3's result.

    Attributes:
        smooths: One for each selected column.
        coefficients: Each smooth's in turn, and the intercept last.
        covariance: The coefficients' Bayesian covariance.
        scale: The residual standard deviation of the real target.
        n_rows: The number of training rows.
        preconditioned: Whether it was fitted to stage 1's means rather than to the target.
    """

    smooths: list[Smooth]
    coefficients: Floats
    covariance: Floats
    scale: float
    n_rows: int
    preconditioned: bool

    def __post_init__(self) -> None:
        size = self._bases().width + 1
        if self.coefficients.shape != (size,) or self.covariance.shape != (size, size):
            raise InputError("the coefficients do not match the smooths")

    @property
    def intercept(self) -> float:
        return float(self.coefficients[-1])

    @property
    def edf(self) -> float:
        return 1 + sum(smooth.edf for smooth in self.smooths)

    def effects(self, x: NDArray[Any]) -> Floats:
        """Each column's curve at its values. A missing value gets zero, the curve's average."""
        return self._bases().effects(
            np.ascontiguousarray(x, np.float64), self.coefficients[:-1].tolist()
        )

    def predict(self, x: NDArray[Any]) -> Floats:
        out = np.full(len(x), self.intercept)
        for rows in row_blocks(*x.shape):
            out[rows] += self.effects(x[rows]).sum(axis=1)
        return out

    def _bases(self) -> _native.Bases:
        return _native.Bases([(it.low, it.high, len(it.means)) for it in self.smooths])

    def to_json(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The settings, and the arrays to store beside them."""
        settings = vars(self) | {"smooths": [asdict(smooth) for smooth in self.smooths]}
        return settings, {name: settings.pop(name) for name in ("coefficients", "covariance")}

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: _native.ModelFile) -> Self:
        arrays = {name: file.array(name) for name in ("coefficients", "covariance")}
        return cls(**saved | arrays | {"smooths": [Smooth(**it) for it in saved["smooths"]]})


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows whose work arrays stay small."""
    step = max(256, _BLOCK_VALUES // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
