"""The terms that a column offers beside its own: gaps, special values and the calendar."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtri

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import bin_codes
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.factors import Calendar, Gap, Special, TextGap
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import FEWEST_MISSING, Term

_MOST_EXTREME_ROWS, _FEWEST_FLAGGED = 20, 3
_FEWEST_VALUES = 12
"""With fewer, a curve can follow every value by itself."""
_SPECIAL_SHARE, _SPECIAL_EXCESS = 0.02, 3
"""A special value has this share of the rows, and so many times the rows of its neighbours."""
_CHANCE = 0.0027
"""That of three standard errors."""


def with_gaps(candidates: Candidates, training: Training) -> Candidates:
    """With a term for each column that is missing often enough to have an effect of its own.

    In a model of amounts, a number's curve is also flat beyond its most extreme rows.
    """
    batch, bounds = candidates.batch, {}
    for number in candidates.terms.of_kind(Number):
        values = batch.inputs.numbers[:, number.source]
        if FEWEST_MISSING <= np.isnan(values).sum() <= len(values) - FEWEST_MISSING:
            candidates = candidates.adding(Gap.of(number.name, number.source), like=number)
        if training.protection is not None:
            bounds[number.source] = _inner_range(values)
    for source, texts in enumerate(batch.texts):
        is_empty = ~texts.marked.has_tokens()
        is_common = min(is_empty.sum(), (~is_empty).sum()) >= FEWEST_MISSING * training.repeats
        if is_common and _differ(training.working_targets, is_empty):
            candidates = candidates.adding(TextGap.of(texts.texts.name, source))
    return replace(candidates, bounds=bounds)


def with_special_values(candidates: Candidates) -> Candidates:
    """With a term for each end of a number's range that far more rows hold than the next values.

    The curve spans the other values, so the term is what such a value adds to the curve's end.
    """
    bounds = dict(candidates.bounds)
    for number in _free_numbers(candidates):
        own = candidates.batch.inputs.numbers[:, number.source]
        values, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        if len(values) < _FEWEST_VALUES:
            continue
        least = max(FEWEST_MISSING, _SPECIAL_SHARE * len(own))
        low, high = (
            it[0] >= max(least, _SPECIAL_EXCESS * it[1:4].max()) for it in (counts, counts[::-1])
        )
        if special := values[[0, -1]][[low, high]].tolist():
            candidates = candidates.adding(Special.of(number, special), like=number)
            inner = bounds.get(number.source, (-np.inf, np.inf))
            ordinary = values[int(low)], values[-1 - int(high)]
            bounds[number.source] = tuple(np.clip(inner, *ordinary))
    return replace(candidates, bounds=bounds)


def with_calendar(candidates: Candidates, training: Training) -> Candidates:
    """With each date's weekday, month and hour, if the covariates' curves leave an effect of it."""
    batch, dates = candidates.batch, [it for it in _free_numbers(candidates) if it.is_date]
    if not dates:
        return candidates
    others = candidates.without_texts()
    shapes = others.design().shapes
    columns = others.columns(np.array(list(shapes), np.int64), shapes, has_lexicon=False)
    left = [
        replace(it, y=it.y - fit_smooths(columns, it, shrink=True, is_rough=True).eta)
        for it in training.working_targets
    ]
    for date in dates:
        zone = getattr(batch.inputs.columns[date.source].dtype, "time_zone", None)
        cycles: list[Term] = [*Calendar.all_of(date, zone)]
        for cycle, codes in zip(cycles, Terms(cycles, None).values(batch).T, strict=True):
            if _differ(left, codes):
                candidates = candidates.adding(cycle, like=date)
    return candidates


def with_design_effects(candidates: Candidates, training: Training, groups: Indices) -> Candidates:
    """A covariate that is much the same within a group has only the evidence of the groups.

    This is Moulton's factor ("Random group effects and the precision of regression estimates",
    1986): one, plus the outcome's correlation within groups times the column's own excess.
    """
    sizes, y = np.bincount(groups), np.array([it.y for it in training.working_targets])
    y -= y.mean(axis=1, keepdims=True)
    totals, squares = sum((np.bincount(groups, it) ** 2).sum() for it in y), (y**2).sum()
    correlation = np.clip(
        (totals / max(squares, 1e-300) - 1) / max(sizes @ sizes / sizes.sum() - 1, 1e-9), 0, 1
    )
    others, effects = candidates.without_texts().terms, {}
    for term, values in zip(others, others.values(candidates.batch).T, strict=True):
        codes = bin_codes(values)
        shares, counts = (
            np.bincount(codes) / len(codes),
            sparse.csr_array((np.ones(len(codes)), (groups, codes))),
        )
        spread = (
            (counts.data**2).sum()
            - 2 * sizes @ (counts @ shares)
            + (sizes @ sizes) * (shares @ shares)
        )
        own = spread / max(len(codes) * (1 - shares @ shares), 1e-9)
        effects[term.name] = max((1 + correlation * (own - 1)) / training.repeats, 1.0)
    return replace(candidates, design_effects=effects)


def _free_numbers(candidates: Candidates) -> list[Number]:
    """Another term of a monotone number could undo its direction."""
    return [it for it in candidates.terms.of_kind(Number) if it.name not in candidates.directions]


def _differ(targets: list[Target], groups: NDArray[np.generic]) -> bool:
    """Whether the groups' means differ beyond chance. NaN is in no group."""
    rows = ~np.isnan(groups)
    present, codes = np.unique(groups[rows], return_inverse=True)
    for target in targets if len(present) > 1 else []:
        y, weights = target.y[rows], target.weights[rows]
        centred = y - np.average(y, weights=weights)
        between = (np.bincount(codes, weights * centred) ** 2 / np.bincount(codes, weights)).sum()
        noise = np.mean(weights * centred**2) * target.repeats
        if between > noise * chdtri(len(present) - 1, _CHANCE / len(targets)):
            return True
    return False


def _inner_range(values: Floats) -> tuple[float, float]:
    """Without the extreme rows, unless those are all that differ, as with a rare flag."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _MOST_EXTREME_ROWS:
        return -np.inf, np.inf
    extreme = min(max(len(ordered) // 100, 1), _MOST_EXTREME_ROWS)
    low, high = ordered[extreme], ordered[-1 - extreme]
    if low == high:
        below, above = ordered[ordered < low], ordered[ordered > high]
        low = below[-1] if len(below) >= _FEWEST_FLAGGED else low
        high = above[0] if len(above) >= _FEWEST_FLAGGED else high
    return low, high
