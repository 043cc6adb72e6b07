"""What a job does to a batch of rows: embedding and similarity, and the base of all three."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Literal, cast

import polars as pl

import lexigam as lx
from lexigam import _native
from lexigam._columns import map_texts
from lexigam.batch.models import kind_of
from lexigam.errors import InputError
from lexigam.tables.kinds import Kind
from lexigam.tables.table import Fault


class Operation(ABC):
    """A model with its settings, which are JSON: the manifest records them and workers get them.

    Attributes:
        inputs: The columns that it reads, the texts first.
        n_texts: How many of them are texts.
        vectors: What tells whether a text has a known word.
        takes_lines: Whether a file of no clear format may be fastText's, with a text on each line.
    """

    name: str
    inputs: list[tuple[str, Kind]]
    n_texts: int
    vectors: lx.WordVectors | None = None
    takes_lines = False

    compression: Literal["zstd", "snappy"] = "zstd"
    batch_rows = 1 << 17
    batches_at_once = 2
    shard_rows = 1_000_000
    bytes_per_text_byte = 0
    """For a result that grows with its text."""

    def __init__(self, model: Any, **settings: Any) -> None:
        self.model = model
        self.settings = settings

    @abstractmethod
    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The new columns. `rows` has `inputs` in order, under the table's own names."""

    def faults(self, rows: pl.DataFrame) -> Iterator[Fault]:
        """Rows that `results` would refuse, where that is quicker to tell than by trying."""
        return iter(())

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> pl.Series | None:
        """Told from the results, so that few texts need be tokenised again. `None` is all."""
        return None

    def count_unmatched(self, suspects: pl.Series) -> int:
        """How many of them have no word that the model knows."""
        if self.vectors is None:
            return len(suspects)
        return int((self.vectors._table.known_counts(self.vectors._corpus(suspects)) == 0).sum())

    def _read_texts(self, names: list[str]) -> None:
        self.inputs, self.n_texts = [(name, "unchanged") for name in names], len(names)


def vocabulary_of(space: lx.Space) -> lx.WordVectors:
    if not space._takes_text:
        raise InputError("this is a model of items, not of texts; use its methods in Python")
    return lx.WordVectors._wrap(space._space.table())


class Embed(Operation):
    name = "embed"
    # zstd takes as long as the embedding itself, to save under a tenth.
    compression = "snappy"

    def __init__(self, model: Any, text: list[str], rules: dict[str, Any]) -> None:
        super().__init__(model, text=text, rules=rules)
        self._read_texts(text)
        kind = kind_of(model)
        if kind == "Encoder":
            # A transformer is ten thousand times slower than a table.
            self.batch_rows, self.batches_at_once, self.shard_rows = 2048, 1, 20_480
            dtype = model.embed(pl.Series(dtype=pl.String), **rules).dtype
            if dtype == pl.List:
                width = model._aggregation(rules.get("layers", -2), "concatenate").width
                # Four bytes a value, and about four bytes of text a token.
                self.bytes_per_text_byte = width
        else:
            self.vectors = vocabulary_of(model) if kind == "Space" else model

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return [self.model.embed(texts, **self.settings["rules"]) for texts in rows]

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> pl.Series:
        result = results.to_series(text)
        # A transformer knows every word, but the rules may leave a text no token.
        return result.is_null() if self.vectors is None else result.arr.first() == 0


class Similarity(Operation):
    name = "similarity"

    def __init__(
        self,
        model: lx.WordVectors,
        text: list[str],
        words: list[str],
        method: str,
        epsilon: float | None,
    ) -> None:
        super().__init__(model, text=text, words=words, method=method, epsilon=epsilon)
        self._read_texts(text)
        self.vectors = model
        # One for all batches, as it remembers the cosines of the words that it has met.
        self._function = _native.Similarity(model._table, words, method, epsilon).handle()
        self._no_match = self._similarity(pl.Series([""])).arr.first().item()

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return [self._similarity(texts) for texts in rows]

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> pl.Series:
        return results.to_series(text).arr.first() == self._no_match

    def _similarity(self, texts: pl.Series) -> pl.Series:
        return cast(pl.Series, map_texts(texts, "_similarity", self._function))
