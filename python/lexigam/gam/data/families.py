"""The distributions of an outcome. Each owns its link, range, working response and quantiles."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from lexigam import _checks, _native
from lexigam._arrays import Floats
from lexigam.errors import InputError
from lexigam.gam.data.frames import refuse_rows
from lexigam.gam.data.ordinal import CumulativeLogit

CLASS_FAMILIES = ("binomial", "multinomial", "ordinal")
_THETA_RANGE = (1e-3, 1e6)


@dataclass(frozen=True, eq=False)
class Predictive:
    """What the distribution of some new outcomes depends on.

    Attributes:
        errors: The standard error of each linear predictor.
        scale, mean_deviance, residual_df: Of the model.
    """

    eta: Floats
    errors: Floats
    weights: Floats
    scale: float
    mean_deviance: float
    residual_df: float

    @property
    def dispersion(self) -> Floats:
        return self.scale**2 / self.weights

    @property
    def relative_variance(self) -> Floats:
        """The squared coefficient of variation of a log-normal mean."""
        return np.expm1(np.minimum(self.errors, 5) ** 2)


@dataclass(frozen=True)
class Family(ABC):
    """A distribution with its link. The deviance and its derivatives are the native family's.

    Attributes:
        parameter: Tweedie's power, or the negative binomial's theta.
    """

    parameter: float = 0.0
    name: ClassVar[str]
    link: ClassVar[Literal["identity", "logit", "log"]] = "log"
    measures: ClassVar[Literal["a number", "a class", "a count", "an amount"]]
    has_unit_scale: ClassVar[bool] = False

    @classmethod
    def asked(cls, power: Any, theta: Any) -> Self:
        """With the parameter that an estimator's arguments give it."""
        return cls()

    @property
    def title(self) -> str:
        return self.name

    @property
    def native(self) -> Any:
        return _native.Family(self.name, self.parameter)

    def information(self, eta: Floats) -> Floats:
        """The expected curvature of the loss."""
        return self.native.curvature(self.native.mean(eta), eta)

    def check_range(self, y: Floats) -> None:
        problem = f"the target is negative, which {self.name} does not allow,"
        refuse_rows(y < 0, problem, "drop or correct those rows")

    def has_events(self, y: Floats) -> bool:
        """Whether these outcomes have a finite fit."""
        return bool(y.any())

    def starting_eta(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """A constant above the offset, which is the best one if the offset does not vary."""
        mean = np.array([np.average(y, weights=weights)])
        return offset - np.average(offset, weights=weights) + self.native.link(mean)

    def best_constant(self, y: Floats, weights: Floats, offset: Floats) -> float:
        """The intercept of least deviance."""
        if self.link == "identity" or not np.ptp(offset):
            return float(self.starting_eta(y, weights, offset)[0] - offset[0])
        return self._newton(y, weights, offset)

    def _newton(self, y: Floats, weights: Floats, offset: Floats) -> float:
        eta, native = self.starting_eta(y, weights, offset), self.native
        for _ in range(100):
            slope, curvature = weights @ native.score(y, eta), weights @ native.curvature(y, eta)
            step = np.clip(slope / (curvature + 1e-300), -1, 1)
            eta += step
            if abs(step) < 1e-10:
                break
        return float(eta[0] - offset[0])

    def likeliest(self, y: Floats, weights: Floats, eta: Floats) -> Self:
        """With the parameter that suits these means best, if one can be estimated."""
        return self

    def working_response(
        self, y: Floats, capped: Floats, weights: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        """What least squares fits in place of `y`, free of the offset, and its weights."""
        return y - self.native.mean(self.starting_eta(y, weights, offset)), weights

    def residuals(self, y: Floats, eta: Floats, weights: Floats, offset: Floats) -> Floats | None:
        """Such that their spread gives prediction intervals; `None` if only the family does."""
        return None

    def outcome_at(self, eta: Floats, residuals: Floats) -> Floats:
        """The inverse of `residuals`."""
        return np.exp(eta) * np.maximum(1 + residuals, 0)

    @abstractmethod
    def quantile(self, level: float, rows: Predictive) -> Floats:
        """Of a new outcome, with the variance of the noise plus that of the estimated mean."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "parameter": self.parameter}


class Gaussian(Family):
    name, link, measures = "gaussian", "identity", "a number"

    def check_range(self, y: Floats) -> None:
        pass

    def has_events(self, y: Floats) -> bool:
        return True

    def residuals(self, y: Floats, eta: Floats, weights: Floats, offset: Floats) -> Floats:
        return y - eta

    def outcome_at(self, eta: Floats, residuals: Floats) -> Floats:
        return eta + residuals

    def quantile(self, level: float, rows: Predictive) -> Floats:
        from scipy.stats import t

        return rows.eta + t.ppf(level, rows.residual_df) * np.sqrt(rows.dispersion + rows.errors**2)


class Binomial(Family):
    name, link, measures, has_unit_scale = "binomial", "logit", "a class", True

    def has_events(self, y: Floats) -> bool:
        return bool(y.any() and not y.all())

    def quantile(self, level: float, rows: Predictive) -> Floats:
        raise InputError(
            "a class has no prediction interval; use predict_proba or confidence_intervals"
        )


@dataclass(frozen=True)
class Ordinal(Binomial):
    """Its thresholds are estimated beside the curves, as a negative binomial's theta is."""

    thresholds: tuple[float, ...] = ()
    name = "ordinal"

    @property
    def native(self) -> CumulativeLogit:
        return CumulativeLogit(self.thresholds)

    def information(self, eta: Floats) -> Floats:
        return self.native.information(eta)

    def has_events(self, y: Floats) -> bool:
        return bool(y.size and np.ptp(y))

    def best_constant(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return self._newton(y, weights, offset)

    def likeliest(self, y: Floats, weights: Floats, eta: Floats) -> Self:
        start = (
            self.native
            if self.thresholds
            else CumulativeLogit.of_shares(np.bincount(y.astype(np.int64), weights).astype(float))
        )
        return type(self)(thresholds=start.likeliest(y, weights, eta).thresholds)

    def working_response(
        self, y: Floats, capped: Floats, weights: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        family = self.likeliest(y, weights, offset)
        return y - family.native.mean(offset + family.best_constant(y, weights, offset)), weights

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"thresholds": self.thresholds}


class Poisson(Family):
    name, measures, has_unit_scale = "poisson", "a count", True

    @property
    def title(self) -> str:
        return "Poisson"

    @property
    def overdispersion(self) -> float:
        """The factor on the squared mean in the variance."""
        return 0.0

    def working_response(
        self, y: Floats, capped: Floats, weights: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        return _rates(capped, weights, offset)

    def quantile(self, level: float, rows: Predictive) -> Floats:
        from scipy.stats import nbinom

        # A weighted row is the mean of that many counts.
        size = 1 / np.maximum(rows.relative_variance + self.overdispersion / rows.weights, 1e-9)
        total = self.native.mean(rows.eta) * rows.weights
        return nbinom.ppf(level, size, size / (size + total)) / rows.weights


class NegativeBinomial(Poisson):
    name = "negative_binomial"

    @classmethod
    def asked(cls, power: Any, theta: Any) -> Self:
        return cls(1.0 if theta is None else _checks.number("theta", theta, *_THETA_RANGE))

    @property
    def title(self) -> str:
        return f"negative binomial with theta {float(f'{self.parameter:.3g}'):,.10g}"

    @property
    def overdispersion(self) -> float:
        return 1 / self.parameter

    def likeliest(self, y: Floats, weights: Floats, eta: Floats) -> Self:
        from scipy.optimize import minimize_scalar
        from scipy.special import gammaln

        mean = self.native.mean(eta)

        def negative_log_likelihood(log_theta: float) -> float:
            theta = np.exp(log_theta)
            rows = gammaln(y + theta) - gammaln(theta) - theta * np.log1p(mean / theta)
            return -float((weights * (rows - y * np.log(mean + theta))).sum())

        bounds, options = np.log(_THETA_RANGE), {"xatol": 1e-4}
        best = minimize_scalar(negative_log_likelihood, bounds=bounds, options=options)
        return type(self)(float(np.exp(best.x)))

    def sample(self, mean: Floats, dispersion: float, generator: np.random.Generator) -> Any:
        return generator.negative_binomial(self.parameter, self.parameter / (self.parameter + mean))


class Gamma(Family):
    name, measures = "gamma", "an amount"

    def check_range(self, y: Floats) -> None:
        problem = "the target is 0 or less, which gamma does not allow,"
        refuse_rows(y <= 0, problem, "drop those rows, or use the tweedie family for zeros")

    def working_response(
        self, y: Floats, capped: Floats, weights: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        return np.log(y) - offset, weights

    def residuals(self, y: Floats, eta: Floats, weights: Floats, offset: Floats) -> Floats | None:
        # A heavier row is less skewed too.
        return None if np.ptp(weights) else y / np.exp(eta) - 1

    def quantile(self, level: float, rows: Predictive) -> Floats:
        from scipy.stats import gamma

        # Close to maximum likelihood. Pearson's estimate follows the few largest amounts.
        deviance, of_mean = rows.mean_deviance / rows.weights, rows.relative_variance
        dispersion = deviance * (6 + deviance) / (6 + 2 * deviance)
        shape = 1 / np.maximum(dispersion * (1 + of_mean) + of_mean, 1e-12)
        return self.native.mean(rows.eta) * gamma.ppf(level, shape) / shape


class Tweedie(Family):
    """A Poisson number of gamma claims."""

    name, measures = "tweedie", "an amount"

    @classmethod
    def asked(cls, power: Any, theta: Any) -> Self:
        return cls(_checks.number("power", power, 1.01, 1.99))

    @property
    def title(self) -> str:
        return f"Tweedie with power {self.parameter:g}"

    def working_response(
        self, y: Floats, capped: Floats, weights: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        rates, weights = _rates(y, weights, offset)
        return np.log1p(rates / np.median(rates[rates > 0])), weights

    def residuals(self, y: Floats, eta: Floats, weights: Floats, offset: Floats) -> Floats | None:
        # The chance of a zero depends on exposure and weight.
        return None if np.ptp(weights) or np.ptp(offset) else y / np.exp(eta) - 1

    def quantile(self, level: float, rows: Predictive) -> Floats:
        """By bisection."""
        from scipy.special import gammainc, gammaln, softmax, xlogy

        mean = self.native.mean(rows.eta)
        dispersion = rows.dispersion + rows.relative_variance * mean ** (2 - self.parameter)
        rate, shape, scale = self._claims(mean, dispersion)
        # Sixty counts around the rate, spaced out where they would not cover its spread.
        step = np.maximum(1, np.sqrt(rate) / 5)
        counts = np.maximum(0, np.floor(rate - 30 * step)) + np.arange(60)[:, np.newaxis] * step
        chances = softmax(xlogy(counts, rate) - gammaln(counts + 1), axis=0)
        low, high = np.zeros_like(mean), mean / (1 - level)
        for _ in range(30):
            middle = (low + high) / 2
            below = np.where(counts > 0, gammainc(counts * shape, middle / scale), 1.0)
            is_enough = (chances * below).sum(axis=0) >= level
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return np.where(np.exp(-rate) >= level, 0.0, high)

    def sample(self, mean: Floats, dispersion: float, generator: np.random.Generator) -> Any:
        rate, shape, scale = self._claims(mean, dispersion)
        return generator.gamma(generator.poisson(rate) * shape, scale)

    def _claims(self, mean: Floats, dispersion: Floats | float) -> tuple[Floats, float, Floats]:
        """Their expected number, and the shape and the scale of each."""
        power = self.parameter
        rate = mean ** (2 - power) / (np.maximum(dispersion, 1e-12) * (2 - power))
        shape = (2 - power) / (power - 1)
        return rate, shape, mean / (rate * shape)


def _rates(y: Floats, weights: Floats, offset: Floats) -> tuple[Floats, Floats]:
    exposure = np.exp(offset - offset.max())
    return y / exposure, weights * exposure


_FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    # Three or more classes are a binomial for each.
    **dict.fromkeys(("binomial", "multinomial"), Binomial),
    **{it.name: it for it in (Ordinal, Poisson, Gamma, Tweedie, NegativeBinomial)},
}


def family_type(name: Any) -> type[Family]:
    return _FAMILIES[_checks.one_of("family", name, tuple(_FAMILIES))]


def named_family(name: str, parameter: float = 0.0, **more: list[float]) -> Family:
    return family_type(name)(parameter, **{key: tuple(it) for key, it in more.items()})
