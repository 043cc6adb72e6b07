"""When a value is a level. `predict` and the SQL take the same steps, from the same tables."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

from lexigam.scorecard.dialects import SqlDialect, as_text, identifier
from lexigam.scorecard.matching import UNBRACED, character_class

_SPACES = "9-d 20 5f 85 a0 1680 2000-200a 2028-2029 202f 205f 3000"
"""The code points that count as a space in a level. The underscore is one."""
_ENDINGS = (
    (r"([^. ]) ?\.$", r"\1"),
    (r"^([0-9: -]+)(?:(\.[0-9]*[1-9])|\.)0*$", r"\1\2"),
    (r"^([0-9.-]+e)(?:\+|(-))?0*([0-9]+)$", r"\1\2\3"),
)
"""These drop a final full stop, the zeros that end a fraction, and an exponent's padding."""
_MISSING = ("", "nan", "-nan")
_TRUTHS = {
    **dict.fromkeys(("true", "yes"), ("true", "yes", "t", "y", "1")),
    **dict.fromkeys(("false", "no"), ("false", "no", "f", "n", "0")),
    # These may be codes, so they take only what a column of truth values makes of them.
    **dict.fromkeys(("t", "y", "1"), ("true",)),
    **dict.fromkeys(("f", "n", "0"), ("false",)),
}
_MICROSECONDS = {"d": 86400e6, "h": 3600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "µs": 1, "ns": 1e-3}


class LevelRule:
    """A value is the level that it equals, or else the only level that has its plain form.

    A plain form depends on no type, so a level still matches in a column of numbers, truth values
    or dates. Durations and times with a zone have no common spelling, and go by their microseconds.
    """

    def __init__(self, levels: list[str], is_text: bool) -> None:
        self._levels = set(levels)
        self._is_timed = not is_text and bool(levels) and all(map(_microseconds, levels))
        spellings = {it: _other_spellings(it) for it in levels}
        self._small = _small_letters(
            "".join([*_MISSING, *levels, *set().union(*spellings.values())])
        )
        own, others = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for level in levels:
            own[self._plain(level)].add(level)
            for spelling in spellings[level]:
                others[self._plain(spelling)].add(level)
        self._owners = {form: min(it) for form, it in (others | own).items() if len(it) == 1}
        # Levels such as `a` and `A` keep their letter case.
        self._twins = sorted(level for it in own.values() if len(it) > 1 for level in it)
        self._missing = [it for it in _MISSING if it not in own]

    def level(self, value: str) -> str | None:
        """The level, or else the value itself; `None` for a missing value."""
        if value in self._levels:
            return value
        if (spaced := _rewritten(value, _spacing(UNBRACED))) in self._twins:
            return spaced
        form = self._plain(value)
        return None if form in self._missing else self._owners.get(form, value)

    def column_sql(self, name: str, dialect: SqlDialect) -> str:
        """SQL for each value's plain form, or null. A twin stays as written, behind a space."""
        if self._is_timed:
            count = f"round(extract(epoch FROM {identifier(name)}) * 1000000)"
            return f"CAST(CAST({count} AS bigint) AS text)"
        written = as_text(identifier(name))
        spaced = dialect.rewritten(written, _spacing(dialect.code_points))
        small = {chr(point): it for point, it in self._small.items()}
        form = dialect.rewritten(dialect.translated(spaced, small), _ENDINGS)
        for it in self._missing:
            form = f"nullif({form}, {dialect.string(it)})"
        if not self._twins:
            return form
        tests = (
            f"WHEN {dialect.is_in(it, self._twins)} THEN ' ' || {it}" for it in (written, spaced)
        )
        return "\n      ".join(["CASE", *tests, f"ELSE {form} END"])

    def forms(self, level: str) -> list[str]:
        """The values of `column_sql` that are this level."""
        found = sorted(form for form, owner in self._owners.items() if owner == level)
        return [f" {level}"] * (level in self._twins) + found

    def _plain(self, value: str) -> str:
        if self._is_timed:
            return _microseconds(value) or value
        return _rewritten(_rewritten(value, _spacing(UNBRACED)).translate(self._small), _ENDINGS)


def _spacing(escapes: tuple[str, str]) -> tuple[tuple[str, str], ...]:
    return (f"[{character_class(_SPACES, escapes)}]+", " "), ("^ | $", "")


def _rewritten(text: str, steps: tuple[tuple[str, str], ...]) -> str:
    for pattern, replacement in steps:
        text = re.sub(pattern, replacement, text)
    return text


def _other_spellings(level: str) -> set[str]:
    """A level in other Unicode forms, and as written after being read as another type."""
    bare = level.strip().casefold()
    found = {bare, *(unicodedata.normalize(form, level) for form in ("NFC", "NFD", "NFKC"))}
    if re.fullmatch(r"[-+]?([0-9]+\.?|\.[0-9])[0-9]*(e[-+]?[0-9]{1,3})?", bare):
        number = Decimal(bare)
        found.add(f"{number:f}")
        if number and not -4 <= number.adjusted() < 15:
            found.add(re.sub(r"\.?0*e", "e", f"{number:e}"))
    elif re.match("[0-9]{2}:|[0-9]{4}-[0-9]{2}-", bare):
        with suppress(ValueError):
            found.add(str((time if bare[2] == ":" else datetime).fromisoformat(bare.upper())))
        found |= {it.removesuffix(" 00:00:00") for it in found}
    return found.union(_TRUTHS.get(bare, ()))


def _small_letters(letters: str) -> dict[int, str]:
    """Fold the capitals and full-width forms of these letters, and no others, to keep SQL short."""

    def cases(letter: str) -> tuple[str, str]:
        capital = letter.upper() if len(letter.upper()) == 1 else letter
        return capital, capital.lower()[0]

    found: dict[int, str] = {}
    # From the last, so that a full-width letter ends as its ASCII twin.
    for letter in sorted(set(letters), reverse=True):
        capital, small = cases(letter)
        forms = {letter, capital, small, cases(small)[0], *"ς" * (small == "σ")}
        forms |= {chr(ord(it) + 0xFEE0) for it in forms if "!" <= it <= "~"}
        found |= {ord(it): small for it in forms - {small}}
    return dict(sorted(found.items()))


def _microseconds(name: str) -> str | None:
    """The microseconds of a duration or of a time with a zone, as Polars writes those."""
    if re.fullmatch(r"(-?[0-9]{1,12}(d|h|m|[mµn]?s)( |$))+", name):
        parts = re.findall(r"(-?[0-9]+)(\S+)", name)
        return str(sum(round(int(count) * _MICROSECONDS[unit]) for count, unit in parts))
    with suppress(ValueError, TypeError):
        since = datetime.fromisoformat(name) - datetime.fromtimestamp(0, UTC)
        return str(since // timedelta(microseconds=1))
    return None
