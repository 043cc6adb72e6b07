"""A scorecard's prediction as an operation."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

import lexigam as lx
from lexigam.batch.operations import Operation
from lexigam.batch.predictions import offset_faults, prediction_columns
from lexigam.errors import InputError
from lexigam.gam.data.frames import level_indices, level_names
from lexigam.scorecard.columns import FactorColumn, NumberColumn
from lexigam.tables.categories import spelt_as
from lexigam.tables.kinds import Kind
from lexigam.tables.table import Fault


def as_levels(cells: pl.Series, levels: list[str]) -> pl.Series:
    """A table's cells in the spelling of the levels that a GAM would take them for."""
    indices = level_indices(spelt_as(cells, levels), levels)
    return pl.Series(cells.name, levels, pl.String).gather(indices).fill_null(level_names(cells))


class PredictFromScorecard(Operation):
    name = "predict"

    def __init__(self, model: lx.Scorecard, text: list[str] | None, column: str) -> None:
        self._card, self._names = model._card, model.input_columns_
        trained_on = self._card.layout.texts
        text = [*(text or []), *trained_on[len(text or []) :]]
        if len(text) > len(trained_on):
            raise InputError(f"the model reads {len(trained_on)} text columns, not {len(text)}")
        super().__init__(model, text=text, column=column)
        kinds: dict[str, Kind] = dict.fromkeys(self._names, "number")
        for it in self._card.columns:
            if isinstance(it, NumberColumn):
                kinds[it.name] = "date" if it.unit == "date" else "number or duration"
            else:
                kinds[it.name] = "category" if isinstance(it, FactorColumn) else "unchanged"
        self.inputs = list(zip(text + self._names[len(text) :], kinds.values(), strict=True))
        self.n_texts = len(text)

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        columns = dict(zip(self._names, rows, strict=True))
        for it in self._card.columns:
            if isinstance(it, FactorColumn):
                columns[it.name] = as_levels(columns[it.name], it.levels)
        return prediction_columns(self.model, self.settings["column"], columns)

    def faults(self, rows: pl.DataFrame) -> Iterator[Fault]:
        names = (self._card.layout.offset, self._card.layout.exposure)
        return offset_faults(rows, *(None if it is None else self._names.index(it) for it in names))

    def count_unmatched(self, suspects: pl.Series) -> int:
        """A text without any of a scorecard's few words is no sign of trouble."""
        return 0
