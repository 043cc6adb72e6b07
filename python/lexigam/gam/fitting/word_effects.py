"""What each common word does: how far predictions fall when it is deleted from its texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from lexigam import _native
from lexigam._arrays import Floats, Singles
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.fitting.common_words import CommonWords
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits
from lexigam.gam.fitting.layers import LayerColumns
from lexigam.gam.fitting.stages import Curves
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Correction
from lexigam.gam.model.fitted import WORD_EFFECTS
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.terms.batch import TextColumn
from lexigam.gam.terms.texts import Word, WordCount

MOST_FOLDS = 10
_MOST_ROWS = 8000
_LEAST_NEWS = 0.1
"""A phrase is listed if at least this share of its effect is surely not that of its words."""
_POINTS = 257
_RESOLUTION = 1e-4
"""No band is narrower than this share of the largest effect, or rounding would be a finding."""


class Tabulated(NamedTuple):
    """A curve at equal steps."""

    low: float
    high: float
    values: Singles


class Scorer(NamedTuple):
    """As the native deletions take it."""

    lexicon: _native.Lexicon | None
    cosines: Singles
    curves: list[list[tuple[int, Tabulated]]]
    calibration: Tabulated | None
    scores: Singles
    empty_scores: list[float] | None


class Fits(NamedTuple):
    """One component's fit to all rows, and then its folds'.

    Attributes:
        scores: Each one's text scores in the sampled rows.
        neutral: The score of no text at all.
        corrections: Those of the fit to all rows.
    """

    curves: list[Curves]
    scores: list[Floats]
    neutral: float = 0.0
    corrections: Sequence[Correction] = ()


@dataclass(frozen=True, eq=False)
class TextModels:
    """The text scores of every component and fold.

    Attributes:
        share: The factor on their curves.
        lexicon: With a score for each of them.
        calibration: The curve that turns a score into an effect, or the slope that does.
        layers, slope: A deletion would need a text encoded again, so a word loses its share of the
            transformer's score instead, at the calibration's mean slope.
    """

    candidates: Candidates
    words: list[CommonWords]
    fits: list[Fits]
    share: float = 1.0
    lexicon: Lexicon | None = None
    calibration: AdditiveModel | float = 1.0
    layers: LayerColumns | None = None
    slope: float = 1.0

    def word_effects(self, outcome: Outcome, splits: Splits) -> pl.DataFrame:
        """The findings first, each ranked by the end of its band that is nearest zero."""
        texts = self.candidates.batch.texts
        found = [self._deletions(source, column) for source, column in enumerate(texts)]
        words, counts = (
            pl.concat(it.words for it in found),
            np.concatenate([it.counts for it in found]),
        )
        effects, margins = self._banded(np.vstack([it.effects for it in found]), splits)
        news, doubts = self._banded(np.vstack([it.news for it in found]), splits)
        sure = np.minimum(
            np.abs(effects) - np.nan_to_num(margins), np.abs(news) - np.nan_to_num(doubts)
        )
        is_phrase = np.concatenate([it.is_phrase for it in found])
        owners, items = np.nonzero(~is_phrase | (sure > _LEAST_NEWS * np.abs(effects)))
        is_finding = sure[owners, items] > 0
        sizes = np.where(is_finding, sure[owners, items], np.abs(effects[owners, items])) * np.sqrt(
            counts[items]
        )
        order = np.argsort(-sizes - is_finding * (sizes.max(initial=0) + 1), kind="stable")[
            :_MOST_ROWS
        ]
        owners, items = owners[order], items[order]
        effect, margin = effects[owners, items], margins[owners, items]
        columns = [words.gather(items), counts[items], effect, effect - margin, effect + margin]
        table = pl.DataFrame(dict(zip(WORD_EFFECTS, columns, strict=True)), WORD_EFFECTS)
        return outcome.labelled(table.fill_nan(None), owners)

    def _banded(self, values: Singles, splits: Splits) -> tuple[Floats, Floats]:
        """For each component, the values of its fit to all rows, and their margins."""
        each = np.split(values.T, np.cumsum([len(it.curves) for it in self.fits])[:-1])
        margins = [_jackknife_margin(own[1:], splits) for own in each]
        fitted = np.array([own[0] for own in each], float)
        return fitted, np.maximum(margins, _RESOLUTION * np.abs(fitted).max(initial=0))

    def _deletions(self, source: int, column: TextColumn) -> "_Deletions":
        common = self.words[source]
        effects = common.native.deletion_effects(self._scorer(source, column, common.is_sampled))
        effects *= self.calibration if isinstance(self.calibration, float) else 1.0
        added = self._corrections(source, common)
        if self.layers and self.lexicon and self.lexicon.layers:
            added += self.slope * self.layers.effects(self.lexicon.layers, source, common.tokens)
        effects += np.vstack([added, added[common.phrases].sum(axis=1)])
        of_words, of_phrases = np.split(effects, [len(common.words)])
        news = np.vstack([of_words, of_phrases - of_words[common.phrases].sum(axis=1)])
        named = self.candidates.batch.prefix(source) + pl.Series(common.names, dtype=pl.String)
        is_phrase = np.arange(len(effects)) >= len(common.words)
        return _Deletions(named, is_phrase, common.counts, effects, news)

    def _corrections(self, source: int, common: CommonWords) -> Singles:
        """A row for each word, and a column for each fit."""
        added = np.zeros((len(common.words), len(self.fits)), np.float32)
        for k, fits in enumerate(self.fits):
            for it in fits.corrections:
                if it.source == source:
                    added[common.words.index((it.word, it.is_negated)), k] = it.effect
        return added.repeat([len(it.curves) for it in self.fits], axis=1)

    def _scorer(self, source: int, column: TextColumn, is_sampled: np.ndarray) -> Scorer:
        tables: dict[str | None, list[tuple[int, Tabulated]]] = {}
        every_fit = (curves for fits in self.fits for curves in fits.curves)
        for index, curves in enumerate(every_fit):
            for position, term in enumerate(self.candidates.terms.subset(curves.columns)):
                if isinstance(term, Word | WordCount) and term.source == source:
                    table = _table(curves.model, position, self.share)
                    tables.setdefault(getattr(term, "word", None), []).append((index, table))
        words = [word for word in tables if word is not None]
        sampled = np.array([it[is_sampled] for fits in self.fits for it in fits.scores], np.float32)
        is_alone = len(self.candidates.batch.texts) == 1
        return Scorer(
            None if self.lexicon is None else self.lexicon.native[source],
            column.cosines(words),
            [*(tables[word] for word in words), tables.get(None, [])],
            None if isinstance(self.calibration, float) else _table(self.calibration, 0, 1.0),
            np.ascontiguousarray(sampled.T),
            [fits.neutral for fits in self.fits for _ in fits.curves] if is_alone else None,
        )


class _Deletions(NamedTuple):
    """One column's words and phrases. A phrase's `news` is its effect less those of its words."""

    words: pl.Series
    is_phrase: np.ndarray
    counts: np.ndarray
    effects: Singles
    news: Singles


def _table(model: AdditiveModel, term: int, factor: float) -> Tabulated:
    shape = model.smooths[term].shape
    values = factor * model.effect(term, np.linspace(shape.low, shape.high, _POINTS))
    return Tabulated(shape.low, shape.high, values.astype(np.float32))


def _jackknife_margin(folds: Singles, splits: Splits) -> Floats:
    """Half the width of a 95% band, from the spread of the folds' effects."""
    if len(folds) < 2:
        return np.full(folds.shape[1], np.nan)
    trained_per_tested = np.count_nonzero(splits == TRAIN) / np.count_nonzero(splits == TEST)
    return stdtrit(len(folds) - 1, 0.975) * np.sqrt(trained_per_tested * folds.var(axis=0))
