"""All that a scorecard holds, and the sum that it stands for."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from lexigam._annotations import check_fields
from lexigam._arrays import Floats
from lexigam._checks import require
from lexigam.gam.data.families import Family, named_family
from lexigam.gam.data.outcome import LogAmount, Outcome, TwoClasses
from lexigam.gam.terms.layout import Layout
from lexigam.scorecard.columns import Column, FactorColumn, NumberColumn, WordsColumn
from lexigam.scorecard.entries import Band, Entry, Level, Missing, Words
from lexigam.scorecard.matching import points_held

_COLUMNS = {kind.kind: kind for kind in (WordsColumn, NumberColumn, FactorColumn)}
_ENTRIES = {kind.kind: kind for kind in (Words, Band, Level, Missing)}
_CELLS = pl.Schema(
    dict.fromkeys(("column", "kind", "entry"), pl.String())
    | {"lower": pl.Float64(), "upper": pl.Float64(), "rows": pl.Int64(), "points": pl.Float64()}
)


@dataclass(frozen=True)
class ScoredEntry:
    """An entry with its points, and the number of training rows that it held for."""

    entry: Entry
    points: float
    rows: int


@dataclass(frozen=True)
class Comparison:
    """Mean deviances on held-out rows: of the scorecard, of the mean and of the full model."""

    cv_error: float
    null_error: float
    model_cv_error: float | None


@dataclass(frozen=True)
class Card:
    """A row's total is the base, the loading and its entries' points, up to the ceiling.

    Attributes:
        classes: The two labels. Points are log odds of the second.
        loading: Turns a typical amount into a mean one, if the model is of the amount's log.
        constant: The linear predictor of the mean alone.
    """

    layout: Layout
    columns: list[Column]
    family: Family
    classes: list[Any] | None
    lines: list[ScoredEntry]
    base: float
    loading: float | None
    ceiling: float | None
    constant: float

    @property
    def outcome(self) -> Outcome:
        if self.classes is not None:
            return TwoClasses(self.classes)
        return Outcome() if self.loading is None else LogAmount(None, math.exp(self.loading))

    def totals(self, values: list[pl.Series]) -> Floats:
        """Each row's sum of points. `values` are the `columns` as they were read."""
        totals = np.full(len(values[0]), self.base + (self.loading or 0), float)
        needles, others = defaultdict[int, dict[str, float]](dict), []
        for line in self.lines:
            if isinstance(entry := line.entry, Words):
                needles[entry.source][entry.needle] = line.points
            else:
                others.append(line)
        frame = pl.DataFrame({str(at): it for at, it in enumerate(values)})
        tests = (it.entry.holds(pl.nth(it.entry.source)) for it in others)
        held = frame.select(it.fill_null(False).alias(str(at)) for at, it in enumerate(tests))
        for line, holds in zip(others, held, strict=True):
            totals += line.points * holds.to_numpy()
        for source, points in needles.items():
            totals += points_held(values[source], points)
        return totals if self.ceiling is None else np.minimum(totals, self.ceiling)

    def eta(self, values: list[pl.Series], offset: Floats) -> Floats:
        """The linear predictors: the totals with the offset, and without the loading."""
        return (self.totals(values) - (self.loading or 0) + offset)[np.newaxis]

    def table(self) -> pl.DataFrame:
        def fixed(kind: str, entry: str, points: float | None) -> list[dict[str, Any]]:
            return [] if points is None else [{"kind": kind, "entry": entry, "points": points}]

        rows = fixed("base", "(every row)", self.base)
        rows += fixed("loading", "(every row)", self.loading)
        for line in self.lines:
            column = self.columns[line.entry.source]
            cells = {"column": column.name, "rows": line.rows, "points": line.points}
            rows.append(cells | line.entry.describe(column))
        table = pl.DataFrame(rows + fixed("ceiling", "(highest total)", self.ceiling), _CELLS)
        if self.layout.is_multiplicative or self.classes is not None:
            return table.with_columns(factor=pl.col("points").exp())
        return table

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "layout": vars(self.layout),
            "columns": [asdict(it) | {"kind": it.kind} for it in self.columns],
            "family": self.family.to_json(),
            "lines": [
                vars(it) | {"entry": vars(it.entry) | {"kind": it.entry.kind}} for it in self.lines
            ],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "layout": Layout(**saved["layout"]),
            "columns": [_of_kind(_COLUMNS, **it) for it in saved["columns"]],
            "family": named_family(**saved["family"]),
            "lines": [
                ScoredEntry(**it | {"entry": _of_kind(_ENTRIES, **it["entry"])})
                for it in saved["lines"]
            ],
        }
        return cls(**saved | parts)

    def check(self) -> None:
        """Refuse a damaged file when it is opened, so that no prediction meets the damage."""
        check_fields(self)
        columns, classes, is_logged = self.columns, self.classes, self.loading is not None
        texts = [it for it in columns if isinstance(it, WordsColumn)]
        require("columns", columns and columns[: len(texts)] == texts)
        require("columns", [it.name for it in texts] == self.layout.texts)
        require(
            "foldings", all(len(a) == 1 <= len(b) for it in texts for a, b in it.foldings.items())
        )
        require("foldings", all(it.foldings for it in texts))
        for line in self.lines:
            source = line.entry.source
            require("entries", 0 <= source < len(columns) and line.entry.suits(columns[source]))
            require("entries", 0 <= line.rows < 2**63)
        require(
            "families", self.family.native and (not is_logged or self.family.link == "identity")
        )
        require(
            "links", self.layout.is_multiplicative == self.outcome.is_multiplicative(self.family)
        )
        require("links", self.layout.is_multiplicative == (self.ceiling is not None))
        require("links", self.layout.is_multiplicative or self.layout.exposure is None)
        require("classes", (classes is not None) == (self.family.link == "logit"))
        if classes is not None:
            first, second = classes
            require("classes", type(first) is type(second) in (str, int, float, bool))
            require("classes", first != second)
        require("amounts", self.outcome.amount_factor > 0)
        require("points", self.table()["points"].is_finite().all())


def _of_kind(kinds: dict[str, Any], kind: str, **fields: Any) -> Any:
    return kinds[kind](**fields)
