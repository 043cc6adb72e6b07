"""Twelve public sets of texts with an outcome."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from harness import DATA


class Rows(NamedTuple):
    texts: pl.Series
    y: Any


class TextSet(NamedTuple):
    title: str
    folder: str
    family: str
    text: str = "text"
    outcome: pl.Expr = pl.col("y")
    held_out: str = "test"
    has_spaces: bool = True

    def read(self, split: str) -> Rows:
        frame = pl.read_parquet(DATA / self.folder / f"{split}.parquet")
        return Rows(frame[self.text], np.array(frame.select(self.outcome).to_series().to_list()))


SETS = {
    "lgpif": TextSet(
        "Property claims, log of the loss",
        "lgpif",
        "gaussian",
        "description",
        pl.col("loss").log(),
        "validation",
    ),
    "wine": TextSet("Wine reviews, points", "wine", "gaussian", "description", pl.col("points")),
    "clothing": TextSet("Clothing reviews, stars", "clothing", "gaussian"),
    "storms": TextSet(
        "Storm narratives, log of 1 + damage", "storms", "gaussian", outcome=pl.col("y").log1p()
    ),
    "sst2": TextSet("SST-2 sentences, sentiment", "sst2", "binomial"),
    "polarity_long": TextSet("Whole film reviews, sentiment", "polarity_long", "binomial"),
    "waimai_zh": TextSet("Chinese reviews, sentiment", "waimai_zh", "binomial", has_spaces=False),
    "fpb": TextSet("Financial PhraseBank, 3 classes", "fpb", "multinomial"),
    "peril": TextSet(
        "Property claims, 9 perils",
        "lgpif",
        "multinomial",
        "description",
        pl.col("peril"),
        "validation",
    ),
    "emotion": TextSet("Tweets, 6 emotions", "emotion", "multinomial"),
    "trec50": TextSet("TREC questions, 50 classes", "trec50", "multinomial"),
    "banking77": TextSet(
        "Banking77, 77 classes", "banking77", "multinomial", outcome=pl.col("label")
    ),
}
