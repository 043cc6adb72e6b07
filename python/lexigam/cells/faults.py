"""What is wrong with single rows."""

from typing import NamedTuple

import polars as pl


class Fault(NamedTuple):
    """What is wrong with a row, counted from 0 within its batch. `remedy` is for a file's cell."""

    row: int
    column: str | None
    cause: str
    remedy: str = ""


def faults_in(cells: pl.Series, faulty: pl.Series, cause: str, remedy: str = "") -> list[Fault]:
    rows = faulty.fill_null(False).arg_true()
    values = cells.gather(rows).cast(pl.String).str.head(60).fill_null("")
    pairs = zip(rows, values, strict=True)
    return [Fault(row, cells.name, f"{value!r} {cause}", remedy) for row, value in pairs]
