"""The rows of units and of totals that a spreadsheet may have above and below its data."""

import warnings
from collections.abc import Iterator, Sequence

import polars as pl

from lexigam.errors import LexigamWarning
from lexigam.tables.file import TableFile
from lexigam.tables.numbers import UNIT, Cells
from lexigam.tables.source import Block

_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}


def is_units(path: TableFile, first_row: Sequence[str]) -> bool:
    """Whether the row has empty cells, and else only units or dashes. Warns if so."""
    cells = pl.Series([cell.strip() for cell in first_row if cell.strip()], dtype=pl.String)
    if not 0 < len(cells) < len(first_row) or not cells.str.contains(f"^(?:-|{UNIT})$").all():
        return False
    message = f"{path}: the row below the header is left out as a row of units"
    warnings.warn(message, LexigamWarning, stacklevel=2)
    return True


def is_total(path: TableFile, last_row: Sequence[str | None]) -> bool:
    """Whether the row is a capitalised label and then only numbers. Warns if so."""
    label, *rest = [cell.strip() for cell in last_row if cell and cell.strip()] or [""]
    if not (rest and label[0].isupper() and label.rstrip(":").lower() in _LABELS):
        return False
    if Cells(pl.Series(rest)).no_number().any():
        return False
    message = f"{path}: the last row, {label!r}, is left out as a row of totals"
    warnings.warn(message, LexigamWarning, stacklevel=2)
    return True


def without_total(path: TableFile, blocks: Iterator[Block]) -> Iterator[Block]:
    last = None
    for block in blocks:
        if block.frame.height:
            if last is not None:
                yield last
            last = block
    if last is not None:
        offset, frame = last
        yield Block(offset, frame.head(-1)) if is_total(path, frame.row(-1)) else last
