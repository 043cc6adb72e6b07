"""How well linear predictors match an outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Family
from lexigam.gam.data.frames import is_numeric
from lexigam.gam.data.outcome import Outcome, TwoClasses

_MOST_VALUES = 25
_OWN_COLUMNS = ("class", "n_rows", "expected", "actual")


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
        eta = self.outcome.for_deviance(self.eta, self.offset) if eta is None else eta
        return self._mean(self.outcome.deviances(self.responses, eta, self.family))

    def summary(self, null_eta: Floats) -> dict[str, float]:
        deviance, null = self.mean_deviance(), self.mean_deviance(null_eta)
        scores = {
            "n_rows": len(self.weights),
            "deviance": deviance,
            "null_deviance": null,
            "deviance_explained": 1 - deviance / null if null else float("nan"),
        }
        rates, expected, actual = self._each_component()
        if isinstance(self.outcome, TwoClasses):
            areas = [_area(*it, self.weights) for it in zip(rates, actual, 1 - actual, strict=True)]
            present = [area for area in areas if not np.isnan(area)]
            area = float(np.mean(present)) if present else float("nan")
            scores |= {
                "accuracy": self._mean(self.outcome.hits(self.responses, self.eta)),
                "log_loss": deviance / 2,
                "auc": area,
                "gini": 2 * area - 1,
            }
            if self.outcome.has_component_per_class:
                return scores
            return scores | {"lift": self._lift(rates[0], actual[0])}
        errors = actual[0] - expected[0]
        return scores | {
            "rmse": self._mean(errors**2) ** 0.5,
            "mae": self._mean(np.abs(errors)),
            "mean_actual": self._mean(actual[0]),
            "mean_expected": self._mean(expected[0]),
            "gini": self._gini(rates[0], actual[0]),
            "lift": self._lift(rates[0], actual[0]),
        }

    @property
    def _exposure(self) -> Floats:
        is_multiplicative = self.outcome.is_multiplicative(self.family)
        return np.exp((self.offset - self.offset.max()) * is_multiplicative)

    def _gini(self, rates: Floats, actual: Floats) -> float:
        """The area between the Lorenz curve and the diagonal, over that of a perfect ranking."""
        gains = actual - min(actual.min(), 0) * self._exposure
        own, best = (
            _area(it, gains, self._exposure, self.weights) - 0.5
            for it in (rates, gains / self._exposure)
        )
        return own / best if best > 1e-12 else float("nan")

    def _lift(self, rates: Floats, actual: Floats) -> float:
        """The actual rate in the tenth of the exposure that is ranked highest, over that of all."""
        exposures, totals = _by_rank(rates, self.weights * self._exposure, self.weights * actual)
        below = np.interp(
            0.9 * exposures.sum(), np.append(0, exposures.cumsum()), np.append(0, totals.cumsum())
        )
        return float(10 * (1 - below / totals.sum())) if totals.sum() > 0 else float("nan")

    def deciles(self) -> pl.DataFrame:
        """The mean actual and expected outcome in each tenth of the rows, by predicted rate."""
        tables, count = [], len(self.weights)
        for rates, expected, actual in zip(*self._each_component(), strict=True):
            tenths = np.empty(count, np.int64)
            tenths[rates.argsort(kind="stable")] = np.arange(count) * 10 // count
            table = self._means(pl.Series("decile", range(1, 11)), tenths, expected, actual)
            tables.append(table)
        return self.outcome.stack(tables)

    def by(self, column: pl.Series) -> pl.DataFrame:
        """The same for each value of a column, or for tenths of a number that has many."""
        values = column.unique().sort(nulls_last=True)
        codes = column.rank("dense").fill_null(len(values)).to_numpy().astype(np.int64) - 1
        if is_numeric(column) and len(values) > _MOST_VALUES:
            values, codes = _bands(column)
        _, expected, actual = self._each_component()
        name = f"{column.name}_" if column.name in _OWN_COLUMNS else column.name
        tables = [
            self._means(values.alias(name), codes, *it) for it in zip(expected, actual, strict=True)
        ]
        return self.outcome.stack(tables)

    def _each_component(self) -> tuple[Floats, Floats, Floats]:
        rates = self.outcome.rates(self.eta, self.offset, self.family)
        return (
            rates,
            self.outcome.expected(self.eta, self.family),
            self.outcome.actual(self.responses),
        )

    def _means(
        self, keys: pl.Series, codes: Indices, expected: Floats, actual: Floats
    ) -> pl.DataFrame:
        counts, totals = np.bincount(codes), np.bincount(codes, self.weights)
        present = np.flatnonzero(counts)
        means = {
            name: pl.Series(np.bincount(codes, self.weights * it)[present])
            / pl.Series(totals[present])
            for name, it in (("expected", expected), ("actual", actual))
        }
        return pl.DataFrame({keys.name: keys.gather(present), "n_rows": counts[present]} | means)

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))


def _by_rank(rates: Floats, first: Floats, second: Floats) -> tuple[np.ndarray, np.ndarray]:
    """The two sums at each distinct rate, from the lowest up."""
    ranks = np.unique(rates, return_inverse=True)[1]
    return np.bincount(ranks, first), np.bincount(ranks, second)


def _area(rates: Floats, hits: Floats, others: Floats, weights: Floats) -> float:
    """The chance that a unit of `hits` is ranked above one of `others`; a tie counts half."""
    hits, others = _by_rank(rates, weights * hits, weights * others)
    pairs = hits.sum() * others.sum()
    return float(hits @ (others.cumsum() - others / 2) / pairs) if pairs > 0 else float("nan")


def _bands(column: pl.Series) -> tuple[pl.Series, Indices]:
    """The lowest value of each tenth and then null, and which of them each row is in."""
    tenths = ((column.rank("min").cast(pl.Int64) - 1) * 10 // column.count()).fill_null(10)
    lowest = pl.concat(column.filter(tenths == it).sort().head(1) for it in range(11))
    return lowest, np.unique(tenths.to_numpy(), return_inverse=True)[1]
