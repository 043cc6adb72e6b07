"""Each row's prediction as a sum over the terms."""

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._fork import require_polars_threads
from lexigam.gam.data.outcome import LogAmount
from lexigam.gam.data.rows import Inputs, row_blocks
from lexigam.gam.model.fitted import Fitted

INTERCEPT, OFFSET, BALANCE = "(intercept)", "(offset)", "(log amount factor)"
LEXICON, LIMIT = "(lexicon)", "(limit)"


def explain(fitted: Fitted, inputs: Inputs) -> pl.DataFrame:
    require_polars_threads()
    has_offset = bool(inputs.offset.any())
    # A row of the result is two strings and three numbers.
    _native.claim_memory(len(inputs), 56 * sum(len(it.columns) + 2 for it in fitted.components))
    blocks = list(
        row_blocks(len(inputs), 32 * (len(fitted.selected) + len(fitted.components)))
    ) or [slice(0, 0)]
    tables = [_explain_block(fitted, inputs[rows], rows.start, has_offset) for rows in blocks]
    return pl.concat(tables)


def _explain_block(
    fitted: Fitted, inputs: Inputs, first_row: int, has_offset: bool
) -> pl.DataFrame:
    batch, rows = fitted.batch(inputs), len(inputs)
    x, (names, matches) = fitted.chosen.values(batch), fitted.chosen.matches(batch)
    tables = []
    for component, own, scores in fitted.read(batch, x):
        positions = fitted.positions(component)
        constants = {INTERCEPT: np.full(rows, component.stage3.intercept)}
        if isinstance(fitted.outcome, LogAmount):
            constants[BALANCE] = np.full(rows, np.log(fitted.outcome.amount_factor))
        if has_offset:
            constants[OFFSET] = inputs.offset
        unlimited = component.unlimited_eta(own, scores)
        pairs = component.pair_effects(own, scores)
        if scores is not None:
            constants[LEXICON] = unlimited - sum(pairs, component.stage3.predict(own))
        constants |= {it.name: effects for it, effects in zip(component.pairs, pairs, strict=True)}
        constants[LIMIT] = component.limited(unlimited) - unlimited
        terms = pl.Series([*constants, *(fitted.chosen[it].name for it in positions)])
        padding = np.zeros((rows, len(constants)), np.int64)
        contributions = np.column_stack([*constants.values(), component.stage3.effects(own)])
        # A limit is listed only where it applies. A query would take longer than all the rest.
        is_listed = (contributions != 0) | (np.arange(len(terms)) != len(constants) - 1)
        owners, places = np.nonzero(is_listed)
        columns = {
            "row": first_row + owners,
            "term": terms[places],
            "value": pl.Series(np.hstack([padding * np.nan, own])[is_listed], nan_to_null=True),
            "match": names[np.hstack([padding, matches[:, positions]])[is_listed]],
            "contribution": contributions[is_listed],
        }
        tables.append(pl.DataFrame(columns))
    table = fitted.outcome.stack(tables)
    return table if len(tables) == 1 else table.sort("row", maintain_order=True)
