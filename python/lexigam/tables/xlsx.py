"""Excel workbooks, read whole: a sheet holds about a million rows at most."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lexigam.errors import FormatError, InputError, first_line
from lexigam.tables.file import TableFile
from lexigam.tables.header import HEADER_ROWS, count_needed, find_header, listing, name_columns
from lexigam.tables.margins import data_rows
from lexigam.tables.source import Block, Place, Source, TableOptions

_Sheet = Sequence[Sequence[object]]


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
    texts = pl.DataFrame({str(at): pl.Series([it[at] for it in rows]) for at in names})
    body = Block(Place(), texts.with_columns(row=pl.int_range(pl.len()))[top + 1 :])
    kept = data_rows(path, [body], [rows[top][at] for at in names], options.every_row, True)
    data = [cells[row] for block in kept for row in block.frame["row"]]
    columns = {name: [row[at] for row in data] for at, name in names.items()}
    frame = pl.DataFrame({name: _column(values) for name, values in columns.items()})
    mixed = {it.name: set(columns[it.name]) for it in frame if it.dtype == pl.String}
    numbers = {name: [_text(it) for it in mixed[name] if type(it) is float] for name in mixed}
    whole = [Block(Place(), frame)]
    return Source(frame.schema, lambda *_: iter(whole), is_localised=True, true_numbers=numbers)


def _choose_sheet(
    path: TableFile, book: CalamineWorkbook, needed: list[str], asked: str | None
) -> _Sheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if asked is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == asked.casefold()]
        if not names:
            raise InputError(f"{path} has no sheet {asked!r}; it has {listing(book.sheet_names)}")
    if not (loaded := {name: rows for name in names if (rows := _cells(book, name))}):
        raise FormatError(f"{path} is empty: it has no header row")
    tops = {name: _as_text(rows[:HEADER_ROWS]) for name, rows in loaded.items()}
    found = {name: max(count_needed(row, needed) for row in rows) for name, rows in tops.items()}
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1:
        how_many = "several sheets" if found[best[0]] == len(needed) else "no sheet"
        raise InputError(
            f"{path} has {how_many} with the columns {listing(needed)}; "
            f"choose one of {listing(best)} with `sheet`"
        )
    return loaded[best[0]]


def _cells(book: CalamineWorkbook, name: str) -> _Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows is the value of each.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(rows: _Sheet) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in rows]


def _text(cell: object) -> str:
    """A cell as a string. A number has all its digits, and no exponent."""
    return f"{Decimal(repr(cell)):f}".removesuffix(".0") if isinstance(cell, float) else str(cell)


def _column(cells: list[object]) -> pl.Series:
    """A Series of the cells' own type if they have just one, or else of strings."""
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
    return pl.Series([None if v is None else _text(v) for v in values], dtype=pl.String)
