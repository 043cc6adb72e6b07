"""The columns in order of importance, each with a few words on what it does."""

from typing import NamedTuple

import numpy as np

from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.columns import column_of
from lexigam.report.dates import date_name
from lexigam.report.numbers import Scale, direction, number
from lexigam.report.terms import RankedTerm, scale_of
from lexigam.report.words import all_words

_WORDS_EACH_WAY = 3
_LEAST_LEVEL_SHARE = 0.01
"""A rarer level may be the dearest, but it does not tell what the column does."""
_TAIL = 0.05
_LEAST_SHARE = 0.01
"""A column with less than this share of the greatest importance is said to add nothing."""


class Driver(NamedTuple):
    """Something in a column that moves predictions, such as a word or a level."""

    name: str
    size: str
    direction: str


class RankedColumn(NamedTuple):
    """A column as a report lists it.

    Attributes:
        share: Its part of all the columns' importance.
        size: Its importance in words, as an amount or a factor.
        note: What to say if it has no `drivers`.
    """

    name: str
    share: float
    size: str
    drivers: list[Driver]
    note: str


def ranked_columns(fitted: Fitted, terms: list[RankedTerm]) -> list[RankedColumn]:
    """The columns that matter, the most important first. `terms` come from `ranked_terms`.

    A file from before format 3 has no columns.
    """
    columns, scale = fitted.columns or [], scale_of(fitted)
    sizes, text_count = (
        [it.importance for it in columns],
        len(columns) - len(fitted.candidates.covariates),
    )
    leading = {column_of(it.variable, text_count): it for it in reversed(terms)}
    found = []
    for at, column in sorted(enumerate(columns), key=lambda it: -it[1].importance):
        if column.importance <= _LEAST_SHARE * max(sizes):
            break
        if at < text_count:
            prefix = f"{column.name}: " * (text_count > 1)
            drivers, note = _words(fitted, prefix), "no single word is clear"
        elif fitted.outcome.has_component_per_class:
            drivers, note = [], "differs by class"
        else:
            drivers, note = _values(leading[at]), "no single level is clear"
        drivers += [
            Driver(f"with {other}", _typical(pair.importance, scale), "neither")
            for pair in fitted.components[0].pairs
            for own, other in (pair.columns, pair.columns[::-1])
            if own == column.name
        ]
        size = _typical(column.importance, scale)
        found.append(RankedColumn(column.name, column.importance / sum(sizes), size, drivers, note))
    return found


def _typical(spread: float, scale: Scale) -> str:
    return scale.size(spread) if scale.is_factor else f"±{number(spread, 2)}"


def idle_columns(fitted: Fitted, ranked: list[RankedColumn]) -> list[str]:
    shown = {it.name for it in ranked}
    return [it.name for it in fitted.columns or [] if it.name not in shown]


def _words(fitted: Fitted, prefix: str) -> list[Driver]:
    if (words := all_words(fitted)) is None:
        return []
    return [
        Driver(it.word.removeprefix(prefix), scale_of(fitted).size(it.effect), way)
        for way in ("up", "down")[: 1 if fitted.outcome.has_component_per_class else 2]
        for it in words.pushing(way, _WORDS_EACH_WAY, prefix)
    ]


def _values(term: RankedTerm) -> list[Driver]:
    """The highest and the lowest of a number's curve, or of a factor's clear levels."""
    if not term.is_factor:
        return _extremes(term)
    levels = [it for it in term.levels() if it.is_clear]
    levels = [it for it in levels if it.share >= _LEAST_LEVEL_SHARE] or levels
    levels.sort(key=lambda it: -it.effect)
    ends = [it for it in levels[:1] if it.effect > 0] + [it for it in levels[-1:] if it.effect < 0]
    return [Driver(it.name, term.scale.size(it.effect), direction(it.effect)) for it in ends]


def _extremes(term: RankedTerm) -> list[Driver]:
    """Where a number's curve is highest and lowest, within the middle nine tenths of the rows."""
    below = np.cumsum([0, *term.profile.shares]) / (sum(term.profile.shares) or 1)
    first, last = np.searchsorted(below, _TAIL) - 1, np.searchsorted(below, 1 - _TAIL)
    values = term.shape.grid(len(below))[first : last + 1]
    effects = term.curve(values)[0]
    is_date = getattr(term.variable, "is_date", False)
    # Enough digits to tell the two apart, also where they are years or latitudes.
    digits = 2 + int(np.log10(max(np.abs(values).max() / (np.ptp(values) or np.inf), 1)))
    return [
        Driver(
            "at " + (date_name(values[at]) if is_date else _round(values[at], digits)),
            term.scale.size(float(effects[at])),
            direction(effects[at]),
        )
        for at in dict.fromkeys([effects.argmax(), effects.argmin()])
    ]


def _round(value: float, digits: int) -> str:
    """A rounded number, with no comma if it has four digits, as it may be a year."""
    spelt = number(value, digits)
    return spelt.replace(",", "") if abs(value) < 1e4 else spelt
