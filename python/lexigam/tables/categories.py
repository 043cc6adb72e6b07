"""Categories that people typed in several ways, such as `South`, `SOUTH` and `South.`."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable

import polars as pl

from lexigam.errors import LexigamWarning

_RARE = 0.1


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def without_slips(column: pl.Series) -> pl.Series:
    """With each rare spelling of a category changed to its usual one.

    Two common spellings may be two codes, as `mW` and `MW` are, and so are only reported.
    """
    if column.dtype != pl.String:
        return column
    counts = sorted(
        column.drop_nulls().alias("name").value_counts().rows(), key=lambda it: it[::-1]
    )
    usual = {_plain(name): (name, count) for name, count in counts}
    slips: dict[str, str] = {}
    twins: dict[str, str] = {}
    for name, count in counts:
        commonest, most = usual[_plain(name)]
        if name != commonest:
            (slips if count <= _RARE * most else twins)[name] = commonest
    for found, verdict in [(slips, "is read as"), (twins, "is kept apart from")]:
        if found:
            shown = [f"{name!r} {verdict} {other!r}" for name, other in list(found.items())[:5]]
            more = f", and so on for {len(found) - 5} more" if len(found) > 5 else ""
            message = f"column {column.name!r}: {', '.join(shown)}{more}"
            warnings.warn(message, LexigamWarning, stacklevel=2)
    return column.replace(slips) if slips else column


def spelt_as(column: pl.Series, levels: Iterable[str]) -> pl.Series:
    """With each value that is no level, but another spelling of just one, changed to that."""
    known = set(levels)
    strangers = set(column.drop_nulls().unique()) - known if column.dtype == pl.String else set()
    if not strangers:
        return column
    counts = Counter(map(_plain, known))
    alike = {_plain(level): level for level in known if counts[_plain(level)] == 1}
    return column.replace({name: alike.get(_plain(name), name) for name in strangers})
