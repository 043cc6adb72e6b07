"""What each common word does: how far predictions fall when it is deleted from its texts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Singles
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.fitting.common_words import CommonWords
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.distinct import first_equals
from lexigam.gam.fitting.folds import Splits
from lexigam.gam.fitting.layers import LayerColumns
from lexigam.gam.fitting.lexicon import LexiconFit
from lexigam.gam.fitting.significance import Evidence, HeldOutTests
from lexigam.gam.fitting.stages import Staged
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.fitted import WORD_EFFECTS
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.terms.levels import RecurringText
from lexigam.gam.terms.texts import Word, WordCount

_MOST_ROWS = 8000
_LEAST_NEWS = 0.1
"""A phrase is listed only if at least this share of its effect is not that of its words."""
_POINTS = 257
_DELETIONS = 200


class Findings(NamedTuple):
    """Some items with their counts last, and their columns with a row for each component."""

    items: pl.DataFrame
    columns: dict[str, NDArray[Any]]
    lists_only_clear: bool = False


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


@dataclass(frozen=True, eq=False)
class TextModels:
    """The texts' curves in every component and fold, and the lexicon if there is one.

    Attributes:
        layers: A deletion would need a text encoded again, so a word loses its share of the
            transformer's score instead, at the calibration's mean slope.
    """

    candidates: Candidates
    words: list[CommonWords]
    staged: list[Staged]
    splits: Splits
    found: LexiconFit | None = None
    layers: LayerColumns | None = None

    def word_effects(
        self,
        model: LinearPredictor,
        tests: HeldOutTests,
        importances: list[float],
        is_idle: list[bool],
    ) -> pl.DataFrame:
        """Each column has its own families of tests, so that a useless one borrows no credit."""
        found, batch = [], self.candidates.batch
        recurring = [it.source for it in model.chosen.of_kind(RecurringText)]
        of_responses = tests.of_responses(model.outcome)
        for source, (common, column) in enumerate(zip(self.words, batch.texts, strict=True)):
            corrections = self._corrections(model, source)
            effects, firsts = self._deletions(model, source, corrections), first_equals([column])
            evidence = of_responses.evidence(common.holders, effects, firsts)
            corrected = np.flatnonzero(corrections.any(axis=1))
            if len(corrected) and of_responses is not tests:
                # A correction is of the mean, which the logs may not show.
                of_means = tests.evidence(
                    common.holders[:, corrected], effects[:, corrected], firsts
                )
                for whole, own in zip(evidence, of_means, strict=True):
                    whole[:, corrected] = own
            if source in recurring:
                # The folds have seen these very texts, so their residuals hide how texts differ.
                errors = np.hypot(evidence.errors, importances[source] / np.sqrt(common.counts))
                evidence = Evidence(
                    evidence.estimates, errors, evidence.z * evidence.errors / errors
                )
            names = batch.prefix(source) + pl.Series(common.names, dtype=pl.String)
            items = pl.DataFrame({"word": names, "texts": common.counts})
            words, phrases = slice(len(common.words)), slice(len(common.words), None)
            of_words = evidence.of(words).findings(effects[:, words])
            of_phrases = _of_phrases(evidence, effects, common).findings(effects[:, phrases])
            if is_idle[source]:
                of_words["is_clear"] &= corrections.T != 0
                of_phrases["is_clear"][:] = False
            found += [Findings(items[words], of_words), Findings(items[phrases], of_phrases, True)]
        return ranked_findings(found, WORD_EFFECTS, model.outcome)

    def _deletions(self, model: Any, source: int, corrections: Singles) -> Floats:
        """A row for each component, and a column for each word and then each phrase."""
        common, added = self.words[source], corrections
        effects = common.native.deletion_effects(scorer := self._scorer(model, source))
        if any(it.reads_text for it in model.components[0].pairs):
            effects[:, 0] += self._through_pairs(model, common, scorer)
        if self.found is not None:
            slope, weights = model.components[0].slope, model.layers
            effects *= slope if model.outcome.has_component_per_class else 1.0
            if self.layers and weights:
                added = added + slope * self.layers.effects(weights, source, common.tokens)
        return (effects + np.vstack([added, added[common.phrases].sum(axis=1)])).T.astype(float)

    def _through_pairs(self, model: LinearPredictor, common: CommonWords, scorer: Scorer) -> Floats:
        """How far the pairs with the text fall, where an item's texts lose its mean score."""
        (component,), sample = model.components, common.sample[common.is_sampled]
        losses = common.native.deletion_effects(scorer._replace(calibration=None))[:, 0]
        holders = common.holders[sample].tocsc()
        counts = np.diff(holders.indptr)
        items = np.repeat(np.arange(len(counts)), counts)
        is_used = np.arange(len(items)) % (counts // _DELETIONS + 1)[items] == 0
        items, rows = items[is_used], holders.indices[is_used]
        scores, falls = scorer.scores[rows, 0].astype(float), np.zeros(len(rows))
        for pair in (it for it in component.pairs if it.reads_text):
            term = model.candidates.subset(component.columns[pair.positions[1:]])
            others = term.values(self.candidates.batch)[sample[rows], 0]
            falls += pair.at(scores, others) - pair.at(scores - losses[items], others)
        return np.bincount(items, falls, len(counts)) / np.bincount(items, None, len(counts)).clip(
            1
        )

    def _corrections(self, model: LinearPredictor, source: int) -> Singles:
        """A row for each word, and a column for each component."""
        words = self.words[source].words
        added = np.zeros((len(words), len(model.components)), np.float32)
        for k, component in enumerate(model.components):
            for it in getattr(component, "corrections", ()):
                if it.source == source:
                    added[words.index((it.word, it.is_negated)), k] = it.effect
        return added

    def _scorer(self, model: Any, source: int) -> Scorer:
        common, found, texts = self.words[source], self.found, self.candidates.batch.texts
        tables: dict[str | None, list[tuple[int, Tabulated]]] = {}
        wholes = [it.fits[0] for it in self.staged]
        for k, curves in enumerate(wholes):
            for position, term in enumerate(self.candidates.terms.subset(curves.columns)):
                if isinstance(term, Word | WordCount) and term.source == source:
                    table = _table(curves.model, position, found.setting.share if found else 1.0)
                    tables.setdefault(getattr(term, "word", None), []).append((k, table))
        words = [word for word in tables if word is not None]
        scores = found.sampled if found else [it.text_part[common.sample] for it in wholes]
        # The calibration of several classes is a straight line.
        is_curved = found is not None and not model.outcome.has_component_per_class
        neutral = [it.neutral_score if found else 0.0 for it in model.components]
        return Scorer(
            found.lexicon.native[source] if found else None,
            texts[source].cosines(words),
            [*(tables[word] for word in words), tables.get(None, [])],
            _table(model.components[0].calibration, 0, 1.0) if is_curved else None,
            np.ascontiguousarray(np.transpose(scores)[common.is_sampled], np.float32),
            neutral if len(texts) == 1 else None,
        )


def _of_phrases(evidence: Evidence, effects: Floats, common: CommonWords) -> Evidence:
    """A phrase must have an effect, and also one that is not the sum of its words' effects."""
    own, phrases = evidence.of(slice(len(common.words), None)), np.s_[:, len(common.words) :]
    modelled, estimated = (
        it[phrases] - it[:, common.phrases].sum(axis=2) for it in (effects, evidence.estimates)
    )
    is_news = (modelled * estimated > 0) & (
        np.abs(modelled) > _LEAST_NEWS * np.abs(effects[phrases])
    )
    sizes = np.minimum(np.abs(own.z), is_news * np.abs(estimated) / own.errors)
    return own._replace(z=np.sign(own.z) * sizes)


def ranked_findings(found: list[Findings], schema: pl.Schema, outcome: Outcome) -> pl.DataFrame:
    """The clear ones first, each by its size times the root of its count."""
    if not found:
        return outcome.stack([pl.DataFrame(schema=schema)])
    items = pl.concat(it.items for it in found)
    columns = {name: np.hstack([it.columns[name] for it in found]) for name in found[0].columns}
    sizes = np.abs(columns["effect"]) * np.sqrt(items[:, -1].to_numpy())
    owners, places = np.nonzero(
        np.hstack([it.columns["is_clear"] | (not it.lists_only_clear) for it in found])
    )
    order = np.lexsort((-sizes[owners, places], ~columns["is_clear"][owners, places]))[:_MOST_ROWS]
    owners, places = owners[order], places[order]
    table = items[places].hstack(
        [pl.Series(name, it[owners, places]) for name, it in columns.items()]
    )
    return outcome.labelled(table.fill_nan(None), owners)


def _table(model: AdditiveModel, term: int, factor: float) -> Tabulated:
    shape = model.smooths[term].shape
    values = factor * model.effect(term, np.linspace(shape.low, shape.high, _POINTS))
    return Tabulated(shape.low, shape.high, values.astype(np.float32))
