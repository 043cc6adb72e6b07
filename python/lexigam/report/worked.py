"""A row's prediction worked out for a reader: its texts in colour, and its largest parts."""

import re
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from lexigam.gam.data.outcome import OrderedClasses
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.words import explain_words
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import MISSING
from lexigam.report.facts import outcome_at
from lexigam.report.numbers import counted, direction, number, percent
from lexigam.report.passages import Piece, pieces
from lexigam.report.terms import scale_of
from lexigam.report.words import listed_words

_MOST_WORDS, _MOST_COLUMNS = 5, 6
_SAMPLE_ROWS = 300
_WITHHELD = "[…]"
# A date that was read from a string is an instant in UTC, spelt out to the microsecond.
_TRAILING_ZERO_TIME = re.compile(r"( 00:00:00)?\.0+(\+00:00)?$")
_IS_WORD = pl.col("kind").is_in(["word", "negated"])


class Span(NamedTuple):
    """A stretch of a text. `strength` is its contribution as a share of the largest."""

    text: str
    size: str = ""
    direction: str = "neither"
    strength: float = 0


class Step(NamedTuple):
    name: str
    size: str
    direction: str = "neither"


@dataclass(frozen=True)
class Worked:
    """One row's prediction in steps. With several classes, it is that of the likeliest."""

    texts: list[list[Span]]
    steps: list[Step]
    prediction: str


def work_out(fitted: Fitted, inputs: Inputs, shown: Set[str] | None = None) -> list[Worked]:
    """Work out the predictions of a few rows. If `shown` is given, other words are hidden."""
    table, eta = explain_words(fitted, inputs), fitted.eta(inputs)
    expected, outcome = fitted.outcome.expected(eta, fitted.family), fitted.outcome
    largest = np.abs(table.filter(_IS_WORD)["contribution"].to_numpy()).max(initial=0)
    worked = []
    for row, likeliest in enumerate(eta.argmax(axis=0)):
        parts, value = table.filter(pl.col("row") == row), float(expected[likeliest, row])
        prediction = number(value, 4)
        if isinstance(outcome, OrderedClasses):
            chances = np.exp(outcome.log_probabilities(eta[:, [row]])[0])
            prediction = f"{percent(chances.max())} {outcome.classes[chances.argmax()]}"
        elif outcome.classes is not None:
            label = outcome.component_classes()[likeliest]
            prediction = f"{percent(value)} {label}"
            if outcome.has_component_per_class:
                parts = parts.filter(pl.col("class") == label)
        words = dict(parts.filter(_IS_WORD).select("word", "contribution").iter_rows())
        texts = [
            [_span(fitted, it, it.share_of(words), largest, shown) for it in passage]
            for passage in _passages(fitted, inputs, row)
        ]
        worked.append(Worked(texts, _steps(fitted, parts, words, shown), prediction))
    return worked


def examples(fitted: Fitted, inputs: Inputs) -> list[Worked]:
    """A high, a middling and a low prediction. A page is passed on, so it spells no rare word."""
    shown = set(listed_words(fitted))
    sample = inputs[:: len(inputs) // _SAMPLE_ROWS + 1]
    expected = fitted.outcome.expected(fitted.eta(sample), fitted.family)
    order = np.argsort(-expected.max(axis=0), kind="stable")

    def share_withheld(row: int) -> float:
        words = [
            it for text in _passages(fitted, sample, row) for it in text if it.word is not None
        ]
        return sum(not _is_shown(it, shown) for it in words) / len(words) if words else 2

    fifths = [it for it in np.array_split(order, 5)[::2] if len(it)]
    rows = [min(it[:: len(it) // 20 + 1].tolist(), key=share_withheld) for it in fifths]
    return work_out(fitted, sample[np.array(rows)], shown)


def _passages(fitted: Fitted, inputs: Inputs, row: int) -> list[list[Piece]]:
    vectors, has_several = fitted.candidates.vectors, len(inputs.texts) > 1
    if vectors is None:
        return []
    return [pieces(it[row], vectors, f"{it.name}: " * has_several) for it in inputs.texts]


def _is_shown(piece: Piece, shown: Set[str] | None) -> bool:
    return shown is None or piece.word is None or not shown.isdisjoint((piece.word, piece.name))


def _span(
    fitted: Fitted, piece: Piece, part: float | None, largest: float, shown: Set[str] | None
) -> Span:
    text = piece.text if _is_shown(piece, shown) else _WITHHELD
    if not part:
        return Span(text)
    return Span(
        text, scale_of(fitted).size(part), direction(part), min(abs(part) / largest, 1) ** 0.7
    )


def _with_value(fitted: Fitted, column: str, value: str | None, shows_all: bool) -> str:
    """A column with its value. A level that the model does not list is hidden: it may be a name."""
    if value is None:
        texts = [it.name for it in fitted.columns or []]
        return f"{column} (as a whole)" if column in texts else column
    term = next(it for it in fitted.candidates.covariates if it.name == column)
    if isinstance(term, Number):
        with suppress(ValueError):
            value = f"{float(value):.10g}"
        value = _TRAILING_ZERO_TIME.sub("", value)
    elif not (shows_all or value == MISSING or value in term.levels):
        value = _WITHHELD
    return f"{column} = {value}"


def _steps(
    fitted: Fitted, parts: pl.DataFrame, words: dict[str, float], shown: Set[str] | None
) -> list[Step]:
    """The start, the largest words, the other words as one, and then the same of the columns."""
    scale = scale_of(fitted)
    (_, start, _), *lines = parts.filter(~_IS_WORD).select("word", "contribution", "value").rows()
    columns = [(_with_value(fitted, name, value, shown is None), it) for name, it, value in lines]
    if len(columns) > _MOST_COLUMNS + 1:
        columns.sort(key=lambda it: -abs(it[1]))
        rest = [it for _, it in columns[_MOST_COLUMNS:]]
        columns[_MOST_COLUMNS:] = [(f"({counted(len(rest), 'other column')})", sum(rest))]
    named = [it for it in words if shown is None or it in shown]
    leading = sorted(named, key=lambda it: -abs(words[it]))
    leading = leading[: _MOST_WORDS + (len(words) == _MOST_WORDS + 1)]
    sizes = [(word, words[word]) for word in leading]
    if others := [part for word, part in words.items() if word not in leading]:
        sizes.append((f"({counted(len(others), 'other word')})", sum(others)))
    first = Step("(start)", outcome_at(fitted, start) or scale.size(start))
    return [first, *(Step(name, scale.size(it), direction(it)) for name, it in sizes + columns)]
