"""How wide text is, without knowing the reader's font."""

import unicodedata

import numpy as np

FONT_SIZE = 11


def text_width(text: str) -> float:
    """A generous estimate of how wide a text is, in pixels."""
    return FONT_SIZE * sum(map(_ems, text))


def _ems(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25
    if character in "iljtfr.,:' ":
        return 0.38
    if character in "mwMW%@":
        return 0.98
    return 0.78 if character.isupper() or not character.isascii() else 0.64


def shorten(text: str, width: float) -> str:
    """A text on one line, cut to at most `width` pixels."""
    line = "".join(" " if unicodedata.category(it) == "Cc" else it for it in text[:200])
    if text_width(line) <= width:
        return line
    ends = np.cumsum([text_width(it) for it in line]) + text_width("…")
    return line[: np.searchsorted(ends, width)].rstrip() + "…"
