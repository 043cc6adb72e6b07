"""Which columns `fit` takes for categories, and which of their spellings it joins."""

import polars as pl

from lexigam._spelling import plain_spelling
from lexigam._warn import warn
from lexigam.cells.numbers import Cells

_RARE = 0.1


def is_numeric(column: pl.Series) -> bool:
    """Whether a column is numbers rather than categories or codes."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    cells = Cells(column.unique())
    # A stray word among many numbers is a fault to be named, not a reason for categories.
    words, has_codes = int(cells.no_number().sum()), cells.digits.str.contains("^0[0-9]").any()
    return not has_codes and cells.digits.count() - words > 10 * words


def without_slips(column: pl.Series) -> pl.Series:
    """With each rare spelling of a category changed to its usual one.

    Two common spellings may be two codes, as `mW` and `MW` are, and so are only reported.
    """
    if column.dtype != pl.String:
        return column
    counts = column.drop_nulls().alias("name").value_counts().sort("count", "name").rows()
    usual = {plain_spelling(name): (name, count) for name, count in counts}
    slips: dict[str, str] = {}
    twins: dict[str, str] = {}
    for name, count in counts:
        commonest, most = usual[plain_spelling(name)]
        if name != commonest:
            (slips if count <= _RARE * most else twins)[name] = commonest
    for found, verdict in [(slips, "is read as"), (twins, "is kept apart from")]:
        if shown := [f"{name!r} {verdict} {other!r}" for name, other in found.items()]:
            more = f", and so on for {len(shown) - 5} more" if len(shown) > 5 else ""
            warn(f"column {column.name!r}: {', '.join(shown[:5])}{more}")
    return column.replace(slips) if slips else column
