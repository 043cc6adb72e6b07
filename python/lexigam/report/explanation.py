"""The frame that `explain(by="word")` returns."""

from typing import Any, Self

import numpy as np
import polars as pl

from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.fitted import Fitted

_TEXTS_SHOWN = 10


class Explanation(pl.DataFrame):
    """A frame above which a notebook shows its first texts, with their words coloured.

    A frame that is derived from it has other rows, and shows as any frame does.
    """

    _source: tuple[Fitted, Inputs] | None = None

    @classmethod
    def of(cls, contributions: pl.DataFrame, fitted: Fitted, inputs: Inputs) -> Self:
        self = cls(contributions.get_columns())
        # A slice would keep the numbers of all the rows alive.
        self._source = fitted, inputs[np.arange(min(len(inputs), _TEXTS_SHOWN))]
        return self

    def _repr_html_(self, **options: Any) -> str:
        table = super()._repr_html_(**options)
        if self._source is None or self.is_empty():
            return table
        from lexigam.report.page import notebook_texts

        return notebook_texts(*self._source) + table
