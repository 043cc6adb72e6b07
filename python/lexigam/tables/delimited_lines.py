"""The lines of a CSV file, and which of them a misplaced quote spoils."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, Self

_LONGEST_CELL_LINES = 1000


def read_lines(file: BinaryIO) -> Iterator[str]:
    for chunk in file:
        for line in chunk.splitlines(keepends=True):
            yield line.decode()


class RowLines:
    """Lines for a `csv.reader`. `taken` has those of the row that it is reading."""

    def __init__(self, file: BinaryIO) -> None:
        self.taken: list[str] = []
        self._unread = read_lines(file)
        self._returned: deque[str] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._unread))
        return self.taken[-1]

    def take_spoilt(self, separator: str) -> None:
        """Leaves in `taken` the line with a bad quote, and any others that may be of its cell.

        Read as rows, the later lines of a cell would give results for texts that nobody wrote.
        """
        self._keep(1)
        spoilt = 1
        if self.taken[0].count('"') % 2:
            odd = next((it for it in islice(self, _LONGEST_CELL_LINES) if it.count('"') % 2), None)
            if odd is not None and not _opens_a_cell(odd, separator):
                spoilt = len(self.taken)
        self._keep(spoilt)

    def _keep(self, count: int) -> None:
        self._returned.extendleft(reversed(self.taken[count:]))
        del self.taken[count:]


def _opens_a_cell(line: str, separator: str) -> bool:
    reader = csv.reader([line, ""], delimiter=separator)
    try:
        next(reader)
    except csv.Error:
        return True
    return reader.line_num > 1
