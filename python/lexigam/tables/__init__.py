"""The one way in which tables are read and written."""

from lexigam.tables.file import TableFile
from lexigam.tables.listing import find_tables
from lexigam.tables.source import TableOptions
from lexigam.tables.table import Table, open_table
from lexigam.tables.writer import output_format, write_table

__all__ = [
    "Table",
    "TableFile",
    "TableOptions",
    "find_tables",
    "open_table",
    "output_format",
    "write_table",
]
