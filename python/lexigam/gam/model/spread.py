"""How far outcomes fall from their predictions, as the held-out rows showed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lexigam import _special
from lexigam._arrays import Floats

_NORMAL_SCORES = np.linspace(-6.5, 6.5, 105)
_ROWS_PER_BAND, _MOST_BANDS = 200, 20


@dataclass(frozen=True)
class Spread:
    """The quantiles of the residuals, in bands of the linear predictor.

    Attributes:
        bounds: Between the bands.
        quantiles: For each band, at equally spaced normal scores.
    """

    bounds: list[float]
    quantiles: list[list[float]]

    @classmethod
    def of(cls, eta: Floats, residuals: Floats, repeats: float) -> Self:
        count = int(np.clip(len(eta) / repeats // _ROWS_PER_BAND, 1, _MOST_BANDS))
        bands = np.array_split(np.argsort(eta, kind="stable"), count)
        bounds = np.unique([eta[band[0]] for band in bands[1:]])
        # Rows with one prediction stay in one band.
        bounds = bounds[bounds > eta.min()]
        owners = np.searchsorted(bounds, eta, "right")
        quantiles = [_quantiles(residuals[owners == band]) for band in range(len(bounds) + 1)]
        return cls(bounds.tolist(), quantiles)

    def residuals(self, eta: Floats, level: float) -> Floats:
        at_level = [np.interp(_special.ndtri(level), _NORMAL_SCORES, it) for it in self.quantiles]
        return np.array(at_level)[np.searchsorted(self.bounds, eta, "right")]

    @property
    def is_sound(self) -> bool:
        return [len(it) for it in self.quantiles] == [len(_NORMAL_SCORES)] * (len(self.bounds) + 1)


def _quantiles(residuals: Floats) -> list[float]:
    """Beyond the rows, each tail goes on as a normal one with its own spread would."""
    ordered = np.sort(residuals)
    scores = _special.ndtri(np.arange(1, len(ordered) + 1) / (len(ordered) + 1))
    reach, middle = max(scores[-1], 0.1), np.median(ordered)
    beyond = _NORMAL_SCORES - _NORMAL_SCORES.clip(-reach, reach)
    slopes = np.where(beyond < 0, middle - ordered[0], ordered[-1] - middle) / reach
    return (np.interp(_NORMAL_SCORES, scores, ordered) + slopes * beyond).tolist()
