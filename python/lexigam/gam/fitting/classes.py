"""Curves for many classes at once. Classes with the same columns share one basis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.target import Target
from lexigam.gam.fitting import reml, softmax
from lexigam.gam.fitting.basis import Basis, Columns
from lexigam.gam.fitting.smoothing import ROUGH_EDF_TOLERANCE, Estimate, Smoothed, additive_model
from lexigam.gam.model.additive import AdditiveModel

_MOST_ITERATIONS, _MOST_HALVINGS = 30, 20
_LONGEST_STEP = 15.0
"""The most that log odds move at once. Newton's step for a rare class can be far too long."""
_NEGLIGIBLE_CURVATURE = 0.02
"""A row with less than this share of a class's mean curvature is left out of its Gram matrix. Most
rows are far from most classes."""


class ClassColumns(NamedTuple):
    """The columns of some `classes`. The last `proven` of them are hardly shrunk."""

    columns: Columns
    classes: Indices
    proven: int


def fit_least_squares(columns: Columns, targets: list[Target], *, shrink: bool) -> list[Smoothed]:
    """Curves for several Gaussian targets, which must have the same weights and no offset."""
    first, y = targets[0], np.array([it.y for it in targets])
    weights, rows = first.weights, int(np.count_nonzero(first.weights))
    basis, means = Basis(columns, weights), y @ weights / weights.sum()
    y -= means[:, np.newaxis]
    gram, penalties = basis.gram(weights), basis.penalties(shrink, weights.mean(), ())
    grams = np.broadcast_to(gram, (len(y), *gram.shape))
    moments, squares = basis.moments(y * weights), y**2 @ weights
    problem = reml.LeastSquares(grams, moments, squares, rows, False, first.repeats)
    strengths, solutions, _ = reml.find_strengths(
        problem, penalties, None, 500, ROUGH_EDF_TOLERANCE
    )
    deviances = problem.residual_squares(solutions)
    solutions[:, -1] += means
    estimates = (
        Estimate(solution, own, gram, deviance, deviance)
        for solution, own, deviance in zip(solutions, strengths, deviances, strict=True)
    )
    return [
        Smoothed(additive_model(basis, penalties, first, it), eta, True)
        for it, eta in zip(estimates, basis.predict(solutions), strict=True)
    ]


@dataclass(eq=False)
class _Group:
    """Classes of one basis. The arrays have a row for each."""

    classes: Indices
    basis: Basis
    penalties: reml.DiagonalPenalty
    solutions: Floats
    strengths: Floats | None = None
    grams: Floats | None = None

    def newton_step(self, scores: Floats, curvatures: Floats, repeats: float) -> Floats:
        """Each class's step with the others held still, after an update of its smoothing."""
        own = curvatures[self.classes]
        own *= own > _NEGLIGIBLE_CURVATURE * own.mean(axis=1, keepdims=True)
        self.grams = self.basis.grams(own)
        moments = self.basis.moments(scores[self.classes])
        moments += np.einsum("kij,kj->ki", self.grams, self.solutions)
        problem = reml.LeastSquares(self.grams, moments, 0.0, own.shape[1], True, repeats)
        self.strengths, proposals, _ = reml.find_strengths(
            problem, self.penalties, self.strengths, 25, ROUGH_EDF_TOLERANCE
        )
        return proposals - self.solutions

    def penalty(self, steps: Floats) -> float:
        assert self.strengths is not None
        return float(np.vdot(self.penalties.diagonal(self.strengths), steps**2))

    def lengths(self, steps: Floats) -> Floats:
        """The squared length of each class's step, in standard errors."""
        assert self.grams is not None
        lengths: Floats = np.einsum("ki,kij,kj->k", steps, self.grams, steps)
        return lengths


class MultinomialFit:
    """A softmax of shared slopes on the classes' scores, plus each class's own curves.

    Every class takes a Newton step as if the others stood still. Together those steps overshoot, so
    they are shortened to suit the whole likelihood. The slopes are then fitted again.

    Attributes:
        line: The slopes, and an intercept for each class.
        eta: The linear predictors, with a row for each class.
    """

    def __init__(
        self, classes: Indices, scores: Floats, shared: list[ClassColumns], target: Target
    ) -> None:
        """The axes of `scores` are the score, the class and the row. `target` has the weights."""
        self._own, self._target, weights = (
            (classes, np.arange(len(classes))),
            target,
            target.weights,
        )
        self.line = softmax.fit(classes, scores, 0.0, weights)
        self.eta, self._groups = self.line.eta(scores), list[_Group]()
        if not shared:
            return
        chances, _ = softmax.chances(self.eta.copy(), classes)
        typical = (chances * (1 - chances)) @ weights / len(weights)
        for columns, members, proven in shared:
            basis, count = Basis(columns, weights), len(columns.shapes)
            weight = max(typical[members].mean(), 1e-6 * weights.mean())
            penalties = basis.penalties(True, weight, (), range(count - proven, count))
            solutions = np.zeros((len(members), len(penalties.owners)))
            self._groups.append(_Group(members, basis, penalties, solutions))
        curves = np.zeros_like(self.eta)
        for _ in range(_MOST_ITERATIONS):
            change, has_settled = self._step()
            curves += change
            self.line = softmax.fit(classes, scores, curves, weights, self.line)
            self.eta = self.line.eta(scores) + curves
            if has_settled:
                break

    def _step(self) -> tuple[Floats, bool]:
        """How the curves change, and whether every class's step was within a standard error."""
        weights, repeats, classes = self._target.weights, self._target.repeats, self._own[0]
        chances, losses = softmax.chances(self.eta.copy(), classes)
        scores = chances * -weights
        curvatures = scores * (chances - 1)
        scores[self._own] += weights
        change, steps, longest = np.zeros_like(chances), [], 0.0
        for group in self._groups:
            step = group.newton_step(scores, curvatures, repeats)
            longest, own = max(longest, group.lengths(step).max()), group.basis.predict(step)
            shares = _LONGEST_STEP / np.abs(own).max(axis=1, keepdims=True, initial=_LONGEST_STEP)
            change[group.classes] = own * shares
            steps.append(step * shares)

        def penalty(size: float) -> float:
            pairs = zip(self._groups, steps, strict=True)
            return sum(it.penalty(it.solutions + size * step) for it, step in pairs) / 2

        # The least of the quadratic that matches the penalised loss along the step.
        behind, here, ahead = map(penalty, (-1, 0, 1))
        weighted = chances * change
        variances = np.einsum("kr,kr->r", weighted, change) - weighted.sum(axis=0) ** 2
        slope = np.vdot(scores, change) - (ahead - behind) / 2
        size = np.clip(slope / max(weights @ variances + ahead + behind - 2 * here, 1e-300), 0, 1)
        for _ in range(_MOST_HALVINGS):
            _, after = softmax.chances(self.eta + size * change, classes)
            if weights @ after + penalty(size) <= weights @ losses + here:
                break
            size /= 2
        for group, step in zip(self._groups, steps, strict=True):
            group.solutions += size * step
        return size * change, longest < repeats * min(weights.max(), 1)

    def models(self) -> dict[int, AdditiveModel]:
        """The curves of each class that has any, as a binomial model against the other classes."""
        chances, _ = softmax.chances(self.eta.copy(), self._own[0])
        chances[self._own] = 1 - chances[self._own]
        deviances = -2 * np.log1p(-chances.clip(max=1 - 1e-15)) @ self._target.weights
        models = {}
        for it in self._groups:
            assert it.strengths is not None
            assert it.grams is not None
            for at, k in enumerate(it.classes.tolist()):
                estimate = Estimate(it.solutions[at], it.strengths[at], it.grams[at], deviances[k])
                models[k] = additive_model(it.basis, it.penalties, self._target, estimate)
        return models
