"""The columns that a scorecard reads. Each kind is read alike here and in SQL."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, ClassVar, Literal, cast

import polars as pl

from lexigam._columns import TEXT_TYPES, as_strings, text_series
from lexigam._spelling import plain_spelling, spelling_pattern
from lexigam._warn import warn
from lexigam.gam.data.frames import as_levels, as_series, distinct_levels
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.numbers import Number
from lexigam.protocol import Input
from lexigam.scorecard.dialects import Dialect, identifier
from lexigam.scorecard.matching import MARKUP, normalised, separator_pattern


@dataclass(frozen=True)
class TextColumn:
    """`foldings` is saved, as a later Unicode may give a letter another capital."""

    name: str
    foldings: dict[str, str]
    drops_html: bool = False
    kind: ClassVar[str] = "text"

    @property
    def input(self) -> Input:
        return Input(self.name, "text")

    def read(self, values: Any) -> pl.Series:
        texts = cast(pl.Series, as_strings(text_series(values))).to_frame("text")
        text = pl.col("text")
        for pattern, plain in MARKUP * self.drops_html:
            text = text.str.replace_all(pattern, plain)
        return texts.select(normalised(text, self.foldings)).to_series()

    def sql(self, dialect: Dialect) -> str:
        text, quoted = f"coalesce({_as_text(self.name)}, '')", dialect.string
        for pattern, plain in MARKUP * self.drops_html:
            text = f"regexp_replace({text},\n      {quoted(pattern)}, {quoted(plain)}, 'g')"
        singles = {it: small for it, small in self.foldings.items() if len(small) == 1}
        folded = (
            f"translate({text}, {quoted(''.join(singles))}, {quoted(''.join(singles.values()))})"
        )
        for ligature in sorted(self.foldings.keys() - singles):
            folded = f"replace({folded}, {quoted(ligature)}, {quoted(self.foldings[ligature])})"
        separator = dialect.string(separator_pattern(dialect.code_points))
        return f"regexp_replace(' ' || {folded} || ' ',\n      {separator}, ' ', 'g')"


@dataclass(frozen=True)
class NumberColumn:
    """Dates (since 1970) and durations count in days."""

    name: str
    unit: Literal["number", "boolean", "date", "duration"]
    kind: ClassVar[str] = "number"

    @property
    def input(self) -> Input:
        return Input(self.name, "date" if self.unit == "date" else "number")

    def read(self, values: Any) -> pl.Series:
        column = as_series(f"column {self.name!r}", values)
        numbers = Number(self.name, 0, self.unit == "date").encode(column)
        return pl.Series(numbers, nan_to_null=True)

    def sql(self, dialect: Dialect) -> str:
        column = identifier(self.name)
        if self.unit == "boolean":
            return f"CAST({column} AS integer)"
        if self.unit == "number":
            return f"nullif(CAST({column} AS double precision), CAST('NaN' AS double precision))"
        return f"CAST(extract(epoch FROM {column}) AS double precision) / 86400"

    def spell(self, value: float) -> str:
        if self.unit == "date":
            return str(date(1970, 1, 1) + timedelta(value))
        return repr(value).removesuffix(".0") + " days" * (self.unit == "duration")


@dataclass(frozen=True)
class FactorColumn:
    """A level matches as in a GAM.

    Attributes:
        is_text: Otherwise the levels are numbers, dates or truth values.
    """

    name: str
    levels: list[str]
    is_text: bool
    kind: ClassVar[str] = "factor"

    @property
    def input(self) -> Input:
        return Input(self.name, "category", self.levels)

    def read(self, values: Any) -> pl.Series:
        names = as_levels(as_series(f"column {self.name!r}", values), self.levels)
        if len(unseen := names.filter(~names.is_in(self.levels))):
            warn(
                f"column {self.name!r} has levels unseen in training, such as {unseen[0]!r}, in "
                f"{len(unseen):,} of {len(names):,} rows; they get no points",
                stacklevel=2,
            )
        return names

    def sql(self, dialect: Dialect) -> str:
        """A quoted level takes the type of such a column, so 2.0 matches '2'."""
        if self.is_text:
            return _as_text(self.name)
        column = identifier(self.name)
        return f"CASE WHEN CAST({column} AS text) NOT IN ('NaN', 'nan', '-nan') THEN {column} END"

    def other_spellings(self, level: str) -> str | None:
        """A regular expression for the values that match it, if any but itself can."""
        alike = [it for it in self.levels if plain_spelling(it) == plain_spelling(level)]
        return spelling_pattern(level) if self.is_text and len(alike) == 1 else None


Column = TextColumn | NumberColumn | FactorColumn


def covariate_column(term: Covariate, values: Any) -> Column:
    """The column for a model's covariate, from its values in the training rows."""
    column = as_series(f"column {term.name!r}", values)
    dtype = column.dtype
    if term.has_levels:
        # A rare level of a large factor may be a person, and would earn no entry.
        levels = distinct_levels(column)
        levels = (
            levels.filter(levels.is_in(term.input.levels))
            if isinstance(term, LargeFactor)
            else levels
        )
        is_text = dtype in TEXT_TYPES
        return FactorColumn(term.name, levels.to_list(), is_text)
    if dtype in (pl.Date, pl.Datetime):
        return NumberColumn(term.name, "date")
    if dtype.is_temporal():
        return NumberColumn(term.name, "duration")
    return NumberColumn(term.name, "boolean" if dtype == pl.Boolean else "number")


def read_columns(columns: list[Column], table: dict[str, Any]) -> list[pl.Series]:
    return [column.read(table[column.name]) for column in columns]


def _as_text(name: str) -> str:
    """Compared byte by byte, whatever the column's own collation."""
    return f'CAST({identifier(name)} AS text) COLLATE "C"'
