"""Explanation as an operation: what each word of a text adds to its prediction."""

from __future__ import annotations

from typing import Any

import polars as pl

import lexigam as lx
from lexigam.batch.models import kind_of
from lexigam.batch.predictions import PredictFromText
from lexigam.errors import InputError


def text_gam(model: Any, use: str) -> lx.TextGAM:
    if (kind := kind_of(model)) != "TextGAM":
        raise InputError(f"{use} takes a TextGAM, but this model is a {kind}")
    checked: lx.TextGAM = model
    return checked


class ExplainWords(PredictFromText):
    name = "explain"

    def __init__(self, model: lx.TextGAM, text: list[str] | None, column: str) -> None:
        super().__init__(model, text, column)
        components = len(model._fitted.components)
        # A word takes about six bytes of text, and sixty of result for each class.
        self.bytes_per_text_byte = 10 * components
        self.batch_rows //= components
        self.shard_rows //= 4 * components

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        explanation = self.model.explain(by="word").alias(self.settings["column"])
        return pl.DataFrame(self.named(rows)).select(explanation).get_columns()

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> None:
        return None
