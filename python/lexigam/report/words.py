"""What words do to a prediction, and which of those effects are findings."""

from typing import Any, NamedTuple

import polars as pl

from lexigam.gam.model.fitted import Fitted
from lexigam.report.numbers import direction

_IS_FINDING = pl.col("is_clear") | (pl.col("lower").is_null() & (pl.col("effect") != 0))
"""Without folds nothing was tested. Every effect is then listed, with a caution."""


class WordEffect(NamedTuple):
    """A row of `word_effects_`. A model that was fitted without folds has no bands."""

    word: str
    texts: int
    effect: float
    lower: float | None
    upper: float | None
    is_finding: bool

    @property
    def direction(self) -> str:
        return direction(self.effect)

    @property
    def band(self) -> tuple[float, float]:
        if self.lower is None or self.upper is None:
            return self.effect, self.effect
        return self.lower, self.upper


class WordList:
    """One component's words, most important first."""

    def __init__(self, table: pl.DataFrame) -> None:
        self._table = table.select(*WordEffect._fields[:-1], is_finding=_IS_FINDING)
        self._findings = self._table.filter("is_finding")
        self.n_findings = len(self._findings)
        self.n_unclear = len(table) - self.n_findings

    def findings(self, most: int) -> list[WordEffect]:
        """The leading clear words."""
        return _effects(self._findings.head(most))

    def pushing(self, way: str, most: int, prefix: str = "") -> list[WordEffect]:
        """The findings that push predictions "up", or "down". `prefix` tells their column."""
        wanted = (pl.col("effect") > 0) == (way == "up"), pl.col("word").str.starts_with(prefix)
        return _effects(self._findings.filter(*wanted).head(most))

    def finding(self, *names: str) -> WordEffect | None:
        """The clear word that goes by one of these names, if there is one."""
        return next(iter(_effects(self._findings.filter(pl.col("word").is_in(names)))), None)

    def around(self, name: str) -> list[WordEffect]:
        """A listed word or phrase, and then its negation and the phrases that hold it."""
        column, colon, word = name.rpartition(": ")
        names = pl.col("word")
        spaced = " " + names.str.strip_prefix(column + colon) + " "
        holds = names.str.starts_with(column + colon) & spaced.str.contains(
            f" {word} ", literal=True
        )
        itself = _effects(self._table.filter(names == name))
        return itself and itself + _effects(self._table.filter(holds, names != name))


def word_lists(fitted: Fitted) -> list[WordList]:
    """The words of each component. A model without text has none, nor has a file of format 1."""
    table = fitted.word_effects
    if table is None or fitted.candidates.vectors is None:
        return []
    if not fitted.outcome.has_component_per_class:
        return [WordList(table)]
    parts: dict[Any, pl.DataFrame] = table.partition_by("class", as_dict=True)
    return [WordList(parts.get((it,), table.clear())) for it in fitted.outcome.component_classes()]


def all_words(fitted: Fitted) -> WordList | None:
    """The words of all components in one list. With several classes, each word names its class."""
    if (table := fitted.word_effects) is None:
        return None
    if fitted.outcome.has_component_per_class:
        table = table.with_columns(word=pl.format("{} → {}", "word", "class"))
    return WordList(table)


def listed_words(fitted: Fitted) -> list[str]:
    table = fitted.word_effects
    return [] if table is None else table["word"].unique(maintain_order=True).to_list()


def has_bands(fitted: Fitted) -> bool:
    return fitted.word_effects is not None and fitted.word_effects["lower"].count() > 0


def _effects(table: pl.DataFrame) -> list[WordEffect]:
    return [WordEffect(*row) for row in table.iter_rows()]
