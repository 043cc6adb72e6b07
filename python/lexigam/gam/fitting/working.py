"""The working response: what the text score is fitted to by least squares, whatever the family."""

import numpy as np

from lexigam._arrays import Floats
from lexigam.gam.data.families import Family, Target
from lexigam.gam.fitting.amounts import amount_target
from lexigam.gam.fitting.training import Training


def working_targets(training: Training) -> list[Target]:
    """One for each component. None has units or an offset."""
    responses, weights = _responses(training)
    if not training.outcome.has_component_per_class:
        centred = responses - np.average(responses[0], weights=weights)
        responses = centred / (np.average(centred[0] ** 2, weights=weights) ** 0.5 or 1.0)
    no_offset, gaussian = np.zeros(len(weights)), Family("gaussian")
    return [Target(gaussian, y, weights, no_offset, repeats=training.repeats) for y in responses]


def _responses(training: Training) -> tuple[Floats, Floats]:
    y, weights, offset = training.responses, training.weights, training.inputs.offset
    name = training.family.name
    if training.outcome.has_component_per_class:
        return 2 * y - 1, weights
    if name in ("gaussian", "binomial"):
        return y - training.family.native.mean(training.targets()[0].starting_eta()), weights
    if name == "gamma":
        return np.log(y) - offset, weights
    if training.is_protected and name != "tweedie":
        y = amount_target(training).y[np.newaxis]
    exposure = np.exp(offset - offset.max())
    rates, weights = y / exposure, weights * exposure
    if name == "tweedie":
        return np.log1p(rates / np.median(rates[rates > 0])), weights
    return rates, weights
