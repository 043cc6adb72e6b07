"""Stage 3: penalised splines by iteratively reweighted least squares, smoothed by REML."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from lexigam._arrays import Floats
from lexigam.errors import LexigamWarning
from lexigam.gam.data.families import Target
from lexigam.gam.fitting import reml
from lexigam.gam.fitting.basis import Basis, Columns
from lexigam.gam.model.additive import AdditiveModel, Smooth

_MOST_ITERATIONS = 60
_MOST_HALVINGS = 30
_DEVIANCE_TOLERANCE = 1e-5
_EDF_TOLERANCE = 1e-3
_EDF_TOLERANCE_FOR_MEANS = 0.2
"""Stage 1's means have next to no noise, so their fit hardly depends on the penalties."""


@dataclass
class _Fit:
    """Coefficients in a `Basis`, the strengths of its penalties, and the linear predictor."""

    solution: Floats
    strengths: Floats
    eta: Floats
    target: Target


def fit_constant(target: Target) -> float:
    """The linear predictor, less the offset, of a model with no terms."""
    return fit_smooths(Columns([], np.empty((len(target.y), 0))), target, shrink=False).intercept


def fit_smooths(
    columns: Columns,
    target: Target,
    *,
    shrink: bool,
    start: Floats | None = None,
    follows_start: list[bool] | None = None,
) -> AdditiveModel:
    """Fit a curve to each column.

    Args:
        columns, target: The training rows.
        shrink: Penalise straight lines and factor levels too.
        start: The linear predictor of an earlier fit.
        follows_start: Fit these terms to that predictor's means (preconditioning). The others, the
            intercept and the scale still come from the target.
    """
    basis = Basis(columns, target.weights)
    start = target.starting_eta() if start is None else start
    typical = (
        float(np.mean(target.weights * target.family.information(target.starting_eta()))) or 1.0
    )
    penalties = basis.penalties(shrink, typical)
    if follows_start is None:
        fit = _iterate(basis, penalties, target, start, target.family.has_unit_scale)
    else:
        means = replace(target, y=target.native_family.mean(start), estimates_theta=False)
        fit = _iterate(basis, penalties, means, start, False, _EDF_TOLERANCE_FOR_MEANS)
        free = np.flatnonzero(np.logical_not(follows_start))
        others = Basis(columns.subset(free), target.weights)
        is_free = np.isin(penalties.owners // 2, [*free, len(columns.shapes)])
        fixed = target.offset + basis.predict(fit.solution * ~is_free)
        rest = _iterate(
            others,
            others.penalties(shrink, typical),
            replace(target, offset=fixed),
            fit.eta,
            target.family.has_unit_scale,
        )
        # The strengths were chosen for the little noise in stage 1's means. Scaled to the target's
        # noise, they give the covariance and the degrees of freedom.
        noise = len(start) if target.family.has_unit_scale else target.pearson(rest.eta)
        fit.strengths *= noise / max(means.pearson(fit.eta), 1e-9 * noise, 1e-300)
        fit.solution[is_free] = rest.solution
        fit.strengths[np.r_[np.column_stack([2 * free, 2 * free + 1]).ravel(), -1]] = rest.strengths
        fit = replace(rest, solution=fit.solution, strengths=fit.strengths)
    return _model(basis, penalties, fit, preconditioned=follows_start is not None)


def _iterate(
    basis: Basis,
    penalties: reml.DiagonalPenalty,
    target: Target,
    eta: Floats,
    has_unit_scale: bool,
    edf_tolerance: float = _EDF_TOLERANCE,
) -> _Fit:
    """Newton steps, each with the penalties' strengths brought up to date."""
    is_quadratic = target.family.name == "gaussian"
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
    if not has_settled:
        warnings.warn(
            "stage 3 did not converge; its curves may be unreliable", LexigamWarning, stacklevel=2
        )
    assert solution is not None
    assert strengths is not None
    solution[-1] += centre
    return _Fit(solution, strengths, eta, target)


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
    return reml.LeastSquares(gram, moments, squares, len(eta), has_unit_scale)


def _model(
    basis: Basis, penalties: reml.DiagonalPenalty, fit: _Fit, preconditioned: bool
) -> AdditiveModel:
    target, rows = fit.target, len(fit.eta)
    information = target.weights * np.maximum(target.family.information(fit.eta), 1e-300)
    diagonal = penalties.diagonal(fit.strengths)
    inverse = reml.inverse(basis.gram(information), diagonal)
    edf = np.bincount(penalties.owners // 2, 1 - diagonal * inverse.diagonal())
    variance = (
        1.0
        if target.family.has_unit_scale
        else target.pearson(fit.eta) / max(rows - edf.sum(), 1.0)
    )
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
        variance * (basis.to_splines @ (basis.to_splines @ inverse).T)
    )
    coefficients = basis.to_splines @ fit.solution
    return AdditiveModel(
        target.family,
        smooths,
        coefficients,
        covariance,
        float(variance) ** 0.5,
        target.deviance(fit.eta) / max(rows - float(edf.sum()), 1.0),
        rows,
        preconditioned,
    )
