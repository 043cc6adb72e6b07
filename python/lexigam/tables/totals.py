"""The row of totals that a spreadsheet may have below its data."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from lexigam.errors import LexigamWarning
from lexigam.tables.numbers import Cells

_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}


def is_total(path: Path, last_row: Sequence[str | None]) -> bool:
    """Whether the row is a capitalised label and then only numbers. Warns if so."""
    label, *rest = [cell.strip() for cell in last_row if cell and cell.strip()] or [""]
    if not (rest and label[0].isupper() and label.rstrip(":").lower() in _LABELS):
        return False
    if Cells(pl.Series(rest)).no_number().any():
        return False
    message = f"{path}: the last row, {label!r}, is left out as a row of totals"
    warnings.warn(message, LexigamWarning, stacklevel=2)
    return True


def without_total(path: Path, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    last = None
    for frame in frames:
        if frame.height:
            if last is not None:
                yield last
            last = frame
    if last is not None:
        yield last.head(-1) if is_total(path, last.row(-1)) else last
