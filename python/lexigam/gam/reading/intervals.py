"""Prediction intervals: from the held-out residuals, or else from the family."""

import numpy as np
from scipy import special, stats

from lexigam._arrays import Floats
from lexigam.errors import InputError
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.fitted import Fitted


def outcome_quantile(
    fitted: Fitted, eta: Floats, offset: Floats, errors: Floats, weights: Floats, level: float
) -> Floats:
    """The `level` quantile of each row's response."""
    if fitted.spread is None:
        return _family_quantile(fitted.components[0].stage3, eta, errors, weights, level)
    residuals = fitted.spread.residuals(eta - offset, level) / np.sqrt(weights)
    if fitted.family.name == "gaussian":
        return eta + residuals
    return np.exp(eta) * np.maximum(1 + residuals, 0)


def _family_quantile(
    model: AdditiveModel, eta: Floats, errors: Floats, weights: Floats, level: float
) -> Floats:
    """The `level` quantile of a new outcome whose linear predictor has these standard errors.

    The family's distribution is given the variance of the noise plus that of the estimated mean.
    """
    family, dispersion = model.family, model.scale**2 / weights
    mean = family.native.mean(eta)
    # The squared coefficient of variation of a log-normal mean.
    doubt = np.expm1(np.minimum(errors, 5) ** 2)
    quantile: Floats
    if family.name == "gaussian":
        quantile = mean + stats.t.ppf(level, max(model.n_rows - model.edf, 1)) * np.sqrt(
            dispersion + errors**2
        )
    elif family.name == "gamma":
        # Close to maximum likelihood. Pearson's estimate follows the few largest amounts.
        deviance = model.mean_deviance / weights
        dispersion = deviance * (6 + deviance) / (6 + 2 * deviance)
        shape = 1 / np.maximum(dispersion * (1 + doubt) + doubt, 1e-12)
        quantile = mean * stats.gamma.ppf(level, shape) / shape
    elif family.name == "tweedie":
        quantile = _tweedie_quantile(
            level, mean, dispersion + doubt * mean ** (2 - family.parameter), family.parameter
        )
    elif family.name == "binomial":
        raise InputError(
            "a class has no prediction interval; use predict_proba or confidence_intervals"
        )
    else:
        # A weighted row is the mean of that many counts.
        excess = doubt + (
            1 / (family.parameter * weights) if family.name == "negative_binomial" else 0
        )
        size = 1 / np.maximum(excess, 1e-9)
        quantile = stats.nbinom.ppf(level, size, size / (size + mean * weights)) / weights
    return quantile


def _tweedie_quantile(level: float, mean: Floats, dispersion: Floats, power: float) -> Floats:
    """By bisection on the distribution of a Poisson number of gamma claims."""
    rate = mean ** (2 - power) / (np.maximum(dispersion, 1e-12) * (2 - power))
    shape = (2 - power) / (power - 1)
    scale = mean / (rate * shape)
    # Sixty counts around the rate, spaced out where they would not cover its spread.
    spacing = np.maximum(1, np.sqrt(rate) / 5)
    counts = np.maximum(0, np.floor(rate - 30 * spacing)) + np.arange(60)[:, np.newaxis] * spacing
    chances = special.softmax(special.xlogy(counts, rate) - special.gammaln(counts + 1), axis=0)
    low, high = np.zeros_like(mean), mean / (1 - level)
    for _ in range(30):
        middle = (low + high) / 2
        below = np.where(counts > 0, special.gammainc(counts * shape, middle / scale), 1.0)
        is_enough = (chances * below).sum(axis=0) >= level
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return np.where(np.exp(-rate) >= level, 0.0, high)
