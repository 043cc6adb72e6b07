"""The lines of a file that cannot be parsed."""

import polars as pl

from lexigam.cells.faults import Fault

UNREADABLE = "\0unreadable"
"""A column with the line and cause of each row that cannot be parsed. Its other cells are null."""


def unreadable_in(frame: pl.DataFrame) -> list[Fault]:
    if (causes := frame.get_column(UNREADABLE, default=None)) is None:
        return []
    return [Fault(row, UNREADABLE, causes[row]) for row in causes.is_not_null().arg_true()]
