"""Which of a frame's columns a `TextGAM` reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import polars as pl

from lexigam import _native
from lexigam._columns import as_expression, as_strings, text_series
from lexigam.cells.notation import Notation, plain_notation
from lexigam.cells.reading import read_column
from lexigam.errors import InputError
from lexigam.gam.data.frames import (
    are_plain_numbers,
    as_series,
    column_names,
    get_columns,
    is_frame,
)
from lexigam.gam.data.offsets import total_offset
from lexigam.gam.data.rows import Inputs, Rows
from lexigam.gam.terms.kinds import Covariate, encode
from lexigam.protocol import Input, Role

BARE_TEXT = "text"


@dataclass(frozen=True)
class Layout:
    """The names that a model reads and how their strings are written, fixed when it is fitted."""

    texts: list[str]
    exposure: str | None
    offset: str | None
    weights: str | None
    is_multiplicative: bool
    notations: dict[str, str]

    def __post_init__(self) -> None:
        # Each once, as many columns share one and every prediction comes this way.
        for spelt in {repr(it): it for it in self.notations.values()}.values():
            Notation.parse(spelt)

    def with_plain_notations(self, table: dict[Any, Any], numbers: list[str]) -> Self:
        """A column that came as numbers or dates may come as strings later, but in no new unit."""
        names = filter(None, [*numbers, self.exposure, self.offset])
        plain = {it: plain_notation(as_series(f"column {it!r}", table[it]).dtype) for it in names}
        return replace(
            self, notations={name: it for name, it in plain.items() if it} | self.notations
        )

    def less(self, offset: Any, exposure: Any) -> Self:
        """The layout without the offset's or exposure's column, if the caller gave its values."""
        given = {"offset": offset, "exposure": exposure}
        gone: dict[str, Any] = {name: None for name, it in given.items() if it is not None}
        return replace(self, **gone) if gone else self

    def described(self, covariates: list[Input]) -> list[Input]:
        """All the columns that prediction reads, each once."""
        found = {it.name: it for it in [*(Input(name, "text") for name in self.texts), *covariates]}
        known: list[tuple[Role, str | None]] = [
            ("exposure", self.exposure),
            ("offset", self.offset),
        ]
        found |= {name: Input(name, role) for role, name in known if name}
        return [it._replace(notation=self.notations.get(name)) for name, it in found.items()]

    def table(self, X: Any, others: list[Any]) -> dict[Any, Any]:
        """The columns that every use reads, and those of `others` that are names.

        Strings that have a notation are read by it.
        """
        if isinstance(X, str):
            raise InputError(f"expected a frame or a list of texts; for one text, pass [{X!r}]")
        if self.texts and not is_frame(X):
            X = {self.texts[0]: text_series(X)}
        names = [*self.texts, self.exposure, self.offset, *others]
        lists = [name for name, it in self.notations.items() if it == "list"]
        table = get_columns(X, [name for name in names if isinstance(name, str)], lists)
        for name in filter(table.__contains__, self.notations):
            values = table[name]
            if name in lists:
                column = text_series(values)
            elif are_plain_numbers(values):
                continue
            else:
                column = as_series(f"column {name!r}", values)
            table[name] = read_column(column.alias(name), Notation.parse(self.notations[name]))
        return table

    def inputs(
        self,
        table: dict[Any, Any],
        covariates: list[Covariate],
        offset: Any = None,
        exposure: Any = None,
    ) -> Inputs:
        texts = [text_series(table[name]).alias(name) for name in self.texts]
        for column in texts:
            _native.check_text_lengths(column, 0)
        columns = [_column(it, table[it.name]) for it in covariates]
        offset, exposure = table.get(self.offset, offset), table.get(self.exposure, exposure)
        known = total_offset(
            len(next(iter(table.values()))), offset, exposure, self.is_multiplicative
        )
        return Inputs(texts, encode(covariates, columns, len(known)), known, columns)

    def rows(
        self, X: Any, covariates: list[Covariate], y: Any, offset: Any, exposure: Any, weights: Any
    ) -> Rows:
        """Read new rows with their outcomes. Values that the caller gives replace the column."""
        layout = self.less(offset, exposure)
        has_weights = self.weights is not None and is_frame(X) and self.weights in column_names(X)
        table = layout.table(
            X, [*(it.name for it in covariates), y, self.weights if has_weights else None]
        )
        return Rows(
            layout.inputs(table, covariates, offset, exposure),
            table[y] if isinstance(y, str) else y,
            table.get(self.weights) if weights is None else weights,
        )

    def expression(
        self,
        names: list[str],
        text: str | pl.Expr | None,
        dtype: Any,
        apply: Callable[[pl.DataFrame], Any],
    ) -> pl.Expr:
        """Applies a model to the columns `names`, with any `text` in place of the first."""
        columns = [as_expression(name) for name in names]
        if text is not None:
            if len(self.texts) != 1:
                raise InputError(
                    f"a model of {len(self.texts)} text columns reads its columns by name; call "
                    "predict()"
                )
            is_list = self.notations.get(names[0]) == "list"
            columns[0] = cast(pl.Expr, (as_expression if is_list else as_strings)(text))
            columns[0] = columns[0].alias(names[0])

        def run(rows: pl.Series) -> pl.Series:
            return pl.Series(apply(rows.struct.unnest()), dtype=dtype)

        return pl.struct(columns).map_batches(run, dtype, is_elementwise=True)


def _column(term: Covariate, values: Any) -> pl.Series | list[Any]:
    return values if term.takes_as_list(values) else as_series(f"column {term.name!r}", values)
