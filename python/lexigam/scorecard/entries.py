"""The kinds of entry. Each owns its test of a row, the same test in SQL, and its description."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from lexigam.scorecard.columns import Column, FactorColumn, NumberColumn, WordsColumn
from lexigam.scorecard.dialects import SqlDialect, number


@dataclass(frozen=True)
class Entry(ABC):
    """A condition on one column. `source` is that column's index."""

    source: int
    kind: ClassVar[str]

    @abstractmethod
    def holds(self, values: pl.Expr) -> pl.Expr:
        """Whether the entry applies to each row of its column. Null counts as false."""

    @abstractmethod
    def sql(self, column: Column, values: str, dialect: SqlDialect) -> str: ...

    @abstractmethod
    def describe(self, column: Column) -> dict[str, Any]:
        """The entry's cells in the scorecard's table."""

    @abstractmethod
    def suits(self, column: Column) -> bool:
        """Whether this can be the column that the entry was saved with."""


@dataclass(frozen=True)
class Words(Entry):
    """A word or phrase. `needle` has a space on each side, unless its script uses none."""

    needle: str
    kind = "words"

    def holds(self, values: pl.Expr) -> pl.Expr:
        return values.str.contains(self.needle, literal=True)

    def sql(self, column: Column, values: str, dialect: SqlDialect) -> str:
        return f"strpos({values}, {dialect.string(self.needle)}) > 0"

    def describe(self, column: Column) -> dict[str, Any]:
        words = self.needle.strip(" ")
        kind = "characters" if words == self.needle else "phrase" if " " in words else "word"
        return {"kind": kind, "entry": words}

    def suits(self, column: Column) -> bool:
        return isinstance(column, WordsColumn) and bool(self.needle.strip(" "))


@dataclass(frozen=True)
class Band(Entry):
    """A number from `lower` up to but not including `upper`. One of the two may be open."""

    lower: float | None
    upper: float | None
    kind = "band"

    def holds(self, values: pl.Expr) -> pl.Expr:
        if self.lower is None:
            return values < self.upper
        return (
            values >= self.lower
            if self.upper is None
            else values.is_between(self.lower, self.upper, "left")
        )

    def sql(self, column: Column, values: str, dialect: SqlDialect) -> str:
        limits = ((">=", self.lower), ("<", self.upper))
        return " AND ".join(
            f"{values} {sign} {number(it)}" for sign, it in limits if it is not None
        )

    def describe(self, column: Column) -> dict[str, Any]:
        assert isinstance(column, NumberColumn)
        limits = (("from", self.lower), ("under", self.upper))
        label = " to ".join(f"{word} {column.spell(it)}" for word, it in limits if it is not None)
        if column.unit == "boolean":
            label = "false" if self.lower is None else "true"
        return {"kind": self.kind, "entry": label, "lower": self.lower, "upper": self.upper}

    def suits(self, column: Column) -> bool:
        limits = [it for it in (self.lower, self.upper) if it is not None]
        return isinstance(column, NumberColumn) and bool(limits) and limits == sorted(set(limits))


@dataclass(frozen=True)
class Level(Entry):
    level: str
    kind = "level"

    def holds(self, values: pl.Expr) -> pl.Expr:
        return values == self.level

    def sql(self, column: Column, values: str, dialect: SqlDialect) -> str:
        assert isinstance(column, FactorColumn)
        return dialect.is_in(values, column.rule.forms(self.level))

    def describe(self, column: Column) -> dict[str, Any]:
        return {"kind": self.kind, "entry": self.level}

    def suits(self, column: Column) -> bool:
        return isinstance(column, FactorColumn) and self.level in column.levels


@dataclass(frozen=True)
class Missing(Entry):
    """A covariate that is null or NaN."""

    kind = "missing"

    def holds(self, values: pl.Expr) -> pl.Expr:
        return values.is_null()

    def sql(self, column: Column, values: str, dialect: SqlDialect) -> str:
        return f"{values} IS NULL"

    def describe(self, column: Column) -> dict[str, Any]:
        return {"kind": self.kind, "entry": "(missing)"}

    def suits(self, column: Column) -> bool:
        return not isinstance(column, WordsColumn)
