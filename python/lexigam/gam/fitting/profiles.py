"""Where the training rows lie along each curve, and which words do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigam._arrays import Singles
from lexigam.gam.fitting.distinct import distinct_rows
from lexigam.gam.model.profile import LEAST_TEXTS, Profile
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import Term
from lexigam.gam.terms.texts import Word
from lexigam.gam.terms.words import common_words

_BANDS, _NEAREST = 8, 3

Landmarks = list[tuple[str, float]]


class Common(NamedTuple):
    """A text column's words, commonest first, and their cosines with each of its curves' words."""

    words: list[str]
    cosines: dict[str, Singles]


def common_cosines(terms: Terms, batch: Batch) -> list[Common]:
    found = []
    for source, column in enumerate(batch.texts):
        if own := [term for term in terms.of_kind(Word) if term.source == source]:
            words = common_words(column, distinct_rows(column), LEAST_TEXTS)[:10_000]
            table = column.vectors.cosine([it.word for it in own], words)
            found.append(Common(words, {it.name: row for it, row in zip(own, table, strict=True)}))
    return found


def profiles(
    terms: Terms, shapes: list[Shape], sample: NDArray[Any], common: list[Common]
) -> list[Profile]:
    """`sample` has the terms' values in some training rows."""
    lowest = {term.name: shape.low for term, shape in zip(terms, shapes, strict=True)}
    landmarks = {
        name: _landmarks(words, own, lowest[name])
        for words, cosines in common
        for name, own in cosines.items()
    }
    return [
        _profile(term, shape, values, landmarks.get(term.name, []))
        for term, shape, values in zip(terms, shapes, sample.T, strict=True)
    ]


def _profile(term: Term, shape: Shape, values: NDArray[Any], landmarks: Landmarks) -> Profile:
    is_missing, is_held, bins = np.isnan(values), term.is_held(values), term.profile_bins
    positions = shape.positions(values[~is_missing & ~is_held])
    counts = np.bincount(np.clip(positions * bins, 0, bins - 1).astype(int), minlength=bins)
    shares = (counts / len(values)).tolist()
    return Profile(shares, float(is_held.mean()), float(is_missing.mean()), landmarks)


def _landmarks(words: list[str], cosines: NDArray[Any], low: float) -> Landmarks:
    """A word's nearest words, and the commonest word in each band of its range."""
    others = np.flatnonzero((cosines < 1) & (cosines >= low))
    bands = ((cosines[others] - low) / (1 - low) * _BANDS).astype(int)
    commonest = others[np.unique(bands, return_index=True)[1]]
    nearest = others[np.argsort(-cosines[others], kind="stable")[:_NEAREST]]
    chosen = [(words[word], float(cosines[word])) for word in np.union1d(commonest, nearest)]
    return sorted(chosen, key=lambda it: -it[1])
