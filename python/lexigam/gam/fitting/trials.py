"""Binomial rows that stand for many trials."""

from dataclasses import replace

import numpy as np
import polars as pl

from lexigam.gam.fitting.training import Training

_MOST_PIECES = 20_000


def in_pieces(training: Training) -> Training:
    """A table of successes and failures, or of proportions, as rows of 0 and 1 with few trials.

    Whole rows of such a table cannot judge one another: a fold that holds out a dose's successes
    would train on its failures alone.
    """
    (y,), weights, inputs = training.responses, training.weights, training.inputs
    if np.isin(y, (0, 1)).all():
        if weights.mean() < 2:
            return training
        keys = pl.DataFrame([*inputs.numbers.T, inputs.offset], orient="col").with_columns(
            texts.alias(str(index)) for index, texts in enumerate(inputs.texts)
        )
        cells = np.unique(keys.hash_rows().to_numpy(), return_inverse=True)[1]
        has_both = (np.bincount(cells, y) > 0) & (np.bincount(cells, 1 - y) > 0)
        if weights @ has_both[cells] < weights.sum() / 2:
            return training
    trials = np.concatenate([weights * y, weights * (1 - y)])
    pieces = np.ceil(trials / max(trials.sum() / _MOST_PIECES, 1) - 1e-9).astype(np.int64)
    owners = np.repeat(np.arange(len(trials)), pieces)
    rows = owners % len(y)
    return replace(
        training,
        inputs=inputs[rows],
        responses=(owners < len(y)).astype(float)[np.newaxis],
        weights=trials[owners] / pieces[owners],
        rows=training.rows[rows],
    )
