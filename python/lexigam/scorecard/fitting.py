"""From training rows to a card: choose, fit, calibrate on held-out rows, round and balance.

1. The candidates are each text column's 10,000 commonest words and pairs, each level, and about 20
   round cuts of each number. Covariates compete with the words, and may be left out.
2. Least angle regression on the working response keeps up to three times `max_terms`. The entry
   that adds least is dropped, until few enough are left and each is worth two standard errors.
3. A ridge regression in the real family gives the points. Heavy tails are capped as in the GAM.
4. Each fold repeats steps 2 and 3, and the points are scaled by the slope that the held-out rows
   call for. If those show no gain, the scorecard has only its base.
5. The base makes the predictions add up to the training total.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from lexigam._arrays import Floats
from lexigam.gam.data.outcome import LogAmount
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import TRAIN, Splits, when_held_out
from lexigam.gam.fitting.selection import informative_splits
from lexigam.gam.fitting.threads import in_parallel, one_blas_thread
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.fitted import Validation
from lexigam.gam.terms.layout import Layout
from lexigam.scorecard.candidates import CandidateEntries, WordRules
from lexigam.scorecard.card import Card, ScoredEntry
from lexigam.scorecard.choice import ChosenEntries, choose
from lexigam.scorecard.columns import Column, WordsColumn
from lexigam.scorecard.entries import Band, Entry, Words
from lexigam.scorecard.matching import foldings_for

_RIDGE = 5.0
_AMOUNT_RIDGE = 100.0
"""Each ridge weighs as much as so many average rows."""
_LEAST_EVIDENCE = 2.5
"""In standard errors. Held-out scores with less are taken for luck."""
_MOST_STRETCH = 1.25
_DIGITS = 4
_MOST_STEPS, _MOST_HALVINGS = 50, 30
_TOLERANCE = 1e-9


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

    choice: ChosenEntries
    centred: Floats


@one_blas_thread()
def fit_card(
    task: CardTask, rules: WordRules, max_terms: int, progress: bool | None
) -> tuple[Card, Validation]:
    """The card, and its scores in the folds."""
    splits, can_judge = informative_splits(task.splits, task.training.targets[0])
    final = FinalStage(task.training, splits)
    fitter = _Fitter(task, final, CandidateEntries(task.columns, task.values, rules), max_terms)
    row_sets = [np.ones(splits.shape[1], bool), *(splits == TRAIN)]
    whole, *folds = in_parallel(fitter.scores, row_sets, "Scorecard", progress)
    slope = 0.0
    if can_judge:
        line = final.line(when_held_out(splits, [it.centred for it in folds]), is_loaded=False)
        slope = min(line.slope, _MOST_STRETCH) * (line.evidence > _LEAST_EVIDENCE)
    card, scores = fitter.card(whole.choice, slope), [slope * it.centred for it in folds]
    levelled = (it + final.level(it, rows) for it, rows in zip(scores, row_sets[1:], strict=True))
    held_out = when_held_out(splits, levelled) + task.training.inputs.offset
    return card, final.validation(card.outcome, card.family, held_out[np.newaxis])


@dataclass(frozen=True, eq=False)
class _Fitter:
    task: CardTask
    final: FinalStage
    candidates: CandidateEntries
    max_terms: int

    def scores(self, rows: NDArray[np.bool_]) -> _Scores:
        """Every row's score, by entries that these `rows` alone choose and fit."""
        matrix, is_open = self.candidates.matrix, self.candidates.are_common(rows)
        (working,), (target,) = self.task.training.working_targets, self.final.targets
        entries, rough = choose(matrix, is_open, working.among(rows), self.max_terms)
        target = target.among(rows)
        signs = np.array([self._sign(self.candidates.entries[it]) for it in entries])
        while True:
            coefficients = _refit(matrix[:, entries], rough, target)
            if (signs * coefficients >= 0).all():
                break
            worst = (signs * coefficients).argmin()
            entries, rough, signs = (np.delete(it, worst) for it in (entries, rough, signs))
        scores = matrix[:, entries] @ coefficients
        mean = float(np.average(scores, weights=target.weights))
        return _Scores(ChosenEntries(entries, coefficients), scores - mean)

    def card(self, choice: ChosenEntries, slope: float) -> Card:
        task, final, outcome = self.task, self.final, self.task.training.outcome
        entries = [self.candidates.entries[it] for it in choice.entries]
        points = _as_bands(dict(zip(entries, slope * choice.coefficients, strict=True)))
        digits = _DIGITS
        if final.family.link == "identity" and not task.layout.is_multiplicative:
            # These points are in the outcome's own units.
            y = final.targets[0].y
            size = max(map(abs, points.values()), default=0) or np.ptp(y) or abs(y[0]) or 1
            digits -= math.floor(math.log10(size))
        lines = [
            ScoredEntry(entry, rounded, self._count(entry))
            for entry, it in points.items()
            if (rounded := round(float(it), digits))
        ]
        card = Card(
            layout=task.layout,
            columns=[_for_lines(it, at, lines) for at, it in enumerate(task.columns)],
            family=final.targets[0].family,
            classes=outcome.classes,
            lines=sorted(lines, key=_place),
            base=0.0,
            loading=None,
            ceiling=None,
            constant=final.constants[0],
        )
        totals = card.totals(task.values)
        base, ceiling = final.level(totals), final.ceiling(outcome)
        if isinstance(outcome, LogAmount):
            card = replace(card, loading=round(final.loading(base + totals), digits + 2))
        ceiling = None if ceiling is None else math.floor(ceiling * 1e6) / 1e6
        return replace(card, base=round(base, digits + 2), ceiling=ceiling)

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
    """The coefficients in the real family. `rough` are those for the working response."""
    if target.family.measures != "an amount":
        return regress(chosen, target, np.full(len(rough), _RIDGE))[1]
    # Amounts are too noisy to move an entry far from what their logs say.
    columns = sparse.hstack([sparse.csc_array((chosen @ rough)[:, np.newaxis]), chosen])
    _, found = regress(columns, target, np.append(1.0, np.full(len(rough), _AMOUNT_RIDGE)))
    return found[0] * rough + found[1:]


def regress(columns: sparse.csc_array, target: Target, ridges: Floats) -> tuple[float, Floats]:
    """A ridge regression in the real family by Newton's method: its intercept and coefficients.

    A ridge of 1 weighs as much as one average row.
    """
    design = sparse.hstack([np.ones((len(target.y), 1)), sparse.csc_array(columns)], "csr")
    family, base = target.native_family, target.starting_eta()
    information = (target.weights * target.family.information(base))[target.weights > 0].mean()
    penalties = information * (np.append(0.0, ridges) + 1e-9) + 1e-300
    at, eta, loss = np.zeros(len(penalties)), base, target.deviance(base)
    for _ in range(_MOST_STEPS):
        curvatures = sparse.diags(target.weights * family.curvature(target.y, eta))
        gradient = (target.weights * family.score(target.y, eta)) @ design - penalties * at
        hessian = (design.T @ (curvatures @ design)).toarray() + np.diag(penalties)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step <= _TOLERANCE * loss:
            break
        for _ in range(_MOST_HALVINGS):
            eta = base + design @ (at + step)
            if (tried := target.deviance(eta) + penalties @ (at + step) ** 2) <= loss:
                break
            step /= 2
        at, loss = at + step, tried
    return float(base[0] - target.offset[0] + at[0]), at[1:]


def _as_bands(points: dict[Entry, float]) -> dict[Entry, float]:
    """Turn steps that overlap into bands that do not. The band of the median gets no points."""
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


def _place(line: ScoredEntry) -> tuple[int, bool, float]:
    """A line's sort key: by column, with bands in order and the rest from most points to fewest."""
    entry = line.entry
    if isinstance(entry, Band):
        return entry.source, False, -math.inf if entry.lower is None else entry.lower
    return entry.source, True, -line.points


def _for_lines(column: Column, source: int, lines: list[ScoredEntry]) -> Column:
    """The column as it is saved: a text keeps only the foldings that its entries need."""
    if not isinstance(column, WordsColumn):
        return column
    entries = (it.entry for it in lines if it.entry.source == source)
    return replace(
        column, foldings=foldings_for(it.needle for it in entries if isinstance(it, Words))
    )
