"""Tables whose names do not tell their format: standard input, and fastText's files."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from lexigam._warn import warn
from lexigam.errors import FileError, FormatError, InputError
from lexigam.tables.file import TableFile
from lexigam.tables.source import TableOptions


@contextmanager
def standard_input() -> Iterator[TableFile]:
    """Standard input as a temporary file, since a table is checked before its rows are used."""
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
    from lexigam.tables.delimited import locate_header, read_sample

    if file.format and not file.address.lower().endswith((".txt", ".txt.gz")):
        return file
    lines = replace(file, given_format="fasttext")
    lines.check_readable()
    with lines.reading(options.encoding):
        sample = read_sample(lines, options.encoding)[1]
    first_line = sample.partition("\n")[0]
    if any(word.startswith(options.label_prefix) for word in first_line.split()):
        return lines
    with suppress(FormatError):
        _, above, names = locate_header(file, sample, [text], options.separator)
        if names and above:
            # As a table it would lose the lines above, which may be texts.
            raise InputError(
                f"{file} has {text!r} below its first line, as a header or as a text; "
                'pass `input_format="csv"` or `input_format="fasttext"`'
            )
        if names:
            return replace(file, given_format="csv")
    if any(mark in first_line.strip() for mark in ",;\t{"):
        warn(f"{file} has no column {text!r}, so each of its lines is taken as a text")
    return lines
