"""Stage 3: penalised splines by iteratively reweighted least squares, smoothed by REML."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lexigam._arrays import Floats
from lexigam.gam.data.target import Target
from lexigam.gam.fitting import reml
from lexigam.gam.fitting.basis import Basis, Columns
from lexigam.gam.model.additive import AdditiveModel, Smooth

_MOST_ITERATIONS = 60
_MOST_HALVINGS = 30
_DEVIANCE_TOLERANCE = 1e-5
_EDF_TOLERANCE = 1e-3
ROUGH_EDF_TOLERANCE = 0.03
_EDF_TOLERANCE_FOR_MEANS = 0.2
"""Stage 1's means have next to no noise, so their fit hardly depends on the penalties."""


class Smoothed(NamedTuple):
    """A model, and its linear predictor for every row."""

    model: AdditiveModel
    eta: Floats
    has_converged: bool


class Estimate(NamedTuple):
    """Coefficients in a `Basis`, with the penalties' strengths and the Gram matrix that gave them.

    Pearson's sum is needed only by a family that estimates its scale.
    """

    solution: Floats
    strengths: Floats
    gram: Floats
    deviance: float
    pearson: float = 0.0


@dataclass
class _Fit:
    """Coefficients in a `Basis`, the strengths of its penalties, and the linear predictor."""

    solution: Floats
    strengths: Floats
    eta: Floats
    target: Target
    has_converged: bool


def fit_smooths(
    columns: Columns,
    target: Target,
    *,
    shrink: bool,
    start: Floats | None = None,
    follows_start: list[bool] | None = None,
    directions: dict[int, int] | None = None,
    proven: Sequence[int] = (),
    is_rough: bool = False,
) -> Smoothed:
    """Fit a curve to each column.

    Args:
        columns, target: The training rows.
        shrink: Penalise straight lines and factor levels too.
        start: The linear predictor of an earlier fit.
        follows_start: Fit these terms to that predictor's means (preconditioning). The others, the
            intercept and the scale still come from the target.
        directions: 1 for each term that may only rise, and -1 for each that may only fall. With
            0, it goes the way from its average to its high end.
        proven: Terms that a test has shown to be needed, and that are hardly shrunk.
        is_rough: Stop once the penalties are about right.
    """
    if not columns.shapes and target.family.link == "identity":
        return _mean_alone(target)
    basis = Basis(columns, target.weights)
    start = target.starting_eta() if start is None else start
    typical = (
        float(np.mean(target.weights * target.family.information(target.starting_eta()))) or 1.0
    )
    directions, tolerance = directions or {}, ROUGH_EDF_TOLERANCE if is_rough else _EDF_TOLERANCE
    penalties = basis.penalties(shrink, typical, directions, proven)
    if follows_start is None:
        fit = _iterate(
            basis, penalties, target, start, target.family.has_unit_scale, directions, tolerance
        )
    else:
        means = replace(target, y=target.native_family.mean(start), estimates_theta=False)
        fit = _iterate(basis, penalties, means, start, False, directions, _EDF_TOLERANCE_FOR_MEANS)
        free = np.flatnonzero(np.logical_not(follows_start))
        others = Basis(columns.subset(free), target.weights)
        is_free = np.isin(penalties.owners // 2, [*free, len(columns.shapes)])
        fixed = target.offset + basis.predict(fit.solution * ~is_free)
        own_directions = {
            at: directions[it] for at, it in enumerate(free.tolist()) if it in directions
        }
        rest = _iterate(
            others,
            others.penalties(shrink, typical, own_directions),
            replace(target, offset=fixed),
            fit.eta,
            target.family.has_unit_scale,
            own_directions,
            tolerance,
        )
        # The strengths were chosen for the little noise in stage 1's means. Scaled to the target's
        # noise, they give the covariance and the degrees of freedom.
        noise = (
            np.count_nonzero(target.weights)
            if target.family.has_unit_scale
            else target.pearson(rest.eta)
        )
        fit.strengths *= noise / max(means.pearson(fit.eta), 1e-9 * noise, 1e-300)
        fit.solution[is_free] = rest.solution
        fit.strengths[np.r_[np.column_stack([2 * free, 2 * free + 1]).ravel(), -1]] = rest.strengths
        fit = replace(rest, solution=fit.solution, strengths=fit.strengths)
    target = fit.target
    gram = basis.gram(target.weights * np.maximum(target.family.information(fit.eta), 1e-300))
    pearson = 0.0 if target.family.has_unit_scale else target.pearson(fit.eta)
    estimate = Estimate(fit.solution, fit.strengths, gram, target.deviance(fit.eta), pearson)
    model = additive_model(basis, penalties, target, estimate, follows_start is not None)
    return Smoothed(model, fit.eta, fit.has_converged)


def _mean_alone(target: Target) -> Smoothed:
    """The weighted mean as a model, in closed form, as a fit of many classes needs hundreds."""
    y, weights = target.y - target.offset, target.weights
    rows, mean = int(np.count_nonzero(weights)), np.average(y, weights=weights, keepdims=True)
    variance = float(weights @ (y - mean) ** 2) / max(rows - 1, 1)
    covariance = np.array([[variance * target.repeats / weights.sum()]])
    model = AdditiveModel(target.family, [], mean, covariance, variance**0.5, variance, rows, False)
    return Smoothed(model, target.offset + mean, True)


def _iterate(
    basis: Basis,
    penalties: reml.DiagonalPenalty,
    target: Target,
    eta: Floats,
    has_unit_scale: bool,
    directions: dict[int, int],
    edf_tolerance: float,
) -> _Fit:
    """Newton steps, each with the penalties' strengths brought up to date."""
    is_quadratic = target.family.link == "identity"
    # Taken out of the problem, so that a large mean costs no precision and escapes the ridge.
    centre = float(np.average(eta - target.offset, weights=target.weights))
    base = target.offset + centre
    strengths = solution = None
    for _ in range(_MOST_ITERATIONS):
        target = target.with_best_theta(eta)
        problem = _approximate(basis, target, eta, base, has_unit_scale)
        strengths, proposal, has_settled = reml.find_strengths(
            problem, penalties, strengths, 500 if is_quadratic else 25, edf_tolerance
        )
        diagonal = penalties.diagonal(strengths)
        proposal = reml.constrained(
            problem.gram, diagonal, proposal, basis.rises(directions, proposal)
        )
        before = target.deviance(eta) + (
            0.0 if solution is None else (diagonal * solution**2).sum()
        )
        if solution is None:
            # The start has no coefficients. If the step from it fails, retreat to the constant.
            solution, bar = np.zeros_like(proposal), target.deviance(base)
        else:
            bar = before
        for _ in range(_MOST_HALVINGS):
            eta = base + basis.predict(proposal)
            after = target.deviance(eta) + (diagonal * proposal**2).sum()
            if is_quadratic or after <= bar * (1 + 1e-9):
                break
            proposal = (proposal + solution) / 2
        solution = proposal
        is_still = abs(before - after) <= _DEVIANCE_TOLERANCE * after + penalties.ridge * len(eta)
        if is_quadratic or (has_settled and is_still):
            break
    else:
        has_settled = False
    assert solution is not None
    assert strengths is not None
    solution[-1] += centre
    return _Fit(solution, strengths, eta, target, has_settled)


def _approximate(
    basis: Basis, target: Target, eta: Floats, base: Floats, has_unit_scale: bool
) -> reml.LeastSquares:
    """The quadratic that matches the deviance's slope and curvature at `eta`, and Pearson's sum."""
    family, fitted = target.native_family, eta - base
    curvatures = family.curvature(target.y, eta)
    weights = target.weights * np.maximum(curvatures, 1e-10 * curvatures.mean() + 1e-300)
    scores = target.weights * family.score(target.y, eta)
    gram, moments = basis.gram(weights), basis.moments(weights * fitted + scores)
    squares = target.pearson(eta) + float((fitted * (weights * fitted + 2 * scores)).sum())
    return reml.LeastSquares(
        gram,
        moments,
        squares,
        int(np.count_nonzero(target.weights)),
        has_unit_scale,
        target.repeats,
    )


def additive_model(
    basis: Basis,
    penalties: reml.DiagonalPenalty,
    target: Target,
    fit: Estimate,
    preconditioned: bool = False,
) -> AdditiveModel:
    """An estimate as spline coefficients, with their covariance and degrees of freedom."""
    rows, diagonal = int(np.count_nonzero(target.weights)), penalties.diagonal(fit.strengths)
    inverse = reml.inverse(fit.gram, diagonal)
    edf = np.bincount(penalties.owners // 2, 1 - diagonal * inverse.diagonal())
    residual_df = max(rows - float(edf.sum()), 1.0)
    variance = 1.0 if target.family.has_unit_scale else fit.pearson / residual_df
    smooths = [
        Smooth(
            shape,
            means.tolist(),
            float(fit.strengths[2 * term + 1]),
            float(fit.strengths[2 * term]),
            float(edf[term]),
        )
        for term, (shape, means) in enumerate(zip(basis.shapes, basis.means, strict=True))
    ]
    covariance = np.ascontiguousarray(
        variance * target.repeats * (basis.to_splines @ (basis.to_splines @ inverse).T)
    )
    coefficients = basis.to_splines @ fit.solution
    return AdditiveModel(
        target.family,
        smooths,
        coefficients,
        covariance,
        float(variance) ** 0.5,
        float(fit.deviance) / residual_df,
        rows,
        preconditioned,
    )
