"""The one way in which a message names rows: as the user would find them in their own table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

RowNamer: TypeAlias = Callable[[list[int]], str]


def numbered(rows: list[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {', '.join(map(str, rows))}"


_namer: ContextVar[RowNamer] = ContextVar(
    "lexigam_row_names", default=lambda rows: f"{numbered(rows)} (counting from 0)"
)


def name_rows(rows: Iterable[int]) -> str:
    """Name rows for a message: "row 7 (counting from 0)" of a frame, or "row 8 of claims.csv"."""
    return _namer.get()([int(row) for row in rows])


@contextmanager
def rows_named(namer: RowNamer) -> Iterator[None]:
    token = _namer.set(namer)
    try:
        yield
    finally:
        _namer.reset(token)


def among(kept: Callable[[int], int]) -> RowNamer:
    """A namer for a subset of the rows. `kept` maps a row of the subset to its place among all."""
    outer = _namer.get()
    return lambda rows: outer([kept(row) for row in rows])
