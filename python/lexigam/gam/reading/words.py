"""Each row's prediction as a sum over the words of its texts, and its covariates."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.data.rows import Inputs, row_blocks
from lexigam.gam.model.component import Component, JoinedComponent
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.explain import LIMIT, OFFSET
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.kinds import Word, WordCount

START = "(start)"
_WORD_KINDS = pl.Series(["word", "negated"])


class _Entries(NamedTuple):
    """The distinct words of some rows' texts.

    Attributes:
        counts: How often its text has each.
        shares: A column for each component: the word's part of the text score.
    """

    rows: Indices
    words: pl.Series
    kinds: pl.Series
    counts: Floats
    shares: Floats


def explain_words(fitted: Fitted, inputs: Inputs) -> pl.DataFrame:
    has_offset = bool(inputs.offset.any())
    blocks = list(row_blocks(len(inputs), 256 * len(fitted.components))) or [slice(0, 0)]
    return pl.concat(_block(fitted, inputs[rows], rows.start, has_offset) for rows in blocks)


def _block(fitted: Fitted, inputs: Inputs, first_row: int, has_offset: bool) -> pl.DataFrame:
    batch, every_row = fitted.batch(inputs), np.arange(len(inputs))
    parts = list(fitted.read(batch))
    columns = [_entries(fitted, batch, source, parts) for source in range(len(batch.texts))]
    rows, counts = (
        np.concatenate([getattr(it, name) for it in columns]) for name in ("rows", "counts")
    )
    words, kinds = (pl.concat(getattr(it, name) for it in columns) for name in ("words", "kinds"))
    portions = counts / np.bincount(rows, counts)[rows]
    # A row of the result is two strings and two numbers, and is sorted into a copy.
    _native.claim_memory(len(rows) + len(inputs), 128 * len(parts))

    def lines(rows: Indices, word: Any, kind: Any, values: Any) -> pl.DataFrame:
        frame = pl.DataFrame({"row": first_row + rows})
        return frame.with_columns(word=pl.lit(word), kind=pl.lit(kind), contribution=pl.lit(values))

    tables = []
    for k, (component, x, scores) in enumerate(parts):
        shares = np.concatenate([it.shares[:, k] for it in columns])
        blanks, effects = _effects(component, x, scores, rows, shares, portions)
        start = component.stage3.intercept + np.log(fitted.outcome.amount_factor) + blanks
        own = [
            lines(every_row, START, "start", start),
            lines(rows, words, kinds, effects),
        ]
        for position, term in enumerate(fitted.candidates.subset(component.columns)):
            if not term.reads_text:
                values = component.stage3.effect(position, x[:, position])
                own.append(lines(every_row, term.name, "covariate", values))
        if has_offset:
            own.append(lines(every_row, OFFSET, "offset", inputs.offset))
        cut = component.eta(x, scores) - component.unlimited_eta(x, scores)
        own.append(lines(np.flatnonzero(cut), LIMIT, "offset", cut[cut != 0]))
        tables.append(pl.concat(own))
    return fitted.outcome.stack(tables).sort("row", maintain_order=True)


def _entries(
    fitted: Fitted,
    batch: Batch,
    source: int,
    parts: list[tuple[Component, NDArray[Any], Floats | None]],
) -> _Entries:
    column, curves = batch.texts[source], []
    of_length = np.zeros((len(batch), len(parts)))
    for k, (component, x, _) in enumerate(parts):
        for position, term in enumerate(fitted.candidates.subset(component.columns)):
            if isinstance(term, Word) and term.source == source:
                curves.append((term.word, k, position))
            elif isinstance(term, WordCount) and term.source == source:
                of_length[:, k] = component.curves.effect(position, x[:, position])
    cosines = column.cosines([word for word, _, _ in curves])
    effects = np.empty(cosines.shape)
    for index, (_, k, position) in enumerate(curves):
        effects[:, index] = parts[k][0].curves.effect(position, cosines[:, index])
    lexicon = None if fitted.lexicon is None else fitted.lexicon.native[source]
    owners = [k for _, k, _ in curves]
    lengths, tokens, counts, shares = _native.word_shares(
        column.marked, cosines, effects, owners, lexicon, len(parts)
    )
    rows = np.repeat(np.arange(len(batch)), lengths)
    if of_length.any():
        shares += of_length[rows] * (counts / np.bincount(rows, counts)[rows])[:, np.newaxis]
    words = column.token_names(tokens, batch.prefix(source))
    return _Entries(rows, words, _WORD_KINDS.gather(tokens % 2), counts.astype(float), shares)


def _effects(
    component: Component,
    x: NDArray[Any],
    scores: Floats | None,
    rows: Indices,
    shares: Floats,
    portions: Floats,
) -> tuple[NDArray[Any], Floats]:
    """Each text's effect if its words said nothing, and what each word adds to that.

    The words' shares of the score are scaled by the calibration's rise over its run. A text of
    which nothing is known starts, and stays, at the average.
    """
    is_known = np.bincount(rows, shares != 0, len(x)) > 0
    shares = shares - component.blank * portions * is_known[rows]
    if not isinstance(component, JoinedComponent):
        return component.blank * is_known, shares
    blank = component.calibration.effect(
        0, np.array([component.curves.intercept + component.blank])
    )
    rises, runs = (
        component.text_effects(x, scores) - blank * is_known,
        np.bincount(rows, shares, len(x)),
    )
    slopes = np.divide(rises, runs, np.full(len(x), component.slope), where=np.abs(runs) > 1e-4)
    return blank * is_known, shares * slopes[rows] + (rises - slopes * runs)[rows] * portions
