"""The terms of a text: a word's curve, and the word count."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Indices
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import Curve, Run, Smoothing, Term
from lexigam.vectors.word_vectors import WordVectors

_FLAT_SHARE = 0.02


@dataclass(frozen=True)
class Word(Term):
    """A text's highest cosine with a word."""

    word: str
    kind, contrast, reads_text = "word", "when present", True

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return run.similarity.dense(batch.texts[self.source].affirmed)

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        design.add_similarities(run.similarity, batch.texts[self.source].affirmed, *smoothing)

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        corpus = batch.texts[self.source].affirmed
        return corpus.words(), run.similarity.best_words(corpus)

    def effect(self, curve: Curve, shape: Shape, values: NDArray[Any]) -> float:
        without = curve(values[values < 1])
        return float(curve(np.ones(1))[0] - (without.mean() if len(without) else 0))

    def shape(self, binned: Shape, sample: NDArray[Any]) -> Shape:
        """Flat below the cosines of nearly all texts, where a text of one word may well lie."""
        low = float(np.quantile(sample, _FLAT_SHARE)) if len(sample) else binned.low
        is_inside = binned.low < low < binned.high - 0.05
        return binned._replace(anchors=[low, binned.high]) if is_inside else binned

    def is_held(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return values == 1

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        return not shape.is_factor and vectors is not None and self.word in vectors


@dataclass(frozen=True)
class WordCount(Term):
    """The log of a text's word count. A maximum grows with a text's length, which this absorbs."""

    kind, contrast, reads_text = "length", "long against short", True

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return batch.texts[self.source].log_lengths.astype(np.float32)[:, np.newaxis]

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        design.add_numbers(batch.texts[self.source].log_lengths[:, np.newaxis], *smoothing)
