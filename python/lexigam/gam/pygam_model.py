"""The fitted model as a pyGAM model. All contact with pyGAM is here.

pyGAM has no REML, so its object is assembled from our fit, with penalties under which its own
`fit` finds the same coefficients.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pygam
from pygam.terms import SplineTerm, TermList
from scipy import sparse

from lexigam._arrays import Floats
from lexigam.gam.additive import AdditiveModel, Smooth
from lexigam.gam.reml import centred_axes


class FlatSplineTerm(SplineTerm):  # type: ignore[misc]
    """A spline that stays level outside its training range."""

    def build_columns(self, X: Floats, verbose: bool = False) -> Any:
        inside = np.clip(X[:, [self.feature]], *self.edge_knots_)
        return super().build_columns(np.broadcast_to(inside, X.shape), verbose=verbose)


@dataclass
class DirectionPenalty:
    """The squared product of the coefficients with one vector."""

    direction: list[float]

    def __call__(self, n: int, coef: Floats | None) -> sparse.csc_array:
        return sparse.csc_array(np.outer(self.direction, self.direction))

    def __hash__(self) -> int:
        return hash(tuple(self.direction))


class SelectedGAM(pygam.LinearGAM):  # type: ignore[misc]
    """A `LinearGAM` whose terms were chosen on the data that it was fitted to."""

    def summary(self) -> None:
        """Print each term's effective degrees of freedom. After selection no p-value is valid."""
        statistics = self.statistics_
        print(
            f"{statistics['n_samples']} rows, {statistics['edof']:.1f} effective degrees of freedom, scale {statistics['scale']:.4g}"
        )
        for name, edf in zip(statistics["term_names"], statistics["term_edof"], strict=True):
            print(f"{edf:8.2f}  {name}")


def _term(feature: int, smooth: Smooth, rows: int) -> FlatSplineTerm:
    means = np.array(smooth.means)
    line = centred_axes(means)[0][:, 0]
    return FlatSplineTerm(
        feature,
        n_splines=len(means),
        spline_order=min(3, len(means) - 1),
        edge_knots=np.array([smooth.low, smooth.high]),
        # The second is blind to a constant, which the third then sets so that the curve is centred.
        penalties=[
            "derivative",
            DirectionPenalty((line - line.sum() * means).tolist()),
            DirectionPenalty(smooth.means),
        ],
        lam=[smooth.roughness_penalty, smooth.line_penalty, float(rows)],
    )


def to_pygam(model: AdditiveModel, names: list[str]) -> SelectedGAM:
    terms = [_term(feature, smooth, model.n_rows) for feature, smooth in enumerate(model.smooths)]
    gam = SelectedGAM(TermList(*terms) if terms else None)
    gam._validate_params()
    gam._validate_data_dep_params(np.zeros((1, len(terms))))
    gam.coef_ = model.coefficients.copy()
    gam.distribution.scale = model.scale
    gam.statistics_ = {
        "n_samples": model.n_rows,
        "m_features": len(terms),
        "edof": model.edf,
        "scale": model.scale,
        "cov": model.covariance.copy(),
        "term_names": names,
        "term_edof": [smooth.edf for smooth in model.smooths],
    }
    return gam
