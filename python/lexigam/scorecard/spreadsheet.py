"""A scorecard as a workbook."""

from io import BytesIO
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from lexigam.errors import InputError

_LONGEST_CELL = 32_767
_WIDEST_COLUMN = 100


def workbook(sheets: dict[str, pl.DataFrame]) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        bold, plain = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for at, column in enumerate(table):
                sheet.write_string(0, at, column.name, bold)
                _write_cells(sheet, at, column, plain)
                longest = max(len(str(it)) for it in (column.name, *column))
                sheet.set_column(at, at, min(longest + 2, _WIDEST_COLUMN))
    return content.getvalue()


def _write_cells(sheet: Any, at: int, column: pl.Series, plain: Any) -> None:
    """Write each cell by its type, as the general `write` makes formulas and links of strings."""
    for row, value in enumerate(column, 1):
        if isinstance(value, str):
            if len(value) > _LONGEST_CELL:
                raise InputError(f"{value[:40]!r}... is too long for a cell; export to CSV")
            sheet.write_string(row, at, value, plain)
        elif value is not None:
            sheet.write_number(row, at, value)
