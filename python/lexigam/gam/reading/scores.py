"""How well linear predictors match an outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lexigam._arrays import Floats
from lexigam.gam.data.families import Family
from lexigam.gam.data.outcome import Outcome, TwoClasses


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows with a known outcome, and a model's linear predictors for them."""

    outcome: Outcome
    family: Family
    responses: Floats
    eta: Floats
    offset: Floats
    weights: Floats

    def mean_deviance(self, eta: Floats | None = None) -> float:
        """Of the model, or of other linear predictors."""
        eta = self.eta if eta is None else eta
        return self._mean(self.outcome.deviances(self.responses, eta, self.family))

    def summary(self, null_eta: Floats) -> dict[str, float]:
        deviance, null = self.mean_deviance(), self.mean_deviance(null_eta)
        scores = {
            "n_rows": len(self.weights),
            "deviance": deviance,
            "null_deviance": null,
            "deviance_explained": 1 - deviance / null if null else float("nan"),
        }
        if isinstance(self.outcome, TwoClasses):
            is_right = self.outcome.likeliest(self.eta) == self.outcome.strata(self.responses)
            return scores | {"accuracy": self._mean(is_right), "log_loss": deviance / 2}
        actual = self.outcome.actual(self.responses)[0]
        expected = self.outcome.expected(self.eta, self.family)[0]
        return scores | {
            "rmse": self._mean((actual - expected) ** 2) ** 0.5,
            "mae": self._mean(np.abs(actual - expected)),
            "mean_actual": self._mean(actual),
            "mean_expected": self._mean(expected),
        }

    def deciles(self) -> pl.DataFrame:
        """The mean actual and expected outcome in each tenth of the rows, by predicted rate."""
        rates = self.outcome.rates(self.eta, self.offset, self.family)
        actual = self.outcome.actual(self.responses)
        expected = self.outcome.expected(self.eta, self.family)
        return self.outcome.stack(
            [self._tenths(*it) for it in zip(rates, expected, actual, strict=True)]
        )

    def _tenths(self, rates: Floats, expected: Floats, actual: Floats) -> pl.DataFrame:
        order = rates.argsort(kind="stable")
        decile, starts, counts = np.unique(
            np.arange(len(order)) * 10 // len(order) + 1, return_index=True, return_counts=True
        )
        weights = self.weights[order]
        totals = pl.Series(np.add.reduceat(weights, starts))
        means = {
            name: pl.Series(np.add.reduceat(weights * values[order], starts)) / totals
            for name, values in (("expected", expected), ("actual", actual))
        }
        return pl.DataFrame({"decile": decile, "n_rows": counts} | means)

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))
