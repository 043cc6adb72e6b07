"""A scorecard with the columns, family and folds of a `TextGAM`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lexigam import _checks
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.fitting.distinct import first_equals, repeats
from lexigam.gam.fitting.folds import Folds
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.words import FEWEST_TEXTS
from lexigam.scorecard.candidates import Vocabulary
from lexigam.scorecard.card import Validation
from lexigam.scorecard.columns import Column, TextColumn, covariate_column, read_columns
from lexigam.scorecard.fitting import Task, fit_card
from lexigam.scorecard.matching import all_foldings
from lexigam.scorecard.model import Scorecard

if TYPE_CHECKING:
    from lexigam.estimators.text_gam import TextGAM

MAX_TERMS = 500
"""Databases limit the depth of an expression."""


def derive(
    model: TextGAM, X: Any, y: Any, max_terms: int, sample_weight: Any, groups: Any
) -> Scorecard:
    fitted, layout, covariates = model._fitted, model._layout, model._covariates()
    max_terms = _checks.whole_number("max_terms", max_terms, 1, MAX_TERMS)
    if isinstance(y, str) and y in (*layout.texts, *(it.name for it in covariates)):
        raise InputError(f"the target {y!r} is also among the inputs")
    if model.has_weights_ and layout.weights is None and sample_weight is None:
        raise InputError("the model was fitted with sample_weight, so pass it here too")
    weights = layout.weights if sample_weight is None else None
    group = model.group if groups is None else None
    table = layout.table(X, [*(it.name for it in covariates), y, weights, group, model.time])
    rows = model._read(table, y, None, None, sample_weight)
    training = model._training(rows, covariates, fitted.outcome.is_logged)
    if training.outcome.has_component_per_class:
        raise InputError(
            f"a scorecard has one total, so it takes 2 classes, not {len(training.responses)}; "
            "fit a binomial model of one class against the rest"
        )
    if training.estimates_theta:
        # The model's own theta, so that the two deviances compare.
        training = replace(training, family=fitted.family, estimates_theta=False)
    firsts = first_equals(Batch(training.inputs, model.vectors_).texts)
    training = replace(training, repeats=repeats(training, firsts))
    folds = Folds(model.cv, model.random_state, table.get(group, groups), table.get(model.time))
    columns: list[Column] = [
        TextColumn(name, all_foldings(), drops_html=True) for name in layout.texts
    ]
    columns += [covariate_column(it, table[it.name]) for it in covariates]
    values = [it.gather(training.rows) for it in read_columns(columns, table)]
    splits = folds.split(training.row_count, training.rows, training.strata, firsts)

    task = Task(layout, columns, values, training, splits, model._directions(training, covariates))
    card, held_out = fit_card(task, _vocabulary(model), max_terms, model.progress)
    if not card.lines:
        warnings.warn(
            "no entry predicts better than the mean, so the scorecard has only its base",
            LexigamWarning,
            stacklevel=3,
        )
    null_error = held_out.mean_deviance((card.constant + held_out.offset)[None])
    return Scorecard(card, Validation(held_out.mean_deviance(), null_error, model.cv_error_))


def _vocabulary(model: TextGAM) -> Vocabulary:
    """Without a lexicon, a model's `words` are all that it may read."""
    is_limited = model.words is not None and not model._has_lexicon()
    return Vocabulary(
        min_texts=max(FEWEST_TEXTS, model.min_texts or 0),
        excluded=list(model.vectors_.tokenizer.stopwords),
        allowed=_checks.word_list("words", model.words) if is_limited else None,
    )
