"""Excel workbooks, read whole: a sheet holds about a million rows at most."""

import re
from collections.abc import Sequence
from datetime import date, datetime

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lexigam.errors import FormatError, InputError, first_line
from lexigam.tables.file import TableFile
from lexigam.tables.header import HEADER_ROWS, count_needed, find_header, listing, name_columns
from lexigam.tables.margins import is_total, is_units
from lexigam.tables.numbers import EITHER
from lexigam.tables.source import Block, Source, TableOptions

Rows = Sequence[Sequence[object]]


def open_xlsx(path: TableFile, needed: list[str], options: TableOptions) -> Source:
    if path.is_remote:
        raise InputError(f"cannot read {path}: a workbook must be a local file")
    try:
        with path.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            cells = _choose_sheet(path, book, needed, options.sheet)
    except CalamineError as error:
        raise FormatError(f"{path} is not an xlsx workbook ({first_line(error)})") from error
    rows = _as_text(cells)
    top = find_header(path, rows, needed)
    names = name_columns(path, rows[top], rows[top + 1 :], needed)
    body = [
        row
        for row, text in zip(cells[top + 1 :], rows[top + 1 :], strict=True)
        if len(names) == 1 or ("".join(text).strip() and text != rows[top])
    ]
    if body and is_units(path, _as_text(body[:1])[0]):
        del body[0]
    if body and is_total(path, _as_text(body[-1:])[0]):
        body.pop()
    frame = pl.DataFrame(
        {name: _column([row[i] for row in body], options.decimal) for i, name in names.items()}
    )
    return Source(
        frame.schema, lambda *_: iter([Block(0, frame)]), localised=True, is_divisible=False
    )


def _choose_sheet(
    path: TableFile, book: CalamineWorkbook, needed: list[str], asked: str | None
) -> Rows:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if asked is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == asked.casefold()]
        if not names:
            raise InputError(f"{path} has no sheet {asked!r}; it has {listing(book.sheet_names)}")
    loaded = {name: rows for name in names if (rows := _cells(book, name))}
    if not loaded:
        raise FormatError(f"{path} is empty: it has no header row")
    found = {
        name: max(count_needed(row, needed) for row in _as_text(rows[:HEADER_ROWS]))
        for name, rows in loaded.items()
    }
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1:
        how_many = "several sheets" if found[best[0]] == len(needed) else "no sheet"
        raise InputError(
            f"{path} has {how_many} with the columns {listing(needed)}; "
            f"choose one of {listing(best)} with --sheet"
        )
    return loaded[best[0]]


def _cells(book: CalamineWorkbook, name: str) -> Rows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows is the value of each.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(rows: Rows) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in rows]


def _text(cell: object, decimal: str | None = None) -> str:
    if isinstance(cell, float):
        digits = repr(cell).removesuffix(".0").replace(".", decimal or ".")
        # A true number must not become ambiguous, as 1.234 would.
        return digits + "0" if re.match(EITHER, digits) else digits
    return str(cell)


def _column(cells: list[object], decimal: str | None) -> pl.Series:
    """Of the cells' own type if they have just one, or else of strings."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        # A workbook stores every number as a float.
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2.0**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if kinds == {date, datetime}:
        return pl.Series([None if v is None else datetime.fromisoformat(str(v)) for v in values])
    if len(kinds) == 1:
        return pl.Series(values)
    return pl.Series([None if v is None else _text(v, decimal) for v in values], dtype=pl.String)
