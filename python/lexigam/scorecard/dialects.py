"""How each database wants names, strings and numbers written."""

from dataclasses import dataclass

from lexigam.errors import InputError
from lexigam.scorecard.matching import BRACED


@dataclass(frozen=True)
class Dialect:
    """What differs between databases.

    Attributes:
        code_points: The formats of a character in a regular expression, to U+FFFF and beyond.
        may_escape: Whether a setting can make backslashes special in a plain string.
        fence: Ends a subquery, so that it is not computed again for each use.
    """

    code_points: tuple[str, str]
    may_escape: bool
    fence: str

    def string(self, text: str) -> str:
        quoted = _quoted(text, "'")
        return "E" + quoted.replace("\\", "\\\\") if self.may_escape and "\\" in text else quoted


DIALECTS = {
    "duckdb": Dialect(BRACED, may_escape=False, fence=""),
    "postgres": Dialect((r"\u{:04x}", r"\U{:08x}"), may_escape=True, fence="\n    OFFSET 0"),
}


def identifier(name: str) -> str:
    return _quoted(name, '"')


def number(value: float) -> str:
    """DuckDB reads a long literal without an exponent as a decimal, and can lose its last bit."""
    written = repr(float(value))
    return f"{written}e0" if len(written) > 15 and "e" not in written else written


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}; remove it, and fit again")
    return mark + text.replace(mark, mark * 2) + mark
