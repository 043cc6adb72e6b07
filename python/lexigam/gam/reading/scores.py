"""How well linear predictors match an outcome."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Family
from lexigam.gam.data.frames import is_numeric
from lexigam.gam.data.outcome import Outcome, TwoClasses
from lexigam.gam.model.fitted import Validation

_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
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

    def among(self, rows: Indices) -> Self:
        arrays = {name: getattr(self, name) for name in ("responses", "eta", "offset", "weights")}
        return replace(self, **{name: it.take(rows, axis=-1) for name, it in arrays.items()})

    def added_to(self, validation: Validation, null_eta: Floats) -> Validation:
        """A copy of `validation` with the scores of these rows, and for classes their tables."""
        scores = {name: it for name, it in self.summary(null_eta).items() if np.isfinite(it)}
        if not isinstance(self.outcome, TwoClasses):
            return replace(validation, scores=scores)
        thresholds = (
            self._thresholds() if self.outcome.expects_chances and len(self.eta) == 1 else None
        )
        confusion = self._confusion(self.outcome)
        return replace(validation, scores=scores, confusion=confusion, thresholds=thresholds)

    def _confusion(self, outcome: TwoClasses) -> pl.DataFrame:
        """The `weight` of the rows of each `actual` class that are `predicted` to be of each."""
        classes, likeliest = pl.Series(outcome.classes), outcome.likeliest(self.eta)
        shares = outcome.indicators(self.responses)
        cells = np.array([np.bincount(likeliest, self.weights * it, len(classes)) for it in shares])
        actual, predicted = np.nonzero(cells)
        columns = {"actual": classes.gather(actual), "predicted": classes.gather(predicted)}
        return pl.DataFrame(columns | {"weight": cells[actual, predicted]})

    def _thresholds(self) -> pl.DataFrame | None:
        """What comes of flagging each row whose chance of the second class reaches a threshold."""
        chances, hits = (
            self.outcome.expected(self.eta, self.family)[0],
            self.weights * self.responses[0],
        )
        total, rows = self.weights.sum(), []
        for threshold in _THRESHOLDS if hits.any() else ():
            is_flagged = chances >= threshold
            if flagged := self.weights @ is_flagged:
                found = hits @ is_flagged
                rows.append((threshold, flagged / total, found / flagged, found / hits.sum()))
        names = ["threshold", "flagged", "precision", "recall"]
        return pl.DataFrame(np.array(rows), names, orient="row") if rows else None

    def mean_deviance(self) -> float:
        eta = self.outcome.for_deviance(self.eta, self.offset)
        return self._mean(self.outcome.deviances(self.responses, eta, self.family))

    def null_deviance(self, null_eta: Floats) -> float:
        return self._mean(self.outcome.null_deviances(self.responses, null_eta, self.family))

    def summary(self, null_eta: Floats) -> dict[str, float]:
        deviance, null = self.mean_deviance(), self.null_deviance(null_eta)
        scores = {
            "n_rows": len(self.weights),
            "deviance": deviance,
            "null_deviance": null,
            "deviance_explained": 1 - deviance / null if null else float("nan"),
        }
        rates, expected, actual = self._each_component()
        if isinstance(self.outcome, TwoClasses):
            scores |= {
                "accuracy": self._mean(self.outcome.hits(self.responses, self.eta)),
                "baseline_accuracy": self._mean(self.outcome.null_hits(self.responses, null_eta)),
                "log_loss": deviance / 2,
            }
        if self.outcome.expects_chances:
            ranked = (
                _by_rank(own, self.weights * it, self.weights * (1 - it))
                for own, it in zip(rates, actual, strict=True)
            )
            areas = np.array([(_area(*it), _average_precision(*it)) for it in ranked])
            present = areas[~np.isnan(areas[:, 0])]
            area, precision = present.mean(axis=0).tolist() if len(present) else [float("nan")] * 2
            scores |= {
                "auc": area,
                "average_precision": precision,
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
            _area(*_by_rank(it, self.weights * gains, self.weights * self._exposure)) - 0.5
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
        """The mean actual and expected outcome by the values of a column, or by its tenths."""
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
    """The sums of `first` and of `second` at each distinct rate, from the lowest rate up."""
    ranks = np.unique(rates, return_inverse=True)[1]
    return np.bincount(ranks, first), np.bincount(ranks, second)


def _area(hits: Floats, others: Floats) -> float:
    """The chance that a unit of `hits` is ranked above one of `others`; a tie counts half."""
    pairs = hits.sum() * others.sum()
    return float(hits @ (others.cumsum() - others / 2) / pairs) if pairs > 0 else float("nan")


def _average_precision(hits: Floats, others: Floats) -> float:
    """The precision among the rows that are ranked at least as high as a hit, on average."""
    found, flagged = hits[::-1].cumsum(), (hits + others)[::-1].cumsum()
    return float(hits[::-1] @ (found / np.maximum(flagged, 1e-300)) / max(found[-1], 1e-300))


def _bands(column: pl.Series) -> tuple[pl.Series, Indices]:
    """The lowest value of each tenth and then null, and which of them each row is in."""
    tenths = ((column.rank("min").cast(pl.Int64) - 1) * 10 // column.count()).fill_null(10)
    lowest = pl.concat(column.filter(tenths == it).sort().head(1) for it in range(11))
    return lowest, np.unique(tenths.to_numpy(), return_inverse=True)[1]
