"""The lexicon's ridge regression on what the curves leave, with settings that the folds choose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Floats, Indices, Singles
from lexigam._progress import progress_bar
from lexigam.gam.data.target import Target
from lexigam.gam.fitting import softmax
from lexigam.gam.fitting.distinct import independent_rows
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits, when_held_out
from lexigam.gam.fitting.layers import LayerColumns
from lexigam.gam.fitting.sampling import Sample
from lexigam.gam.fitting.stages import Plan, Staged
from lexigam.gam.model.lexicon import Lexicon, LexiconTable
from lexigam.gam.terms.batch import Batch

_LANES, _MOST_FOLDS = 16, 10
_HEAVIEST_ROW = 10
"""The cap on a row's weight, in mean weights. A heavy row's text is as noisy as any other."""
_FILE_BYTES, _FEWEST_FEATURES = 4_000_000, 1 << 15
"""The lexicon keeps the commonest 500,000 features, and fewer for many classes, down to 32,768."""
_STEP, _TIE = 2.5, 0.002
_SPELLING_SHARES, _MOST_JUDGED = (1.0, 0.5, 0.0), 300_000
_WEAK_COLUMN, _MOST_COLUMNS = 0.2, 8
_SEARCH_TOLERANCE, _FINAL_TOLERANCE = 5e-3, 5e-4


class Setting(NamedTuple):
    """What the folds choose.

    Attributes:
        share: The factor on the texts' curves.
        scales_priors: Whether a feature that goes with the outcome is penalised less.
        vector_prior: The prior variance of what a word borrows, beside one for its own weight.
        layer_prior: That of a transformer's states, all together.
        weak_columns: The text columns whose priors are much smaller than the others'.
    """

    penalty: float
    share: float
    scales_priors: bool
    vector_prior: float
    layer_prior: float
    weak_columns: frozenset[int]


class Regression(NamedTuple):
    """One fit, as the native solver takes it."""

    response: Singles
    base: Singles
    weights: Singles
    penalty: float
    vector_prior: float
    dense_prior: float
    column_priors: list[float]
    scales_priors: bool
    has_margin: bool


@dataclass(frozen=True, eq=False)
class LexiconFit:
    """A text score is the share of the curves, plus the lexicon's score and its intercept.

    Attributes:
        intercepts: One for each target.
        held_out: Each row's text scores, in the folds that hold it out.
        every_fit: The lexicon of each target's fit to all rows and, if there are several texts to
            tell apart, of its first few folds.
        sampled: Each target's text scores in the sampled rows.
        every_score: For each target and fit, the text scores of all rows, if they were asked for.
    """

    lexicon: Lexicon
    setting: Setting
    intercepts: list[float]
    held_out: Floats
    every_fit: Lexicon
    sampled: Floats
    every_score: Floats


def fit_lexicon(
    batch: Batch,
    layers: LayerColumns | None,
    targets: list[Target],
    staged: list[Staged],
    plan: Plan,
    searched: Sample | None,
    sample: Indices,
    *,
    keeps_scores: bool,
) -> LexiconFit:
    """Chooses a setting on the `searched` rows, or else on all, and then fits every fold."""
    with progress_bar("The lexicon", " passes", show=plan.progress) as advance:
        setting = None
        if searched is not None:
            own = layers and replace(layers, dense=layers.dense[searched.rows])
            parts = searched.targets(targets), searched.staged(staged), searched.plan.splits
            setting = _best_setting(_LexiconRidge(searched.batch, own, *parts, advance))
        ridge = _LexiconRidge(batch, layers, targets, staged, plan.splits, advance)
        if searched is not None:
            _native.release_memory()
        return ridge.finish(setting or _best_setting(ridge), sample, keeps_scores=keeps_scores)


class _LexiconRidge:
    """The regressions on one design. Fit 0 is to all rows, and each split is one more."""

    def __init__(
        self,
        batch: Batch,
        layers: LayerColumns | None,
        targets: list[Target],
        staged: list[Staged],
        splits: Splits,
        advance: Callable[[int], Any],
    ) -> None:
        assert batch.vectors is not None
        self.batch, self.vectors, self.layers = batch, batch.vectors, layers
        self.staged, self.splits, self.advance = staged, splits, advance
        self.dense = np.empty((len(batch), 0), np.float32) if layers is None else layers.dense
        self.responses = [target.y.astype(np.float32) for target in targets]
        self.has_text = np.any([column.marked.has_tokens() for column in batch.texts], axis=0)
        self.row_weights = weights = targets[0].weights * self.has_text
        weights = np.minimum(weights, _HEAVIEST_ROW * weights[self.has_text].mean())
        weights = (weights / weights[self.has_text].mean() / targets[0].repeats).astype(np.float32)
        self.weights = [weights, *(weights * (roles == TRAIN) for roles in splits)]
        most = max(_FILE_BYTES // (6 + 2 * len(targets)), _FEWEST_FEATURES) // len(batch.texts)
        columns = [(column.marked, independent_rows(column)) for column in batch.texts]
        self.design = _native.LexiconDesign(self.vectors._table, columns, most)
        self.has_margin = len(targets) > 1

    def _solve(
        self, jobs: list[tuple[int, Setting, int]], *, is_final: bool
    ) -> Iterator[tuple[Floats, Singles, Singles]]:
        """For each target, setting and fit: the text scores, what spelling would add to them if
        this is final, and the coefficients. A few are solved at a time."""
        tolerance = _FINAL_TOLERANCE if is_final else _SEARCH_TOLERANCE
        waiting, columns = iter(jobs), range(len(self.batch.texts))
        while part := list(islice(waiting, 2 * _LANES * pl.thread_pool_size())):
            curves = [(setting.share, self.staged[k].fits[fit]) for k, setting, fit in part]
            regressions = [
                Regression(
                    self.responses[k],
                    (share * own.text_part + own.other_part).astype(np.float32),
                    self.weights[fit],
                    setting.penalty,
                    setting.vector_prior,
                    setting.layer_prior,
                    [_WEAK_COLUMN if it in setting.weak_columns else 1.0 for it in columns],
                    setting.scales_priors,
                    self.has_margin,
                )
                for (share, own), (k, setting, fit) in zip(curves, part, strict=True)
            ]
            solutions = self.design.solve(
                self.dense, regressions, tolerance, is_final, self.advance
            )
            del regressions
            for (share, own), (scores, spelt, coefficients) in zip(curves, solutions, strict=True):
                yield np.add(share * own.text_part, scores, dtype=float), spelt, coefficients

    def errors(self, settings: list[Setting], folds: int) -> list[float]:
        """The error of each setting, on the held-out rows of the first few splits."""
        tested = [np.flatnonzero((roles == TEST) & self.has_text) for roles in self.splits[:folds]]
        jobs = list(product(range(len(self.staged)), settings, range(1, len(tested) + 1)))
        parts: dict[Setting, list[Floats]] = {setting: [] for setting in settings}
        for (k, setting, fit), (scores, *_) in zip(
            jobs, self._solve(jobs, is_final=False), strict=True
        ):
            parts[setting].append((scores + self.staged[k].fits[fit].other_part)[tested[fit - 1]])
        rows = np.concatenate(tested)
        y, weights = np.array([it[rows] for it in self.responses]), self.row_weights[rows]
        found = [np.concatenate(it).reshape(y.shape) for it in parts.values()]
        return [_error(y, it, weights) for it in found]

    def finish(self, setting: Setting, sample: Indices, *, keeps_scores: bool) -> LexiconFit:
        jobs = list(product(range(len(self.staged)), [setting], range(len(self.weights))))
        solutions, has_several = self._solve(jobs, is_final=True), len(self.batch.texts) > 1
        step = min(len(self.weights), _MOST_FOLDS + 1) if has_several else 1
        # Scores come in pairs until the share of spelling is chosen: without it, and its own.
        held_out, sampled, every_score, coefficients = [], [], [], list[Singles]()
        for _ in self.staged:
            *pairs, own = zip(*islice(solutions, len(self.weights)), strict=True)
            held_out.append([when_held_out(self.splits, it[1:]) for it in pairs])
            sampled.append([it[0][sample] for it in pairs])
            every_score += [np.array(pairs, np.float32)] if keeps_scores else []
            coefficients += own[:step]
        share = self._spelling_share(np.array(held_out))
        held_out_scores, sampled_scores, kept_scores = (
            np.array([plain + share * np.array(spelt) for plain, spelt in it])
            for it in (held_out, sampled, every_score)
        )
        kept_scores[..., np.flatnonzero(~self.has_text & keeps_scores)] = np.nan
        tables, layers = (
            [LexiconTable.of(*it) for it in self.design.tables(coefficients, share)],
            None,
        )
        if self.layers is not None:
            of_dense = np.array([it[-1 - self.dense.shape[1] : -1] for it in coefficients])
            layers = self.layers.weights(of_dense)
            self.batch.layer_scores = (of_dense[::step] @ self.dense.T).astype(np.float64)
        every_fit = Lexicon(self.vectors, tables, layers)
        intercepts = [float(it[-1]) for it in coefficients[::step]]
        scores = held_out_scores, every_fit, sampled_scores, kept_scores
        return LexiconFit(every_fit.every(step), setting, intercepts, *scores)

    def _spelling_share(self, held_out: Floats) -> float:
        """The largest factor on spelling that does no harm, as new texts have new mistakes."""
        rows = np.flatnonzero(self.has_text & ~np.isnan(held_out[0, 0]))
        rows = rows[:: len(rows) * len(held_out) // _MOST_JUDGED + 1]
        others = [
            when_held_out(self.splits, [it.other_part for it in own.fits[1:]])[rows]
            for own in self.staged
        ]
        y, plain, spelt = (
            np.array([it[rows] for it in self.responses]),
            *held_out.swapaxes(0, 1)[..., rows],
        )
        errors = [
            _error(y, plain + others + it * spelt, self.row_weights[rows])
            for it in _SPELLING_SHARES
        ]
        return next(
            it
            for it, error in zip(_SPELLING_SHARES, errors, strict=True)
            if error <= min(errors) * (1 + _TIE)
        )


def _error(y: Singles, predictions: Floats, weights: Floats) -> float:
    """The mean deviance after a straight calibration, as a score's scale does not matter."""
    if len(y) > 1:
        return softmax.fit(y.argmax(axis=0), predictions[np.newaxis], 0.0, weights).deviance
    (variance, covariance), (_, spread) = np.cov(y[0], predictions[0], aweights=weights, bias=True)
    return float(variance - max(covariance, 0) ** 2 / max(spread, 1e-300))


def _best_setting(ridge: _LexiconRidge) -> Setting:
    """Tries each change alone, makes those that help, and then follows the penalty further."""
    classes = len(ridge.staged)
    # As many as fill the lanes; on many rows, two tell the settings apart.
    folds = min(max(12 // classes, 1), 4 if len(ridge.has_text) < 50_000 else 2)
    columns = len(ridge.batch.texts)
    start = Setting(1.5 if classes == 1 else 0.8, 0.5, classes <= 10, 0.3, 1.0, frozenset())
    changes: list[dict[str, Any]] = [{"penalty": start.penalty * it} for it in (_STEP, 1 / _STEP)]
    changes.append({"scales_priors": not start.scales_priors})
    changes += [{"vector_prior": 0.1}, {"vector_prior": 1.0}]
    changes += [{"layer_prior": 0.3}, {"layer_prior": 3.0}] * (ridge.layers is not None)
    has_curves = any(it.fits[0].text_part.any() for it in ridge.staged)
    changes += [{"share": 1.0}, {"share": 0.25}] * has_curves
    changes += [{"weak_columns": frozenset([it])} for it in range(columns)] * (
        1 < columns <= _MOST_COLUMNS
    )
    error, *errors = ridge.errors([start, *(start._replace(**it) for it in changes)], folds)
    best = start
    for found, change in sorted(zip(errors, changes, strict=True), key=lambda it: -it[0]):
        if found < error * (1 - _TIE):
            weak = best.weak_columns.union(change.get("weak_columns", ()))
            best = best._replace(**change)._replace(weak_columns=weak)
    if best.penalty == start.penalty:
        return best
    if best.penalty < start.penalty:
        further = [best, best._replace(penalty=best.penalty / _STEP)]
    else:
        # With so little left for the lexicon, the curves may do best whole.
        shares = sorted({best.share, 1.0 if has_curves else best.share})
        penalties = [best.penalty * _STEP**steps for steps in (0, 1, 2, 4)]
        further = [best._replace(penalty=it, share=share) for share in shares for it in penalties]
    # The curves are what people read, so all of them win a tie.
    scored = zip(ridge.errors(further, folds), further, strict=True)
    return min(scored, key=lambda it: it[0] * (1 - _TIE * (it[1].share == 1)))[1]
