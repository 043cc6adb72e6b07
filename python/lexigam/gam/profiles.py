"""What a reader needs beside a curve: where the data lie, and which words lie along it."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats
from lexigam.gam.additive import AdditiveModel, Shape
from lexigam.gam.variables import Variable, Variables
from lexigam.vectors.word_vectors import common_words

BINS = 40
LEAST_TEXTS = 10
"""A word labels a curve only if this many distinct texts hold it, as a rare word may be a name."""
_BANDS, _NEAREST = 8, 3


@dataclass(frozen=True)
class Profile:
    """A variable in the training rows. Shares are of all rows.

    Attributes:
        shares: In each of `BINS` steps of its `Shape.grid`, or in each level; less `present`.
        present: For a word, the share of texts that hold it.
        missing: The share of rows without a value.
        landmarks: For a word, other words with their cosines.
    """

    shares: list[float]
    present: float
    missing: float
    landmarks: list[tuple[str, float]] = field(default_factory=list)


def profile(
    variables: Variables, shapes: list[Shape], sample: NDArray[np.floating], texts: list[pl.Series]
) -> list[Profile]:
    """`sample` has the variables' values in some training rows, and `texts` all training texts."""
    landmarks = _landmarks(variables, shapes, texts)
    profiles = []
    for index, (variable, shape, values) in enumerate(
        zip(variables.all, shapes, sample.T, strict=True)
    ):
        is_missing = np.isnan(values)
        is_present = (values == 1) & (variable.kind == "word")
        bins = shape.size if shape.is_factor else BINS
        positions = shape.positions(values[~is_missing & ~is_present])
        shares = np.bincount(
            np.clip(positions * bins, 0, bins - 1).astype(int), minlength=bins
        ) / len(values)
        profiles.append(
            Profile(
                shares.tolist(),
                float(is_present.mean()),
                float(is_missing.mean()),
                landmarks.get(index, []),
            )
        )
    return profiles


def _landmarks(
    variables: Variables, shapes: list[Shape], texts: list[pl.Series]
) -> dict[int, list[tuple[str, float]]]:
    """Each word's nearest words, and the commonest word in each band of its range."""
    found = {}
    for source, column in enumerate(texts):
        terms = [
            index
            for index, it in enumerate(variables.all)
            if it.kind == "word" and it.source == source
        ]
        if not terms or variables.vectors is None:
            continue
        words = common_words(
            variables.vectors, variables.corpus(column.unique()), LEAST_TEXTS, 10_000
        )
        table = variables.vectors.cosine([variables.all[index].word for index in terms], words)
        for index, cosines in zip(terms, table, strict=True):
            low = shapes[index].low
            others = np.flatnonzero((cosines < 1) & (cosines >= low))
            bands = ((cosines[others] - low) / (1 - low) * _BANDS).astype(int)
            commonest = others[np.unique(bands, return_index=True)[1]]
            nearest = others[np.argsort(-cosines[others], kind="stable")[:_NEAREST]]
            chosen = [
                (words[word], float(cosines[word])) for word in np.union1d(commonest, nearest)
            ]
            found[index] = sorted(chosen, key=lambda it: -it[1])
    return found


def describe_terms(
    variables: list[Variable], model: AdditiveModel, sample: NDArray[np.floating]
) -> pl.DataFrame:
    """Each term's `effect`, `importance` (the spread of its contributions) and `edf`."""
    contributions = model.effects(sample)
    effects = [
        _effect(it, model, term, sample[:, term], contributions[:, term])
        for term, it in enumerate(variables)
    ]
    columns = {
        "term": pl.Series([it.name for it in variables], dtype=pl.String),
        "kind": pl.Series([it.kind for it in variables], dtype=pl.String),
        "effect": np.array(effects),
        "importance": contributions.std(axis=0),
        "edf": np.array([it.edf for it in model.smooths]),
    }
    return pl.DataFrame(columns)


def _effect(
    variable: Variable,
    model: AdditiveModel,
    term: int,
    values: NDArray[np.floating],
    contributions: Floats,
) -> float:
    """A word present against absent, high values against low, or the top level against the last."""
    shape, present = model.smooths[term].shape, values[~np.isnan(values)]
    if variable.kind == "factor":
        return float(np.ptp(model.curve(term, np.arange(float(shape.size)))[0]))
    if variable.kind == "word":
        without = contributions[values < 1]
        return float(model.curve(term, np.ones(1))[0][0] - (without.mean() if len(without) else 0))
    low, high = np.quantile(present, [0.05, 0.95]) if len(present) else (0, 0)
    ends = model.curve(
        term, np.array([low, high] if low < high else [shape.low, shape.high], float)
    )[0]
    return float(ends[1] - ends[0])
