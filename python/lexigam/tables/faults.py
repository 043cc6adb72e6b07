"""What is wrong with single rows."""

from typing import NamedTuple

import polars as pl

UNREADABLE = "\0unreadable"
"""A column with the line and cause of each row that cannot be parsed. Its other cells are null."""


class Fault(NamedTuple):
    """What is wrong with a row, counted from 0 within its batch."""

    row: int
    column: str | None
    cause: str


def faults_in(cells: pl.Series, faulty: pl.Series, cause: str) -> list[Fault]:
    rows = faulty.fill_null(False).arg_true()
    values = cells.gather(rows).cast(pl.String).str.head(60).fill_null("")
    return [Fault(row, cells.name, f"{it!r} {cause}") for row, it in zip(rows, values, strict=True)]


def unreadable_in(frame: pl.DataFrame) -> list[Fault]:
    causes = frame.get_column(UNREADABLE, default=pl.Series())
    return [Fault(row, UNREADABLE, causes[row]) for row in causes.is_not_null().arg_true()]
