"""Large factors as random effects: a sparse ridge in the real family, with variances by REML.

Each factor has a block of coefficients for its levels, and one for the words of their names. The
other covariates take part in bins, so that a level is not credited with what they explain.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam._spelling import plain_spelling
from lexigam._warn import warn
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import bin_codes
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits, when_held_out
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.levels import Keyed, LargeFactor, LevelTable, NameWords

_FEWEST_ROWS, _MOST_NAMED = 5, 2000
"""A level of fewer rows is not spelt out, as it may be a person."""
_LANES = 8
_ROUNDS, _MOST_STEPS = 6, 12
_LONGEST_STEP = 3
"""On the scale of the link. Newton's step from a rare event would otherwise overshoot."""
_STARTING_ROWS, _PENALTY_RANGE = 5.0, (1e-4, 1e4)
"""Penalties, in rows of average weight."""


class _Factor(NamedTuple):
    """A large factor in the training rows.

    Attributes:
        codes: Each row's level.
        features: A row for each level: its own indicator, and then its words.
    """

    keys: Floats
    codes: Indices
    names: pl.Series | None
    word_keys: Floats
    features: sparse.csr_array

    @classmethod
    def of(cls, term: LargeFactor, batch: Batch) -> Self:
        keys, firsts, codes = np.unique(term.keys(batch), return_index=True, return_inverse=True)
        names = term.names(batch, firsts)
        words = NameWords.of(pl.Series(dtype=pl.String) if names is None else names)
        word_keys, places = np.unique(words.keys, return_inverse=True)
        matrix = sparse.csc_array(
            (words.values, (words.owners, places)), (len(keys), len(word_keys))
        )
        is_shared = np.diff(matrix.indptr) > 1
        features = sparse.hstack([sparse.identity(len(keys)), matrix[:, is_shared]])
        return cls(keys, codes, names, word_keys[is_shared], sparse.csr_array(features))

    def table(self, coefficients: Floats, errors: Floats, splits: Splits) -> LevelTable:
        """Both arrays have a column for each component. `errors` has a row for each level."""
        scores, counts = self.features @ coefficients, np.bincount(self.codes)
        rows, keys, common = np.arange(len(self.keys)), self.keys, np.empty(0, np.int64)
        if self.names is not None:
            common = np.argsort(-counts, kind="stable")[
                : min(_MOST_NAMED, (counts >= _FEWEST_ROWS).sum())
            ]
            plain = _native.level_keys(pl.Series(list(map(plain_spelling, self.names))))
            _, firsts, alike = np.unique(plain, return_index=True, return_counts=True)
            aliases = firsts[(alike == 1) & ~np.isin(plain[firsts], keys)]
            rows, keys = np.append(rows, aliases), np.append(keys, plain[aliases])
        is_new = [
            np.bincount(self.codes, roles == TRAIN)[self.codes[roles == TEST]] == 0
            for roles in splits
        ]
        return LevelTable(
            Keyed.of(keys, scores[rows]),
            Keyed.of(self.word_keys, coefficients[len(self.keys) :]),
            len(self.keys),
            [] if self.names is None else self.names.gather(common).to_list(),
            (counts[common] / len(self.codes)).tolist(),
            errors[common].astype(np.float32),
            float(np.concatenate(is_new).mean()),
        )


@dataclass(frozen=True, eq=False)
class LevelFit:
    """Some large factors, fitted together.

    Attributes:
        tables, held_out: For each factor. The scores have a row for each component.
        parts: For each component and fit, the sum of the factors' scores in every row.
    """

    terms: list[LargeFactor]
    tables: list[LevelTable]
    held_out: list[Floats]
    parts: list[list[Floats]]

    def into(self, candidates: Candidates) -> Candidates:
        """With a rising line of each factor for each component, over the held-out scores."""
        terms, batch = list(candidates.terms), candidates.batch
        places, more = [terms.index(it) for it in self.terms], []
        for at, term, table in zip(places, self.terms, self.tables, strict=True):
            terms[at], *others = term.for_each(table)
            more += [(it, terms[at]) for it in others]
        scores = {it.name: own for it, own in zip(self.terms, self.held_out, strict=True)}
        candidates = replace(
            candidates,
            terms=Terms(terms, batch.vectors),
            batch=batch.with_inputs(replace(batch.inputs, held_out=scores)),
            directions=candidates.directions | dict.fromkeys(scores, 1),
        )
        for term, first in more:
            candidates = candidates.adding(term, like=first)
        return candidates


def fit_levels(
    terms: list[LargeFactor],
    candidates: Candidates,
    targets: list[Target],
    splits: Splits,
    known: Any = None,
    amounts: Floats | None = None,
    *,
    warns: bool = True,
) -> LevelFit:
    """Fit 0 is to all rows, and each split is one more. `known` has, for each target and fit, a
    part of the linear predictor that is explained already. `amounts` are the target before any cap.
    """
    ridge, row_sets = (
        _LevelRidge(terms, candidates),
        [np.ones(splits.shape[1], bool), *(splits == TRAIN)],
    )

    def target_of(k: int, fit: int) -> Target:
        offset = targets[k].offset + (0 if known is None else known[k][fit])
        return replace(targets[k].among(row_sets[fit]), offset=offset)

    # A level is as credible as the noise of new rows, and of whole amounts, allows.
    honest = [
        it
        if known is None
        else replace(it, offset=it.offset + np.nan_to_num(when_held_out(splits, known[k][1:])))
        for k, it in enumerate(targets)
    ]
    penalties, dispersion = ridge.variances(honest, amounts)
    held_out = [np.empty((len(targets), splits.shape[1])) for _ in terms]
    wholes, precisions, parts = [], [], []
    step = max(2 * pl.thread_pool_size() * _LANES // len(row_sets), 1)
    for some in (
        range(len(targets))[start : start + step] for start in range(0, len(targets), step)
    ):
        jobs = [target_of(k, fit) for k in some for fit in range(len(row_sets))]
        found, weights = ridge.solve(jobs, penalties)
        for k, fits in zip(some, np.split(found, len(some)), strict=True):
            scores = ridge.scores(fits)
            for out, own in zip(held_out, scores, strict=True):
                out[k] = when_held_out(splits, own[1:])
            parts.append(list(np.sum(scores, axis=0)))
            wholes.append(fits[0])
        precisions += weights[:: len(row_sets)]
    tables = []
    for at, (factor, own) in enumerate(
        zip(ridge.factors, ridge.split(np.array(wholes)), strict=True)
    ):
        totals = np.column_stack([np.bincount(factor.codes, it) for it in precisions])
        tables.append(factor.table(own, np.sqrt(dispersion / (totals + penalties[2 * at])), splits))
        if tables[-1].unseen_share == 1 and tables[-1].names and warns:
            warn(
                f"no level of {terms[at].name!r} is in more than one fold, as with `group` on that "
                "column, so only the words of its levels' names can have an effect",
                stacklevel=5,
            )
    return LevelFit(terms, tables, held_out, parts)


class _LevelRidge:
    """The blocks are each factor's levels and words, each other covariate, and the intercept."""

    def __init__(self, terms: list[LargeFactor], candidates: Candidates) -> None:
        batch = candidates.batch
        others = Terms(
            (it for it in candidates.terms if not (it.reads_text or isinstance(it, LargeFactor))),
            None,
        )
        self.factors = [_Factor.of(it, batch) for it in terms]
        blocks = [it.features[it.codes] for it in self.factors]
        self.ends = np.cumsum([it.shape[1] for it in blocks])
        sizes = [size for it in self.factors for size in (len(it.keys), len(it.word_keys))]
        for codes in [*map(bin_codes, others.values(batch).T), np.zeros(len(batch), np.int64)]:
            blocks.append(sparse.csr_array((np.ones(len(batch)), codes, np.arange(len(batch) + 1))))
            sizes.append(blocks[-1].shape[1])
        self.x = x = sparse.hstack(blocks, "csr")
        self.owners, self.blocks = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
        arrays = x.indptr[1:].astype(np.int64), x.indices.astype(np.uint32), x.data.astype("f4")
        self.native = _native.SparseRidge(*arrays, x.shape[1])

    def variances(self, targets: list[Target], amounts: Floats | None) -> tuple[Floats, float]:
        """The penalty of each block, and the dispersion, by MacKay's updates ("Bayesian
        interpolation", 1992). Random probes measure each block's degrees of freedom."""
        # Classes share their penalties, and the commonest tell the most.
        targets = sorted(targets, key=lambda it: -it.weights @ it.y)[:_LANES]
        first, count = targets[0], max(_LANES // len(targets) - 1, 1)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, len(first.y)))
        typical = np.mean(first.weights * first.family.information(first.starting_eta()))
        penalties = np.full(self.blocks, _STARTING_ROWS * typical)
        penalties[-1], rows = 1e-6 * typical, len(first.y) / first.repeats
        bases = [it.best_constant() + it.offset for it in targets]
        found = np.zeros((len(targets), 1 + count, self.x.shape[1]))
        for _ in range(_ROUNDS):
            fits = []
            for target, base, own in zip(targets, bases, found, strict=True):
                response, weights = _linearised(target, base, self.x @ own[0])
                responses = [response, *signs / np.sqrt(weights)]
                fits += [(it, weights, at) for it, at in zip(responses, own, strict=True)]
            found = np.reshape(self.native.solve(penalties[self.owners], fits, 1e-6), found.shape)
            moments = np.reshape([(y * w) @ self.x for y, w, _ in fits], found.shape)
            edf = np.bincount(self.owners, (found * moments)[:, 1:].mean(axis=(0, 1)))
            etas = (base + self.x @ own[0] for base, own in zip(bases, found, strict=True))
            whole = targets if amounts is None else [replace(first, y=amounts)]
            pearson = np.mean(list(map(Target.pearson, whole, etas)))
            dispersion = pearson / max(rows - edf.sum(), 0.02 * rows)
            if first.family.has_unit_scale:
                dispersion = max(dispersion * (first.family.link == "log"), first.repeats)
            sizes = np.bincount(self.owners, (found[:, 0] ** 2).mean(axis=0))
            updated = (
                dispersion * np.maximum(edf, 1e-3) / (sizes + 1e-300 + 1e-30 * dispersion / typical)
            )
            penalties[:-1] = updated[:-1].clip(*np.multiply(_PENALTY_RANGE, typical))
        return penalties, float(dispersion)

    def split(self, coefficients: Floats) -> list[Floats]:
        """From a row for each fit to each factor's block, with a column for each fit."""
        return np.split(coefficients.T, self.ends)[:-1]

    def scores(self, coefficients: Floats) -> list[Floats]:
        """Each factor's, for each fit and row."""
        blocks = zip(self.factors, self.split(coefficients), strict=True)
        return [(it.features @ own)[it.codes].T for it, own in blocks]

    def solve(self, targets: list[Target], penalties: Floats) -> tuple[Floats, list[Floats]]:
        """Each target's coefficients by Newton's method, and the weights of its last step."""
        bases = [it.best_constant() + it.offset for it in targets]
        found, fitted = np.zeros((len(targets), self.x.shape[1])), np.zeros(np.shape(bases))
        for _ in range(1 if targets[0].family.link == "identity" else _MOST_STEPS):
            steps = map(_linearised, targets, bases, fitted)
            fits = [(*step, at) for step, at in zip(steps, found, strict=True)]
            found = np.array(self.native.solve(penalties[self.owners], fits, 1e-6))
            before, fitted = fitted, np.ascontiguousarray((self.x @ found.T).T)
            if np.abs(fitted - before).mean(axis=1).max() < 0.02:
                break
        return found, [weights for _, weights, _ in fits]


def _linearised(target: Target, base: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """The response and the weights of a Newton step."""
    family, eta = target.native_family, base + fitted
    scores, curvatures = family.score(target.y, eta), family.curvature(target.y, eta)
    if target.family.link != "identity":
        curvatures = np.maximum(curvatures, np.abs(scores) / _LONGEST_STEP + 1e-200)
    return fitted + scores / curvatures, target.weights * curvatures
