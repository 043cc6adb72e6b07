"""From training rows to a card: choose, fit, calibrate on held-out rows, round and balance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from lexigam._arrays import Floats
from lexigam.gam.data.families import Target, has_log_link
from lexigam.gam.fitting.amounts import amount_target, ceiling
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits, when_held_out
from lexigam.gam.fitting.selection import informative_splits
from lexigam.gam.fitting.threads import in_parallel, one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.working import working_targets
from lexigam.gam.reading.scores import Scored
from lexigam.gam.terms.layout import Layout
from lexigam.scorecard.candidates import CandidateEntries, WordRules
from lexigam.scorecard.card import Card, Line
from lexigam.scorecard.choice import Choice, choose
from lexigam.scorecard.columns import Column, TextColumn
from lexigam.scorecard.entries import Band, Entry, Words
from lexigam.scorecard.matching import foldings_for
from lexigam.scorecard.regression import regress

_RIDGE = 5.0
_AMOUNT_RIDGE = 100.0
"""Both count in rows."""
_LEAST_EVIDENCE = 2.5
"""In standard errors. Held-out scores with less are taken for luck."""
_MOST_STRETCH = 1.25
_DIGITS = 4
_BALANCING_STEPS = 50


@dataclass(frozen=True, eq=False)
class CardTask:
    """The training rows as a scorecard reads them.

    Attributes:
        values: A series for each of `columns`.
        directions: 1 for each number whose points may only rise, and -1 if they may only fall.
    """

    layout: Layout
    columns: list[Column]
    values: list[pl.Series]
    training: Training
    splits: Splits
    directions: dict[str, int]


class _Scores(NamedTuple):
    """A choice with coefficients on the scale of the link, and each row's sum less the mean."""

    choice: Choice
    centred: Floats


@one_blas_thread()
def fit_card(
    task: CardTask, rules: WordRules, max_terms: int, progress: bool | None
) -> tuple[Card, Scored]:
    """The card, and the rows with their predictors from the folds that held them out."""
    fitter = _Fitter(task, CandidateEntries(task.columns, task.values, rules), max_terms)
    splits, can_judge = informative_splits(task.splits, fitter.target)
    row_sets = [np.ones(splits.shape[1], bool), *(splits == TRAIN)]
    whole, *folds = in_parallel(fitter.scores, row_sets, "Scorecard", progress)
    slope = fitter.slope(splits, folds) if can_judge else 0.0
    etas = (
        fitter.eta(slope * it.centred, rows) for it, rows in zip(folds, row_sets[1:], strict=True)
    )
    return fitter.card(whole.choice, slope), fitter.scored(when_held_out(splits, etas))


@dataclass(frozen=True, eq=False)
class _Fitter:
    task: CardTask
    candidates: CandidateEntries
    max_terms: int

    @cached_property
    def target(self) -> Target:
        """Amounts are capped, so that no single claim sets an entry's points."""
        training = self.task.training
        is_amount = has_log_link(training.family.name)
        return amount_target(training) if is_amount else training.targets()[0]

    @cached_property
    def working(self) -> Target:
        return working_targets(self.task.training)[0]

    def scores(self, rows: NDArray[np.bool_]) -> _Scores:
        """Of every row, by entries that these rows alone choose and fit."""
        matrix, is_open = self.candidates.matrix, self.candidates.are_common(rows)
        entries, rough = choose(matrix, is_open, _among(self.working, rows), self.max_terms)
        target = _among(self.target, rows)
        signs = np.array([self._sign(self.candidates.entries[it]) for it in entries])
        while True:
            coefficients = _refit(matrix[:, entries], rough, target)
            if (signs * coefficients >= 0).all():
                break
            worst = (signs * coefficients).argmin()
            entries, rough, signs = (np.delete(it, worst) for it in (entries, rough, signs))
        scores = matrix[:, entries] @ coefficients
        mean = float(np.average(scores, weights=target.weights))
        return _Scores(Choice(entries, coefficients), scores - mean)

    def slope(self, splits: Splits, folds: list[_Scores]) -> float:
        """How much of the scores holds on rows that had no say in them. Zero if none does."""
        is_tested = (splits == TEST).any(axis=0)
        scores = np.nan_to_num(when_held_out(splits, [it.centred for it in folds]))
        target = _among(self.target, is_tested)
        spread = float(scores.std()) or 1.0
        intercept, (slope,) = regress(scores[:, np.newaxis] / spread, target, np.zeros(1))
        eta = intercept + slope / spread * scores + target.offset
        gain = target.deviance(_intercept(target, 0.0) + target.offset) - target.deviance(eta)
        noise = target.repeats * target.pearson(eta) / is_tested.sum()
        if gain <= _LEAST_EVIDENCE**2 * noise:
            return 0.0
        return float(np.clip(slope / spread, 0, _MOST_STRETCH))

    def card(self, choice: Choice, slope: float) -> Card:
        task, training = self.task, self.task.training
        entries = [self.candidates.entries[it] for it in choice.entries]
        points = _as_bands(dict(zip(entries, slope * choice.coefficients, strict=True)))
        digits = _DIGITS
        if self.target.family.name == "gaussian" and not task.layout.is_multiplicative:
            # These points are in the outcome's own units.
            y = self.target.y
            size = max(map(abs, points.values()), default=0) or np.ptp(y) or abs(y[0]) or 1
            digits -= math.floor(math.log10(size))
        lines = [
            Line(entry, rounded, self._count(entry))
            for entry, it in points.items()
            if (rounded := round(float(it), digits))
        ]
        card = Card(
            layout=task.layout,
            columns=[_for_lines(it, at, lines) for at, it in enumerate(task.columns)],
            family=self.target.family,
            classes=training.outcome.classes,
            lines=sorted(lines, key=_place),
            base=0.0,
            loading=None,
            ceiling=None,
            constant=_intercept(training.targets()[0], 0.0),
        )
        totals = card.totals(task.values)
        base = _intercept(self.target, totals)
        if not task.layout.is_multiplicative:
            return replace(card, base=round(base, digits + 2))
        loading = self._loading(base + totals, np.ones(len(totals), bool))
        if training.outcome.is_logged:
            card = replace(card, base=round(base, digits + 2), loading=round(loading, digits + 2))
        else:
            card = replace(card, base=round(base + loading, digits + 2))
        return replace(card, ceiling=self._ceiling)

    def eta(self, scores: Floats, rows: NDArray[np.bool_]) -> Floats:
        """A fold's scores after the card's own last steps, which its training rows decide."""
        training = self.task.training
        totals = scores + _intercept(_among(self.target, rows), scores)
        if self.task.layout.is_multiplicative:
            loading = self._loading(totals, rows)
            totals = (
                np.minimum(totals + loading, self._ceiling) - loading * training.outcome.is_logged
            )
        return totals + training.inputs.offset

    def scored(self, eta: Floats) -> Scored:
        """The rows that a fold held out. The others' predictors are NaN."""
        training, rows = self.task.training, ~np.isnan(eta)
        return Scored(
            training.outcome,
            self.target.family,
            training.responses.compress(rows, axis=1),
            eta[np.newaxis, rows],
            training.inputs.offset[rows],
            training.weights[rows],
        )

    @cached_property
    def _ceiling(self) -> float:
        """The log of the highest amount in training, for equal exposure."""
        highest = ceiling(replace(self.task.training, is_protected=True))
        assert highest is not None
        return math.floor(highest * 1e6) / 1e6

    def _loading(self, totals: Floats, rows: NDArray[np.bool_]) -> float:
        """The points that make these rows' predictions add up to their amounts."""
        training, loading = self.task.training, 0.0
        weights, offset = training.weights[rows], training.inputs.offset[rows]
        actual = weights @ training.outcome.actual(training.responses)[0, rows]
        # What the ceiling cuts from some rows falls to the others.
        for _ in range(_BALANCING_STEPS):
            expected = weights @ np.exp(np.minimum(totals[rows] + loading, self._ceiling) + offset)
            loading += (step := math.log(actual / expected))
            if abs(step) < 2e-6:
                break
        return loading

    def _sign(self, entry: Entry) -> int:
        """The sign that a step of a monotone number must have, or 0 for any."""
        if not isinstance(entry, Band):
            return 0
        direction = self.task.directions.get(self.task.columns[entry.source].name, 0)
        return direction if entry.upper is None else -direction

    def _count(self, entry: Entry) -> int:
        values = self.task.values[entry.source].to_frame()
        return int(values.select(entry.holds(pl.first()).sum()).item())


def _refit(chosen: sparse.csc_array, rough: Floats, target: Target) -> Floats:
    """In the real family. `rough` are the coefficients for the working response."""
    if target.family.name not in ("gamma", "tweedie"):
        return regress(chosen, target, np.full(len(rough), _RIDGE))[1]
    # Amounts are too noisy to move an entry far from what their logs say.
    columns = sparse.hstack([sparse.csc_array((chosen @ rough)[:, np.newaxis]), chosen])
    _, found = regress(columns, target, np.append(1.0, np.full(len(rough), _AMOUNT_RIDGE)))
    return found[0] * rough + found[1:]


def _among(target: Target, rows: NDArray[np.bool_]) -> Target:
    return replace(target, weights=target.weights * rows)


def _intercept(target: Target, totals: Floats | float) -> float:
    nothing = np.empty((len(target.y), 0))
    return regress(nothing, replace(target, offset=target.offset + totals), np.empty(0))[0]


def _as_bands(points: dict[Entry, float]) -> dict[Entry, float]:
    """Steps that overlap, as bands that do not. The band of the median keeps no points."""
    steps = {entry: it for entry, it in points.items() if isinstance(entry, Band)}
    found = {entry: it for entry, it in points.items() if entry not in steps}
    for source in {it.source for it in steps}:
        own = [it for it in steps if it.source == source]
        falling = sorted((it for it in own if it.lower is None), key=lambda it: -(it.upper or 0))
        rising = sorted((it for it in own if it.upper is None), key=lambda it: it.lower or 0)
        for outwards in (falling, rising):
            total = 0.0
            for step, further in pairwise([*outwards, Band(source, None, None)]):
                total += steps[step]
                limits = (
                    (further.upper, step.upper)
                    if outwards is falling
                    else (step.lower, further.lower)
                )
                found[Band(source, *limits)] = total
    return found


def _place(line: Line) -> tuple[int, bool, float]:
    """Column by column, with bands in order and the rest from most points to fewest."""
    entry = line.entry
    if isinstance(entry, Band):
        return entry.source, False, -math.inf if entry.lower is None else entry.lower
    return entry.source, True, -line.points


def _for_lines(column: Column, source: int, lines: list[Line]) -> Column:
    """A text keeps only the capitals of its entries' letters."""
    if not isinstance(column, TextColumn):
        return column
    entries = (it.entry for it in lines if it.entry.source == source)
    return replace(
        column, foldings=foldings_for(it.needle for it in entries if isinstance(it, Words))
    )
