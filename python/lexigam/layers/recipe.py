"""All that one call asks of an encoder: how a text is read, and how it is pooled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from lexigam._progress import progress_bar
from lexigam.layers.pooling import Pooling
from lexigam.layers.reader import Reader
from lexigam.layers.rules import Aggregation, distinct_values


@dataclass(frozen=True)
class Recipe:
    """The settings of one call of `Encoder.embed`, checked and with their defaults filled in."""

    pooling: Aggregation | Pooling
    prompt: str
    max_length: int
    lowercase: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `Encoder.embed`, spelt alike for any two calls that ask for the same."""
        if isinstance(rules := self.pooling, Pooling):
            return {"prompt": self.prompt}
        return {
            "layers": list(rules.layers),
            "across_layers": rules.across_layers,
            "across_tokens": rules.across_tokens,
            "tokens_select": rules.select,
            "tokens_deselect": rules.deselect,
        } | ({"prompt": self.prompt} if self.prompt else {})

    def embed(self, reader: Reader, texts: pl.Series, progress: bool | None) -> pl.Series:
        tokenizer = reader.tokenizer.in_case(self.lowercase)
        reader = replace(reader, tokenizer=tokenizer, max_length=self.max_length)
        distinct, positions = distinct_values(texts)
        results = pl.Series(texts.name, dtype=self.pooling.dtype)
        with progress_bar("Encoding", "text", len(distinct), show=progress) as advance:
            for block in reader.blocks(distinct, self.prompt):
                sequences = tokenizer.texts(distinct[block].to_list(), self.prompt)
                batches = reader.read(sequences, self.pooling.layers, advance)
                tokens = tokenizer.table(sequences)
                results.append(self.pooling.apply(tokens, len(sequences.lengths), batches))
        return results if len(distinct) == len(texts) else results.gather(positions)
