"""The rows of a spreadsheet that are no data: empty ones, headers, units and totals."""

from collections.abc import Iterable, Iterator

import polars as pl

from lexigam._warn import warn
from lexigam.cells.numbers import UNIT, Cells
from lexigam.tables.file import TableFile
from lexigam.tables.source import Block

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}
_BOM = "\ufeff"


def data_rows(
    file: TableFile, blocks: Iterable[Block], header: list[str], every_row: bool, is_whole: bool
) -> Iterator[Block]:
    """The blocks without their rows that are no data. In a table of one column, every row is data.

    Repeated headers and the empty rows at the end are left out even with `every_row`.
    """
    held: list[Block] = []
    is_top, has_headers = True, False
    for place, frame in blocks:
        # The first column alone usually shows that a block has no such row.
        first = frame.to_series()
        first = first.fill_null("") if first.has_nulls() else first
        if len(header) > 1 and ((first == header[0]) | (first >= _BOM)).any():
            cells = (pl.nth(at).fill_null("").str.strip_prefix(_BOM) for at in range(len(header)))
            is_header = (cell == name for cell, name in zip(cells, header, strict=True))
            frame = frame.filter(~pl.all_horizontal(is_header))
            has_headers |= frame.height < len(first)
        if len(header) == 1 or (every_row and not is_whole):
            yield Block(place, frame)
            continue
        is_plain = starts_plainly(first).all()
        frame = frame if every_row or is_plain else frame.filter(_is_filled(frame))
        if is_top and frame.height and not every_row:
            frame, is_top = frame[int(_is_units(file, _cells(frame, 0), len(header))) :], False
        if frame.height and (is_plain or _is_filled(frame).any()):
            yield from held
            held.clear()
        held += [Block(place, frame)] if frame.height else []
    for place, frame in held[:1]:
        frame = frame.filter(_is_filled(frame).cum_sum(reverse=True) > 0)
        yield Block(place, frame if every_row or not _is_total(file, frame) else frame[:-1])
    if has_headers and is_whole:
        warn(f"{file}: rows that repeat the header are left out")


def starts_plainly(texts: pl.Series) -> pl.Series:
    """True for most texts that are not blank, and far quicker than stripping them."""
    return (texts >= "!") & (texts < "~")


def _is_units(file: TableFile, cells: pl.Series, width: int) -> bool:
    """Whether a row has empty cells, and else only units or dashes. Warns if so."""
    if found := len(cells) < width and cells.str.contains(f"^(?:-|{UNIT})$").all():
        warn(f"{file}: the row below the header is left out as a row of units")
    return found


def _is_total(file: TableFile, frame: pl.DataFrame) -> bool:
    """Whether the last row is a capitalised label and then only numbers. Warns if so."""
    label, *rest = _cells(frame, -1)
    is_labelled = bool(rest) and label[0].isupper() and label.rstrip(":").lower() in _TOTALS
    if found := is_labelled and not Cells(pl.Series(rest)).no_number().any():
        warn(f"{file}: the last row, {label!r}, is left out as a row of totals")
    return found


def _cells(frame: pl.DataFrame, row: int) -> pl.Series:
    cells = pl.Series([it for it in frame.row(row) if isinstance(it, str)], dtype=pl.String)
    return cells.filter(cells.str.contains(r"\S")).str.strip_chars()


def _is_filled(frame: pl.DataFrame) -> pl.Series:
    is_filled = pl.any_horizontal(pl.col(pl.String).str.contains(r"\S"))
    return frame.select(is_filled.fill_null(False)).to_series()
