"""Gathers, while the training rows are at hand, what is later said about them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.profiles import Common, common_cosines, profiles
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.spread import Spread
from lexigam.gam.terms.collection import Terms

_SAMPLE_VALUES = 1 << 23
"""Profiles and importances are taken from evenly spaced rows that hold at most this many values."""


def assembled(
    final: FinalStage,
    candidates: Candidates,
    outcome: Outcome,
    components: list[Component],
    held_out: Floats,
    lexicon: Lexicon | None = None,
    word_effects: pl.DataFrame | None = None,
    spread: Spread | None = None,
) -> Fitted:
    """The whole model. `held_out` has its linear predictors in the folds that held each row out."""
    outcome = outcome.with_bounds(final.training.responses, final.training.family)
    model, batch = LinearPredictor(candidates.terms, outcome, components, lexicon), candidates.batch
    step = len(batch) * len(model.selected) // _SAMPLE_VALUES + 1
    sample = model.chosen.values(batch if step == 1 else model.batch(batch.inputs[::step]))
    common = common_cosines(model.chosen, batch)
    tables = [
        _term_table(model.candidates.subset(component.columns), component.stage3, own)
        for component, own in model.parts(sample)
    ]
    terms, numbers = list(model.candidates), batch.inputs.numbers
    for column in model.selected:
        terms[column] = terms[column].with_limits(numbers)
    return Fitted(
        Terms(terms, batch.vectors),
        outcome,
        [replace(it, blank=_blank(model.candidates, it, common)) for it in components],
        lexicon,
        final.validation(outcome, model.family, held_out),
        profiles(model.chosen, model.shapes, sample, common),
        outcome.stack(tables),
        word_effects,
        spread,
        final.training.name,
    )


def _blank(candidates: Terms, component: Component, common: list[Common]) -> float:
    """Most words say nothing, so this is the median over the common ones."""
    terms, total = list(candidates.subset(component.columns)), 0.0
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
