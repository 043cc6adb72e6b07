"""Which rows are held out together."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks
from lexigam.errors import InputError

MAX_FOLDS = 100
SMALL_DATA = 500
"""Below this many rows one random split is too noisy to choose by, so it is repeated."""
_REPEATS = 3


def fold_ids(cv: Any, rows: int, random_state: int | None) -> NDArray[np.uint32]:
    """A row of fold numbers for each repeat of the cross-validation."""
    if np.ndim(cv) > 0:
        return _given_folds(cv, rows)[np.newaxis]
    folds = _checks.whole_number("cv", cv, 2, MAX_FOLDS)
    if rows < folds:
        raise InputError(f"{folds} folds need at least {folds} rows, but there are {rows}")
    seed = None if random_state is None else _checks.whole_number("random_state", random_state, 0)
    generator = np.random.default_rng(seed)
    repeats = _REPEATS if rows < SMALL_DATA else 1
    return np.array([generator.permutation(rows) % folds for _ in range(repeats)], dtype=np.uint32)


def _given_folds(cv: Any, rows: int) -> NDArray[np.uint32]:
    ids = cv if isinstance(cv, pl.Series) else pl.Series(np.asarray(cv).tolist(), strict=False)
    if len(ids) != rows or ids.dtype.is_nested():
        raise InputError(f"cv must be a number, or one fold id for each of the {rows} rows")
    if ids.has_nulls() or (ids.dtype.is_float() and ids.is_nan().any()):
        raise InputError("cv has missing fold ids")
    if not 2 <= ids.n_unique() <= MAX_FOLDS:
        raise InputError(f"cv must have 2 to {MAX_FOLDS} distinct fold ids, not {ids.n_unique()}")
    return (ids.rank("dense") - 1).to_numpy().astype(np.uint32)
