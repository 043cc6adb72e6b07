"""The rows of a spreadsheet that are no data: empty ones, and those of units and of totals."""

from collections.abc import Iterator, Sequence

import polars as pl

from lexigam._warn import warn
from lexigam.tables.file import TableFile
from lexigam.tables.numbers import UNIT, Cells
from lexigam.tables.source import Block

_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}


def is_units(file: TableFile, first_row: Sequence[str | None]) -> bool:
    """Whether the row has empty cells, and else only units or dashes. Warns if so."""
    cells = pl.Series(_filled(first_row), dtype=pl.String)
    if found := 0 < len(cells) < len(first_row) and cells.str.contains(f"^(?:-|{UNIT})$").all():
        warn(f"{file}: the row below the header is left out as a row of units")
    return found


def is_total(file: TableFile, last_row: Sequence[str | None]) -> bool:
    """Whether the row is a capitalised label and then only numbers. Warns if so."""
    label, *rest = _filled(last_row) or [""]
    is_labelled = bool(rest) and label[0].isupper() and label.rstrip(":").lower() in _LABELS
    if found := is_labelled and not Cells(pl.Series(rest)).no_number().any():
        warn(f"{file}: the last row, {label!r}, is left out as a row of totals")
    return found


def data_rows(file: TableFile, blocks: Iterator[Block]) -> Iterator[Block]:
    last, is_top = None, True
    for place, frame in blocks:
        # The first column alone usually shows that no row is empty.
        if not starts_plainly(frame.to_series()).all(ignore_nulls=False):
            frame = frame.filter(_is_filled(frame))
        if is_top and frame.height:
            frame, is_top = frame[int(is_units(file, frame.row(0))) :], False
        if frame.height:
            yield from [last] if last else []
            last = Block(place, frame)
    if last:
        yield Block(last.place, last.frame.head(-1)) if is_total(file, last.frame.row(-1)) else last


def without_empty_end(blocks: Iterator[Block]) -> Iterator[Block]:
    """A spreadsheet also saves the empty rows below its data, if they were ever used."""
    held: list[Block] = []
    for place, frame in blocks:
        if frame.height and (_filled(frame.row(-1)) or _is_filled(frame).any()):
            yield from held
            held.clear()
        held.append(Block(place, frame))
    for place, frame in held[:1]:
        yield Block(place, frame.filter(_is_filled(frame).cum_sum(reverse=True) > 0))


def starts_plainly(texts: pl.Series) -> pl.Series:
    """True for most texts that are not blank, and far quicker than stripping them."""
    return (texts >= "!") & (texts < "~")


def _filled(row: Sequence[str | None]) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _is_filled(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False))[:, 0]
