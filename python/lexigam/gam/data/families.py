"""A target's distribution, and the target as the stages see it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._arrays import Floats
from lexigam.errors import InputError
from lexigam.gam.data.frames import refuse_rows

CLASS_FAMILIES = ("binomial", "multinomial")
FAMILIES = ("gaussian", *CLASS_FAMILIES, "poisson", "gamma", "tweedie", "negative_binomial")
_THETA_RANGE = (1e-3, 1e6)


@dataclass(frozen=True)
class Family:
    """A distribution with its link: identity for gaussian, logit for binomial, else log.

    Attributes:
        name: Any of `FAMILIES` but multinomial, which is a binomial for each class.
        parameter: Tweedie's power, or the negative binomial's theta.
    """

    name: str
    parameter: float = 0.0

    @property
    def native(self) -> _native.Family:
        return _native.Family(self.name, self.parameter)

    @property
    def has_unit_scale(self) -> bool:
        return self.name in ("binomial", "poisson", "negative_binomial")

    def information(self, eta: Floats) -> Floats:
        """The expected curvature of the loss."""
        return self.native.curvature(self.native.mean(eta), eta)


@dataclass(frozen=True, eq=False)
class Target:
    """One outcome with its rows' weights and offsets.

    Attributes:
        weights: Zero for a row that is held out.
        repeats: How many rows hold as much evidence as one that is independent of the others.
            It multiplies the noise that smoothing assumes.
        uncapped: The amounts whose total the fit must give, if any. `y` may be capped.
    """

    family: Family
    y: Floats
    weights: Floats
    offset: Floats
    estimates_theta: bool = False
    repeats: float = 1.0
    uncapped: Floats | None = None

    @property
    def is_capped(self) -> bool:
        return self.uncapped is not None and bool((self.y < self.uncapped).any())

    @property
    def native_family(self) -> _native.Family:
        return self.family.native

    def has_events(self, rows: NDArray[np.bool_]) -> bool:
        """Whether these rows alone have a finite fit."""
        y, name = self.y[rows], self.family.name
        return name == "gaussian" or bool(y.any() and not (name == "binomial" and y.all()))

    def deviance(self, eta: Floats) -> float:
        """The weighted sum over the rows."""
        return float((self.weights * self.native_family.deviance(self.y, eta)).sum())

    def pearson(self, eta: Floats) -> float:
        scores = self.native_family.score(self.y, eta)
        return float(
            (self.weights * scores**2 / np.maximum(self.family.information(eta), 1e-300)).sum()
        )

    def starting_eta(self) -> Floats:
        """A constant, above the offset, that is close to the best one."""
        mean = np.array([np.average(self.y, weights=self.weights)])
        return (
            self.offset
            - np.average(self.offset, weights=self.weights)
            + self.native_family.link(mean)
        )

    def with_best_theta(self, eta: Floats) -> Self:
        """With the most likely theta at these means, if it is to be estimated."""
        if not self.estimates_theta:
            return self
        from scipy.optimize import minimize_scalar
        from scipy.special import gammaln

        y, mean = self.y, self.native_family.mean(eta)

        def surprise(log_theta: float) -> float:
            theta = np.exp(log_theta)
            rows = (
                gammaln(y + theta)
                - gammaln(theta)
                - theta * np.log1p(mean / theta)
                - y * np.log(mean + theta)
            )
            return -float((self.weights * rows).sum())

        best = minimize_scalar(surprise, bounds=np.log(_THETA_RANGE), options={"xatol": 1e-4})
        return replace(self, family=Family(self.family.name, float(np.exp(best.x))))


def family_from(name: Any, power: Any, theta: Any) -> Family:
    """The family that an estimator's parameters ask for."""
    name = _checks.one_of("family", name, FAMILIES)
    if name == "tweedie":
        return Family(name, _checks.number("power", power, 1.01, 1.99))
    if name == "negative_binomial":
        return Family(name, 1.0 if theta is None else _checks.number("theta", theta, *_THETA_RANGE))
    return Family("binomial" if name in CLASS_FAMILIES else name)


def check_range(family: Family, y: Floats) -> None:
    if family.name == "gamma":
        refuse_rows(
            y <= 0,
            "the target is 0 or less, which gamma does not allow,",
            "drop those rows, or use the tweedie family for zeros",
        )
    elif family.name != "gaussian":
        refuse_rows(
            y < 0,
            f"the target is negative, which {family.name} does not allow,",
            "drop or correct those rows",
        )


def check_not_all_zero(family: Family, y: Floats) -> None:
    if family.name != "gaussian" and not y.any():
        raise InputError(
            f"the target is 0 in every row, so a {family.name} model has no finite fit"
        )


def has_log_link(name: Any) -> bool:
    return name not in ("gaussian", *CLASS_FAMILIES)
