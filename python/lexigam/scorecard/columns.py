"""The columns that a scorecard reads. Each kind is read alike here and in SQL."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, ClassVar, Literal, cast

import polars as pl

from lexigam._columns import TEXT_TYPES, as_strings, text_series
from lexigam._warn import warn
from lexigam.gam.data.frames import as_levels, as_series, distinct_levels, level_names
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import MISSING
from lexigam.protocol import Input
from lexigam.scorecard.dialects import SqlDialect, as_text, identifier
from lexigam.scorecard.levels import LevelRule
from lexigam.scorecard.matching import BRACED, normalised, rewrites, separator_pattern


@dataclass(frozen=True)
class WordsColumn:
    """A text, as its words in small letters.

    Attributes:
        foldings: Saved, as a later Unicode may give a letter another capital.
        drops_html, ends_sentences: False in older files.
    """

    name: str
    foldings: dict[str, str]
    drops_html: bool = False
    ends_sentences: bool = False
    kind: ClassVar[str] = "text"

    @property
    def input(self) -> Input:
        return Input(self.name, "text")

    def read(self, values: Any) -> pl.Series:
        texts = cast(pl.Series, as_strings(text_series(values))).to_frame("text")
        text = pl.col("text")
        for pattern, plain in rewrites(self.drops_html, self.ends_sentences, BRACED):
            text = text.str.replace_all(pattern, plain)
        return texts.select(normalised(text, self.foldings, self.ends_sentences)).to_series()

    def sql(self, dialect: SqlDialect, is_list: bool = False) -> str:
        """SQL that normalises the text as `read` does. Each item of a list is a sentence."""
        column = identifier(self.name)
        column = f"array_to_string({column}, '; ')" if is_list else column
        text = f"coalesce({as_text(column)}, '')"
        steps = rewrites(self.drops_html, self.ends_sentences, dialect.code_points)
        folded = dialect.translated(dialect.rewritten(text, steps), self.foldings)
        separator = separator_pattern(self.ends_sentences, dialect.code_points)
        return dialect.rewritten(f"' ' || {folded} || ' '", [(separator, " ")])


@dataclass(frozen=True)
class NumberColumn:
    """A number. Dates count in days since 1970, and durations in days."""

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

    def sql(self, dialect: SqlDialect) -> str:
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
    """A factor, as the level that each value is.

    Attributes:
        is_text: Otherwise the levels are numbers, dates or truth values.
        is_partial: Whether only the common levels of a large factor are listed.
        matches_as_gam: Whether `read` has a GAM's rule, as in older files. SQL cannot state it.
    """

    name: str
    levels: list[str]
    is_text: bool
    is_partial: bool = False
    matches_as_gam: bool = False
    kind: ClassVar[str] = "factor"

    @property
    def input(self) -> Input:
        return Input(self.name, "category", self.levels)

    def read(self, values: Any) -> pl.Series:
        column = as_series(f"column {self.name!r}", values)
        if self.matches_as_gam:
            names = as_levels(column, self.levels)
        else:
            names = level_names(column)
            found = {it: self.rule.level(it) for it in names.drop_nulls().unique()}
            if respelt := {it: level for it, level in found.items() if level != it}:
                names = names.replace(respelt)
        if not self.is_partial and len(unseen := names.filter(~names.is_in(self.levels))):
            warn(
                f"column {self.name!r} has levels unseen in training, such as {unseen[0]!r}, in "
                f"{len(unseen):,} of {len(names):,} rows; they get no points",
                stacklevel=2,
            )
        return names

    def sql(self, dialect: SqlDialect) -> str:
        return self.rule.column_sql(self.name, dialect)

    @cached_property
    def rule(self) -> LevelRule:
        return LevelRule(self.levels, self.is_text)


Column = WordsColumn | NumberColumn | FactorColumn


def covariate_column(term: Covariate, values: Any) -> Column:
    """The column for a model's covariate, from its values in the training rows."""
    column = as_series(f"column {term.name!r}", values)
    dtype = column.dtype
    if isinstance(term, LargeFactor):
        # A rare level may be a person, and would earn no entry.
        return FactorColumn(
            term.name, sorted(set(term.levels) - {MISSING}), dtype in TEXT_TYPES, True
        )
    if term.has_levels:
        return FactorColumn(term.name, distinct_levels(column).to_list(), dtype in TEXT_TYPES)
    if dtype in (pl.Date, pl.Datetime):
        return NumberColumn(term.name, "date")
    if dtype.is_temporal():
        return NumberColumn(term.name, "duration")
    return NumberColumn(term.name, "boolean" if dtype == pl.Boolean else "number")


def read_columns(columns: list[Column], table: dict[str, Any]) -> list[pl.Series]:
    return [column.read(table[column.name]) for column in columns]
