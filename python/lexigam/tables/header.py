"""Finding the header, and the user's columns in it."""

from collections.abc import Sequence

from lexigam._spelling import plain_spelling
from lexigam.errors import FormatError, InputError
from lexigam.tables.file import TableFile

HEADER_ROWS = 100


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def listing(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:40])
    return shown if len(names) <= 40 else f"{shown} and {len(names) - 40} more"


def find_column(path: TableFile, names: Sequence[str], name: str) -> str:
    matches = [own for own in names if own == name]
    matches = matches or [own for own in names if plain_spelling(own) == plain_spelling(name)]
    if not matches:
        raise InputError(f"{path} has no column {name!r}; its columns are {listing(names)}")
    if len(matches) > 1:
        raise InputError(f"{path} has several columns that {name!r} could be: {listing(matches)}")
    return matches[0]


def count_needed(row: Sequence[str], needed: list[str]) -> int:
    cells = set(map(plain_spelling, row))
    return sum(plain_spelling(name) in cells for name in needed)


def find_header(path: TableFile, rows: Sequence[Sequence[str]], needed: list[str]) -> int:
    """The index of the row that names most of `needed`, below any title."""
    ranks = {}
    widest = 0
    for index, row in enumerate(rows[:HEADER_ROWS]):
        width, found = filled(row), count_needed(row, needed)
        # One name alone may be a value, so its row must also look like the top of a table.
        if width > widest or found > 1 or (found and width and not filled(rows[index - 1])):
            below = next(filter(filled, rows[index + 1 : index + HEADER_ROWS]), row)
            # A lone name is more likely a title, unless it stands beside an unnamed column.
            wide = width > 1 or filled(below[:1]) > filled(row[:1])
            ranks[index] = (found, wide and len(below) > 1)
        widest = max(widest, width)
    if not ranks:
        raise FormatError(f"{path} is empty: it has no header row")
    return max(ranks, key=ranks.__getitem__)


def name_columns(
    path: TableFile, header: Sequence[str], rows: Sequence[Sequence[str]], needed: list[str]
) -> dict[int, str]:
    """A distinct name by position, leaving out columns with no name and no value in `rows`."""
    for name in needed:
        find_column(path, [cell for cell in header if cell.strip()], name)
    names: dict[int, str] = {}
    taken = set(header)
    for index, name in enumerate(header):
        if not name.strip() and not any(filled(row[index : index + 1]) for row in rows):
            continue
        if not name.strip() or name in header[:index]:
            name = f"{name.strip() or 'column'}_{index + 1}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[index] = name
    return names
