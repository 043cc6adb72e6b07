"""`pl.col("text").lex`: the row-wise functions as methods of an expression."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl

from lexigam.text import Tokenizer, ngram_hashes, tokenize

if TYPE_CHECKING:
    from lexigam._files import FilePath
    from lexigam.layers.encoder import Encoder
    from lexigam.space.model import Count, Space
    from lexigam.vectors.matrices import Metric
    from lexigam.vectors.word_vectors import Method, WordVectors


@pl.api.register_expr_namespace("lex")
class LexNamespace:
    """`pl.col("text").lex`. Each method calls the function or model method of the same name.

    >>> notes = pl.DataFrame({"note": ["Hail damage"]})
    >>> notes.select(pl.col("note").lex.tokenize()).to_dicts()
    [{'note_tokens': ['hail', 'damage']}]
    """

    def __init__(self, texts: pl.Expr) -> None:
        self._texts = texts

    def tokenize(self, *, tokenizer: Tokenizer | None = None) -> pl.Expr:
        return tokenize(self._texts, tokenizer=tokenizer)

    def ngram_hashes(
        self, n: int = 2, buckets: int = 2**20, *, tokenizer: Tokenizer | None = None
    ) -> pl.Expr:
        return ngram_hashes(self._texts, n, buckets, tokenizer=tokenizer)

    def embed(self, model: WordVectors | Space | Encoder, **options: Any) -> pl.Expr:
        return model.embed(self._texts, **options)

    def embed_ngram(self, model: Space) -> pl.Expr:
        return model.embed_ngram(self._texts)

    def predict(
        self, model: Space, k: Count = "auto", *, threshold: float | None = None
    ) -> pl.Expr:
        return model.predict(self._texts, k, threshold=threshold)

    def neighbours(
        self,
        among: Any = None,
        k: int | None = 5,
        threshold: float | None = None,
        *,
        metric: Metric = "cosine",
        vectors: WordVectors | FilePath | None = None,
    ) -> pl.Expr:
        from lexigam.vectors.search import neighbours

        return neighbours(self._texts, among, k, threshold, metric=metric, vectors=vectors)

    def similarity(
        self,
        vectors: WordVectors,
        words: Iterable[str],
        method: Method = "max",
        epsilon: float | None = None,
    ) -> pl.Expr:
        return vectors.similarity(self._texts, words, method, epsilon)

    def unknown_share(self, vectors: WordVectors) -> pl.Expr:
        return vectors.unknown_share(self._texts)
