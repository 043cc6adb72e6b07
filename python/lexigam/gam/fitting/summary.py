"""Gathers, while the training rows are at hand, what is later said about them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.fitting.column_summaries import column_summaries
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.level_effects import level_effects
from lexigam.gam.fitting.profiles import Common, common_cosines, profiles
from lexigam.gam.fitting.significance import HeldOutTests, sampled
from lexigam.gam.fitting.word_effects import TextModels, ranked_findings
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import WORD_EFFECTS, Fitted, HeldOut, Validation
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.spread import Spread
from lexigam.gam.terms.collection import Terms

_SAMPLE_VALUES = 1 << 23
"""Profiles and importances are taken from evenly spaced rows that hold at most this many values."""
_SCORED_VALUES = 1 << 20
"""The same for the scores that need the rows sorted, such as the AUC."""


def assembled(
    final: FinalStage,
    candidates: Candidates,
    outcome: Outcome,
    components: list[Component],
    held_out: Floats,
    clusters: Indices,
    texts: TextModels | None,
    spread: Spread | None = None,
) -> Fitted:
    """The whole model. `held_out` has its linear predictors in the folds that held each row out."""
    training, lexicon = final.training, texts.found.lexicon if texts and texts.found else None
    outcome = outcome.with_bounds(training.responses, training.family)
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
    tests, words = HeldOutTests(final, held_out, clusters), None
    columns, is_idle = column_summaries(model, batch, texts, tests)
    if texts is not None:
        words = texts.word_effects(model, tests, [it.importance for it in columns], is_idle)
    elif batch.texts or final.fits_means:
        words = ranked_findings([], WORD_EFFECTS, outcome)
    return Fitted(
        Terms(terms, batch.vectors),
        outcome,
        [replace(it, blank=_blank(model.candidates, it, common)) for it in components],
        lexicon,
        _validation(final, model, held_out),
        profiles(model.chosen, model.shapes, sample, common),
        outcome.stack(tables),
        words,
        spread,
        training.name,
        level_effects(model, batch, tests.of_responses(outcome)),
        columns,
        held_out=HeldOut(
            model.limited(held_out, training.inputs.offset), training.rows, training.row_count
        ),
    )


def _validation(final: FinalStage, model: LinearPredictor, held_out: Floats) -> Validation:
    validation = final.validation(model.outcome, model.family, held_out)
    if validation.cv_error is None:
        return validation
    scored = final.scored(model.outcome, model.family, held_out)
    sample = scored.among(sampled(len(scored.weights), _SCORED_VALUES // len(held_out)))
    return sample.added_to(validation, model.null_eta(sample.offset))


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
    effects, importances = np.empty((2, len(terms)))
    for at, (term, smooth) in enumerate(zip(terms, model.smooths, strict=True)):
        curve, values = partial(model.effect, at), np.ascontiguousarray(sample[:, at])
        effects[at], importances[at] = term.effect(curve, smooth.shape, values), curve(values).std()
    columns = {
        "term": pl.Series([it.name for it in terms], dtype=pl.String),
        "kind": pl.Series([it.kind for it in terms], dtype=pl.String),
        "effect": effects,
        "importance": importances,
        "edf": np.array([it.edf for it in model.smooths]),
    }
    return pl.DataFrame(columns)
