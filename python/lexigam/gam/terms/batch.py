"""Rows whose texts have been tokenised, once for every term and for the lexicon."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices, Singles
from lexigam.gam.data.rows import Inputs, row_blocks
from lexigam.vectors.word_vectors import WordVectors


class TextColumn:
    """A column of texts, and its tokenised forms, each made when it is first needed."""

    def __init__(self, texts: pl.Series, vectors: WordVectors) -> None:
        self.texts, self.vectors = texts, vectors

    @cached_property
    def marked(self) -> _native.MarkedCorpus:
        return _native.MarkedCorpus(self.texts, self.vectors._table)

    @cached_property
    def affirmed(self) -> _native.Corpus:
        """The tokens that are not negated. Only these move a curve."""
        return self.marked.affirmed()

    @cached_property
    def first_equals(self) -> Indices:
        """For each text, the first with the same tokens."""
        return self.marked.first_equals()

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """For each word of `affirmed`, whether it has a vector."""
        return self.vectors._table.known_words(self.affirmed)

    def cosines(self, words: list[str]) -> Singles:
        """A row for each word of the texts; minus infinity for one without a vector."""
        known = self.known
        cosines = np.full((len(known), len(words)), -np.inf, np.float32)
        if words:
            cosines[known] = self.vectors.cosine(compress(self.affirmed.words(), known), words)
        return cosines

    @cached_property
    def log_lengths(self) -> Floats:
        """NaN for a text with no known word."""
        is_known = self.vectors._table.known_counts(self.affirmed) > 0
        return np.log(np.where(is_known, self.affirmed.lengths(), np.nan))


class Batch:
    """What the terms take their values from."""

    def __init__(self, inputs: Inputs, vectors: WordVectors | None) -> None:
        self.inputs, self.vectors = inputs, vectors
        self.texts = [] if vectors is None else [TextColumn(it, vectors) for it in inputs.texts]
        # Left by whichever step runs the encoder first, so that no other need run it.
        self.layer_scores: Floats | None = None
        self.level_scores = dict(inputs.held_out)

    def __len__(self) -> int:
        return len(self.inputs)

    def with_inputs(self, inputs: Inputs) -> "Batch":
        """A batch of other inputs with the same texts, which are not tokenised again."""
        other = copy(self)
        other.inputs, other.level_scores = inputs, dict(inputs.held_out)
        return other

    @property
    def text_name(self) -> str:
        """The name of the one score that all the text columns share."""
        return " + ".join(it.texts.name for it in self.texts)

    def prefix(self, source: int) -> str:
        """What leads a word of this text column, if there are others to tell it from."""
        return f"{self.texts[source].texts.name}: " if len(self.texts) > 1 else ""

    def split(self, width: int) -> Iterator[tuple[slice, "Batch"]]:
        """The batch in blocks of rows, sized so that `width` values a row fit in memory.

        A block is still large, as its rows share the work on their distinct words.
        """
        blocks = list(row_blocks(len(self), width // 8 + 16))
        for rows in blocks:
            yield rows, self if len(blocks) == 1 else Batch(self.inputs[rows], self.vectors)
