"""How well linear predictors match an outcome."""

import numpy as np
import polars as pl

from lexigam._arrays import Floats
from lexigam.gam.families import Family
from lexigam.gam.outcome import Outcome


def mean_deviance(
    outcome: Outcome, family: Family, responses: Floats, eta: Floats, weights: Floats
) -> float:
    """The squared error for a gaussian model, and twice the log loss for classes."""
    if len(eta) > 1:
        rows = -2 * (outcome.log_probabilities(eta) * responses.T).sum(axis=1)
    else:
        rows = family.native.deviance(responses[0], eta[0])
    return float(np.average(rows, weights=weights))


def summarize(
    outcome: Outcome,
    family: Family,
    responses: Floats,
    eta: Floats,
    null_eta: Floats,
    weights: Floats,
) -> dict[str, float]:
    deviance, null = (
        mean_deviance(outcome, family, responses, it, weights) for it in (eta, null_eta)
    )
    scores = {
        "n_rows": len(weights),
        "deviance": deviance,
        "null_deviance": null,
        "deviance_explained": 1 - deviance / null if null else float("nan"),
    }
    if outcome.classes is not None:
        actual = responses.argmax(axis=0) if len(eta) > 1 else responses[0]
        is_right = outcome.log_probabilities(eta).argmax(axis=1) == actual
        return scores | {
            "accuracy": float(np.average(is_right, weights=weights)),
            "log_loss": deviance / 2,
        }
    actual, expected = (
        np.exp(responses[0]) if outcome.is_logged else responses[0],
        outcome.predictions(eta, family),
    )
    return scores | {
        "rmse": float(np.sqrt(np.average((actual - expected) ** 2, weights=weights))),
        "mae": float(np.average(np.abs(actual - expected), weights=weights)),
        "mean_actual": float(np.average(actual, weights=weights)),
        "mean_expected": float(np.average(expected, weights=weights)),
    }


def deciles(
    outcome: Outcome,
    family: Family,
    responses: Floats,
    eta: Floats,
    offset: Floats,
    weights: Floats,
) -> pl.DataFrame:
    """The mean actual and expected outcome in each tenth of the rows, by predicted rate."""
    means, parts = outcome.means(eta, family), []
    if outcome.is_logged:
        means, responses = outcome.predictions(eta, family)[np.newaxis], np.exp(responses)
    for index, label in enumerate(outcome.component_classes()):
        rate = means[index] if len(eta) > 1 else eta[0] - offset
        decile = rate.argsort(kind="stable").argsort() * 10 // len(rate) + 1
        rows = pl.DataFrame(
            {
                "decile": decile,
                "weight": weights,
                "expected": means[index],
                "actual": responses[index],
            }
        )
        averages = (pl.col("expected", "actual") * pl.col("weight")).sum() / pl.col("weight").sum()
        table = (
            rows.group_by("decile")
            .agg(pl.len().cast(pl.Int64).alias("n_rows"), averages)
            .sort("decile")
        )
        parts.append(with_class(table, label, len(eta)))
    return pl.concat(parts)


def with_class(table: pl.DataFrame, label: object, components: int) -> pl.DataFrame:
    """Led by a `class` column where the model has a component for each class."""
    return (
        table
        if components == 1
        else table.insert_column(0, pl.Series("class", [label]).gather([0] * len(table)))
    )
