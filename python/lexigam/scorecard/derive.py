"""A scorecard with the columns, family and folds of a `TextGAM`."""

from dataclasses import replace
from typing import Any

from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.outcome import OrderedClasses
from lexigam.gam.fitting.distinct import find_copies
from lexigam.gam.fitting.folds import Folds
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.terms.layout import Layout
from lexigam.scorecard.candidates import WordRules
from lexigam.scorecard.card import Comparison
from lexigam.scorecard.columns import Column, WordsColumn, covariate_column, read_columns
from lexigam.scorecard.fitting import CardTask, fit_card
from lexigam.scorecard.matching import all_foldings
from lexigam.scorecard.model import Scorecard

MAX_TERMS = 500
"""Databases limit the depth of an expression."""


def derive(
    fitted: Fitted,
    layout: Layout,
    table: dict[Any, Any],
    training: Training,
    folds: Folds,
    directions: dict[str, int],
    rules: WordRules,
    max_terms: int,
    progress: bool | None,
) -> Scorecard:
    """Make a scorecard from a model's training rows. `TextGAM.scorecard` has read the arguments."""
    if len(classes := training.outcome.classes or ()) > 2 or isinstance(
        fitted.outcome, OrderedClasses
    ):
        raise InputError(
            f"a scorecard has one total, so it takes 2 classes, not {len(classes)}, and no "
            "ordinal family; fit a binomial model of one class against the rest"
        )
    if pairs := [it.name for it in fitted.components[0].pairs]:
        warn(f"a scorecard has no interactions, so it lacks {', '.join(pairs)}", stacklevel=3)
    if training.estimates_theta:
        # The model's own theta, so that the two deviances compare.
        training = replace(training, family=fitted.family, estimates_theta=False)
    if layout.is_multiplicative and training.protection is None:
        training = training.protected(None)
    training, firsts = find_copies(training, fitted.batch(training.inputs).texts)
    columns: list[Column] = [
        WordsColumn(name, all_foldings(), drops_html=True, ends_sentences=True)
        for name in layout.texts
    ]
    columns += [covariate_column(it, table[it.name]) for it in fitted.candidates.covariates]
    values = [it.gather(training.rows) for it in read_columns(columns, table)]
    splits = folds.split(training.row_count, training.rows, training.strata, firsts)

    task = CardTask(layout, columns, values, training, splits, directions)
    card, held_out = fit_card(task, rules, max_terms, progress)
    if not card.lines:
        warn(
            "no entry predicts better than the mean, so the scorecard has only its base",
            stacklevel=3,
        )
    assert held_out.cv_error is not None
    assert held_out.null_error is not None
    return Scorecard(
        card, Comparison(held_out.cv_error, held_out.null_error, fitted.validation.cv_error)
    )
