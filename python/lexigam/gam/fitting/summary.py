"""Gathers, while the training rows are at hand, what is later said about them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.fitting.folds import TRAIN, Splits, when_held_out
from lexigam.gam.fitting.profiles import Common, common_cosines, profiles
from lexigam.gam.fitting.smoothing import fit_constant
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted, Validation
from lexigam.gam.model.spread import Spread
from lexigam.gam.reading.scores import Scored
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms

_SAMPLE_VALUES = 1 << 23
"""Profiles and importances are taken from evenly spaced rows that hold at most this many values."""


def validated(fitted: Fitted, training: Training, held_out: Floats, splits: Splits) -> Fitted:
    """With the scores of these linear predictors, which are NaN in rows that no split holds out."""
    tested = ~np.isnan(held_out).any(axis=0)
    held_out = fitted.limited(held_out, training.inputs.offset)
    if not tested.any():
        return fitted
    offset, weights = training.inputs.offset[tested], training.weights[tested]
    responses = training.responses.compress(tested, axis=1)
    eta = held_out.compress(tested, axis=1)
    scored = Scored(fitted.outcome, fitted.family, responses, eta, offset, weights)
    null_error = scored.mean_deviance(_held_out_means(fitted, training, splits)[:, tested])
    return replace(
        fitted, validation=Validation(scored.mean_deviance(), null_error, scored.deciles(), True)
    )


def _held_out_means(fitted: Fitted, training: Training, splits: Splits) -> Floats:
    """The linear predictors of the mean alone. A fold without events takes that of all rows."""
    if fitted.outcome.has_component_per_class:
        return fitted.null_eta(training.inputs.offset)
    (target,) = training.targets()
    constants = [
        fit_constant(replace(target, weights=target.weights * rows))
        if target.has_events(rows)
        else fitted.components[0].constant
        for rows in splits == TRAIN
    ]
    return (when_held_out(splits, constants) + target.offset)[np.newaxis]


def held_out_spread(training: Training, held_out: Floats) -> Spread | None:
    """For a continuous outcome. The chance of a Tweedie zero depends on exposure and weight."""
    name, offset, weights = training.family.name, training.inputs.offset, training.weights
    is_plain = np.ptp(offset) == np.ptp(weights) == 0
    if not (name in ("gaussian", "gamma") or (name == "tweedie" and is_plain)):
        return None
    y, tested = training.responses[0], ~np.isnan(held_out)
    residuals = (y - held_out if name == "gaussian" else y / np.exp(held_out) - 1) * np.sqrt(
        weights
    )
    return Spread.of((held_out - offset)[tested], residuals[tested], training.repeats)


def described(fitted: Fitted, batch: Batch) -> Fitted:
    """With its table of terms and their profiles."""
    step = len(batch) * len(fitted.selected) // _SAMPLE_VALUES + 1
    sample = fitted.chosen.values(batch if step == 1 else fitted.batch(batch.inputs[::step]))
    common = common_cosines(fitted.chosen, batch)
    tables = [
        _term_table(fitted.candidates.subset(component.columns), component.stage3, own)
        for component, own in fitted.parts(sample)
    ]
    return replace(
        fitted,
        components=[replace(it, blank=_blank(fitted, it, common)) for it in fitted.components],
        terms=fitted.outcome.stack(tables),
        profiles=profiles(fitted.chosen, fitted.shapes, sample, common),
    )


def _blank(fitted: Fitted, component: Component, common: list[Common]) -> float:
    """Most words say nothing, so this is the median over the common ones."""
    terms, total = list(fitted.candidates.subset(component.columns)), 0.0
    for words, cosines in common:
        own = [
            component.curves.effect(at, cosines[it.name][:300])
            for at, it in enumerate(terms)
            if it.name in cosines
        ]
        total += float(np.median(np.sum(own, axis=0))) if own and words else 0.0
    return total


def _term_table(terms: Terms, model: AdditiveModel, sample: NDArray[Any]) -> pl.DataFrame:
    """Each term's `effect`, `importance` (the spread of its contributions) and `edf`."""
    effects = [
        term.effect(partial(model.effect, position), smooth.shape, sample[:, position])
        for position, (term, smooth) in enumerate(zip(terms, model.smooths, strict=True))
    ]
    columns = {
        "term": pl.Series([it.name for it in terms], dtype=pl.String),
        "kind": pl.Series([it.kind for it in terms], dtype=pl.String),
        "effect": np.array(effects),
        "importance": model.effects(sample).std(axis=0),
        "edf": np.array([it.edf for it in model.smooths]),
    }
    return pl.DataFrame(columns)
