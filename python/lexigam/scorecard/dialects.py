"""How each database wants names, strings and numbers written."""

from collections.abc import Iterable
from dataclasses import dataclass

from lexigam.errors import InputError
from lexigam.scorecard.matching import BRACED, UNBRACED


@dataclass(frozen=True)
class SqlDialect:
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

    def is_in(self, values: str, texts: list[str]) -> str:
        return f"{values} IN ({', '.join(map(self.string, texts))})"

    def rewritten(self, values: str, steps: Iterable[tuple[str, str]]) -> str:
        """SQL that replaces all the matches of each pattern, in turn."""
        for step in steps:
            values = f"regexp_replace({values},\n      {', '.join(map(self.string, step))}, 'g')"
        return values

    def translated(self, values: str, letters: dict[str, str]) -> str:
        singles = {it: small for it, small in letters.items() if len(small) == 1}
        before, after = (self.string("".join(it)) for it in (singles, singles.values()))
        values = f"translate({values}, {before}, {after})"
        for ligature in sorted(letters.keys() - singles):
            values = f"replace({values}, {self.string(ligature)}, {self.string(letters[ligature])})"
        return values


DIALECTS = {
    "duckdb": SqlDialect(BRACED, may_escape=False, fence=""),
    "postgres": SqlDialect(UNBRACED, may_escape=True, fence="\n    OFFSET 0"),
}


def identifier(name: str) -> str:
    return _quoted(name, '"')


def as_text(values: str) -> str:
    """SQL for a column of any type as text, compared byte by byte whatever its collation."""
    return f'CAST({values} AS text) COLLATE "C"'


def number(value: float) -> str:
    """A literal with an exponent. Without one, DuckDB reads a decimal and can lose the last bit."""
    written = repr(float(value))
    return f"{written}e0" if len(written) > 15 and "e" not in written else written


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}; remove it, and fit again")
    return mark + text.replace(mark, mark * 2) + mark
