"""Which rows each fold trains on, and which it holds out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from lexigam import _checks
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.frames import as_series, is_numeric, refuse_rows

Splits: TypeAlias = NDArray[np.uint8]
"""For each split and row: `TRAIN`, `TEST`, or zero if the split does not use the row."""
TRAIN, TEST = 1, 2

MAX_FOLDS = 100
SMALL_DATA = 500
"""Below this many rows one random split is too noisy to choose by, so it is repeated."""
_REPEATS = 3
FEW_TEXTS = 36
"""No more distinct texts than this are categories, which new rows will hold too."""


@dataclass(frozen=True, eq=False)
class Folds:
    """The user's wishes for the folds. `groups` and `time` have a value for each of their rows.

    Attributes:
        cv: A number of folds, a fold id for each row, a scikit-learn splitter or its splits.
    """

    cv: Any
    random_state: int | None = 0
    groups: Any = None
    time: Any = None

    def split(
        self,
        rows: int,
        used: Indices | None = None,
        classes: Indices | None = None,
        firsts: Indices | None = None,
    ) -> Splits:
        """The splits of the `used` ones among the user's rows.

        `classes` has each one's class, and `firsts` the first of them with the same text.
        """
        cv, used = self.cv, np.arange(rows) if used is None else used
        if self.groups is not None and self.time is not None:
            raise InputError("folds go by group or by time, not both")
        groups = None if self.groups is None else _ranks("the group", self.groups, rows, used)
        count = len(used)
        if hasattr(cv, "split") and not isinstance(cv, str) and self.time is None:
            # The pieces of one of the user's rows stay together.
            _, starts, owners = np.unique(used, return_index=True, return_inverse=True)
            columns = (None if it is None else it[starts] for it in (classes, groups))
            try:
                pairs = list(cv.split(np.empty((len(starts), 0)), *columns))
                return _from_pairs(pairs, len(starts)).take(owners, axis=1)
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"cv: {cv!r} cannot split these rows and this family: {error}"
                ) from error
        if isinstance(cv, Iterable) and not isinstance(cv, str):
            if self.groups is not None or self.time is not None:
                raise InputError("with folds by group or time, cv must be a number")
            given = cv if hasattr(cv, "dtype") else list(cv)
            if isinstance(given, list) and given and isinstance(given[0], tuple | list):
                return _from_pairs(given, rows).take(used, axis=1)
            return _leaving_out(_ranks("cv", given, rows, used))

        folds = _checks.whole_number("cv", cv, 2, MAX_FOLDS)
        if count < folds:
            raise InputError(f"{folds} folds need at least {folds} rows, but n_samples={count}")
        if self.time is not None:
            times = _ranks("the time", _ordered(self.time, rows), rows, used)
            return _forward(_equal_parts(times, folds + 1))
        texts = np.arange(count) if firsts is None else np.unique(firsts, return_inverse=True)[1]
        if texts.max() < max(FEW_TEXTS, folds):
            texts = np.arange(count)
        return self._at_random(folds, texts, classes, groups)

    def clusters(self, rows: int, used: Indices, firsts: Indices) -> Indices:
        """For each used row, a number that it shares with the rows that are related to it."""
        return firsts if self.groups is None else _ranks("the group", self.groups, rows, used)

    def _at_random(
        self, folds: int, texts: Indices, classes: Indices | None, groups: Indices | None
    ) -> Splits:
        state = self.random_state
        seed = None if state is None else _checks.whole_number("random_state", state, 0)
        generator = np.random.default_rng(seed)
        count = int(texts.max()) + 1
        repeats = range(_REPEATS if count < SMALL_DATA else 1)
        if groups is not None:
            groups = _linked(groups, texts, folds)
            orders = (generator.permutation(groups.max() + 1)[groups] for _ in repeats)
            return np.vstack([_leaving_out(_equal_parts(order, folds)) for order in orders])
        places = [generator.permutation(count) for _ in repeats]
        if classes is not None:
            own = np.empty(count, np.int64)
            own[texts] = classes
            places = [np.lexsort((place, own)).argsort() for place in places]
        return np.vstack([_leaving_out(place[texts] % folds) for place in places])


def no_splits(rows: int) -> Splits:
    return np.empty((0, rows), np.uint8)


def holding_out_all(splits: Splits, firsts: Indices) -> Splits:
    """With more splits among the rows that none holds out, such as those of the first period."""
    rows = np.flatnonzero(~(splits == TEST).any(axis=0))
    count = 4 if len(rows) > len(firsts) / 3 else 2
    if len(rows) < 2 * count:
        return splits
    inner = Folds(count).split(len(rows), firsts=firsts[rows])[:count]
    more = np.zeros((count, len(firsts)), np.uint8)
    more[:, rows] = inner
    return np.vstack([splits, more])


def when_held_out(splits: Splits, values: Iterable[Floats | float]) -> Floats:
    """Each row's mean value in the splits that hold it out, or NaN. Rows are the last axis."""
    totals: Any = np.zeros(splits.shape[1])
    for roles, own in zip(splits, values, strict=True):
        totals = totals + np.where(roles == TEST, own, 0)
    counts = (splits == TEST).sum(axis=0)
    return totals / np.where(counts > 0, counts, np.nan)


def _linked(groups: Indices, texts: Indices, folds: int) -> Indices:
    """The groups, merged where they share a text, unless one would then outgrow a fold."""
    if texts.max() + 1 == len(texts):
        return groups
    size = groups.max() + texts.max() + 2
    # The graphs of older SciPy take only 32-bit indices.
    ends = np.array([groups, groups.max() + 1 + texts], np.int32)
    links = coo_array((np.ones(len(texts)), tuple(ends)), (size, size))
    merged = csgraph.connected_components(links, directed=False)[1][groups].astype(np.int64)
    return merged if np.bincount(merged).max() <= len(texts) / folds else groups


def _ordered(time: Any, rows: int) -> pl.Series:
    """Strings sort in time order only if they start with the year."""
    values = as_series("the time", time, rows)
    if not is_numeric(values):
        values = values.cast(pl.String)
        is_iso = values.str.contains(r"^\d{4}(-\d\d|-?Q\d|$)").fill_null(True).to_numpy()
        refuse_rows(
            ~is_iso, "the time is not a number, a date or an ISO date (2024-01-31)", "parse it"
        )
    return values


def _ranks(name: str, column: Any, rows: int, used: Indices) -> Indices:
    """Each used row's place among their distinct values."""
    values = as_series(name, column, rows)
    is_used = np.bincount(used, minlength=rows) > 0
    refuse_rows(
        values.is_null().to_numpy() & is_used, f"{name} is missing", "drop or fill those rows"
    )
    if values.dtype == pl.Categorical:
        values = values.cast(pl.String)
    return values.gather(used).rank("dense").to_numpy().astype(np.int64) - 1


def _equal_parts(ranks: Indices, parts: int) -> Indices:
    """Cuts the order into parts of about equal size, keeping equal ranks together."""
    sizes = np.bincount(ranks)
    if len(sizes) <= parts:
        return ranks
    part_of_rank = (np.cumsum(sizes) - sizes / 2) * parts // len(ranks)
    return np.unique(part_of_rank, return_inverse=True)[1][ranks]


def _leaving_out(ids: Indices) -> Splits:
    count = int(ids.max()) + 1
    if not 2 <= count <= MAX_FOLDS:
        raise InputError(f"there must be 2 to {MAX_FOLDS} distinct folds, not {count}")
    return np.array([np.where(ids == fold, TEST, TRAIN) for fold in range(count)], np.uint8)


def _forward(periods: Indices) -> Splits:
    """Each period after the first is predicted from those before it."""
    if periods.max() == 0:
        raise InputError("folds by time need at least two distinct times")
    roles = [TRAIN * (periods < it) + TEST * (periods == it) for it in range(1, periods.max() + 1)]
    return np.array(roles, np.uint8)


def _from_pairs(pairs: list[Any], rows: int) -> Splits:
    if not 1 <= len(pairs) <= MAX_FOLDS:
        raise InputError(f"there must be 1 to {MAX_FOLDS} splits, not {len(pairs)}")
    splits = np.zeros((len(pairs), rows), np.uint8)
    try:
        for roles, (train, test) in zip(splits, pairs, strict=True):
            roles[train], roles[test] = TRAIN, TEST
    except (IndexError, ValueError) as error:
        raise InputError(f"cv must hold pairs of training and test rows: {error}") from error
    return splits
