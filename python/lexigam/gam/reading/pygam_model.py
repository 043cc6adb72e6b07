"""The fitted model as a pyGAM model. All contact with pyGAM is here.

pyGAM has no REML, so its object is assembled from our fit, with penalties under which its own
`fit` finds the same coefficients.
"""

from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pygam
from pygam.distributions import BinomialDist, Distribution, GammaDist, PoissonDist
from pygam.links import LogitLink, LogLink
from pygam.terms import LinearTerm, SplineTerm, TermList
from scipy import sparse, special

from lexigam._arrays import Floats
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.families import Binomial, Gamma, NegativeBinomial, Ordinal, Poisson, Tweedie
from lexigam.gam.data.outcome import SoftmaxClasses
from lexigam.gam.model.additive import Smooth
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.explain import LEXICON
from lexigam.gam.terms.shape import Shape


class FlatSplineTerm(SplineTerm):  # type: ignore[misc]
    """A spline that stays level outside its training range, with knots as its `Shape` has them."""

    shape_: Shape

    def build_columns(self, X: Floats, verbose: bool = False) -> Any:
        low, high = self.edge_knots_
        inside = np.minimum(low + self.shape_.positions(X[:, [self.feature]]) * (high - low), high)
        return super().build_columns(np.broadcast_to(inside, X.shape), verbose=verbose)


@dataclass(frozen=True)
class DirectionPenalty:
    """The squared product of the coefficients with one vector."""

    direction: tuple[float, ...]

    def __call__(self, n: int, coef: Floats | None) -> sparse.csc_array:
        return sparse.csc_array(np.outer(self.direction, self.direction))


@dataclass(frozen=True)
class LevelPenalty:
    """The squared distances of a factor's coefficients from their weighted mean."""

    shares: tuple[float, ...]

    def __call__(self, n: int, coef: Floats | None) -> sparse.csc_array:
        centring = np.eye(n) - np.array(self.shares)
        return sparse.csc_array(centring.T @ centring)


class SafeLogitLink(LogitLink):  # type: ignore[misc]
    """The logit link, without the overflow of pyGAM's own for a large linear predictor."""

    def mu(self, lp: Floats, dist: Any) -> Any:
        return special.expit(lp)


class LimitedLogLink(LogLink):  # type: ignore[misc]
    """A log link whose mean never exceeds the largest amount of training."""

    def __init__(self, ceiling: float | None) -> None:
        super().__init__()
        self.ceiling = np.inf if ceiling is None else ceiling

    def mu(self, lp: Floats, dist: Any) -> Any:
        return np.exp(np.minimum(lp, self.ceiling))


class CountOrAmountDist(Distribution):  # type: ignore[misc]
    """The Tweedie or negative binomial distribution, which pyGAM lacks."""

    def __init__(self, family: Tweedie | NegativeBinomial) -> None:
        self.family = family
        super().__init__(name=family.name, scale=1.0 if family.has_unit_scale else None)

    def V(self, mu: Floats, weights: Floats | float = 1.0) -> Floats:
        return mu**2 / self.family.information(np.log(mu)) / weights

    def deviance(
        self, y: Floats, mu: Floats, scaled: bool = True, weights: Floats | float = 1.0
    ) -> Floats:
        deviance = weights * self.family.native.deviance(np.asarray(y, float), np.log(mu))
        return deviance / self.scale**2 if scaled else deviance

    def log_pdf(self, y: Floats, mu: Floats, weights: Floats | float = 1.0) -> Floats:
        """Up to a term that does not depend on the mean."""
        return -self.deviance(y, mu, weights=weights) / 2

    def sample(self, mu: Floats) -> Any:
        return self.family.sample(mu, self.scale**2, np.random.default_rng())


class _WithoutPValues:
    """Hides pyGAM's p-values, none of which is valid after selection."""

    terms: TermList
    statistics_: dict[str, Any]

    def _estimate_p_values(self) -> list[float]:
        # pyGAM's `fit` asks for them. Its own can fail to converge on a factor of many levels.
        return [np.nan] * len(self.terms)

    def summary(self) -> None:
        """Print each term's effective degrees of freedom."""
        statistics = self.statistics_
        print(
            f"{statistics['n_samples']} rows, {statistics['edof']:.1f} effective degrees of "
            f"freedom, scale {statistics['scale']:.4g}"
        )
        for name, edf in zip(statistics["term_names"], statistics["term_edof"], strict=True):
            print(f"{edf:8.2f}  {name}")


class SelectedGAM(_WithoutPValues, pygam.GAM):  # type: ignore[misc]
    """A `GAM` whose terms were chosen on the data that it was fitted to."""


class SelectedLinearGAM(_WithoutPValues, pygam.LinearGAM):  # type: ignore[misc]
    """A `LinearGAM` whose terms were chosen on the data that it was fitted to."""


@cache
def _blank_term(size: int, degree: int) -> FlatSplineTerm:
    return FlatSplineTerm(0, n_splines=size, spline_order=degree)


def _term(feature: int, smooth: Smooth, rows: int) -> FlatSplineTerm:
    shape, means = smooth.shape, np.array(smooth.means)
    if shape.is_factor:
        penalties: list[Any] = [LevelPenalty(tuple(smooth.means))]
        weights = [smooth.roughness_penalty]
    else:
        line = shape.centred_axes(means)[0][:, 0]
        penalties = ["derivative", DirectionPenalty(tuple((line - line.sum() * means).tolist()))]
        weights = [smooth.roughness_penalty, smooth.line_penalty]
    # Copied, as pyGAM's constructor would take most of the time of building a model.
    term = copy(_blank_term(shape.size, 0 if shape.is_factor else min(3, shape.size - 1)))
    term.feature, term.shape_ = feature, shape
    term.edge_knots_ = np.array([shape.low, shape.high])
    # Adding a constant to the curve changes none of the penalties above. One more centres it.
    term.penalties = [*penalties, DirectionPenalty(tuple(smooth.means))]
    term.lam = [*weights, float(rows)]
    return term


def to_pygam(fitted: Fitted, index: int) -> pygam.GAM:
    """One component as a pyGAM model, over the matrix of `Fitted.features`."""
    if isinstance(fitted.family, Ordinal):
        raise InputError("pyGAM has no ordinal family, so this model has no gam_")
    if pairs := [it.name for it in fitted.components[index].pairs]:
        warn(
            f"gam_ has no term for an interaction, so it takes {', '.join(pairs)} as part of the "
            "last column of features",
            stacklevel=3,
        )
    component, names = fitted.components[index], [term.name for term in fitted.chosen]
    model, features = component.stage3, fitted.positions(component).tolist()
    terms: list[Any] = [
        _term(*it, model.n_rows) for it in zip(features, model.smooths, strict=True)
    ]
    coefficients, covariance = model.coefficients.copy(), model.covariance.copy()
    edf = [smooth.edf for smooth in model.smooths]
    if fitted.has_remainder:
        features.append(len(names) + index)
        names += ["(pairs)" if fitted.lexicon is None else LEXICON] * len(fitted.components)
        terms.append(LinearTerm(features[-1], lam=0))
        coefficients, edf = np.insert(coefficients, -1, 1), [*edf, 1.0]
        covariance = np.insert(np.insert(covariance, -1, 0, axis=0), -1, 0, axis=1)
    term_list = TermList(*terms) if terms else None
    # A softmax is a log-linear model of each class, scaled to add up to one.
    family: Any = Poisson() if isinstance(fitted.outcome, SoftmaxClasses) else model.family
    if family.link == "identity":
        gam = SelectedLinearGAM(term_list)
    else:
        own = {Binomial: BinomialDist, Poisson: PoissonDist, Gamma: GammaDist}.get(type(family))
        gam = SelectedGAM(
            term_list,
            distribution=own() if own else CountOrAmountDist(family),
            link=SafeLogitLink() if family.link == "logit" else LimitedLogLink(component.ceiling),
        )
    gam._validate_params()
    gam._validate_data_dep_params(np.zeros((1, len(names))))
    gam.coef_ = coefficients
    gam.distribution.scale = model.scale
    gam.statistics_ = {
        "n_samples": model.n_rows,
        "m_features": len(names),
        "edof": model.edf,
        "scale": model.scale,
        "cov": covariance,
        "term_names": [names[feature] for feature in features],
        "term_edof": edf,
    }
    return gam
