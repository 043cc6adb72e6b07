"""Choosing and fitting pairs of columns, on what the additive model leaves.

Pairs are ranked by the residuals in a coarse grid of each, as in FAST (Lou, Caruana, Gehrke and
Hooker, 2013). The best are then tried as penalised tensor products, fold by fold.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from lexigam._arrays import Floats, Indices
from lexigam._warn import warn
from lexigam.gam.data.target import Target
from lexigam.gam.fitting import reml
from lexigam.gam.fitting.calibration import Calibration
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.folds import TEST, TRAIN, Splits, when_held_out
from lexigam.gam.fitting.stages import Plan
from lexigam.gam.model.pair import TEXT_SCORE, Pair, basis_at, cell_count
from lexigam.gam.terms.shape import Shape

_MOST_PAIRS, _MOST_TRIED, _MOST_COLUMNS = 5, 8, 24
_LEAST_RANKING, _LEAST_EVIDENCE = 3.0, 2.5
"""In standard errors: of the residuals in a grid, and of the gain on held-out rows. The same rows
ranked the pairs, so the best of them often gains two by chance."""
_GRIDS = (2, 4, 8)
_SPLINES, _SPLINES_BY_LEVEL, _MOST_COEFFICIENTS = 10, 5, 200
_MOST_VALUES, _FEWEST_ROWS = 1 << 23, 20_000
"""A pair is fitted to evenly spaced rows, if there are more than its design can hold."""
_NEWTON_STEPS, _FEWEST_SHOWN = 3, 5


class Margin(NamedTuple):
    """A column that can be in a pair.

    Attributes:
        position: As in `Pair.positions`.
        size: How much its own curve moves the predictions.
    """

    name: str
    position: int
    shape: Shape
    values: Floats
    size: float


class PairFit(NamedTuple):
    """The pairs, and their sum in every row: of the fit to all rows, and of each split's."""

    pairs: list[Pair]
    sums: Floats


def fit_pairs(
    final: FinalStage, margins: list[Margin], additive: Calibration, plan: Plan
) -> PairFit:
    """Those that the plan names, or else the best. Names are those of the margins."""
    target = replace(final.targets[0], family=additive.models[0].family)
    eta = additive.eta[0]
    # A loading is no part of what the capped amounts call for.
    eta = eta + target.best_constant(eta - target.offset) * final.is_capped
    fitter = _PairFitter(target, eta, final.splits, plan.clusters)
    if not isinstance(plan.interactions, list):
        return fitter.best(margins)
    by_name, pairs = {it.name: it for it in margins}, []
    for names in plan.interactions:
        if absent := [it for it in names if it not in by_name]:
            warn(
                f"the interaction of {names[0]!r} and {names[1]!r} is left out, as {absent[0]!r} "
                "is not in the model",
                stacklevel=5,
            )
        else:
            first, second = map(by_name.__getitem__, names)
            pairs.append((second, first) if second.position == TEXT_SCORE else (first, second))
    return fitter.in_turn(pairs, -np.inf, len(pairs))


@dataclass(frozen=True, eq=False)
class _PairFitter:
    """`eta` has the additive model's linear predictors. Rows of one cluster are related."""

    target: Target
    eta: Floats
    splits: Splits
    clusters: Indices

    def best(self, margins: list[Margin]) -> PairFit:
        """The few pairs, if any, that gain beyond chance on held-out rows."""
        leading = sorted(margins, key=lambda it: -it.size)[:_MOST_COLUMNS]
        rows = slice(None, None, len(self.eta) // 100_000 + 1)
        scores, variances = (it[rows] for it in _slopes(self.target, self.eta))
        variances = variances * np.sum(scores**2) / max(variances.sum(), 1e-300)
        grids = {it.position: _grids(it.shape, it.values[rows]) for it in leading}
        ranked = [
            (_misfit(grids[a.position], grids[b.position], scores, variances), (a, b))
            for a, b in combinations(sorted(leading, key=lambda it: it.position), 2)
            if np.prod([it.size - 1 for it in _shapes(a, b)]) <= _MOST_COEFFICIENTS
        ]
        ranked.sort(key=lambda it: -it[0])
        tried = [pair for misfit, pair in ranked[:_MOST_TRIED] if misfit > _LEAST_RANKING]
        return self.in_turn(tried, _LEAST_EVIDENCE, _MOST_PAIRS)

    def in_turn(self, tried: list[tuple[Margin, Margin]], bar: float, most: int) -> PairFit:
        """Each pair is fitted to what the earlier ones leave."""
        pairs: list[Pair] = []
        sums = np.zeros((1 + len(self.splits), len(self.eta)))
        for first, second in tried:
            if len(pairs) < most and (found := self._fit(first, second, sums, bar)) is not None:
                pairs.append(found[0])
                sums += found[1]
        return PairFit(pairs, sums)

    def _fit(
        self, first: Margin, second: Margin, sums: Floats, bar: float
    ) -> tuple[Pair, Floats] | None:
        shapes = _shapes(first, second)
        width = shapes[0].size * shapes[1].size
        rows = slice(
            None, None, (len(self.eta) - 1) // max(_MOST_VALUES // width, _FEWEST_ROWS) + 1
        )
        own = self.target
        target = replace(own, y=own.y[rows], weights=own.weights[rows], offset=own.offset[rows])
        base, splits = (self.eta + sums[0])[rows], self.splits[:, rows]
        product = _Product(
            shapes, first.values[rows], second.values[rows], _slopes(target, base)[1]
        )
        x, fitted = product.design, np.zeros(len(base))
        for step in range(1 if target.family.link == "identity" else _NEWTON_STEPS):
            scores, weights = _slopes(target, base + fitted)
            weighted, pulls = x * np.sqrt(weights)[:, np.newaxis], scores + weights * fitted
            squares = target.pearson(base + fitted) + float(fitted @ (pulls + scores))
            noise = len(base), target.family.link == "logit", target.repeats
            problem = reml.LeastSquares(weighted.T @ weighted, pulls @ x, squares, *noise)
            strengths, solution, _ = reml.find_strengths(problem, product.penalty, None, 30, 0.05)
            fitted, diagonal = x @ solution, product.penalty.diagonal(strengths)
            if step > 0:
                continue
            # The folds take one step from the additive model, which is exact for squared error.
            folds = []
            for others in splits != TRAIN:
                gram = problem.gram - weighted[others].T @ weighted[others] + np.diag(diagonal)
                folds.append(
                    solve(gram, problem.moments - pulls[others] @ x[others], assume_a="sym")
                )
            before = self.eta[rows] + when_held_out(splits, sums[1:, rows])
            after = before + when_held_out(splits, [x @ it for it in folds])
            gain, evidence = _gain(target, before, after, self.clusters[rows], splits)
            if evidence <= bar:
                return None
        edf = float((1 - diagonal * reml.inverse(problem.gram, diagonal).diagonal()).sum())
        names, positions = [first.name, second.name], [first.position, second.position]
        pair = Pair(
            names,
            positions,
            shapes,
            product.coefficients(solution),
            _support(first, second),
            float(fitted.std()),
            edf,
            gain,
            evidence,
        )
        left, right = map(basis_at, shapes, (first.values, second.values))
        each = [
            ((left @ product.coefficients(it)) * right).sum(axis=1) for it in (solution, *folds)
        ]
        return pair, np.array(each)


class _Product:
    """The products of two centred bases, less what the two bases alone can explain of them."""

    def __init__(self, shapes: list[Shape], first: Floats, second: Floats, weights: Floats) -> None:
        is_present = ~np.isnan(first + second)
        bases = [
            basis_at(*it) * is_present[:, np.newaxis]
            for it in zip(shapes, (first, second), strict=True)
        ]
        means = (weights @ it + 1e-12 * weights.sum() for it in bases)
        axes, roughness = zip(*map(Shape.centred_axes, shapes, means), strict=True)
        self._axes, margins = axes, np.hstack(bases)
        products = np.einsum("ij,ik->ijk", bases[0] @ axes[0], bases[1] @ axes[1]).reshape(
            len(first), -1
        )
        weighted = margins.T * weights
        self._explained = np.linalg.lstsq(weighted @ margins, weighted @ products, rcond=1e-9)[0]
        self.design = products - margins @ self._explained
        # One strength for the products of lines and levels, and one for all that bends.
        bends = [it * (not shape.is_factor) for it, shape in zip(roughness, shapes, strict=True)]
        rough = np.add.outer(*bends).ravel()
        owners, ridge = (rough > 0).astype(np.int64), 1e-8 * float(weights.mean())
        self.penalty = reml.DiagonalPenalty(owners, np.where(owners, rough, 1.0), 0 * rough, ridge)

    def coefficients(self, solution: Floats) -> Floats:
        """Of the plain tensor product. A basis adds up to one, so it holds both margins too."""
        left, right = self._axes
        of_first, of_second = np.split(self._explained @ solution, [len(left)])
        return left @ solution.reshape(left.shape[1], -1) @ right.T - np.add.outer(
            of_first, of_second
        )


def _support(first: Margin, second: Margin) -> list[list[bool]]:
    rows = ~np.isnan(first.values + second.values)
    places = [it.shape.positions(it.values[rows]) for it in (first, second)]
    counts = np.histogram2d(
        *places, [cell_count(it.shape) for it in (first, second)], [(0, 1)] * 2
    )[0]  # type: ignore[call-overload]
    return (counts >= _FEWEST_SHOWN).tolist()


def _shapes(first: Margin, second: Margin) -> list[Shape]:
    most = _SPLINES_BY_LEVEL if first.shape.is_factor or second.shape.is_factor else _SPLINES
    shapes = (first.shape, second.shape)
    return [it if it.is_factor else it._replace(size=min(it.size, most)) for it in shapes]


def _slopes(target: Target, eta: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted score, and its expected information."""
    scores, information = target.native_family.score(target.y, eta), target.family.information(eta)
    return target.weights * scores, target.weights * np.maximum(information, 1e-300)


def _grids(shape: Shape, values: Floats) -> list[Indices]:
    """Each row's bin in ever finer cuts. A missing value has the bin 0, which no test uses."""
    is_missing = np.isnan(values)
    if shape.is_factor or is_missing.all():
        return [np.nan_to_num(values + 1).astype(np.int64)] * len(_GRIDS)
    grids = []
    for count in _GRIDS:
        cuts = np.unique(np.quantile(values[~is_missing], np.arange(1, count) / count))
        side = "right" if cuts[0] == np.nanmax(values) else "left"
        grids.append(np.where(is_missing, 0, 1 + np.searchsorted(cuts, values, side)))  # type: ignore[call-overload]
    return grids


def _misfit(
    first: list[Indices], second: list[Indices], scores: Floats, variances: Floats
) -> float:
    """The residuals' chi-square over a grid's cells, as a normal score (Wilson and Hilferty)."""
    best = 0.0
    for a, b in zip(first, second, strict=True):
        shape = int(a.max()) + 1, int(b.max()) + 1
        totals, noise = (
            np.bincount(a * shape[1] + b, it, shape[0] * shape[1]).reshape(shape)[1:, 1:]
            for it in (scores, variances)
        )
        is_used = noise > 0
        freedom = is_used.sum() - is_used.any(axis=0).sum() - is_used.any(axis=1).sum() + 1
        if freedom > 0:
            mean, spread = (
                (totals[is_used] ** 2 / noise[is_used]).sum() / freedom,
                2 / (9 * freedom),
            )
            best = max(best, float((np.cbrt(mean) - 1 + spread) / spread**0.5))
    return best


def _gain(
    target: Target, before: Floats, after: Floats, clusters: Indices, splits: Splits
) -> tuple[float, float]:
    """The fall of the held-out mean deviance, and the same in standard errors."""
    rows, deviance = (splits == TEST).any(axis=0), target.native_family.deviance
    y, weights = target.y[rows], target.weights[rows]
    falls = deviance(y, before[rows]) - deviance(y, after[rows])
    gain = float(np.average(falls, weights=weights))
    error = np.linalg.norm(np.bincount(clusters[rows], weights * (falls - gain))) / weights.sum()
    return gain, gain / max(float(error), 1e-300)
