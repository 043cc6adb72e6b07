"""Which of a frame's columns a `TextGAM` reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import polars as pl

from lexigam import _native
from lexigam._columns import as_expression, as_strings, text_series
from lexigam.errors import InputError
from lexigam.gam.data.frames import as_series, column_names, get_columns, is_frame
from lexigam.gam.data.offsets import total_offset
from lexigam.gam.data.rows import Inputs
from lexigam.gam.terms.kinds import Covariate, encode
from lexigam.protocol import Input, Role

BARE_TEXT = "text"


@dataclass(frozen=True)
class Layout:
    """The names that a model reads, fixed when it is fitted."""

    texts: list[str]
    exposure: str | None
    offset: str | None
    weights: str | None
    is_multiplicative: bool

    def less(self, offset: Any, exposure: Any) -> Self:
        """Without the columns whose values the caller has given."""
        given = {"offset": offset, "exposure": exposure}
        return replace(self, **{name: None for name, it in given.items() if it is not None})  # type: ignore[arg-type]

    def described(self, covariates: list[Input]) -> list[Input]:
        """All the columns that prediction reads, each once."""
        found = {it.name: it for it in [*(Input(name, "text") for name in self.texts), *covariates]}
        known: list[tuple[Role, str | None]] = [
            ("exposure", self.exposure),
            ("offset", self.offset),
        ]
        return list((found | {name: Input(name, role) for role, name in known if name}).values())

    def table(self, X: Any, others: list[Any]) -> dict[Any, Any]:
        """The columns that every use reads, and those of `others` that are names."""
        if isinstance(X, str):
            raise InputError(f"expected a frame or a list of texts; for one text, pass [{X!r}]")
        if not is_frame(X):
            X = {self.texts[0]: text_series(X)}
        elif self.texts == [BARE_TEXT] and BARE_TEXT not in column_names(X):
            raise InputError('name the text column: TextGAM(text="...")')
        names = [*self.texts, self.exposure, self.offset, *others]
        return get_columns(X, [name for name in names if isinstance(name, str)])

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
        columns = [as_series(f"column {it.name!r}", table[it.name]) for it in covariates]
        offset, exposure = table.get(self.offset, offset), table.get(self.exposure, exposure)
        known = total_offset(len(texts[0]), offset, exposure, self.is_multiplicative)
        return Inputs(texts, encode(covariates, columns, len(known)), known)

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
            if len(self.texts) > 1:
                raise InputError(
                    "a model of several text columns reads them by name; call predict()"
                )
            columns[0] = cast(pl.Expr, as_strings(text)).alias(names[0])

        def run(rows: pl.Series) -> pl.Series:
            return pl.Series(apply(rows.struct.unnest()), dtype=dtype)

        return pl.struct(columns).map_batches(run, dtype, is_elementwise=True)
