"""Splitting CSV row by row, which is slow, but finds the header and names a fault.

The `csv` module cannot: it refuses long cells unless a limit is raised for the whole process.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LONGEST_CELL_LINES = 1000
_BAD_QUOTE = 'a quote is not closed at the end of its cell; inside quotes, write " as ""'
IN_BAD_CELL = "may be part of a cell that starts above"


class Row(NamedTuple):
    text: str
    cells: list[str]
    fault: str | None = None

    @property
    def lines(self) -> int:
        return self.text.count("\n") + self.text.endswith("\r")


class Dialect:
    """A separator. If it `is_spaced`, the spaces after it are no part of the cell."""

    def __init__(self, separator: str, is_spaced: bool) -> None:
        self.separator, self.is_spaced = separator, is_spaced
        mark, space = re.escape(separator), " *(?! )" * is_spaced
        self._first_cell = rf'{space}(?:"([^"]*(?:""[^"]*)*)"|(?!")([^{mark}\r\n]*))'
        self._cell = re.compile(mark + self._first_cell)
        self._row = self._row_pattern("*")

    def _row_pattern(self, repeats: str) -> re.Pattern[str]:
        return re.compile(rf"{self._first_cell}(?:{self._cell.pattern}){repeats}(?:\r\n?|\n|\Z)")

    def rows(self, text: str, width: int = 0) -> Iterator[Row]:
        """Their texts add up to `text`. `width` is that of the header, once it is known."""
        # With no limit, stray quotes could make each line start a match of all that follow.
        at, whole = 0, self._row_pattern(f"{{0,{width + 100}}}") if width else self._row
        while line := _LINE.match(text, at):
            if '"' not in line[0] and not self.is_spaced:
                at = line.end()
                yield self._split(line[0])
                continue
            if (match := whole.match(text, at)) and not self._joins_rows(match[0], width):
                cells = self._cell.findall(self.separator + match[0])
                rows = [Row(match[0], [it.replace('""', '"') or bare for it, bare in cells])]
            # TSV is often written with no quoting, so `"Stop" he said` is a cell.
            elif self.separator == "\t" and line[0].count('"') % 2 == 0:
                rows = [self._split(line[0])]
            else:
                first, *later = self._spoilt(text, at)
                rows = [self._split(first, _BAD_QUOTE)]
                rows += [self._split(it, IN_BAD_CELL) for it in later]
            for row in rows:
                at += len(row.text)
                yield row

    def _split(self, line: str, fault: str | None = None) -> Row:
        return Row(line, line.rstrip("\r\n").split(self.separator), fault)

    def _joins_rows(self, row: str, width: int) -> bool:
        """Whether two stray quotes in TSV make one cell of lines that each look like a row."""
        lines = _LINE.findall(row) if self.separator == "\t" else []
        return len(lines) > 1 and all(it.count("\t") == width - 1 > 0 for it in lines)

    def _spoilt(self, text: str, at: int) -> list[str]:
        """The line with a bad quote, and any others that may be of its cell.

        Read as rows, the later lines of a cell would give results for texts that nobody wrote.
        """
        lines = (it[0] for it in islice(_LINE.finditer(text, at), _LONGEST_CELL_LINES))
        taken = [next(lines)]
        for line in lines if taken[0].count('"') % 2 else []:
            taken.append(line)
            if line.count('"') % 2:
                opens_a_cell = self._row.fullmatch(line.rstrip("\r\n") + '\n"')
                return taken[:1] if opens_a_cell else taken
        return taken[:1]
