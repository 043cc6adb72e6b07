"""Corrects the rare misspellings of a category, such as `north.` among many `North`."""

import polars as pl

from lexigam._spelling import plain_spelling
from lexigam._warn import warn

_RARE = 0.1


def stripped(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().replace("", None) if column.dtype == pl.String else column


def without_misspellings(column: pl.Series) -> pl.Series:
    """Strip the spaces around each category, and change each rare spelling to its usual one.

    Two common spellings may be two codes, as `mW` and `MW` are, and so are only reported.
    """
    if column.dtype != pl.String:
        return column
    column = stripped(column)
    counts = column.drop_nulls().alias("name").value_counts().sort("count", "name").rows()
    usual = {plain_spelling(name): (name, count) for name, count in counts}
    rare: dict[str, str] = {}
    common: dict[str, str] = {}
    for name, count in counts:
        commonest, most = usual[plain_spelling(name)]
        if name != commonest:
            (rare if count <= _RARE * most else common)[name] = commonest
    for found, verdict in [(rare, "is read as"), (common, "is kept apart from")]:
        if shown := [f"{name!r} {verdict} {other!r}" for name, other in found.items()]:
            more = f", and so on for {len(shown) - 5} more" if len(shown) > 5 else ""
            warn(f"column {column.name!r}: {', '.join(shown[:5])}{more}")
    return column.replace(rare) if rare else column
