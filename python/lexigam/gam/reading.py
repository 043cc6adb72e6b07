"""A fitted model as frames: its curves, and each row's contributions."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtri

from lexigam import _native
from lexigam.gam.fitted import Fitted
from lexigam.gam.scores import with_class
from lexigam.gam.variables import Inputs, Variable, row_blocks
from lexigam.text import tokenize

INTERCEPT, OFFSET, BALANCE = "(intercept)", "(offset)", "(log amount factor)"
_EFFECTS = pl.Schema(
    {"term": pl.String, "value": pl.Float64, "level": pl.String}
    | dict.fromkeys(("effect", "lower", "upper"), pl.Float64)
)


def effects(fitted: Fitted, points: int, width: float) -> pl.DataFrame:
    tables = []
    for component, label in zip(fitted.components, fitted.outcome.component_classes(), strict=True):
        curves = [pl.DataFrame(schema=_EFFECTS)]
        for term, (column, smooth) in enumerate(
            zip(component.columns, component.stage3.smooths, strict=True)
        ):
            variable, shape = fitted.variables.all[column], smooth.shape
            values = np.arange(float(shape.size)) if shape.is_factor else shape.grid(points)
            effect, error = component.stage3.curve(term, values)
            margin = ndtri(0.5 + width / 2) * error
            columns = [
                [variable.name] * len(values),
                values,
                variable.levels or [None] * len(values),
                effect,
                effect - margin,
                effect + margin,
            ]
            curves.append(pl.DataFrame(dict(zip(_EFFECTS, columns, strict=True)), schema=_EFFECTS))
        tables.append(with_class(pl.concat(curves), label, len(fitted.components)))
    return pl.concat(tables)


def explain(fitted: Fitted, inputs: Inputs) -> pl.DataFrame:
    has_offset = bool(inputs.offset.any())
    # A row of the result is two strings and three numbers.
    _native.claim_memory(len(inputs), 56 * sum(len(it.columns) + 1 for it in fitted.components))
    blocks = list(row_blocks(len(inputs), 32 * len(fitted.selected) + 32)) or [slice(0, 0)]
    tables = [_explain_block(fitted, inputs[rows], rows.start, has_offset) for rows in blocks]
    return pl.concat(tables)


def _explain_block(
    fitted: Fitted, inputs: Inputs, first_row: int, has_offset: bool
) -> pl.DataFrame:
    x, rows = fitted.chosen.values(inputs), len(inputs)
    names, matches = _matches(fitted, inputs, x)
    tables = []
    for (component, own), label in zip(
        fitted.parts(x), fitted.outcome.component_classes(), strict=True
    ):
        positions = fitted.positions(component)
        constants = {INTERCEPT: np.full(rows, component.stage3.intercept)}
        if fitted.outcome.is_logged:
            constants[BALANCE] = np.full(rows, np.log(fitted.outcome.amount_factor))
        if has_offset:
            constants[OFFSET] = inputs.offset
        terms = pl.Series([*constants, *(fitted.chosen.all[it].name for it in positions)])
        blank = np.zeros((rows, len(constants)), np.int64)
        columns = {
            "row": np.repeat(first_row + np.arange(rows), len(terms)),
            "term": terms.gather(np.tile(np.arange(len(terms)), rows)),
            "value": pl.Series(np.hstack([blank * np.nan, own]).ravel(), nan_to_null=True),
            "match": names.gather(np.hstack([blank, matches[:, positions]]).ravel()),
            "contribution": np.column_stack(
                [*constants.values(), component.stage3.effects(own)]
            ).ravel(),
        }
        tables.append(with_class(pl.DataFrame(columns), label, len(fitted.components)))
    return pl.concat(tables).sort("row", maintain_order=True)


def _matches(
    fitted: Fitted, inputs: Inputs, x: NDArray[Any]
) -> tuple[pl.Series, NDArray[np.int64]]:
    """A list of names, null first, and for each value the index of its matching word or level."""
    variables = fitted.chosen.all
    names: list[str | None] = [None]
    matches = np.zeros(x.shape, np.int64)
    for position, variable in enumerate(variables):
        if variable.kind == "factor":
            matches[:, position] = np.nan_to_num(x[:, position] + len(names))
            names += variable.levels
    for source, texts in enumerate(inputs.texts):
        positions = [
            index for index, it in enumerate(variables) if it.kind == "word" and it.source == source
        ]
        if positions:
            words, best = _best_words(fitted, texts, [variables[it] for it in positions])
            matches[:, positions] = np.where(best < 0, 0, best + len(names))
            names += words
    return pl.Series(names, dtype=pl.String), matches


def _best_words(
    fitted: Fitted, texts: pl.Series, terms: list[Variable]
) -> tuple[list[str], NDArray[np.int64]]:
    """The texts' known words, and which of them is closest to each term in each text (or -1)."""
    vectors = fitted.variables.vectors
    assert vectors is not None
    tokens = tokenize(texts, tokenizer=vectors.tokenizer).to_list()
    words = [
        word
        for word in dict.fromkeys(word for text in tokens for word in text or [])
        if word in vectors
    ]
    index = {word: position for position, word in enumerate(words)}
    cosines = vectors.cosine(words, [term.word for term in terms])
    best = np.full((len(tokens), len(terms)), -1)
    for row, text in enumerate(tokens):
        if ids := [index[word] for word in text or [] if word in index]:
            best[row] = np.take(ids, cosines[ids].argmax(axis=0))
    return words, best
