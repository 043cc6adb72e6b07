"""A ridge regression in the real family."""

import numpy as np
from scipy import sparse

from lexigam._arrays import Floats
from lexigam.gam.data.target import Target

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_TOLERANCE = 1e-9


def regress(columns: sparse.csc_array, target: Target, ridges: Floats) -> tuple[float, Floats]:
    """The intercept and the coefficients, by Newton's method. A ridge counts in average rows."""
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
