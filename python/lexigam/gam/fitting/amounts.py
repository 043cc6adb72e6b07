"""What keeps a model of amounts or counts safe from a few extreme rows.

It is fitted to capped amounts, and then loaded to give the real total.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lexigam._arrays import Floats
from lexigam._warn import warn
from lexigam.gam.data.families import Family, Target
from lexigam.gam.fitting.smoothing import Smoothed
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.kinds import Covariate, Number

_TAIL_SHARE, _TAIL_SHARE_OF_POSITIVE = 0.005, 0.05
_HEAVY_EXCESS = 0.05
"""A tail is capped only if that takes this share of the total."""
_TIMES_EXPECTED = 5
"""An amount within this factor of its prediction is no outlier, however large it is."""
_EVEN_SHARE = 0.4
"""The share of the loading that all rows bear alike, as a large loss can strike any."""
_RISKIEST = 0.98
"""Above this quantile of the rates, the loading grows no further."""
_MOST_EXTREME_ROWS, _FEWEST_FLAGGED, _MOST_GIANTS = 20, 3, 10


def protected(training: Training, covariates: list[Covariate], cap: float | str | None) -> Training:
    """With a stated cap applied, any giants cut down, and the numbers' extremes drawn in."""
    amounts = training.outcome.actual(training.responses)[0]
    if cap == "auto":
        limit = _below_giants(training, amounts)
    else:
        limit = np.inf if cap is None else float(cap)
    responses = np.minimum(
        training.responses, np.log(limit) if training.outcome.is_logged else limit
    )
    numbers = training.inputs.numbers.copy()
    for source in (it.source for it in covariates if isinstance(it, Number)):
        numbers[:, source] = numbers[:, source].clip(*_inner_range(numbers[:, source]))
    inputs = replace(training.inputs, numbers=numbers)
    return replace(
        training, inputs=inputs, responses=responses, is_protected=True, caps_tail=cap == "auto"
    )


def _inner_range(values: Floats) -> tuple[float, float]:
    """Without the extreme rows, unless those are all that differ, as with a rare flag."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _MOST_EXTREME_ROWS:
        return -np.inf, np.inf
    extreme = min(max(len(ordered) // 100, 1), _MOST_EXTREME_ROWS)
    low, high = ordered[extreme], ordered[-1 - extreme]
    if low == high:
        below, above = ordered[ordered < low], ordered[ordered > high]
        low = below[-1] if len(below) >= _FEWEST_FLAGGED else low
        high = above[0] if len(above) >= _FEWEST_FLAGGED else high
    return low, high


def _below_giants(training: Training, amounts: Floats) -> float:
    """The largest amount beside any that look like slips or placeholders."""
    order, weights = np.argsort(-amounts, kind="stable"), training.weights
    rates = (amounts / np.exp(training.inputs.offset - training.inputs.offset.max()))[order]
    one_in_100 = max(int(np.count_nonzero(amounts)) // 100, 1)
    for count in range(min(one_in_100, _MOST_GIANTS, len(order) - 1), 0, -1):
        giants, following = order[:count], amounts[order[count]]
        stand_apart = (
            amounts[giants[-1]] > 20 * following > 0
            and rates[:count].min() > 20 * rates[count:].max()
        )
        if stand_apart and weights[giants] @ amounts[giants] > weights @ amounts / 2:
            rows = ", ".join(map(str, training.rows[giants]))
            warn(
                f"{'rows' if count > 1 else 'row'} {rows} (counting from 0) held up to "
                f"{amounts.max():,.0f}, over half of the total and 20 times the next, and "
                f"{following:,.2f} is used instead; correct that, or set cap= to a number, or to "
                "None to keep it",
                stacklevel=5,
            )
            return float(following)
    return np.inf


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
    return _highest(training.outcome.actual(training.responses)[0], training.inputs.offset)


def _highest(amounts: Floats, offset: Floats) -> float:
    return float((np.log(amounts[amounts > 0]) - offset[amounts > 0]).max())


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
    if (excess := target.weights @ (amounts - target.y)) > 0:
        # Large losses come mostly from risky rows, so the loading grows with the rate. The curves
        # are fitted to the loaded means, and so stay additive.
        rates = target.native_family.mean(smoothed.eta - target.offset)
        rates = np.minimum(rates, np.quantile(rates[target.weights > 0], _RISKIEST))
        means = target.native_family.mean(smoothed.eta)
        shares = _EVEN_SHARE + (1 - _EVEN_SHARE) * rates / np.average(
            rates, weights=target.weights * means
        )
        loadings = shares * excess / (target.weights @ means)
        loaded = fit(replace(target, y=means * (1 + loadings), estimates_theta=False))
        model = replace(smoothed.model, coefficients=loaded.model.coefficients)
        smoothed = smoothed._replace(model=model, eta=loaded.eta)
    load = loading(target, smoothed.eta)
    return smoothed._replace(model=smoothed.model.shifted(load), eta=smoothed.eta + load)


def with_typical_noise(target: Target, eta: Floats) -> Target:
    """Smoothing then goes by the deviance of these residuals.

    A count family assumes a noise that real counts often exceed. Pearson's measure follows the few
    largest amounts, and would iron out real bends.
    """
    deviance, rows = target.deviance(eta), np.count_nonzero(target.weights)
    if target.family.has_unit_scale:
        return replace(target, repeats=target.repeats * max(deviance / rows, 1.0))
    ratio = deviance / max(target.pearson(eta), 1e-300)
    return replace(target, repeats=target.repeats * float(np.clip(ratio, 0.3, 1)))


def loading(target: Target, eta: Floats) -> float:
    """What to add to these linear predictors so that, under the ceiling, they give the total."""
    assert target.uncapped is not None
    total = max(float(target.weights @ target.uncapped), 1e-300)
    means = target.native_family.mean(eta)
    most, factor = np.exp(_highest(target.uncapped, target.offset) + target.offset), 1.0
    for _ in range(50):
        shortfall = total / float(target.weights @ np.minimum(factor * means, most))
        factor *= shortfall
        if abs(shortfall - 1) < 1e-10:
            break
    return float(np.log(factor))
