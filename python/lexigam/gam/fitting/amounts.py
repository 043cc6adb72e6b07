"""What keeps a model of amounts or counts safe from a few extreme rows.

It is fitted to capped amounts, and then loaded to give the real total.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lexigam._arrays import Floats
from lexigam.errors import LexigamWarning
from lexigam.gam.data.families import Family, Target
from lexigam.gam.fitting.smoothing import Smoothed
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.kinds import Covariate, Number

_TAIL_SHARE, _TAIL_SHARE_OF_POSITIVE = 0.005, 0.05
_HEAVY_EXCESS = 0.05
"""A tail is capped only if that takes this share of the total."""
_TIMES_EXPECTED = 5
"""An amount within this factor of its prediction is no outlier, however large it is."""
_MOST_EXTREME_ROWS = 20


def protected(training: Training, covariates: list[Covariate], cap: float | str | None) -> Training:
    """With a stated cap applied, a lone giant cut down, and the numbers' extremes drawn in."""
    amounts = training.outcome.actual(training.responses)[0]
    if cap == "auto":
        limit = _below_giant(training, amounts)
    else:
        limit = np.inf if cap is None else float(cap)
    responses = np.minimum(
        training.responses, np.log(limit) if training.outcome.is_logged else limit
    )
    numbers = training.inputs.numbers.copy()
    for source in (it.source for it in covariates if isinstance(it, Number)):
        ordered = np.sort(numbers[~np.isnan(numbers[:, source]), source])
        extreme = min(max(len(ordered) // 100, 1), _MOST_EXTREME_ROWS)
        if len(ordered) >= 20:
            numbers[:, source] = numbers[:, source].clip(ordered[extreme], ordered[-1 - extreme])
    inputs = replace(training.inputs, numbers=numbers)
    return replace(
        training, inputs=inputs, responses=responses, is_protected=True, caps_tail=cap == "auto"
    )


def _below_giant(training: Training, amounts: Floats) -> float:
    """The second largest amount, if the largest looks like a slip or a placeholder."""
    row, weights = int(amounts.argmax()), training.weights
    second = np.delete(amounts, row).max(initial=0)
    rates = amounts / np.exp(training.inputs.offset - training.inputs.offset[row])
    is_giant = amounts[row] > 20 * max(second, np.delete(rates, row).max(initial=0)) > 0
    if not (is_giant and weights[row] * amounts[row] > weights @ amounts / 2):
        return np.inf
    warnings.warn(
        f"row {training.rows[row]} (counting from 0) has {amounts[row]:,.0f}, over half of the "
        f"total and 20 times the next, and is capped at the next, {second:,.2f}; correct it, or "
        "set cap= to a number, or to None to keep it",
        LexigamWarning,
        stacklevel=5,
    )
    return float(second)


def amount_target(training: Training) -> Target:
    """The amounts themselves, also of a model of their log, with a heavy tail capped."""
    amounts, (target,) = training.outcome.actual(training.responses)[0], training.targets()
    family = Family("gamma") if training.outcome.is_logged else target.family
    capped = amounts
    if training.caps_tail:
        share = min(_TAIL_SHARE, _TAIL_SHARE_OF_POSITIVE * np.mean(amounts > 0))
        exposure = np.exp(target.offset - target.offset.max())
        caps = np.quantile([amounts, amounts / exposure], 1 - share, axis=1)
        capped = np.minimum(amounts, np.maximum(caps[0], caps[1] * exposure))
    is_heavy = target.weights @ (amounts - capped) > _HEAVY_EXCESS * (target.weights @ amounts)
    return replace(target, family=family, y=capped if is_heavy else amounts, uncapped=amounts)


def ceiling(training: Training) -> float | None:
    """The log of the largest amount for an exposure of one, which no prediction may exceed."""
    if not training.is_protected:
        return None
    amounts = training.outcome.actual(training.responses)[0]
    return float((np.log(amounts[amounts > 0]) - training.inputs.offset[amounts > 0]).max())


def fit_loaded(fit: Callable[[Target], Smoothed], target: Target) -> Smoothed:
    """Fits again with the caps lifted from the amounts that were expected, and loads the result."""
    smoothed = fit(target)
    if (amounts := target.uncapped) is None:
        return smoothed
    for _ in range(2):
        expected = _TIMES_EXPECTED * target.native_family.mean(smoothed.eta)
        lifted = np.minimum(amounts, np.maximum(target.y, expected))
        if target.weights @ (lifted - target.y) <= 0.01 * (target.weights @ amounts):
            break
        target = replace(target, y=lifted)
        smoothed = fit(target)
    means = target.native_family.mean(smoothed.eta)
    load = float(np.log(max(target.weights @ amounts, 1e-300) / (target.weights @ means)))
    return smoothed._replace(model=smoothed.model.shifted(load), eta=smoothed.eta + load)
