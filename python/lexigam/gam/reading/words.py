"""Each row's prediction as a sum over the words of its texts, and its covariates.

A curve is shared out by its Shapley values: each step from one token's value to the next is split
equally among the tokens that reach it. In the lexicon a word keeps its own weight, and gets half of
each pair's. With a transformer, a word gets the part of its own pieces, and all share that of the
special tokens. The shares are then scaled by the calibration's average slope between the start and
the text's score.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._fork import require_polars_threads
from lexigam.gam.data.frames import level_names
from lexigam.gam.data.rows import Inputs, row_blocks
from lexigam.gam.model.component import Component, JoinedComponent, TextScores
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.reading.columns import column_names, column_of
from lexigam.gam.reading.explain import LIMIT, OFFSET
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.term import MISSING
from lexigam.gam.terms.texts import Word, WordCount
from lexigam.gam.terms.words import negated

START = "(start)"
LINES = pl.Schema(
    {"word": pl.String, "kind": pl.String, "contribution": pl.Float64, "value": pl.String}
)


class _Entries(NamedTuple):
    """The distinct words of some rows' texts.

    Attributes:
        labels: Where each is among the `_Labels`.
        counts: How often its text has each.
        shares: A column for each component: the word's part of the text score.
    """

    rows: Indices
    labels: Indices
    counts: Floats
    shares: Floats


class _Labels:
    """The words and kinds that the lines can have. Millions of lines are sorted as numbers."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.kinds: list[str] = []

    def add(self, words: list[str], kind: str) -> int:
        """Add labels of one kind, and return the index of the first."""
        self.words += words
        self.kinds += [kind] * len(words)
        return len(self.words) - len(words)


def explain_words(fitted: Fitted, inputs: Inputs) -> pl.DataFrame:
    require_polars_threads()
    has_offset = bool(inputs.offset.any())
    blocks = list(row_blocks(len(inputs), 128 * len(fitted.components))) or [slice(0, 0)]
    return pl.concat(_block(fitted, inputs[rows], rows.start, has_offset) for rows in blocks)


def _block(fitted: Fitted, inputs: Inputs, first_row: int, has_offset: bool) -> pl.DataFrame:
    batch, every_row, labels = fitted.batch(inputs), np.arange(len(inputs)), _Labels()
    of_layers = [] if fitted.layers is None else fitted.layers.shares(batch)
    parts = list(fitted.read(batch))
    columns = [_entries(fitted, batch, source, parts, labels) for source in range(len(batch.texts))]
    for column, shares in zip(columns, of_layers, strict=False):
        column.shares[:] += shares
    nothing = _Entries(every_row[:0], every_row[:0], np.empty(0), np.empty((0, len(parts))))
    entries = (
        columns[0]
        if len(columns) == 1
        else _Entries(*map(np.concatenate, zip(nothing, *columns, strict=True)))
    )
    # A line is two strings and two numbers, and as many numbers again while it is sorted.
    _native.claim_memory(len(entries.rows) + len(inputs), 96 * len(parts))

    def lines(
        rows: Indices, word: str, kind: str, values: Floats
    ) -> tuple[Indices, Indices, Floats]:
        return rows, np.full(len(rows), labels.add([word], kind)), values

    found, ends, word_count = [], [], len(labels.words)
    headings, column_labels = column_names(fitted, batch), {}
    for k, (component, x, scores) in enumerate(parts):
        pairs = of_columns_alone = component.pair_effects(x, scores)
        if isinstance(component, JoinedComponent) and scores is not None:
            of_columns_alone = component.blank_pair_effects(x, scores)
        of_words = sum(pairs) - sum(of_columns_alone)
        blanks, effects = _effects(component, x, scores, entries, entries.shares[:, k], of_words)
        for source, word, is_negated, effect, _ in getattr(component, "corrections", ()):
            name = batch.prefix(source) + (negated(word) if is_negated else word)
            if name in labels.words[:word_count]:
                effects[entries.labels == labels.words.index(name)] += effect
        start = component.stage3.intercept + np.log(fitted.outcome.amount_factor) + blanks
        found += [lines(every_row, START, "start", start), (entries.rows, entries.labels, effects)]
        of_columns: dict[int, Floats] = {}
        for position, term in enumerate(fitted.candidates.subset(component.columns)):
            if not term.reads_text:
                at, own = (
                    column_of(term, len(batch.texts)),
                    component.stage3.effect(position, x[:, position]),
                )
                of_columns[at] = of_columns.get(at, 0) + own
        for at, own in of_columns.items():
            column_labels[len(labels.words)] = at
            found.append(lines(every_row, headings[at], "covariate", own))
        for pair, own in zip(component.pairs, of_columns_alone, strict=True):
            found.append(lines(every_row, pair.name, "interaction", own))
        if has_offset:
            found.append(lines(every_row, OFFSET, "offset", inputs.offset))
        cut = component.eta(x, scores) - component.unlimited_eta(x, scores)
        found.append(lines(np.flatnonzero(cut), LIMIT, "offset", cut[cut != 0]))
        ends.append(sum(len(rows) for rows, _, _ in found))
    rows, places, values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    names = pl.DataFrame({"word": labels.words, "kind": labels.kinds})[places[order]]
    table = pl.DataFrame(
        [
            pl.Series("row", first_row + rows[order]),
            *names,
            pl.Series("contribution", values[order]),
            _cells(inputs, column_labels, len(labels.words), places[order], rows[order]),
        ]
    )
    return fitted.outcome.labelled(table, np.searchsorted(ends[:-1], order, "right"))


def _cells(
    inputs: Inputs, columns: dict[int, int], label_count: int, labels: Indices, rows: Indices
) -> pl.Series:
    """The value of each line's column, as a string. `columns` has the labels that stand for one."""
    text_count, count = len(inputs.texts), len(inputs)
    spelt = [pl.Series("value", [None], pl.String), *map(_spelt, inputs.columns)]
    starts = np.zeros(label_count, np.int64)
    for label, at in columns.items():
        starts[label] = 1 + (at - text_count) * count if at >= text_count else 0
    return pl.concat(spelt).gather(starts[labels] + rows * (starts[labels] > 0))


def _spelt(column: pl.Series) -> pl.Series:
    return level_names(column).fill_null(MISSING).alias("value")


def _entries(
    fitted: Fitted,
    batch: Batch,
    source: int,
    parts: list[tuple[Component, NDArray[Any], TextScores | None]],
    labels: _Labels,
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
    words, prefix = column.affirmed.words(), batch.prefix(source)
    plain = labels.add([prefix + word for word in words], "word")
    labels.add([prefix + negated(word) for word in words], "negated")
    places = plain + (tokens >> 1) + (tokens & 1) * np.uint32(len(words))
    return _Entries(rows, places.astype(np.int64), counts.astype(float), shares)


def _effects(
    component: Component,
    x: NDArray[Any],
    scores: TextScores | None,
    entries: _Entries,
    shares: Floats,
    of_pairs: Floats | float,
) -> tuple[NDArray[Any], Floats]:
    """Each text's effect if its words said nothing, and what each word adds to that.

    The words' shares of the score are scaled by the calibration's rise over its run, with what
    they change in any pairs. A text of which nothing is known starts, and stays, at the average.
    """
    totals, lengths = (np.bincount(entries.rows, it, len(x)) for it in (shares, entries.counts))
    if isinstance(component, JoinedComponent):
        assert scores is not None
        is_known = ~np.isnan(scores.lexicon)
        blanks, runs = component.blank_effect * is_known, totals - component.blank
        rises = component.text_effects(x, scores) - component.mean_correction * is_known - blanks
        rises += of_pairs
        slopes = np.divide(rises, runs, np.full(len(x), component.slope), where=np.abs(runs) > 1e-4)
    else:
        blanks = component.blank_effect * (totals != 0)
        rises, slopes = totals - blanks, np.ones(len(x))
    per_token = (rises - slopes * totals) / np.maximum(lengths, 1)
    return blanks, shares * slopes[entries.rows] + per_token[entries.rows] * entries.counts
