"""The rows that `fit` trains on and `evaluate` scores, from one table or several."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate, groupby

import polars as pl

import lexigam as lx
from lexigam._row_names import among, numbered, rows_named
from lexigam._spelling import plain_spelling
from lexigam.batch.schemas import conform, widen
from lexigam.cells.notation import Notation
from lexigam.cells.reading import read_column
from lexigam.protocol import Role
from lexigam.roles.columns import notation_of
from lexigam.roles.misspellings import stripped
from lexigam.roles.target import outcomes_for_model
from lexigam.tables import Table, TableFile, TableOptions, open_table
from lexigam.tables.header import find_column


class RawFiles:
    """Files as one table. Each has its own notations, and a column that it lacks is null."""

    def __init__(self, files: list[TableFile], needed: list[str], reading: TableOptions) -> None:
        self.tables = [open_table(file, needed, reading) for file in files]
        self._starts = [0]
        # Only the names count here, as a column that is not read may have any type.
        self.names = _joined({it: pl.DataFrame(schema=it.columns) for it in self.tables}).columns

    def column(self, name: str) -> str:
        """The files' own spelling of a column's name."""
        return find_column(self.tables[0].file, self.names, name)

    def has_order(self, name: str) -> bool:
        return False

    def cells(self, names: list[str]) -> pl.DataFrame:
        frames = {}
        for table in self.tables:
            own = _own_names(table, names)
            read = table.read(own.values())
            frames[table] = pl.DataFrame({name: read[it] for name, it in own.items()})
        self._starts = [0, *accumulate(map(len, frames.values()))]
        return _joined(frames)[:, names]

    def read(
        self, cells: pl.DataFrame, known: dict[str, Notation]
    ) -> tuple[pl.DataFrame, dict[str, Notation]]:
        lists = {name: it for name, it in known.items() if it.kind == "list"}
        roles: dict[str, Role] = dict.fromkeys(known.keys() - lists.keys(), "number or date")
        rows, found = self.convert(cells, roles, known)
        return rows.with_columns(read_column(rows[it], lists[it]) for it in lists), found | lists

    def convert(
        self, cells: pl.DataFrame, roles: dict[str, Role], known: dict[str, Notation]
    ) -> tuple[pl.DataFrame, dict[str, Notation]]:
        """Read the columns that have `roles`, and return the table with the notations found."""
        frames, found = {}, dict[str, Notation]()
        for table, start, end in zip(self.tables, self._starts, self._starts[1:], strict=False):
            own = _own_names(table, [it for it in cells.columns if it in roles])
            part, its_roles = cells[start:end], {name: roles[name] for name in own}
            as_spelt = pl.DataFrame({it: part[name] for name, it in own.items()})
            table.learn(its_roles, as_spelt, known)
            absent = (pl.lit(None).alias(name) for name in roles if name not in own)
            frames[table] = part.with_columns(*table.checked(as_spelt, its_roles), *absent)
            for name, it in own.items():
                if notation := table.layout.notations.get(it):
                    found.setdefault(name, notation).fall_back_on(notation)
        return _joined(frames)[:, cells.columns], found

    def naming_rows(self) -> AbstractContextManager[None]:
        """Make messages name a row by its file and its number from 1, as for a faulty cell."""

        def name(rows: list[int]) -> str:
            groups = groupby(rows, lambda row: bisect_right(self._starts, row) - 1)
            return " and ".join(
                f"{numbered([row - self._starts[at] + 1 for row in own])} of {self.tables[at].file}"
                for at, own in groups
            )

        return rows_named(name)


@contextmanager
def scored_rows(
    files: list[TableFile],
    reading: TableOptions,
    model: lx.TextGAM,
    target: str,
    by: str | None = None,
    more: dict[str, Role] | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows that have an outcome: the model's inputs, target and weights, and any `more`.

    Within the context, messages name the rows as the files have them.
    """
    roles = (more or {}) | {it.name: it.role for it in model.inputs_}
    names = list(dict.fromkeys([*roles, target, by or target]))
    table = RawFiles(files, names, reading)
    if model.weights is not None and model.weights in table.names:
        roles[model.weights] = "number"
    cells = table.cells(list(dict.fromkeys([*names, *roles])))
    known = {name: Notation.parse(it) for name, it in model.notations_.items()}
    with table.naming_rows():
        classes, trained_on = model.fitted_.outcome.classes, model.fitted_.target or target
        y, notation = outcomes_for_model(cells[target], classes, known.get(trained_on))
        roles[target] = "number" if notation else "category"
        if by and by not in roles:
            roles[by] = "number or date" if notation_of(cells[by]) else "category"
        known |= {target: notation} if notation else {}
        rows, _ = table.convert(cells.with_columns(y), roles, known)
        # A model matches its own levels, however they are spaced.
        labels = (it for it in roles.keys() - model.input_columns_ if roles[it] == "category")
        kept = y.is_not_null().arg_true()
        with rows_named(among(kept.__getitem__)):
            yield rows.with_columns(stripped(rows[it]) for it in labels)[kept]


def _own_names(table: Table, names: list[str]) -> dict[str, str]:
    """The table's spelling of each of these columns that it has."""
    present = set(map(plain_spelling, table.columns))
    return {name: table.column(name) for name in names if plain_spelling(name) in present}


def _joined(frames: dict[Table, pl.DataFrame]) -> pl.DataFrame:
    schema = pl.Schema()
    for table, frame in frames.items():
        schema = widen(schema, frame.schema, table.file)
    return pl.concat(conform(frame, schema, table.file) for table, frame in frames.items())
