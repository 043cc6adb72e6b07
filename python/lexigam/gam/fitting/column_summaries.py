"""Each column's importance, and what new rows will be compared with."""

from typing import Any, NamedTuple

import numpy as np

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.fitting.distinct import distinct_rows
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits, when_held_out
from lexigam.gam.fitting.significance import HeldOutTests, sampled
from lexigam.gam.fitting.word_effects import TextModels
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.profile import ColumnSummary
from lexigam.gam.reading.columns import column_names, contributions
from lexigam.gam.reading.drift import bin_counts, emptiness, stability_index, word_keys
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.gam.terms.factors import Factor
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.levels import LargeFactor

_ROW_RANGE, _MOST_VALUES = (2000, 20_000), 1 << 16
_FEWEST_TEXTS, _MOST_WORDS = 2, 50_000
"""Of the words whose hashes are kept."""
_LEAST_EVIDENCE, _MOST_FOLDS = 2, 5


class Summaries(NamedTuple):
    """`is_idle` tells of each text whether the held-out rows show no use of its score."""

    columns: list[ColumnSummary]
    is_idle: list[bool]


def column_summaries(
    model: LinearPredictor, batch: Batch, texts: TextModels | None, tests: HeldOutTests
) -> Summaries:
    names, count = column_names(model, batch), len(model.components)
    most = int(np.clip(_MOST_VALUES // (count * max(len(names), 1)), *_ROW_RANGE))
    # A sample is tokenised again, so a large one would save nothing.
    rows = sampled(len(batch), most if len(batch) > 2 * most else len(batch))
    sample = batch if len(rows) == len(batch) else model.batch(batch.inputs[rows])
    if batch.layer_scores is not None:
        sample.layer_scores = batch.layer_scores[:, rows]
    x = model.chosen.values(sample)
    fitted = held_out = contributions(model, sample, x)
    is_idle = [False] * len(batch.texts)
    if texts is not None and texts.found is not None:
        if len(batch.texts) == 1:
            effects = _calibrated(model, texts.found.held_out[:, rows])[np.newaxis]
        else:
            effects, is_idle = _each_text(model, texts, sample, rows, tests)
        held_out = contributions(model, sample, x, effects)
    weights, splits = tests.final.training.weights[rows], tests.final.splits
    values = [_of_text(it, splits) for it in batch.texts]
    values += [_of_covariate(it, sample, splits[:, rows]) for it in model.candidates.covariates]
    nothing = np.zeros((count, len(rows)))
    columns = [
        ColumnSummary(
            name,
            _spread(held_out[at], weights) if at in held_out else 0.0,
            fitted.get(at, nothing).mean(axis=1).tolist(),
            _spread(fitted[at], None) if at in fitted else 0.0,
            **own,
        )
        for at, (name, own) in enumerate(zip(names, values, strict=True))
    ]
    return Summaries(columns, is_idle)


def _spread(effects: Floats, weights: Floats | None) -> float:
    """The standard deviation; with several components, the root of their mean variance."""
    centred = effects - np.average(effects, 1, weights, keepdims=True)
    return float(np.sqrt(np.average(centred**2, 1, weights).mean()))


def _calibrated(model: Any, scores: Floats) -> Floats:
    pairs = zip(model.components, scores, strict=True)
    return np.array([component.calibration.effect(0, own) for component, own in pairs])


def _each_text(
    model: Any, texts: TextModels, sample: Batch, rows: Indices, tests: HeldOutTests
) -> tuple[Floats, list[bool]]:
    """Each text's held-out effects, times the share of them that the outcomes bear out.

    The texts share one calibration, which cannot flatten the noise that one of them has learnt.
    """
    assert texts.found is not None
    count, size = len(model.components), len(rows)
    columns = zip(texts.found.every_fit.native, sample.texts, strict=True)
    scores = np.array([it.scores(own.marked).T.reshape(count, -1, size) for it, own in columns])
    folds, terms = scores.shape[2] - 1, texts.candidates.terms
    fits = [it.fits[1 : folds + 1] for it in texts.staged]
    used = np.unique(np.concatenate([it.columns for own in fits for it in own]))
    used = used[[terms[it].reads_text for it in used]] if len(used) else used
    x = terms.subset(used).values(sample)
    for k, own in enumerate(fits):
        for fit, curves in enumerate(own, 1):
            for at, column in enumerate(curves.columns[np.isin(curves.columns, used)]):
                effects = curves.model.effect(at, x[:, np.searchsorted(used, column)])
                scores[terms[column].source, k, fit] += texts.found.setting.share * effects
    scores -= scores.mean(axis=3, keepdims=True)
    held_out = when_held_out(texts.splits[:folds, rows], np.moveaxis(scores, 2, 0)[1:])
    effects = np.nan_to_num(held_out) * np.c_[[it.slope for it in model.components]]
    residuals, variances, dispersion = tests.residuals
    information = (effects**2 * variances[:, rows]).sum(axis=(1, 2)) / (
        dispersion + 1e-300
    ) + 1e-300
    shares = 1 + (effects * residuals[:, rows]).sum(axis=(1, 2)) / information
    is_idle = shares * np.sqrt(information) < _LEAST_EVIDENCE * np.sqrt(dispersion)
    return effects * shares.clip(0, 1)[:, np.newaxis, np.newaxis], is_idle.tolist()


def _of_text(column: TextColumn, splits: Splits) -> dict[str, Any]:
    corpus, distinct = column.affirmed, distinct_rows(column)
    roles = splits[-1] if len(splits) else np.where(np.arange(splits.shape[1]) % 5, TRAIN, TEST)
    tested = _native.count_among(corpus, np.flatnonzero(roles == TEST))
    unseen = (
        tested.sum(dtype=float)
        - tested[_familiar(column, distinct[roles[distinct] == TRAIN])].sum()
    )
    words = corpus.words()
    return _binned(np.empty(0), emptiness(column), splits) | {
        "unseen_share": float(unseen / max(tested.sum(), 1)),
        "word_keys": np.unique(word_keys([words[it] for it in _familiar(column, distinct)])),
    }


def _familiar(column: TextColumn, rows: Indices) -> Indices:
    counts = _native.count_among(column.affirmed, rows).astype(np.int64)
    common = np.flatnonzero(counts >= _FEWEST_TEXTS)
    return common[np.argsort(-counts[common], kind="stable")[:_MOST_WORDS]]


def _of_covariate(term: Covariate, sample: Batch, splits: Splits) -> dict[str, Any]:
    if isinstance(term, LargeFactor):
        return {"unseen_share": 0.0 if term.table is None else term.table.unseen_share}
    values = sample.inputs.numbers[:, term.source]
    if isinstance(term, Factor):
        found = _binned(np.arange(len(term.levels) - 1.0), values, splits)
        # As Good and Turing have it: new levels are as likely as those seen once.
        return found | {"unseen_share": (found["counts"][:-1].count(1) + 1) / (len(values) + 1)}
    ordered = np.sort(values[~np.isnan(values)]).astype(float)
    deciles = ordered[np.arange(1, 10 if len(ordered) else 0) * len(ordered) // 10]
    return _binned(np.unique(deciles), values, splits)


def _binned(edges: Floats, values: Floats, splits: Splits) -> dict[str, Any]:
    bins = edges.tolist()
    counts, of_folds = (
        bin_counts(bins, values),
        (bin_counts(bins, values[it]) for it in splits[:_MOST_FOLDS] == TEST),
    )
    usual = max((stability_index(counts - it, it) for it in of_folds), default=0.0)
    return {"edges": bins, "counts": counts.tolist(), "usual_psi": usual}
