"""Which kind of term a column, or a saved term, is."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl

from lexigam._arrays import Floats
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.frames import distinct_levels, is_numeric
from lexigam.gam.terms.factors import Calendar, Factor, Gap, Special, TextGap
from lexigam.gam.terms.levels import LargeFactor, RecurringText
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import FEWEST_MISSING, MISSING, Term
from lexigam.gam.terms.texts import Word, WordCount

MOST_SMALL_LEVELS = 40
"""A `TextGAM` fits a factor of more levels in its sparse ridge."""
MAX_LEVELS, MAX_DENSE_LEVELS = 1_000_000, 2000

Covariate = Number | Factor | LargeFactor
_KINDS: dict[str, type[Term]] = {
    kind.saved_kind or kind.kind: kind
    for kind in (
        *(Word, WordCount, Number, Factor, Gap, TextGap, Special, Calendar),
        *(LargeFactor, RecurringText),
    )
}


def term_from_json(saved: dict[str, Any]) -> Term:
    kind = _KINDS[saved["kind"]]
    return kind(**{it.name: saved[it.name] for it in fields(kind) if it.name in saved})


def covariate(
    name: str, source: int, column: pl.Series, is_categorical: bool, *, may_be_large: bool = False
) -> Covariate:
    """A smooth for numbers, and a factor for anything else or on request."""
    if is_numeric(column) and not is_categorical:
        return Number.of(name, source, column)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"column {name!r} has type {column.dtype}, which is no number or category")
    count, most = column.drop_nulls().n_unique(), MAX_LEVELS if may_be_large else MAX_DENSE_LEVELS
    if count > most:
        raise InputError(
            f"column {name!r} has {count:,} categories, over the limit of {most:,}; group them, "
            + ("or pass numbers as numbers" if may_be_large else "or fit a TextGAM with text=[]")
        )
    if may_be_large and count > MOST_SMALL_LEVELS:
        if count > 0.9 * len(column):
            warn(
                f"column {name!r} is a factor with {count:,} levels in {len(column):,} rows, so "
                "little can be learnt of each; parse dates, and leave identifiers out",
                stacklevel=2,
            )
        return LargeFactor(name, source)
    if count > max(50, len(column) // 2):
        warn(
            f"column {name!r} is a factor with {count:,} levels in {len(column):,} rows, "
            "all of which the model will hold; parse dates, and leave identifiers out",
            stacklevel=2,
        )
    levels = distinct_levels(column)
    if column.null_count() >= FEWEST_MISSING and count and MISSING not in levels:
        return Factor(name, source, [*levels, MISSING], True)
    return Factor(name, source, levels.to_list())


def encode(covariates: list[Covariate], columns: Sequence[Any], rows: int) -> Floats:
    """The covariates as a matrix, with NaN for a null or an unseen level."""
    numbers = np.empty((rows, len(covariates)))
    for term, column in zip(covariates, columns, strict=True):
        numbers[:, term.source] = term.encode(column)
    return numbers
