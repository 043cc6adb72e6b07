"""A fitted lexicon: a weight for each hashed word, negated word and pair of words."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Singles
from lexigam.gam.model.layers import LayerWeights
from lexigam.gam.terms.batch import Batch
from lexigam.layers.word_states import EncoderSource, WordStates
from lexigam.vectors.word_vectors import WordVectors


class Weighted(NamedTuple):
    """Hashed features with their idf, and a weight for each score.

    Attributes:
        least_squares: A text is scaled as if its squared length were at least this.
    """

    keys: NDArray[np.uint32]
    idf: Singles
    weights: Singles
    least_squares: float

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {prefix + name: getattr(self, name) for name in self._fields[:-1]}

    def every(self, step: int) -> "Weighted":
        return self._replace(weights=self.weights[::step].copy())

    @classmethod
    def read(cls, file: _native.ModelFile, prefix: str, least_squares: float = 0.0) -> Self:
        idf, weights = (file.singles(prefix + it) for it in ("idf", "weights"))
        return cls(file.keys(prefix + "keys"), idf, weights, least_squares)


class LexiconTable(NamedTuple):
    """One text column's arrays, which docs/files.md describes."""

    own: Weighted
    slopes: Singles
    spelling: Weighted | None

    @classmethod
    def of(cls, own: Any, slopes: Singles, spelling: Any) -> Self:
        return cls(Weighted(*own), slopes, spelling and Weighted(*spelling))

    def arrays(self) -> dict[str, NDArray[Any]]:
        spelling = {} if self.spelling is None else self.spelling.arrays("spelling.")
        return self.own.arrays("") | {"slopes": self.slopes} | spelling


class Lexicon:
    """A table for each text column, from which each component gets a score."""

    def __init__(
        self, vectors: WordVectors, tables: list[LexiconTable], layers: LayerWeights | None
    ) -> None:
        self.vectors, self.tables, self.layers = vectors, tables, layers

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, (self.vectors, self.tables, self.layers)

    @cached_property
    def native(self) -> list[_native.Lexicon]:
        return [_native.Lexicon(self.vectors._table, *table) for table in self.tables]

    @property
    def size(self) -> int:
        """The number of features with a weight of their own."""
        return sum(len(table.own.keys) for table in self.tables)

    def every(self, step: int) -> "Lexicon":
        """A lexicon that gives only every `step`-th score."""

        def thinned(table: LexiconTable) -> LexiconTable:
            slopes = table.slopes.reshape(2, -1, self.vectors.dim + 1)[:, ::step].flatten()
            return LexiconTable(
                table.own.every(step), slopes, table.spelling and table.spelling.every(step)
            )

        layers = self.layers and replace(self.layers, weights=self.layers.weights[:, ::step].copy())
        return Lexicon(self.vectors, list(map(thinned, self.tables)), layers)

    def scores(self, batch: Batch) -> Floats:
        """A row for each component, with NaN where nothing is known of a row's texts."""
        columns = zip(self.native, batch.texts, strict=True)
        parts = [lexicon.scores(column.marked).T for lexicon, column in columns]
        scores: Floats = parts[0].astype(np.float64, order="C")
        for part in parts[1:]:
            scores += part
        if self.layers is not None:
            scores += self.layers.scores(batch)
        if (is_zero := ~scores.any(axis=0)).any():
            lacks_vectors = np.isnan([column.log_lengths for column in batch.texts]).all(axis=0)
            scores[:, is_zero & lacks_vectors] = np.nan
        return scores

    def to_json(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        saved: dict[str, Any] = {"lexicons": len(self.tables)}
        saved["has_spelling"] = self.tables[0].spelling is not None
        saved["least_squares"] = [it.own.least_squares for it in self.tables]
        arrays = {
            f"lexicon{index}.{name}": array
            for index, table in enumerate(self.tables)
            for name, array in table.arrays().items()
        }
        if self.layers is not None:
            saved["encoder"] = asdict(self.layers.states.source)
            arrays["encoder.weights"] = self.layers.weights.ravel()
        return saved, arrays

    @classmethod
    def from_json(
        cls, saved: dict[str, Any], file: _native.ModelFile, vectors: WordVectors
    ) -> Self:
        def table(index: int) -> LexiconTable:
            prefix = f"lexicon{index}."
            own = Weighted.read(file, prefix, saved["least_squares"][index])
            spelling = Weighted.read(file, prefix + "spelling.") if saved["has_spelling"] else None
            return LexiconTable(own, file.singles(prefix + "slopes"), spelling)

        tables, layers = list(map(table, range(saved["lexicons"]))), None
        if "encoder" in saved:
            states = WordStates(EncoderSource(**saved["encoder"]))
            weights = file.singles("encoder.weights").reshape(len(tables), -1, states.width)
            layers = LayerWeights(states, weights)
        return cls(vectors, tables, layers)
