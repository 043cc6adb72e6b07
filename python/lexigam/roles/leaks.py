"""Columns that give the outcome away."""

import numpy as np
import polars as pl

from lexigam._columns import TEXT_TYPES
from lexigam._warn import warn
from lexigam.gam.data.frames import is_numeric

_ROWS = 5000
_NEARLY_ALL = 0.95


def warn_of_leaks(columns: list[pl.Series], y: pl.Series) -> None:
    """Warn of each column that alone predicts nearly all of the outcome.

    Sorted by such a column, neighbouring rows have nearly the same outcome. The measure is von
    Neumann's ratio, of ranks as in Chatterjee (2021). It is near 0 for an unrelated column and near
    1 if the outcome is any function of it, for numbers and levels alike.
    """
    # Shuffled, so that the order within a level says nothing.
    some = pl.int_range(len(y), eager=True).sample(min(len(y), _ROWS), shuffle=True, seed=0)
    y = y.gather(some)
    if y.n_unique() < 2:
        return
    is_class = y.dtype in TEXT_TYPES
    ranks = y.to_physical().rank("dense" if is_class else "average").to_numpy()
    shares = np.unique(ranks, return_counts=True)[1] / len(y)
    by_chance = 1 - shares @ shares if is_class else 2 * ranks.var()
    for column in (it.gather(some) for it in columns if it.dtype in TEXT_TYPES or is_numeric(it)):
        # Levels need only come together, and hashing them is quicker than sorting them.
        keys = (
            column.hash() if column.dtype in TEXT_TYPES else column.to_physical().cast(pl.Float64)
        )
        ordered = ranks[np.argsort(keys.to_numpy(), kind="stable")]
        steps = ordered[1:] != ordered[:-1] if is_class else np.diff(ordered) ** 2
        if steps.mean() < (1 - _NEARLY_ALL) * by_chance:
            warn(
                f"column {column.name!r} alone predicts nearly all of {y.name!r}, so it may leak "
                "the outcome; if new rows will not have it yet, leave it out with `ignore`",
                stacklevel=4,
            )
