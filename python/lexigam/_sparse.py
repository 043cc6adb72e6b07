"""SciPy matrices from the rows that the core makes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from lexigam._columns import text_series
from lexigam.errors import InputError


def sparse_rows(
    texts: object, width: int, make: Callable[[pl.Series], tuple[NDArray[Any], ...]]
) -> csr_array:
    """A CSR matrix with a row for each text.

    `make` gives the values, their 32-bit column indices and the bounds of the rows.
    """
    if isinstance(texts, str | pl.Expr):
        raise InputError('sparse=True needs the texts themselves, such as df["text"]')
    values, columns, bounds = make(text_series(texts))
    # Some estimators take only 32-bit indices, and SciPy would widen them to match the bounds.
    if max(width, bounds[-1]) < 2**31:
        columns, bounds = columns.view(np.int32), bounds.astype(np.int32)
    return csr_array((values, columns, bounds), shape=(len(bounds) - 1, width))
