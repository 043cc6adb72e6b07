"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections import Counter

import polars as pl

_MISSING = ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", r"\n"]
_MISSING += ["-", "--", "–", "—", ".", "?"]
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
UNIT = rf"{_CURRENCY}|%"
# Digits that are a number whichever of . and , is the decimal mark, but not the same number.
_EITHER = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_PLAIN_FORMS = dict(
    zip("\u00a0\u202f\u2009’−０１２３４５６７８９．，％", "   '-0123456789.,%", strict=True)
)


def _grammar(decimal: str) -> str:
    groups = [",", " ", "'"] if decimal == "." else [r"\.", " ", "'"]
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" for mark in groups)
    if decimal == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # India: 12,34,567
    digits = f"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(_MISSING).fill_null(True)


def has_codes(text: pl.Series) -> bool:
    """Whether any cell has a leading zero, as 00123 does, which shows a code and not an amount."""
    return text.str.contains(r"^\s*0[0-9]+\s*$").any()


def is_unit(unit: str) -> bool:
    """Whether it is empty or a `UNIT`. Python's own patterns know no class of currency signs."""
    signed = "".join("$" if unicodedata.category(it) == "Sc" else it for it in unit)
    return not unit or bool(re.fullmatch(UNIT.replace(r"\p{Sc}", r"\$"), signed))


def unmistakable(number: str, decimal: str) -> str:
    """Spell a number with this decimal mark, adding a zero where 1.234 could mean thousands."""
    return number.replace(".", decimal) + "0" * bool(re.match(_EITHER, number))


class Cells:
    """A column of text, split into signed digits and units. Missing cells are null in both."""

    def __init__(self, text: pl.Series) -> None:
        text = text.str.replace_many(list(_PLAIN_FORMS), list(_PLAIN_FORMS.values()))
        text = text.str.strip_chars()
        text = text.set(is_missing(text), None)
        self.units = text.str.extract(f"({UNIT})")
        bare = text.str.replace(rf"^([(+-]?) *(?:{_CURRENCY}) *| *(?:{UNIT})([)-]?)$", "${1}${2}")
        bare = bare.str.replace(r"^\( *([^()]+?) *\)$|^([^-]+)-$", "-${1}${2}")
        # Accounting formats show zero as a currency sign and a dash.
        self.digits = bare.str.replace("^-$", "0")

    def unreadable(self, decimal: str) -> pl.Series:
        return ~self.digits.str.contains(_grammar(decimal)).fill_null(True)

    def no_number(self) -> pl.Series:
        return self.unreadable(".") & self.unreadable(",")

    def doubtful(self, is_localised: bool) -> pl.Series:
        """Which cells could have either decimal mark, as 1.234 and 1,234 could."""
        may_group = self.digits.str.contains(",") | (self.units != "%") | is_localised
        return (self.digits.str.contains(_EITHER) & may_group).fill_null(False)

    def unit(self) -> str | None:
        """The column's unit: "%" if most numbers have it, else `currency`; None if no number."""
        is_percent = self.units.filter(self.digits != "0").eq_missing("%")
        if is_percent.is_empty():
            return None
        # The first cell breaks a tie.
        return "%" if 2 * is_percent.sum() + is_percent[0] > len(is_percent) else self.currency()

    def currency(self) -> str:
        """The commonest currency, or "" if no cell has one."""
        counts = Counter(self.units.filter(self.units != "%"))
        return max(counts, key=counts.__getitem__, default="")

    def other_unit(self, unit: str | None) -> pl.Series:
        """Which cells are not in `unit`. A cell may leave out a currency, but not a percent."""
        other = self.units.ne_missing(unit or None) & (self.digits != "0")
        return (other & (self.units.is_not_null() | (unit == "%"))).fill_null(False)

    def decimal(self) -> str | None:
        """The decimal mark of the first cell that can be read in only one way."""
        not_point = self.unreadable(".")
        telling = not_point.filter(not_point != self.unreadable(","))
        return None if telling.is_empty() else "," if telling[0] else "."

    def values(self, decimal: str) -> pl.Series:
        groups = "[, ']" if decimal == "." else "[. ']"
        plain = self.digits.str.replace_all(groups, "").str.replace(",", ".", literal=True)
        values = plain.cast(pl.Float64, strict=False)
        return (values / 100).zip_with(self.units.eq_missing("%"), values)
