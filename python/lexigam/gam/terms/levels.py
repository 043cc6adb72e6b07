"""Factors of many levels. A sparse ridge scores each level, and the term is a line over that."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices, Singles
from lexigam._spelling import plain_spelling
from lexigam._warn import warn
from lexigam.gam.data.frames import level_names, without_blanks
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.term import MISSING, BandedCurve, Run, Smoothing, Tabulation, Term
from lexigam.protocol import Input
from lexigam.vectors.word_vectors import WordVectors


class Keyed(NamedTuple):
    """Rising keys, and for each a score for every component."""

    keys: Floats
    scores: Singles

    @classmethod
    def of(cls, keys: Floats, scores: Floats) -> Self:
        order = np.argsort(keys)
        return cls(keys[order], scores[order].astype(np.float32))

    def find(self, keys: Floats) -> tuple[Indices, NDArray[np.bool_]]:
        """The place of each key, and whether it is there."""
        places = self.keys[:-1].searchsorted(keys)
        return places, self.keys[places] == keys if len(self.keys) else np.zeros(len(keys), bool)


class NameWords(NamedTuple):
    """The words of some levels' names. Those of one name have unit length together."""

    owners: Indices
    keys: Floats
    values: Floats

    @classmethod
    def of(cls, names: pl.Series) -> Self:
        # Saved models depend on this pattern.
        words = names.str.to_lowercase().str.extract_all(r"[\p{L}\p{M}]+|\p{N}+")
        counts = words.list.len().to_numpy().astype(np.int64)
        keys = _native.level_keys(words.explode(empty_as_null=False))
        return cls(
            np.repeat(np.arange(len(names)), counts), keys, np.repeat(counts, counts) ** -0.5
        )


@dataclass(frozen=True, eq=False)
class LevelTable:
    """What training found out about a large factor. It spells out only the common levels.

    Attributes:
        levels: The score of each level, under its name and under its plain spelling.
        words: What each word of a name adds to the score of an unseen level.
        count: How many levels there were.
        names, shares: The common levels, and their shares of the rows.
        errors: The standard errors of their scores.
        unseen_share: The share of held-out rows whose level was new.
    """

    levels: Keyed
    words: Keyed
    count: int
    names: list[str]
    shares: list[float]
    errors: Singles
    unseen_share: float

    def to_json(self, prefix: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        values: list[Any] = [*self.levels, *self.words, self.errors]
        arrays = zip(_ARRAYS, values, strict=True)
        saved = {name: vars(self)[name] for name in ("count", "names", "shares", "unseen_share")}
        return saved, {prefix + name: it.ravel() for name, it in arrays}

    @classmethod
    def from_json(
        cls, saved: dict[str, Any], file: _native.ModelFile, prefix: str, width: int
    ) -> Self:
        keys, scores, word_keys, word_scores, errors = (
            file.array(prefix + name)
            if name.endswith("keys")
            else file.singles(prefix + name).reshape(-1, width)
            for name in _ARRAYS
        )
        keyed: Any = Keyed(keys, scores), Keyed(word_keys, word_scores)  # type: ignore[arg-type]
        return cls(*keyed, errors=errors, **saved)  # type: ignore[misc, arg-type]

    @property
    def is_sound(self) -> bool:
        return (
            all(it.keys.shape == it.scores.shape[:1] for it in (self.levels, self.words))
            and all(np.isfinite(it.scores).all() for it in (self.levels, self.words))
            and len(self.names) == len(self.shares) == len(self.errors)
            and bool(self.levels.find(_keys(self.names))[1].all())
        )


_ARRAYS = ("keys", "scores", "word_keys", "word_scores", "errors")


@dataclass(frozen=True)
class LargeFactor(Term):
    """A factor whose value is its level's score. Each component has a term of its own.

    Attributes:
        table: `None` until the ridge has been fitted.
    """

    component: int = 0
    table: LevelTable | None = field(default=None, compare=False, repr=False)
    kind, contrast, saved_kind = "factor", "high levels against low", "large factor"
    has_levels = True

    @property
    def is_column(self) -> bool:
        return type(self) is LargeFactor and self.component == 0

    @property
    def levels(self) -> list[str]:
        """The common levels, which are the only ones that the model spells out."""
        return [] if self.table is None else self.table.names

    @property
    def level_count(self) -> int:
        return 0 if self.table is None else self.table.count

    @property
    def input(self) -> Input:
        return Input(self.name, "category", self.levels)

    def serves(self, component: int) -> bool:
        return component == self.component

    def for_each(self, table: LevelTable) -> list[Self]:
        return [replace(self, component=k, table=table) for k in range(table.errors.shape[1])]

    def keys(self, batch: Batch) -> Floats:
        return batch.inputs.numbers[:, self.source]

    def names(self, batch: Batch, rows: Indices) -> pl.Series | None:
        """The names of these rows' levels, or `None` if they may not be spelt out."""
        return _names(batch.inputs.columns[self.source].gather(rows))

    def encode(self, column: pl.Series) -> Floats:
        """A level that is unseen as written may match in its plain spelling."""
        names = _names(column)
        keys = _native.level_keys(names)
        if self.table is None or not len(unseen := np.flatnonzero(~self._is_seen(keys))):
            return keys
        _, firsts, owners = np.unique(keys[unseen], return_index=True, return_inverse=True)
        plain = _keys([plain_spelling(it) for it in names.gather(unseen[firsts])])[owners]
        is_alike = self._is_seen(plain)
        keys[unseen[is_alike]] = plain[is_alike]
        unseen, expected = unseen[~is_alike], len(keys) * self.table.unseen_share
        # Some new levels are usual in such a column. Many more mean that it is written otherwise.
        chance = 4 * expected**0.5 + 2 * (expected > 0)
        if len(unseen) > min(1.5 * expected, (expected + len(keys)) / 2) + chance:
            warn(
                f"column {self.name!r} has levels unseen in training, such as "
                f"{names[int(unseen[0])]!r}, in {len(unseen):,} of {len(keys):,} rows, where "
                f"{expected:,.0f} were to be expected; they go by the words of their names alone",
                stacklevel=2,
            )
        return keys

    def _is_seen(self, keys: Floats) -> NDArray[np.bool_]:
        assert self.table is not None
        return self.table.levels.find(keys)[1]

    def values(self, run: Run, batch: Batch) -> NDArray[Any]:
        return np.column_stack([it._scores(batch)[it.component] for it in run.terms])

    def _scores(self, batch: Batch) -> Floats:
        """A row for each component."""
        if self.name in batch.level_scores:
            return batch.level_scores[self.name]
        if (table := self.table) is None:
            return np.zeros((1, len(batch)))
        keys = self.keys(batch)
        places, is_seen = table.levels.find(keys)
        scores = table.levels.scores[places].astype(np.float64) * is_seen[:, np.newaxis]
        if len(table.words.keys) and len(unseen := np.flatnonzero(~is_seen)):
            _, firsts, owners = np.unique(keys[unseen], return_index=True, return_inverse=True)
            words = NameWords.of(_names(batch.inputs.columns[self.source].gather(unseen[firsts])))
            places, is_known = table.words.find(words.keys)
            sums = np.zeros((len(firsts), scores.shape[1]))
            parts = table.words.scores[places] * (words.values * is_known)[:, np.newaxis]
            np.add.at(sums, words.owners, parts)
            scores[unseen] = sums[owners]
        batch.level_scores[self.name] = scores.T
        return scores.T

    def add_bins(
        self, run: Run, batch: Batch, design: _native.DesignBuilder, smoothing: Smoothing
    ) -> None:
        design.add_numbers(self.values(run, batch), *smoothing)

    def shape(self, binned: Shape, sample: NDArray[Any]) -> Shape:
        return Shape([binned.low, binned.high], 2, False)

    def matches(self, run: Run, batch: Batch) -> tuple[list[str], Indices]:
        """Each row's level, as it is written there."""
        found: list[str] = []
        indices = np.full((len(batch), len(run.terms)), -1)
        for own, term in zip(indices.T, run.terms, strict=True):
            _, firsts, owners = np.unique(term.keys(batch), return_index=True, return_inverse=True)
            if (names := term.names(batch, firsts)) is not None:
                own[:] = owners + len(found)
                found += names.to_list()
        return found, indices

    def tabulated(self, curve: BandedCurve, shape: Shape, count: int) -> Tabulation:
        """The common levels' effects. A band covers the errors of the score and of the curve."""
        assert self.table is not None
        places, _ = self.table.levels.find(_keys(self.levels))
        scores = self.table.levels.scores[places, self.component].astype(np.float64)
        effects, of_curve = curve(scores)
        errors = self.table.errors[:, self.component].astype(np.float64)
        low, high = ((scores + it * errors).clip(shape.low, shape.high) for it in (-1, 1))
        slopes = (curve(high)[0] - curve(low)[0]) / np.maximum(high - low, 1e-300)
        return Tabulation(scores, self.levels, effects, np.hypot(of_curve, slopes * errors))

    def level_shares(self, shares: list[float]) -> list[float]:
        return [] if self.table is None else self.table.shares

    def suits(self, shape: Shape, vectors: WordVectors | None) -> bool:
        table = self.table
        return not shape.is_factor and table is not None and table.is_sound

    def to_json(self) -> dict[str, Any]:
        return {name: it for name, it in super().to_json().items() if name != "table"}


@dataclass(frozen=True)
class RecurringText(LargeFactor):
    """A text column's whole texts as levels, none of which is spelt out."""

    saved_kind = "recurring text"

    @property
    def of_text(self) -> bool:
        return True

    @classmethod
    def of(cls, column: str, source: int) -> Self:
        return cls(f"{column} (whole text)", source)

    def keys(self, batch: Batch) -> Floats:
        return batch.texts[self.source].marked.keys()

    def names(self, batch: Batch, rows: Indices) -> None:
        return None


def _names(column: pl.Series) -> pl.Series:
    return level_names(without_blanks(column, [])).fill_null(MISSING)


def _keys(names: list[str]) -> Floats:
    return _native.level_keys(pl.Series(names, dtype=pl.String))
