"""A data frame of any library, as `choose` takes a table."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from lexigam import _columns
from lexigam.cells.notation import Notation, settle_decimals
from lexigam.cells.reading import read_column
from lexigam.errors import InputError
from lexigam.gam.data.frames import as_series, check_indexes, column_names, get_columns, is_frame
from lexigam.gam.data.outcome import in_own_type


class RawFrame:
    """A frame as a `RawTable`. A target that was given apart from it becomes one of its columns."""

    def __init__(self, frame: Any, target: Any) -> None:
        if not is_frame(frame):
            raise InputError(
                f"expected a data frame, not {type(frame).__name__}; for texts alone use TextGAM, "
                "and for a matrix ThreeStageGAM"
            )
        check_indexes(frame, y=target)
        self._frame, self.names = frame, column_names(frame)
        for name, count in Counter(self.names).items():
            if count > 1 or not isinstance(name, str):
                raise InputError(f"each column needs a string of its own as its name, not {name!r}")
        self._values = None if isinstance(target, str) else target
        name = getattr(target, "name", target)
        self.target: str = name if isinstance(name, str) and name else "(target)"
        if self._values is not None and self.target not in self.names:
            self.names.append(self.target)

    def has_order(self, name: str) -> bool:
        """Whether a column is an ordered pandas categorical. A Polars Enum is often just names."""
        values = self._values
        if values is None and hasattr(self._frame, "iloc") and name in self.names:
            values = self._frame[name]
        dtype: Any = getattr(values, "dtype", None)
        return bool(getattr(dtype, "ordered", False)) and len(dtype.categories) > 2

    def cells(self, names: list[str]) -> pl.DataFrame:
        own = [it for it in names if it != self.target or self._values is None]
        columns = get_columns(self._frame, own)
        columns |= {self.target: in_own_type(columns[self.target])} if self.target in own else {}
        cells = pl.DataFrame({name: _series(name, it) for name, it in columns.items()})
        if self._values is None or not own:
            return cells if own else _series(self.target, self._values).to_frame()
        values = in_own_type(self._values)
        y = as_series("the target", values, len(cells))
        return cells.with_columns(_as_given(values, y).alias(self.target))

    def read(
        self, cells: pl.DataFrame, known: dict[str, Notation]
    ) -> tuple[pl.DataFrame, dict[str, Notation]]:
        found = {name: it for name, it in known.items() if it.trained_on is None}
        for name, notation in found.items():
            if notation.kind != "list":
                notation.learn(cells[name].cast(pl.String), is_localised=False)
        settle_decimals(found.values(), cells)
        return cells.with_columns(read_column(cells[it], known[it]) for it in known), known


def _series(name: str, values: Any) -> pl.Series:
    """A column as a Series. One that Polars cannot hold gets a type that no model reads."""
    # Converting a column of dicts would keep only their keys.
    if isinstance(values, pl.Series) or not any(isinstance(it, dict) for it in islice(values, 100)):
        with suppress(InputError):
            if isinstance(values, list):
                values = _columns.as_series(name, values, strict=False)
            return _as_given(values, as_series(f"column {name!r}", values)).alias(name)
    return pl.Series(name, [None] * len(values), pl.Object)


def _as_given(values: Any, series: pl.Series) -> pl.Series:
    """A pandas categorical stays one, even if its levels look like numbers."""
    is_categorical = str(getattr(values, "dtype", "")) == "category"
    return series.cast(pl.Categorical) if is_categorical and series.dtype != pl.Enum else series
