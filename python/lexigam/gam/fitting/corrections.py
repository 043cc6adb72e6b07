"""Words whose texts the model still gets wrong in the real family. Each gets a term of its own.

The text score is fitted by least squares, and a rising curve cannot reorder it. So it fails where a
word's mean does not follow its typical value, and for one word among much noise. Testing actual
against expected for every word, and mending the worst, is multicalibration (Hébert-Johnson, Kim,
Reingold and Rothblum, 2018).
"""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from lexigam._arrays import Floats, Indices
from lexigam.gam.fitting.common_words import CommonWords
from lexigam.gam.fitting.final import FinalStage, Residuals
from lexigam.gam.terms.batch import Batch

FEWEST_TEXTS = 10
_CHANCE = 0.02
"""The chance that a model which is right for every word gets any correction."""
_MOST_AT_ONCE, _MOST_EXAMINED = 12, 48
_MOST_OVERLAP = 0.25
"""A word waits for the next round if more of its texts than this hold a worse one."""


class Misfit(NamedTuple):
    """A word of a text column that a component gets wrong, and the rows that hold it."""

    component: int
    source: int
    item: int
    is_underrated: bool
    rows: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class WordTests:
    """Score tests of each common word.

    Attributes:
        clusters: Rows of one cluster are related, as copies or as a group.
    """

    final: FinalStage
    batch: Batch
    columns: list[CommonWords]
    clusters: Indices
    _holders: dict[tuple[int, int], Indices] = field(default_factory=dict, init=False)

    def misfits(
        self, eta: Floats, weights: Floats, mended: Container[tuple[int, ...]]
    ) -> list[Misfit]:
        """The worst words whose errors are beyond chance, in the rows of positive weight."""
        residuals, suspects = self.final.residuals(eta, weights), []
        are_tested = [it.counts[: len(it.words)] >= FEWEST_TEXTS for it in self.columns]
        tests = len(eta) * sum(int(it.sum()) for it in are_tested)
        bar = -ndtri(_CHANCE / 2 / max(tests, 1))
        for source, (column, is_tested) in enumerate(zip(self.columns, are_tested, strict=True)):
            parts = np.vstack([residuals.scores, residuals.variances]).astype(np.float32)
            totals, variances = np.split((parts @ column.holders)[:, : len(is_tested)], 2)
            sizes = np.abs(totals) / np.sqrt(variances + 1e-30) * is_tested
            suspects += [
                (sizes[k, it], k, source, it) for k, it in np.argwhere(sizes > bar).tolist()
            ]
        found: list[Misfit] = []
        worst = [it[1:] for it in sorted(suspects, reverse=True) if it[1:] not in mended]
        for k, source, item in worst[:_MOST_EXAMINED]:
            held, rows = self._rows_holding(source, item), np.zeros(len(weights), bool)
            rows[held] = True
            evidence = self._robust_evidence(residuals, k, held[weights[held] > 0])
            shared = (it.rows[held].sum() for it in found if it.component == k)
            if abs(evidence) > bar and max(shared, default=0) <= _MOST_OVERLAP * len(held):
                found.append(Misfit(k, source, item, evidence > 0, rows))
            if len(found) == _MOST_AT_ONCE:
                break
        return found

    def _rows_holding(self, source: int, item: int) -> Indices:
        """The rows that hold a word. They are kept, as every round and fold asks for them."""
        if (source, item) not in self._holders:
            holds = self.batch.texts[source].marked.holds([self.columns[source].words[item]])
            self._holders[source, item] = np.flatnonzero(holds)
        return self._holders[source, item]

    def _robust_evidence(self, residuals: Residuals, k: int, rows: Indices) -> float:
        """A word's z by the sandwich variance, which one large loss or group cannot fool."""
        owners = np.unique(self.clusters[rows], return_inverse=True)[1]
        scores, variances = (np.bincount(owners, it[k, rows]) for it in residuals[:2])
        if len(scores) < FEWEST_TEXTS // 2:
            return 0.0
        shares = variances / variances.sum()
        deviations = (scores - shares * scores.sum()) / np.maximum(1 - shares, 1e-9)
        return float(scores.sum() / max(np.linalg.norm(deviations), 1e-300))
