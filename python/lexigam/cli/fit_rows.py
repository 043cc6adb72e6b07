"""The rows that `fit` trains on and `evaluate` scores, from one table or several."""

from __future__ import annotations

import polars as pl

import lexigam as lx
from lexigam._columns import TEXT_TYPES
from lexigam.batch.schemas import conform, widen
from lexigam.cells.notation import kind_written
from lexigam.cells.numbers import Cells, is_missing
from lexigam.cli.categories import is_numeric, without_slips
from lexigam.errors import InputError
from lexigam.gam.data.families import CLASS_FAMILIES
from lexigam.protocol import Role
from lexigam.tables import Table, TableFile, TableOptions, open_table


def usual_family(tables: list[Table], target: str) -> str:
    """Classes only if every label begins with a letter, so that a typo in a number is an error."""
    columns = [table.read([target]).to_series() for table in tables]
    if any(it.dtype not in TEXT_TYPES for it in columns):
        return "gaussian"
    cells = pl.concat(it.cast(pl.String).alias(target) for it in columns)
    cells = cells.filter(~is_missing(cells)).str.strip_chars()
    labels = cells.str.to_lowercase().unique()
    if labels.is_in(["true", "false"]).all():
        return "gaussian"
    if labels.str.contains(r"^\p{L}").all():
        return "binomial" if len(labels) == 2 else "multinomial"
    if len(words := cells.filter(Cells(cells).no_number())) > len(cells) / 10:
        raise InputError(
            f"{tables[0].file}, column {target!r}: {words[0][:60]!r} is not a number; if the "
            "target is classes, give --family binomial or --family multinomial"
        )
    return "gaussian"


def training_rows(
    tables: list[Table], used: list[str], model: lx.TextGAM, texts: list[str], target: str
) -> pl.DataFrame:
    cells = [table.read(used) for table in tables]
    roles: dict[str | None, Role] = dict.fromkeys(used, "category")
    for name in set(model.covariates or []) - set(model.categorical or []):
        roles[name] = _role_of_cells(tables, cells, name)
    roles |= dict.fromkeys([model.exposure, model.offset, model.weights], "number")
    roles |= {model.time: "number or date", target: _target_role(model)}
    roles |= dict.fromkeys(texts, "text")
    rows = _join(tables, cells, {name: role for name, role in roles.items() if name is not None})
    inputs = [*(model.covariates or []), *(model.categorical or []), target]
    factors = [name for name in dict.fromkeys(inputs) if roles[name] == "category"]
    return rows.with_columns(without_slips(rows[name]) for name in factors)


def scored_rows(
    files: list[TableFile],
    reading: TableOptions,
    model: lx.TextGAM,
    target: str,
    by: str | None = None,
    more: dict[str, Role] | None = None,
) -> pl.DataFrame:
    """The columns that the model reads, its target and weights, and any `more`."""
    roles = (more or {}) | {it.name: it.role for it in model.inputs_}
    roles[target] = _target_role(model)
    needed = list(dict.fromkeys([*roles, by or target]))
    tables = [open_table(file, needed, reading) for file in files]
    if model.weights is not None and model.weights in tables[0].columns:
        roles[model.weights] = "number"
    cells = [table.read([*roles, *needed]) for table in tables]
    if by and by not in roles:
        roles[by] = _role_of_cells(tables, cells, by)
    return _join(tables, cells, roles, {it.name for it in model.inputs_})


def _role_of_cells(tables: list[Table], cells: list[pl.DataFrame], name: str) -> Role:
    column = pl.concat(
        [it[table.column(name)].to_frame(name) for table, it in zip(tables, cells, strict=True)],
        how="vertical_relaxed",
    ).to_series()
    return (
        "number or date"
        if is_numeric(column) or (column.dtype == pl.String and kind_written(column) == "date")
        else "category"
    )


def _join(
    tables: list[Table],
    cells: list[pl.DataFrame],
    roles: dict[str, Role],
    as_typed: set[str] | None = None,
) -> pl.DataFrame:
    """Categories lose the spaces around them, but for those `as_typed`, which a model matches."""
    frames, schema = {}, pl.Schema()
    for table, own in zip(tables, cells, strict=True):
        table.learn(roles, own)
        frames[table] = table.checked(own, roles)
        schema = widen(schema, frames[table].schema, table.file)
    rows = pl.concat(conform(frame, schema, table.file) for table, frame in frames.items())
    names = [it for it in roles.keys() - (as_typed or set()) if roles[it] == "category"]
    strings = (rows[name] for name in names if rows[name].dtype == pl.String)
    return rows.with_columns(it.str.strip_chars().replace("", None) for it in strings)


def _target_role(model: lx.TextGAM) -> Role:
    return "category" if model.family in CLASS_FAMILIES else "number"
