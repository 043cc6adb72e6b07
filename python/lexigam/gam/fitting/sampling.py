"""A large fit chooses its curves and the lexicon's settings on a sample of the rows.

The lexicon itself, the calibration and the held-out score still use every row.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._progress import progress_bar
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import TEST, TRAIN
from lexigam.gam.fitting.stages import Curves, Plan, Staged, run_stages
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.levels import LargeFactor

FEWEST_ROWS = 100_000
FEWEST_EVENTS = 5000
"""A sample grows until it has so many rows of a rare outcome, or as good a hold on a heavy tail."""
_LARGEST_SHARE = 2 / 3
"""A larger sample would save less time than it takes to read its texts again."""
_FEWEST_PRESENT, _FEWEST_DISTINCT = 500, 20


@dataclass(frozen=True, eq=False)
class Sample:
    """Some training rows, with their texts and their part of the folds."""

    rows: Indices
    batch: Batch
    plan: Plan

    @classmethod
    def of(cls, training: Training, candidates: Candidates, plan: Plan) -> Self | None:
        """A sample, or `None` if the fit needs all its rows. Copies are drawn together."""
        batch, count = candidates.batch, len(candidates.batch)
        share = FEWEST_ROWS * training.repeats / count
        if share > _LARGEST_SHARE or not batch.texts:
            return None
        has_text = np.any([it.marked.has_tokens() for it in batch.texts], axis=0)
        squares = has_text * sum(_squares(it) for it in training.working_targets)
        events = squares.sum() ** 2 / max(squares @ squares, 1e-300)
        share = max(share, FEWEST_EVENTS * training.repeats / max(events, 1))
        if share > _LARGEST_SHARE:
            return None
        is_drawn = np.random.default_rng(0).random(count)[plan.firsts] < share
        # Every fold keeps rows of both roles.
        for role in (TRAIN, TEST):
            is_drawn[np.argmax((plan.splits == role) & has_text, axis=1)] = True
            is_drawn[np.argmax(plan.splits == role, axis=1)] = True
        others = [it for it in candidates.without_texts().terms if not isinstance(it, LargeFactor)]
        numbers = Terms(others, None).values(batch).T
        for values in [*numbers, *(it.log_lengths for it in batch.texts)]:
            is_drawn[_needed_rows(values, is_drawn)] = True
        rows = np.flatnonzero(is_drawn)
        own = replace(plan, splits=plan.splits.take(rows, axis=1))
        return cls(rows, Batch(batch.inputs[rows], batch.vectors), own)

    def targets(self, targets: list[Target]) -> list[Target]:
        rows = self.rows
        return [
            replace(it, y=it.y[rows], weights=it.weights[rows], offset=it.offset[rows])
            for it in targets
        ]

    def staged(self, staged: list[Staged]) -> list[Staged]:
        """The sampled rows' part of fits that have a value for every row."""

        def sampled(it: Curves) -> Curves:
            return Curves(it.columns, it.model, it.text_part[self.rows], it.other_part[self.rows])

        return [Staged(selection, list(map(sampled, fits))) for selection, fits in staged]

    def run_stages(self, candidates: Candidates, targets: list[Target], plan: Plan) -> list[Staged]:
        """Fits to the sample, with their values in every row."""
        own = replace(candidates, batch=self.batch)
        staged = run_stages(own, self.targets(targets), replace(plan, splits=self.plan.splits))
        _native.release_memory()
        fits = [it for _, own_fits in staged for it in own_fits]
        trained = [np.True_, *(plan.splits == TRAIN)] * len(staged)
        texts = _text_parts(candidates, fits, plan.progress)
        whole = [
            Curves(it.columns, it.model, text_part, _other_part(candidates, it, rows))
            for it, text_part, rows in zip(fits, texts, trained, strict=True)
        ]
        count = len(plan.splits) + 1
        return [
            Staged(replace(it.selection, splits=plan.splits), whole[k * count :][:count])
            for k, it in enumerate(staged)
        ]


def _needed_rows(values: Floats, is_drawn: NDArray[np.bool_]) -> Indices:
    """The rows without which a sample would misjudge a column.

    The calibration keeps the sample's basis, which spans the sample's range and has no more splines
    than distinct values.
    """
    is_present = ~np.isnan(values)
    drawn = values[is_drawn & is_present]
    if len(drawn) < _FEWEST_PRESENT:
        return np.flatnonzero(is_present)
    if len(distinct := np.unique(drawn)) < _FEWEST_DISTINCT:
        return np.flatnonzero(is_present & ~np.isin(values, distinct))
    return np.array([np.nanargmin(values), np.nanargmax(values)])


def _squares(target: Target) -> Any:
    return target.weights * (target.y - np.average(target.y, weights=target.weights)) ** 2


def _text_parts(candidates: Candidates, fits: list[Curves], progress: bool | None) -> list[Any]:
    """The sum of each fit's text curves in every row, from one pass over the texts."""
    terms, rows = candidates.terms, len(candidates.batch)
    words = [it.columns[it.columns < terms.text_count] for it in fits]
    if not len(used := np.unique(np.concatenate(words))):
        return [np.broadcast_to(0.0, rows)] * len(fits)
    models = [it.model.part(np.arange(len(own))) for it, own in zip(fits, words, strict=True)]
    parts = np.empty((len(fits), rows), np.float32)
    with progress_bar("The curves", " rows", rows, show=progress) as advance:
        for block, x in terms.subset(used).blocks(candidates.batch):
            for part, model, own in zip(parts, models, words, strict=True):
                part[block] = (
                    model.predict(x.take(used.searchsorted(own), axis=1)) - model.intercept
                )
            advance(len(x))
    return list(parts)


def _other_part(candidates: Candidates, fit: Curves, is_trained: Any) -> Any:
    terms, batch = candidates.terms, candidates.batch
    places = np.flatnonzero(fit.columns >= terms.text_count)
    model = fit.model.part(places)
    columns = Columns.of(
        terms.subset(fit.columns[places]), [it.shape for it in model.smooths], batch
    )
    return (columns if is_trained.all() else columns.within(is_trained)).predict(model, len(batch))
