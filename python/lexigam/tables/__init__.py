"""The one way in which commands and batch jobs read and write tables."""

from lexigam.tables.source import TableOptions
from lexigam.tables.table import Table, open_table
from lexigam.tables.writer import check_output_format, write_table

__all__ = ["Table", "TableOptions", "check_output_format", "open_table", "write_table"]
