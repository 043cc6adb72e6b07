"""The lines of a file that cannot be parsed."""

import polars as pl

from lexigam.cells.faults import Fault

UNREADABLE = "\0unreadable"
"""A column with the line and cause of each row that cannot be parsed. Its other cells are null."""


def unreadable_in(frame: pl.DataFrame) -> list[Fault]:
    rows = frame[UNREADABLE].is_not_null().arg_true() if UNREADABLE in frame else pl.Series()
    return [Fault(row, UNREADABLE, frame[UNREADABLE][row]) for row in rows]
