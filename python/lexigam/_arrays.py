"""Matrices from whatever users hold them in."""

import math
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]


def as_matrix(name: str, data: Any) -> NDArray[np.floating[Any]]:
    """An array, a frame or an Array column as a float matrix, without a copy where possible.

    Nulls become NaN.
    """
    data = as_dense(data)
    if isinstance(data, pl.DataFrame):
        data = _frame_values(name, data)
    elif isinstance(data, pl.Series):
        if not isinstance(dtype := data.dtype, pl.List):
            data = _series_values(data)
        elif dtype.inner.is_float() and data.list.len().drop_nulls().n_unique() == 1:
            data = _series_values(data.list.to_array(cast(int, data.list.len().max())))
        else:
            data = data.to_list()
    try:
        if hasattr(data, "iloc"):
            data = data.to_numpy(dtype=np.float64, na_value=np.nan)
        matrix = np.asarray(data)
        if matrix.dtype.kind not in "biufO":
            raise TypeError(f"its type is {matrix.dtype}")
        if matrix.dtype not in (np.float32, np.float64):
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a matrix of numbers: {error}") from error
    if matrix.ndim != 2:
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}")
    return matrix if matrix.flags.aligned else matrix.copy()


def _series_values(column: pl.Series) -> NDArray[Any]:
    values = column.to_numpy()
    if column.has_nulls() and column.dtype == pl.Array and values.dtype.kind in "biuf":
        # Polars 1.44 gives whatever lies under a null row.
        values = values.astype(np.result_type(values, np.float32))
        values[column.is_null().to_numpy()] = np.nan
    return values


def as_dense(data: Any) -> Any:
    """A SciPy sparse matrix as an array, if that fits in memory. Anything else as it is."""
    if not hasattr(data, "toarray"):
        return data
    _native.claim_memory(math.prod(data.shape), data.dtype.itemsize)
    return data.toarray()


def _frame_values(name: str, frame: pl.DataFrame) -> NDArray[Any]:
    if frame.width == 1 and frame.dtypes[0] == pl.Array:
        return _series_values(frame.to_series())
    for column, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == pl.Boolean):
            raise InputError(f"{name} must be numeric, but column {column!r} has type {dtype}")
    return frame.cast(pl.Float32 if set(frame.dtypes) == {pl.Float32} else pl.Float64).to_numpy()
