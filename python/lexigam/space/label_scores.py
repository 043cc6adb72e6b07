"""How good a tagspace's probabilities are, and the labels chosen by them."""

from typing import cast

import numpy as np
import polars as pl

from lexigam._arrays import Floats, Indices
from lexigam.space import symbols
from lexigam.space.ranking import Candidates

_BINS = 15
_LEAST_CHANCE = 1e-7
"""About the precision of float32. It bounds the loss of a label that the model does not know."""
_BLOCK_VALUES = 1 << 22


def label_scores(
    ranked: Candidates, texts: pl.Series, answers: pl.Series, threshold: float | None, is_ova: bool
) -> dict[str, float]:
    """`answers` has each text's labels, as a list of strings."""
    known = symbols.as_strings(ranked.ids).to_list()
    threshold = 0.5 if is_ova and threshold is None else threshold
    rows, labels = _pairs(answers, known)
    chances = np.zeros(len(rows))
    is_predicted = np.zeros(len(rows), dtype=bool)
    best, confidence = np.zeros(len(texts), dtype=np.int64), np.zeros(len(texts))
    predicted = np.zeros(max(len(known), labels.max() + 1))
    loss_if_all_wrong = 0.0
    step = max(1, _BLOCK_VALUES // len(known))
    for first in range(0, len(texts), step):
        found = ranked.scores(texts.slice(first, step), probabilities=True)
        block = cast(pl.Series, found).to_numpy()
        span = slice(first, first + step)
        best[span], confidence[span] = block.argmax(axis=1), block.max(axis=1)
        chosen = (
            np.arange(len(known)) == best[span, None] if threshold is None else block >= threshold
        )
        predicted[: len(known)] += chosen.sum(axis=0)
        pairs = np.arange(*np.searchsorted(rows, [first, first + step]))
        pairs = pairs[labels[pairs] < len(known)]
        cells = rows[pairs] - first, labels[pairs]
        chances[pairs], is_predicted[pairs] = block[cells], chosen[cells]
        if is_ova:
            loss_if_all_wrong += _loss(1 - block).sum(dtype=np.float64)

    if is_ova:
        total = loss_if_all_wrong + np.sum(_loss(chances) - _loss(1 - chances))
        log_loss = float(total / (len(texts) * len(predicted)))
    else:
        log_loss = float(np.mean(np.bincount(rows, _loss(chances)) / np.bincount(rows)))
    is_right = np.bincount(rows, labels == best[rows], len(texts))
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.int64)
    twice_right = 2 * np.bincount(labels, is_predicted, len(predicted))
    mentions = predicted + np.bincount(labels, minlength=len(predicted))
    return {
        "log_loss": log_loss,
        "calibration_error": float(np.abs(np.bincount(bins, is_right - confidence)).sum())
        / len(texts),
        "micro_f1": float(twice_right.sum() / mentions.sum()),
        "macro_f1": float(np.mean(twice_right[mentions > 0] / mentions[mentions > 0])),
    }


def _pairs(answers: pl.Series, known: list[str]) -> tuple[Indices, Indices]:
    """The row and the code of each distinct answer. Unknown labels get codes after the known."""
    pairs = answers.to_frame("label").with_row_index("row")
    pairs = pairs.explode("label", empty_as_null=False).unique(maintain_order=True)
    names = pl.concat([pl.Series(known), pairs["label"]]).unique(maintain_order=True)
    codes = pairs["label"].cast(pl.Enum(names)).to_physical()
    return pairs["row"].to_numpy().astype(np.int64), codes.to_numpy().astype(np.int64)


def _loss(chances: Floats) -> Floats:
    return -np.log(np.maximum(chances, _LEAST_CHANCE))
