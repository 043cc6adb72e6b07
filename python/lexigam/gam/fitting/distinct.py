"""Which rows are the same evidence twice."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Indices
from lexigam.gam.fitting.folds import FEW_TEXTS
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.batch import TextColumn

_STOCK_SHARE, _STOCK_ROWS = 0.02, 20
"""A text of this many rows is a stock phrase, which new rows will hold too."""


def first_equals(columns: list[TextColumn]) -> Indices:
    """For each row, the first with the same tokens in every one of some columns.

    A stock phrase or an empty text makes no row a copy of another.
    """
    firsts = columns[0].first_equals
    for column in columns[1:]:
        keys = firsts * len(firsts) + column.first_equals
        _, starts, owners = np.unique(keys, return_index=True, return_inverse=True)
        firsts = starts[owners]
    is_stock = np.bincount(firsts)[firsts] >= max(_STOCK_ROWS, _STOCK_SHARE * len(firsts))
    has_tokens = np.any([column.marked.has_tokens() for column in columns], axis=0)
    return np.where(has_tokens & ~is_stock, firsts, np.arange(len(firsts)))


def recurs(column: TextColumn, training: Training) -> bool:
    """Whether rows that share a text are new observations, as from a pick-list, and no copies.

    They are if most rows share their text, and most of the outcome's variance is in texts whose
    rows differ in it. Rows that agree are no sign of copying where events are rare.
    """
    firsts = column.first_equals
    has_many = int(np.count_nonzero(np.bincount(firsts))) > FEW_TEXTS
    return has_many and _are_observations(firsts, column.marked.has_tokens(), training)


def _are_observations(firsts: Indices, rows: NDArray[np.bool_], training: Training) -> bool:
    if (np.bincount(firsts)[firsts] > 1)[rows].mean() <= 0.5:
        return False
    y, responses = np.array([it.y for it in training.working_targets]), training.responses
    differs = np.bincount(firsts, (responses != responses[:, firsts]).any(axis=0))[firsts] > 0
    squares = ((y - y.mean(axis=1, keepdims=True)) ** 2).sum(axis=0) * rows
    return bool(squares @ differs > squares.sum() / 2)


def find_copies(training: Training, columns: list[TextColumn]) -> tuple[Training, Indices]:
    """The rows with their `repeats`, and for each the first of its copies."""
    telling = [it for it in columns if not recurs(it, training)]
    firsts = first_equals(telling) if telling else _first_equal_rows(training, columns)
    return replace(training, repeats=repeats(training, firsts)), firsts


def _first_equal_rows(training: Training, columns: list[TextColumn]) -> Indices:
    """Where no text tells the copies. Equal outcomes do, unless they are often equal by chance."""
    inputs, every_row = training.inputs, np.arange(len(training.weights))
    values, y = (
        [*(it.first_equals for it in columns), *inputs.numbers.T, inputs.offset],
        _outcomes(training),
    )
    firsts = _first_equal([*values, y])
    if 2 * len(np.unique(y)) > np.count_nonzero(firsts == every_row) > FEW_TEXTS:
        return firsts
    firsts = _first_equal(values)
    is_stock = np.bincount(firsts)[firsts] >= _STOCK_ROWS
    return np.where(
        is_stock | _are_observations(firsts, every_row >= 0, training), every_row, firsts
    )


def _first_equal(columns: list[NDArray[Any]]) -> Indices:
    keys = pl.DataFrame(columns, orient="col").hash_rows().to_numpy()
    _, starts, owners = np.unique(keys, return_index=True, return_inverse=True)
    return starts[owners]


def _outcomes(training: Training) -> NDArray[Any]:
    return training.responses[0] if (strata := training.strata) is None else strata


def independent_rows(column: TextColumn) -> Indices:
    """One row for each distinct text, and every row of a stock phrase."""
    firsts = first_equals([column])
    return np.flatnonzero(firsts == np.arange(len(firsts)))


def distinct_rows(column: TextColumn) -> Indices:
    """The rows that count when a word is to be spelt out: one for each distinct text.

    A few dozen texts are categories, which a model spells out as it does a factor's levels.
    """
    rows = np.flatnonzero(column.first_equals == np.arange(len(column.texts)))
    return rows if len(rows) > FEW_TEXTS else independent_rows(column)


def repeats(training: Training, firsts: Indices) -> float:
    """How many rows it takes to add as much evidence as an independent one.

    Equal rows are copies, or else chance, as outcomes of 0 and 1 often are. Only copies also
    inflate the variance of the mean, so the lesser of the two measures counts.
    """
    inputs, y = training.inputs, _outcomes(training)
    equals = _first_equal([firsts, y, *inputs.numbers.T, inputs.offset])
    centred = training.responses - np.average(
        training.responses, 1, training.weights, keepdims=True
    )
    scores = training.weights * centred
    by_text = sum((np.bincount(firsts, it) ** 2).sum() for it in scores)
    inflation = by_text / max((scores**2).sum(), 1e-300)
    return max(1.0, min(len(y) / np.count_nonzero(equals == np.arange(len(y))), inflation))
