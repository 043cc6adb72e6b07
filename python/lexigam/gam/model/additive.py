"""The final model: an intercept and a centred curve for each chosen column."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.families import Family, named_family
from lexigam.gam.data.rows import row_blocks
from lexigam.gam.terms.shape import Shape


@dataclass(frozen=True)
class Smooth:
    """One column's curve.

    Attributes:
        shape: Its basis.
        means: The training mean of each basis function, against which the curve is centred.
        roughness_penalty: The weight of the coefficients' squared second differences, or of a
            factor's squared level effects.
        line_penalty: The weight of the curve's straight-line part.
        edf: Effective degrees of freedom.
    """

    shape: Shape
    means: list[float]
    roughness_penalty: float
    line_penalty: float
    edf: float


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Stage 3's result, on the scale of the family's link.

    Attributes:
        family: With theta as estimated.
        smooths: One for each chosen column.
        coefficients: Each smooth's in turn, and the intercept last.
        covariance: The coefficients' Bayesian covariance.
        scale: The square root of the real target's dispersion.
        mean_deviance: The training deviance over the residual degrees of freedom.
        n_rows: The number of training rows.
        preconditioned: Whether it was fitted to stage 1's means rather than to the target.
    """

    family: Family
    smooths: list[Smooth]
    coefficients: Floats
    covariance: Floats
    scale: float
    mean_deviance: float
    n_rows: int
    preconditioned: bool

    def __post_init__(self) -> None:
        size = self._bases.width + 1
        if self.coefficients.shape != (size,) or self.covariance.shape != (size, size):
            raise InputError("the coefficients do not match the smooths")

    @property
    def intercept(self) -> float:
        """The linear predictor when every term has its average effect."""
        return float(self.coefficients[-1])

    @property
    def edf(self) -> float:
        """The effective degrees of freedom, intercept included."""
        return 1 + sum(smooth.edf for smooth in self.smooths)

    def effects(self, x: NDArray[Any]) -> Floats:
        """Each column's curve at its values. A missing value gets zero, the curve's average."""
        return self._bases.effects(np.ascontiguousarray(x), self.coefficients[:-1])

    def predict(self, x: NDArray[Any]) -> Floats:
        if not self.smooths:
            return np.full(len(x), self.intercept)
        return self.intercept + self._bases.sums(np.ascontiguousarray(x), self.coefficients[:-1])

    def standard_errors(self, x: NDArray[Any]) -> Floats:
        """The standard error of each row's linear predictor."""
        bases, errors = self._bases, np.empty(len(x))
        for rows in row_blocks(len(x), len(self.coefficients)):
            errors[rows] = _spread(
                bases.design(np.ascontiguousarray(x[rows]), np.ones(len(x[rows]))), self.covariance
            )
        return errors

    def effect(self, term: int, values: NDArray[Any]) -> Floats:
        """One smooth's curve at these values."""
        bases = _native.Bases([self.smooths[term].shape])
        return bases.sums(
            np.ascontiguousarray(values)[:, np.newaxis], self.coefficients[self._span(term)]
        )

    def curve(self, term: int, values: Floats) -> tuple[Floats, Floats]:
        """One smooth's effect at these values, and its standard error."""
        span, bases = self._span(term), _native.Bases([self.smooths[term].shape])
        design = bases.design(values.reshape(-1, 1), np.ones(len(values)))[:, :-1]
        return design @ self.coefficients[span], _spread(design, self.covariance[span, span])

    def part(self, terms: Indices) -> Self:
        """The model with only these smooths and the intercept."""
        every = np.arange(len(self.coefficients))
        kept = np.concatenate([*(every[self._span(term)] for term in terms), every[-1:]])
        return replace(
            self,
            smooths=[self.smooths[term] for term in terms],
            coefficients=self.coefficients[kept],
            covariance=self.covariance[np.ix_(kept, kept)],
        )

    def scaled(self, factor: float) -> Self:
        return replace(
            self, coefficients=factor * self.coefficients, covariance=factor**2 * self.covariance
        )

    def shifted(self, constant: float) -> Self:
        return replace(
            self, coefficients=np.append(self.coefficients[:-1], self.intercept + constant)
        )

    def recentred(self, term: int, average: float) -> Self:
        """The same predictions, with a smooth's average moved into the intercept."""
        model = self.shifted(average)
        model.coefficients[self._span(term)] -= average
        return model

    def beside(self, other: Self) -> Self:
        """`other` with this model's smooths in front of its own."""
        count = len(self.coefficients) - 1
        covariance = np.pad(other.covariance, (count, 0))
        covariance[:count, :count] = self.covariance[:count, :count]
        coefficients = np.append(self.coefficients[:count], other.coefficients)
        return replace(
            other,
            smooths=self.smooths + other.smooths,
            coefficients=coefficients,
            covariance=covariance,
        )

    def _span(self, term: int) -> slice:
        start = sum(smooth.shape.size for smooth in self.smooths[:term])
        return slice(start, start + self.smooths[term].shape.size)

    @cached_property
    def _bases(self) -> _native.Bases:
        return _native.Bases([smooth.shape for smooth in self.smooths])

    def __getstate__(self) -> dict[str, Any]:
        return {it.name: getattr(self, it.name) for it in fields(self)}

    def to_json(self, prefix: str) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The settings, and the arrays to store beside them."""
        settings: dict[str, Any] = self.__getstate__() | {
            "family": self.family.to_json(),
            "smooths": [vars(it) for it in self.smooths],
        }
        return settings, {prefix + name: settings.pop(name) for name in _ARRAYS}

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: _native.ModelFile, prefix: str) -> Self:
        smooths = [Smooth(**it | {"shape": Shape(*it["shape"])}) for it in saved["smooths"]]
        arrays: dict[str, Any] = {name: file.array(prefix + name) for name in _ARRAYS}
        return cls(
            **{**saved, **arrays, "family": named_family(**saved["family"]), "smooths": smooths}
        )


_ARRAYS = ("coefficients", "covariance")


def _spread(design: Floats, covariance: Floats) -> Floats:
    variances: Floats = np.einsum("ij,ij->i", design @ covariance, design)
    return np.sqrt(np.maximum(variances, 0))
