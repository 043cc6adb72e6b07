"""What each of the user's columns adds to the predictions. A column can have several terms."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.model.pair import TEXT_SCORE
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.profile import ColumnSummary
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.term import Term


def column_names(model: LinearPredictor, batch: Batch) -> list[str]:
    """The names of the model's input columns: the texts, and then the covariates."""
    return [it.name for it in [*batch.inputs.texts, *model.candidates.covariates]]


def column_of(term: Term, text_count: int) -> int:
    """The place of a term's column among `column_names`."""
    return term.source + (0 if term.of_text else text_count)


def contributions(
    model: LinearPredictor, batch: Batch, x: NDArray[Any], text_effects: Floats | None = None
) -> dict[int, Floats]:
    """What each column adds to each component in each row, up to a constant.

    `x` has the chosen terms' values. `text_effects` has, for each text, what is to stand in for the
    calibrated score. The two columns of an interaction get half of it each.
    """
    shape = len(model.components), len(batch)
    found: dict[int, Floats] = defaultdict(lambda: np.zeros(shape))
    if model.lexicon is not None:
        found.update(
            enumerate(_text_effects(model, batch, x) if text_effects is None else text_effects)
        )
    for k, (component, own) in enumerate(model.parts(x)):
        terms = model.candidates.subset(component.columns)
        for term, effects in zip(terms, component.stage3.effects(own).T, strict=True):
            if model.lexicon is None or not term.reads_text:
                found[column_of(term, len(batch.texts))][k] += effects
        for source, word, is_negated, effect, _ in getattr(component, "corrections", ()):
            found[source][k] += (
                effect * batch.texts[source].marked.holds([(word, is_negated)])[:, 0]
            )
    if model.components[0].pairs:
        for k, (component, own, scores) in enumerate(model.read(batch, x)):
            terms = model.candidates.subset(component.columns)
            for pair, effects in zip(
                component.pairs, component.pair_effects(own, scores), strict=True
            ):
                sides = [
                    column_of(terms[it], len(batch.texts))
                    for it in pair.positions
                    if it != TEXT_SCORE
                ]
                # Several texts share one score, so their part cannot be told apart.
                sides += [0] * (pair.reads_text and len(batch.texts) == 1)
                for side in sides:
                    found[side][k] += effects / len(sides)
    return dict(found)


def _text_effects(model: Any, batch: Batch, x: NDArray[Any]) -> Floats:
    """Each text's calibrated effect. Several share one calibration, so each gets its mean slope."""
    if len(batch.texts) == 1:
        return np.array(
            [[it.text_effects(own, scores) for it, own, scores in model.read(batch, x)]]
        )
    columns = zip(model.lexicon.native, batch.texts, strict=True)
    effects = np.array([lexicon.scores(column.marked).T for lexicon, column in columns], float)
    for k, (component, own) in enumerate(model.parts(x)):
        for at, term in enumerate(model.candidates.subset(component.columns)):
            if term.reads_text:
                effects[term.source, k] += component.curves.effect(at, own[:, at])
        effects[:, k] *= component.slope
    return effects


def importances(columns: Sequence[ColumnSummary]) -> pl.DataFrame:
    """The `importances_` table, with the most important column first."""
    rows = sorted(((it.name, it.importance) for it in columns), key=lambda it: -it[1])
    return pl.DataFrame(rows, {"column": pl.String, "importance": pl.Float64}, orient="row")
