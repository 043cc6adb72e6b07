"""How far new rows have moved from those of training, column by column."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtri

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.frames import level_names, without_blanks
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import ColumnSummary
from lexigam.gam.reading.columns import contributions
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.numbers import Number

_SCHEMA = pl.Schema(
    {"column": pl.String(), "has_drifted": pl.Boolean(), "reason": pl.String()}
    | dict.fromkeys(("shift", "psi", "unseen", "usual_unseen"), pl.Float64())
    | {"examples": pl.List(pl.String)}
)
_EXAMPLES = 5
_CHANCE = 1e-4
"""The chance that one test raises an alarm on rows like those of training."""
_LARGE_PSI, _LARGE_SHIFT = 0.25, 0.5
"""The first is the usual bar in credit scoring. The second is in standard deviations."""


class _Unseen(NamedTuple):
    share: float
    commonest: list[str]


def drift(fitted: Fitted, inputs: Inputs) -> pl.DataFrame:
    """The table of `TextGAM.drift`.

    A change counts only if it is both large and beyond chance, so a few rows raise no false alarm.
    """
    if not (count := len(inputs)):
        raise InputError("there are no rows to compare")
    assert fitted.columns is not None
    means, batch = np.zeros((len(fitted.columns), len(fitted.components))), fitted.batch(inputs)
    for _, part in batch.split(len(fitted.selected) + 16 * means.size):
        for at, own in contributions(fitted, part, fitted.chosen.values(part)).items():
            means[at] += own.sum(axis=1) / count
    covariates, rows = [*[None] * len(batch.texts), *fitted.candidates.covariates], []
    for at, (column, term) in enumerate(zip(fitted.columns, covariates, strict=True)):
        unseen: _Unseen | None
        if term is None:
            unseen, values = _unseen_words(column, batch.texts[at]), emptiness(batch.texts[at])
        else:
            unseen, values = _unseen_levels(term, batch), inputs.numbers[:, term.source]
        shifts = means[at] - column.means
        shift = float(shifts[np.abs(shifts).argmax()])
        counts, new_counts = np.array(column.counts), bin_counts(column.edges, values)
        if is_later := isinstance(term, Number) and bool(term.is_date) and _is_later(new_counts):
            counts, new_counts = (np.array([it[:-1].sum(), it[-1]]) for it in (counts, new_counts))
        psi = stability_index(counts, new_counts) if len(counts) else None
        alarms = {
            "unseen levels" if term else "unseen words": _is_unusual(column, unseen, count),
            "other values" if term else "empty texts": _is_unstable(column, psi, count),
            "other predictions": not is_later and _is_shifted(column, shifts, count),
        }
        reason = next((name for name, is_raised in alarms.items() if is_raised), None)
        share, examples = unseen or (None, [])
        usual = unseen and column.unseen_share
        rows.append((column.name, bool(reason), reason, shift, psi, share, usual, examples))
    return pl.DataFrame(sorted(rows, key=lambda it: not it[1]), _SCHEMA, orient="row")


def word_keys(words: list[str]) -> NDArray[np.uint32]:
    return _native.level_keys(pl.Series(words, dtype=pl.String)).astype(np.int64).astype(np.uint32)


def emptiness(column: TextColumn) -> Floats:
    """A text column as `bin_counts` takes it: NaN for an empty text, and 0 for any other."""
    return np.where(column.marked.has_tokens(), 0, np.nan)


def bin_counts(edges: list[float], values: Floats) -> Indices:
    """Count the values up to each edge, those above the last edge, and the missing ones."""
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return np.bincount(bins, minlength=len(edges) + 2)


def stability_index(counts: Indices, new_counts: Indices) -> float:
    """The population stability index of new counts against those of training.

    To avoid an empty bin, the new rows get one more row for each bin, spread as in training.
    """
    before = (counts + 0.5) / (counts + 0.5).sum()
    now = (new_counts + len(before) * before) / (new_counts.sum() + len(before))
    return float((now - before) @ np.log(now / before))


def _is_later(counts: Indices) -> bool:
    """Whether most dates are in the later half of training, or after it: time has merely passed."""
    half = (len(counts) - 1) // 2
    return bool(counts[half:-1].sum() > counts[:half].sum())


def _is_unstable(column: ColumnSummary, psi: float | None, rows: int) -> bool:
    if psi is None:
        return False
    by_chance = chdtri(len(column.counts) - 1, _CHANCE) * (1 / rows + 1 / sum(column.counts))
    # Rows that come in groups differ by more than independent ones would.
    return psi > max(_LARGE_PSI, float(by_chance), 2 * column.usual_psi)


def _is_shifted(column: ColumnSummary, shifts: Floats, rows: int) -> bool:
    bar = max(_LARGE_SHIFT**2, chdtri(1, _CHANCE) / rows) * column.spread**2
    return bool(np.mean(shifts**2) > bar + 1e-18)


def _is_unusual(column: ColumnSummary, unseen: _Unseen | None, rows: int) -> bool:
    usual = column.unseen_share
    by_chance = (chdtri(1, _CHANCE) * usual * (1 - usual) / rows) ** 0.5
    large = min(0.01 + usual / 2, (1 - usual) / 2)
    return unseen is not None and bool(unseen.share > usual + max(large, by_chance))


def _unseen_words(column: ColumnSummary, texts: TextColumn) -> _Unseen:
    words, counts = texts.affirmed.words(), texts.affirmed.text_counts().astype(np.int64)
    unseen = counts * ~np.isin(word_keys(words), column.word_keys)
    commonest = [words[it] for it in np.argsort(-unseen, kind="stable")[:_EXAMPLES] if unseen[it]]
    return _Unseen(float(unseen.sum() / max(counts.sum(), 1)), commonest)


def _unseen_levels(term: Covariate, batch: Batch) -> _Unseen | None:
    """The share of a factor's rows with a new level, and the commonest such levels.

    It is `None` for a number, and for a matrix, in which an unseen level counts as missing.
    """
    if not term.has_levels or not batch.inputs.columns:
        return None
    codes = batch.inputs.numbers[:, term.source]
    names = level_names(without_blanks(batch.inputs.columns[term.source], []))
    if isinstance(term, LargeFactor) and term.table is not None:
        is_unseen = ~term.table.levels.find(codes)[1]
    else:
        is_unseen = np.isnan(codes) & names.is_not_null().to_numpy()
    counts = names.filter(pl.Series(is_unseen)).drop_nulls().alias("name").value_counts()
    commonest = counts.sort("count", "name", descending=[True, False])["name"].head(_EXAMPLES)
    return _Unseen(float(is_unseen.mean()), commonest.to_list())
