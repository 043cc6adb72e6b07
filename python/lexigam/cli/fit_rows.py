"""The rows that `fit` trains on and `evaluate` scores, from one table or several."""

from __future__ import annotations

import polars as pl

import lexigam as lx
from lexigam.batch.predictions import kinds_of
from lexigam.batch.schemas import conform, widen
from lexigam.gam.data.families import CLASS_FAMILIES
from lexigam.gam.terms.kinds import Factor
from lexigam.tables import Table, TableFile, TableOptions, open_table
from lexigam.tables.categories import spelt_as, without_slips
from lexigam.tables.kinds import Kind, convert, is_dates
from lexigam.tables.numbers import is_missing


def usual_family(tables: list[Table], target: str) -> str:
    """Classes only if every label begins with a letter, so that a typo in a number is an error."""
    columns = [_read(table, [target]).to_series() for table in tables]
    if any(it.dtype not in (pl.String, pl.Categorical, pl.Enum) for it in columns):
        return "gaussian"
    labels = pl.concat(it.unique().cast(pl.String).alias(target) for it in columns)
    labels = labels.filter(~is_missing(labels)).str.strip_chars().str.to_lowercase().unique()
    are_words = labels.str.contains(r"^\p{L}").all() and not labels.is_in(["true", "false"]).all()
    if not are_words:
        return "gaussian"
    return "binomial" if len(labels) == 2 else "multinomial"


def training_rows(
    tables: list[Table], used: list[str], model: lx.TextGAM, target: str
) -> pl.DataFrame:
    cells = [_read(table, used) for table in tables]
    kinds: dict[str | None, Kind] = dict.fromkeys(used, "category")
    for name in set(model.covariates or []) - set(model.categorical or []):
        kinds[name] = _kind_of_cells(tables, cells, name)
    kinds |= dict.fromkeys([model.exposure, model.offset, model.weights], "number")
    kinds |= {model.time: "number or date", target: _target_kind(model)}
    kinds |= dict.fromkeys(model._text_names(), "unchanged")
    rows = _join(tables, cells, {name: kind for name, kind in kinds.items() if name is not None})
    inputs = [*(model.covariates or []), *(model.categorical or []), target]
    factors = [name for name in dict.fromkeys(inputs) if kinds[name] == "category"]
    return rows.with_columns(without_slips(rows[name]) for name in factors)


def scored_rows(
    files: list[TableFile],
    reading: TableOptions,
    model: lx.TextGAM,
    target: str,
    by: str | None = None,
) -> pl.DataFrame:
    kinds = kinds_of(model) | {target: _target_kind(model)}
    needed = list(dict.fromkeys([*kinds, by or target]))
    tables = [open_table(file, needed, reading) for file in files]
    if model.weights is not None and model.weights in tables[0].columns:
        kinds[model.weights] = "number"
    cells = [_read(table, [*kinds, *needed]) for table in tables]
    if by and by not in kinds:
        kinds[by] = _kind_of_cells(tables, cells, by)
    rows = _join(tables, cells, kinds)
    covariates = model._fitted.candidates.covariates
    levels = {it.name: it.levels for it in covariates if isinstance(it, Factor)}
    if hasattr(model, "classes_"):
        levels[target] = list(map(str, model.classes_))
    return rows.with_columns(spelt_as(rows[name], known) for name, known in levels.items())


def _kind_of_cells(tables: list[Table], cells: list[pl.DataFrame], name: str) -> Kind:
    column = pl.concat(
        [it[table.column(name)].to_frame(name) for table, it in zip(tables, cells, strict=True)],
        how="vertical_relaxed",
    ).to_series()
    return "number or date" if tables[0].is_numeric(column) or is_dates(column) else "category"


def _read(table: Table, names: list[str]) -> pl.DataFrame:
    return table.read(list(dict.fromkeys(map(table.column, names))))


def _join(tables: list[Table], cells: list[pl.DataFrame], kinds: dict[str, Kind]) -> pl.DataFrame:
    frames = {str(it.file): convert(it, own, kinds) for it, own in zip(tables, cells, strict=True)}
    schema = pl.Schema()
    for file, frame in frames.items():
        schema = widen(schema, frame.schema, file)
    return pl.concat(conform(frame, schema, file) for file, frame in frames.items())


def _target_kind(model: lx.TextGAM) -> Kind:
    return "category" if model.family in CLASS_FAMILIES else "number"
