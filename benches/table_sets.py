"""Eight public tables with an outcome, and what the peers are told of their columns."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold, KFold

from harness import DATA

Predict: TypeAlias = Callable[[pl.DataFrame], np.ndarray]
"""The outcome of each row, or for two classes any score that ranks the rows."""


class TableSet(NamedTuple):
    title: str
    folder: str
    texts: tuple[str, ...] = ("text",)
    outcome: pl.Expr = pl.col("y")
    is_class: bool = False
    group: str | None = None

    def read(self, split: str) -> pl.DataFrame:
        frame = pl.read_parquet(DATA / self.folder / f"{split}.parquet")
        return frame.with_columns(y=self.outcome)

    def numbers(self, rows: pl.DataFrame) -> list[str]:
        return [
            it.name for it in rows if it.dtype.is_numeric() and it.name not in ("y", self.group)
        ]

    def factors(self, rows: pl.DataFrame) -> list[str]:
        return [it.name for it in rows if it.dtype == pl.String and it.name not in self.texts]

    def folds(self, rows: pl.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        if self.group:
            return list(GroupKFold(5).split(rows, groups=rows[self.group]))
        return list(KFold(5, shuffle=True, random_state=0).split(rows))


_LOG = pl.col("y").log()
TABLES = {
    it.folder: it
    for it in [
        TableSet("Coffee reviews, rating", "coffee", ("text", "name")),
        TableSet("Chocolate bars, rating", "chocolate"),
        TableSet("County employees, salary", "salaries"),
        TableSet("Films, mean vote", "films", ("text", "tagline", "keywords")),
        TableSet("Kickstarter projects, funded", "kickstarter", ("text", "name"), is_class=True),
        TableSet(
            "Boston listings, log of the price",
            "boston",
            ("text", "name", "neighborhood_overview"),
            _LOG,
            group="host",
        ),
        TableSet("Bird strikes, any cost", "bird_strikes", outcome=pl.col("y") > 0, is_class=True),
        TableSet("New York listings, log of the price", "new_york", outcome=_LOG),
    ]
}
