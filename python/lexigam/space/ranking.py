"""Ranking a space's labels, or given documents, for each query."""

from typing import Any, Self

import polars as pl

from lexigam import _native
from lexigam._columns import as_expression, as_series, map_texts, text_series
from lexigam.errors import InputError
from lexigam.space import symbols
from lexigam.space.rows import single_strings

_SUFFIX = "_prediction"


class AnswerSet:
    """The answers that a query is ranked against: a space's labels, or documents with their ids."""

    def __init__(
        self,
        space: _native.Space,
        ids: pl.Series,
        documents: tuple[pl.Series, pl.Series] | None = None,
    ) -> None:
        self.ids = ids
        self._dtype = pl.List(
            pl.Struct({"label": ids.dtype, "score": pl.Float32, "probability": pl.Float32})
        )
        # Categories belong to the Polars that made them, not to the copy in the plugin.
        self._needs_cast = isinstance(ids.dtype, pl.Categorical | pl.Enum)
        plain_ids = ids.cast(pl.String) if self._needs_cast else ids
        self.ranker = _native.Ranker(space, plain_ids, documents)

    @classmethod
    def of_documents(cls, space: _native.Space, documents: Any, ids: Any) -> Self:
        texts = text_series(documents)
        ids = pl.int_range(len(texts), eager=True) if ids is None else as_series("ids", ids)
        if len(ids) != len(texts):
            raise InputError(f"there are {len(texts):,} candidates, but {len(ids):,} ids")
        symbols.symbol_type("ids", ids.dtype)
        return cls(space, ids, (single_strings(ids), texts))

    def scores(self, texts: Any, *, probabilities: bool) -> pl.Expr | pl.Series:
        return map_texts(texts, "_scores", self.ranker.all(probabilities))

    def best(self, texts: Any, k: int, threshold: float, exclude: Any) -> pl.Expr | pl.Series:
        if exclude is None:
            best = map_texts(texts, _SUFFIX, self.ranker.best(k, threshold))
            return best.cast(self._dtype) if self._needs_cast else best
        if isinstance(texts, str | pl.Expr) != isinstance(exclude, str | pl.Expr):
            raise InputError("texts and exclude must both be columns, or both be rows in hand")
        excluded = symbols.string_lists("exclude", exclude)
        if isinstance(excluded, pl.Series):
            texts = text_series(texts)
            return self._best_excluding(texts, excluded, k, threshold).alias(
                f"{texts.name or 'text'}{_SUFFIX}"
            )
        # The plugin takes one column, so this goes to the same native code through Python.
        both = pl.map_batches(
            [as_expression(texts), excluded],
            lambda columns: self._best_excluding(columns[0], columns[1], k, threshold),
            return_dtype=self._dtype,
            is_elementwise=True,
        )
        return both.name.suffix(_SUFFIX)

    def _best_excluding(
        self, texts: pl.Series, excluded: pl.Series, k: int, threshold: float
    ) -> pl.Series:
        if len(excluded) == 1:
            excluded = excluded.new_from_index(0, len(texts))
        if len(excluded) != len(texts):
            raise InputError(f"there are {len(texts):,} rows, but exclude has {len(excluded):,}")
        return self.ranker.best_excluding(texts, excluded, k, threshold).cast(self._dtype)
