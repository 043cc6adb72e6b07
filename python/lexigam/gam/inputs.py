"""Targets and frames as users pass them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam._arrays import Floats, as_matrix
from lexigam.errors import InputError


def is_frame(data: Any) -> bool:
    return isinstance(data, pl.LazyFrame | Mapping) or hasattr(data, "columns")


def column_names(frame: Any) -> list[Any]:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect_schema().names()
    return list(frame if isinstance(frame, Mapping) else frame.columns)


def get_columns(frame: Any, names: list[str]) -> list[Any]:
    """Columns of a Polars or pandas frame, or a dict. A lazy query runs once, so rows line up."""
    if not is_frame(frame):
        raise InputError(
            f"expected a data frame with the columns {names}, not {type(frame).__name__}"
        )
    present = column_names(frame)
    for name in names:
        if name not in present:
            shown = ", ".join(map(repr, present[:20])) + (", ..." if len(present) > 20 else "")
            raise InputError(f"there is no column {name!r}; the columns are {shown}")
    if isinstance(frame, pl.LazyFrame):
        frame = frame.select(pl.selectors.by_name(*dict.fromkeys(names))).collect()
    return [frame[name] for name in names]


def as_target(y: Any, rows: int) -> Floats:
    """The outcome as finite doubles, one for each row."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if isinstance(y, pl.Series):
        y = y.to_frame()
    elif hasattr(y, "to_frame"):
        y = y.to_frame()
    elif np.ndim(y) < 2:
        y = np.reshape(y, (-1, 1))
    matrix = as_matrix("the target", y)
    if matrix.shape != (rows, 1):
        raise InputError(
            f"the target must have one value for each of the {rows} rows, but its shape is {matrix.shape}"
        )
    values = np.ascontiguousarray(matrix[:, 0], np.float64)
    refuse_rows(np.isnan(values), "the target is null or NaN", "drop or fill those rows")
    refuse_rows(
        np.abs(values) > 1e100,
        "the target is infinite or beyond 1e100",
        "drop or correct those rows",
    )
    return values


def refuse_rows(faulty: NDArray[np.bool_], problem: str, remedy: str) -> None:
    if faulty.any():
        count, first = int(faulty.sum()), int(faulty.argmax())
        raise InputError(
            f"{problem} in {count:,} of {len(faulty):,} rows, first in row {first} (counting from 0); {remedy}"
        )
