"""Tables and paragraphs for a terminal, in which users' text stays text."""

import textwrap
import unicodedata
from collections.abc import Sequence

WIDTH = 80
_CELL_WIDTH = 32
_ASCII = str.maketrans({"×": "x", "−": "-", "÷": "/", "“": '"', "”": '"'})


def plain(text: str) -> str:
    """A text on one line, with no control character, and with signs that any terminal has."""
    spaced = " ".join(text.split())
    return "".join(filter(str.isprintable, spaced)).translate(_ASCII)


def paragraph(text: str) -> list[str]:
    return textwrap.wrap(plain(text), WIDTH, break_on_hyphens=False)


def table(rows: Sequence[Sequence[str]], alignment: str, widest: int = _CELL_WIDTH) -> list[str]:
    """The lines of a table. `alignment` has < or > for each column."""
    cells = [[_cut(plain(cell), widest) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            f"{cell:{side}{width - _width(cell) + len(cell)}}"
            for cell, side, width in zip(row, alignment, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(it) else 1 + (unicodedata.east_asian_width(it) in "WF")
        for it in text
    )
