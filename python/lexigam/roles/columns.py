"""What a column is, from its name and its values. No reason quotes a value, as models keep them."""

import re
from typing import NamedTuple

import polars as pl

from lexigam._columns import TEXT_TYPES
from lexigam.cells.notation import Notation, kind_written
from lexigam.cells.numbers import has_codes, is_missing
from lexigam.cells.reading import invalid_cells
from lexigam.gam.data.frames import is_numeric
from lexigam.gam.terms.kinds import MOST_SMALL_LEVELS
from lexigam.gam.terms.term import FEWEST_MISSING

LEFT_OUT = "left out"
FEW = 0.1
"""The share of a column's cells that may be written otherwise than the rest."""

_WORDS_OF_A_TEXT = 5
_LONGEST_VALUE = 40
_CODE_NAMES = ("id", "code", "zip", "zipcode", "postcode")
_SERIAL_NAMES = ("no", "nr", "num", "number", "key", "index", "row")
# Not the tokenizer's words, of which a URL or a UUID has many. Where a script has no spaces, a
# word is about two characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_PART = rf"[^\s,;|{_UNSPACED}]"
_WORD = rf"[{_UNSPACED}]{{1,2}}|{_PART}*[\p{{L}}&&{_PART}]{_PART}*"


class Finding(NamedTuple):
    """A column's role, and the reason for it that `roles_` shows."""

    role: str
    reason: str


def _sample(column: pl.Series, rows: int) -> pl.Series:
    """A fixed random sample. The first rows would not do, as the column may be sorted."""
    return column if len(column) <= rows else column.sample(rows, seed=0)


def notation_of(column: pl.Series) -> Notation | None:
    """The kind of value that a column's strings stand for, if they are not just strings.

    It is lenient if a few cells are of another kind. Reading the column shows the rest of it.
    """
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner in TEXT_TYPES:
        return Notation(kind="list")
    if column.dtype != pl.String:
        return None
    some = _sample(column.drop_nulls(), 1000)
    short = some.filter(some.str.len_bytes() <= _LONGEST_VALUE)
    if 2 * len(short) <= len(some) or not short.str.contains("[0-9]").any():
        return None
    notation = Notation(kind=kind_written(short))
    if notation.kind == "number" and _last_word(column.name) in _CODE_NAMES:
        return None
    # The sample spares most columns a reading of all their cells.
    if not all(_are_of_kind(cells, notation) for cells in (some, column)):
        return None
    if (is_invalid := invalid_cells(column, notation)).any():
        # Many cells in another unit are no typing errors, and reading them says so.
        in_other_units = is_invalid & ~invalid_cells(column, notation, any_unit=True)
        notation.is_lenient = share(in_other_units, column) < FEW
    return notation


def _are_of_kind(cells: pl.Series, notation: Notation) -> bool:
    """Whether the cells are numbers or dates, but for a few typing errors.

    A stray word among many numbers is an error. Among few, as in 1, 2 and 3+, it is a level.
    """
    distinct = cells.unique()
    is_invalid = invalid_cells(distinct, notation, any_unit=True)
    if notation.kind == "number":
        return share(is_invalid, distinct) < FEW and not has_codes(distinct)
    in_rows = cells.is_in(distinct.filter(is_invalid).implode())
    return min(share(is_invalid, distinct), share(in_rows, cells)) < FEW


def share(is_chosen: pl.Series, cells: pl.Series) -> float:
    """The chosen cells as a share of those that are not missing, or 1 if all are missing."""
    count = (~is_missing(cells)).arg_true().len()
    return is_chosen.arg_true().len() / count if count else 1.0


def role_of(column: pl.Series, *, is_text: bool = False) -> Finding:
    """The role of a column whose numbers, dates and lists have been read."""
    is_strings = column.dtype in TEXT_TYPES
    if not (is_strings or is_numeric(column)):
        return Finding(LEFT_OUT, f"no model reads a column of type {column.dtype.base_type()}")
    values = column.drop_nulls()
    if is_strings:
        values = values.cast(pl.String)
        values = values.filter(values.str.strip_chars() != "")
    if values.is_empty():
        return Finding(LEFT_OUT, "it is empty")
    counts = values.alias("value").value_counts()["count"]
    if len(counts) == 1:
        if len(column) - len(values) < FEWEST_MISSING:
            return Finding(LEFT_OUT, "it is constant")
        return Finding("factor", "it has one value, or is missing")
    if is_text and _sample(values, 200).str.contains(_WORD).any():
        return Finding("text", "it holds lists of strings")
    if is_strings:
        return _of_labels(values, counts)
    if values.dtype.is_numeric() and (values == values.floor()).all():
        if _last_word(column.name) in _CODE_NAMES:
            return _of_labels(values.cast(pl.String), counts)
        numbers = values.cast(pl.Float64)
        # Some rows may have been taken out since, as for a test set.
        is_dense = (numbers - numbers.min()).lt(2 * len(values)).all()
        if len(counts) == len(values) and (is_dense or _last_word(column.name) in _SERIAL_NAMES):
            return Finding(LEFT_OUT, "it numbers the rows")
    return role_by_type(column)


def role_by_type(column: pl.Series) -> Finding:
    if column.dtype in (pl.Date, pl.Datetime):
        return Finding("date", "it holds dates")
    if not is_numeric(column):
        return Finding("factor", f"it has {column.drop_nulls().n_unique():,} distinct values")
    held = {pl.Time: "times of day", pl.Duration: "durations", pl.Boolean: "true or false"}
    return Finding("number", f"it holds {held.get(column.dtype.base_type(), 'numbers')}")


def _of_labels(values: pl.Series, counts: pl.Series) -> Finding:
    levels = f"it has {len(counts):,} distinct values"
    recurs = _half_recur(counts)
    if recurs and len(counts) <= MOST_SMALL_LEVELS:
        return Finding("factor", levels)
    length = _sample(values, 200).str.count_matches(_WORD).mean()
    if isinstance(length, float) and length >= _WORDS_OF_A_TEXT:
        return Finding("text", f"it has about {length:.0f} words a row")
    if recurs:
        return Finding("factor", f"{levels}, which recur")
    words = _sample(values, 5000).str.to_lowercase().str.extract_all(_WORD).list.unique()
    if _half_recur(words.explode(empty_as_null=False).unique_counts()):
        return Finding("text", "its values are short and rarely recur, but their words do")
    return Finding(LEFT_OUT, "it is an identifier: neither its values nor their words recur")


def _last_word(name: str) -> str:
    """The last word of a name, which is "id" for `claim_id`, `Claim ID` and `claimId`."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    return words[-1].lower() if words else ""


def _half_recur(counts: pl.Series) -> bool:
    return 0 < counts.sum() <= 2 * counts.filter(counts > 1).sum()
