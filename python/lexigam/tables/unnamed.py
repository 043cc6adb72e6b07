"""Tables whose names do not tell their format: standard input, and fastText's files."""

import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lexigam.errors import FileError, FormatError, InputError, LexigamWarning
from lexigam.tables.file import TableFile
from lexigam.tables.header import count_needed
from lexigam.tables.source import TableOptions
from lexigam.tables.table import check_readable, open_table


@contextmanager
def standard_input() -> Iterator[TableFile]:
    """As a temporary file, since a table is checked as a whole before its rows are used."""
    with tempfile.TemporaryDirectory(prefix="lexigam-") as folder:
        path = Path(folder, "input.txt")
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file, 1 << 20)
        except OSError as error:
            raise FileError(f"cannot copy standard input to {folder}: {error.strerror}") from error
        yield TableFile(str(path), shown_as="standard input")


def table_or_lines(file: TableFile, text: str, options: TableOptions) -> TableFile:
    """A file of no clear format as a table if it has the column `text`, and else as fastText's."""
    if file.format and not file.address.lower().endswith((".txt", ".txt.gz")):
        return file
    table = replace(file, given_format="csv")
    check_readable(table)
    with table.reading(options.encoding), table.open_utf8(options.encoding, 1) as content:
        first_line = content.readline(1 << 16).decode(errors="ignore")
    if not any(word.startswith(options.label_prefix) for word in first_line.split()):
        try:
            # The job opens the table again, and warns then.
            with warnings.catch_warnings(action="ignore"):
                open_table(table, [text], options)
        except (InputError, FormatError):
            if "\0" in first_line:
                raise
        else:
            if count_needed(re.split(r'[,;|\t"]', first_line), [text]):
                return table
            # As a table it would lose the lines above, which may be texts.
            raise InputError(
                f"{file} has {text!r} below its first line, as a header or as a text; "
                "pass --input-format csv or --input-format fasttext"
            )
        if any(mark in first_line.strip() for mark in ",;\t{"):
            message = f"{file} has no column {text!r}, so each of its lines is taken as a text"
            warnings.warn(message, LexigamWarning, stacklevel=2)
    return replace(file, given_format="fasttext")
