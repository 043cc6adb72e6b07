"""Prediction as an operation, for a tagspace."""

from __future__ import annotations

from functools import cached_property

import polars as pl

import lexigam as lx
from lexigam import _checks
from lexigam.batch.operations import Operation, vocabulary_of
from lexigam.errors import InputError


class PredictLabels(Operation):
    """The best label and its probability if `k` is 1, and otherwise a list of the best."""

    name = "predict"

    def __init__(
        self,
        model: lx.Space,
        text: list[str] | None,
        k: int | None,
        threshold: float | None,
        column: str,
    ) -> None:
        if model.task != "tag":
            raise InputError(f"only a tagspace predicts from a table, not a {model.task}space")
        self.takes_lines = text is None
        text = text or [model._record.columns.get("text", "text")]
        if len(text) > 1:
            raise InputError(f"a tagspace reads one text column, not {len(text)}")
        if threshold is not None:
            threshold = _checks.number("threshold", threshold, 0, 1)
        if k is not None:
            k = _checks.whole_number("k", k, 1)
        elif not model._record.is_ova:
            k = 1
        elif threshold is None:
            threshold = 0.5
        super().__init__(model, text=text, k=k, threshold=threshold, column=column)
        self._read_texts(text)
        self.vectors = vocabulary_of(model)
        self.batch_rows = max(1, self.batch_rows // (k or (8 if threshold else len(model.labels))))

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        name, k, threshold = (self.settings[it] for it in ("column", "k", "threshold"))
        ranked = self.model.predict(rows.to_series(), k, threshold=threshold)
        if k != 1:
            return [ranked.alias(name)]
        best = ranked.list.first().struct
        return [best["label"].alias(name), best["probability"].alias(f"{name}_probability")]

    def may_be_unmatched(self, results: pl.DataFrame, text: int) -> pl.Series:
        """Such a text gets what an empty one does."""
        return results.to_series(-1).eq_missing(self._of_empty_text)

    @cached_property
    def _of_empty_text(self) -> pl.Series:
        return self.results(pl.DataFrame({"text": [""]}))[-1]
