"""How a column is written, and the short string by which a model remembers it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

import polars as pl

from lexigam.cells.dates import DATE, TIME, UNORDERED, orders_shown
from lexigam.cells.numbers import Cells, is_unit
from lexigam.errors import InputError
from lexigam.protocol import Input

Kind: TypeAlias = Literal["number", "date", "time", "list"]

_ORDERS = ("dmy", "mdy", "ymd")
_LENIENT = " or missing"
_NUMBER = r"([^\s\d]*) ?0(?:([.,])0+)? ?([^\s\d]*)"


@dataclass
class Notation:
    """How a column writes its values, as far as its cells or a model's training have shown it.

    Attributes:
        kind: `None` leaves it to the column's role and its cells.
        unit: A currency, "%", or "" for neither.
        is_doubtful: Whether it has a number that could have either decimal mark.
        is_lenient: Whether a cell that is written otherwise is missing, and not a fault.
        trained_on: The string that a model remembers it by.
    """

    decimal: str | None = None
    date_orders: set[str] = field(default_factory=set)
    unit: str | None = None
    is_doubtful: bool = False
    kind: Kind | None = None
    is_lenient: bool = False
    trained_on: str | None = None

    @classmethod
    def parse(cls, spelt: object) -> Self:
        """Read a notation from its string, such as "0,0 €" or "dmy"."""
        form = spelt.removesuffix(_LENIENT) if isinstance(spelt, str) else ""
        self = cls(is_lenient=form != spelt, trained_on=form)
        if form in _ORDERS:
            self.kind, self.date_orders = "date", {form}
        elif form in ("date", "time", "list"):
            self.kind = form  # type: ignore[assignment]
        elif (parts := re.fullmatch(_NUMBER, form)) and is_unit(unit := parts[1] + parts[3]):
            self.kind, self.decimal, self.unit = "number", parts[2], unit
        else:
            raise InputError(
                f"notations: {spelt!r} is none; write a number's form, such as '0.0', '0,0 €' or "
                "'0%', or one of 'dmy', 'mdy', 'ymd', 'date', 'time' and 'list'"
            )
        return self

    def __str__(self) -> str:
        if self.kind == "number":
            digits = f"0{self.decimal}0" if self.decimal else "0"
            form = f"{digits} {self.unit or ''}".replace(" %", "%").strip()
        else:
            form = (self.kind == "date" and self.date_order) or str(self.kind)
        return form + _LENIENT * self.is_lenient

    @property
    def date_order(self) -> str | None:
        return min(self.date_orders) if len(self.date_orders) == 1 else None

    def fresh(self, decimal: str | None = None, date_order: str | None = None) -> Self:
        """A notation of the same kind for a new table, which knows only what the options say."""
        orders = {date_order} if date_order else set()
        return type(self)(decimal, orders, kind=self.kind, is_lenient=self.is_lenient)

    def learn(self, text: pl.Series, is_localised: bool) -> bool:
        """Takes in the column's next cells, and returns whether it needs no more."""
        if (kind := self.kind or kind_written(text)) in ("time", "list"):
            return True
        if kind == "date":
            self.date_orders = self.date_orders or orders_shown(text)
            return bool(self.date_orders) or not text.str.contains(UNORDERED).any()
        if self.unit is None:
            self.unit = Cells(text.drop_nulls().head(1000)).unit()
        if self.decimal is None and text.str.contains("[.,]").any():
            cells = Cells(text)
            self.decimal = cells.decimal()
            self.is_doubtful |= cells.doubtful(is_localised).any()
        return self.decimal is not None and self.unit is not None

    def fall_back_on(self, remembered: "Notation") -> None:
        """Settle what the cells leave in doubt as training did, and require training's unit."""
        self.decimal = self.decimal or remembered.decimal
        if self.date_order is None:
            self.date_orders = remembered.date_orders or self.date_orders
        # A currency may follow plain numbers, as it leaves their size alone.
        if remembered.trained_on is not None and (remembered.unit or self.unit == "%"):
            self.unit, self.trained_on = remembered.unit, remembered.trained_on


def remembered(inputs: Iterable[Input]) -> dict[str, Notation]:
    return {it.name: Notation.parse(it.notation) for it in inputs if it.notation}


def settle_decimals(notations: Iterable[Notation], others: Iterable[pl.Series]) -> None:
    """Where a column's decimal mark is in doubt, use the one that the other columns agree on."""
    if doubtful := [it for it in notations if it.is_doubtful and not it.decimal]:
        cells = (Cells(column.head(1000)) for column in others if column.dtype == pl.String)
        marks = {it.decimal() for it in cells if not it.no_number().any()} - {None}
        for notation in doubtful if len(marks) == 1 else []:
            (notation.decimal,) = marks


def kind_written(text: pl.Series) -> Kind:
    """Whether most cells with a digit are dates, times or numbers. Missing cells have no say."""
    return "date" if is_mostly(text, DATE) else "time" if is_mostly(text, TIME) else "number"


def is_mostly(text: pl.Series, pattern: str) -> bool:
    if not (matches := text.str.contains(pattern)).any():
        return False
    return matches.sum() > (text.str.contains(r"\d") & ~matches).sum()


def plain_notation(dtype: pl.DataType) -> str | None:
    """How a column of this type is written as text, if it has no notation of its own."""
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype == pl.Time:
        return "time"
    return "0" if dtype.is_numeric() or dtype == pl.Boolean else None
