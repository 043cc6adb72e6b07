"""From a table's cells, which may all be strings, to the columns that a `TextGAM` reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

import polars as pl

from lexigam.errors import InputError
from lexigam.gam.families import CLASS_FAMILIES
from lexigam.tables import Table

if TYPE_CHECKING:
    from lexigam.gam.text_gam import TextGAM

Kind: TypeAlias = Literal["text", "number", "category", "time"]


def infer_kinds(table: Table, frame: pl.DataFrame, model: TextGAM, target: str) -> dict[str, Kind]:
    """How to read each column of the training rows."""
    kinds: dict[str | None, Kind] = dict.fromkeys(frame.columns, "category")
    for name in set(model.covariates or []) - set(model.categorical or []):
        if table.is_numeric(frame[name]) or _is_iso_dates(frame[name]):
            kinds[name] = "time"
    kinds |= dict.fromkeys([model.exposure, model.offset, model.weights], "number")
    kinds |= {model.time: "time", target: _target_kind(model)}
    kinds |= dict.fromkeys(model._text_names(), "text")
    return {name: kind for name, kind in kinds.items() if name is not None}


def kinds_of(
    model: TextGAM, target: str | None = None, table: Table | None = None
) -> dict[str, Kind]:
    """How a fitted model's columns must be read; with a target, also those that scoring reads."""
    kinds: dict[str, Kind] = dict.fromkeys(model.input_columns_, "number")
    kinds |= {it.name: "category" if it.kind == "factor" else "time" for it in model._covariates()}
    kinds |= dict.fromkeys(model.columns_["texts"], "text")
    if target is not None:
        kinds[target] = _target_kind(model)
        if table is not None and model.weights in table.columns:
            kinds[model.weights] = "number"
    return kinds


def convert(table: Table, frame: pl.DataFrame, kinds: dict[str, Kind]) -> pl.DataFrame:
    """The columns under the model's names for them. A "time" is numbers or ISO dates."""
    columns = []
    for name, kind in kinds.items():
        column = frame[table.column(name)]
        if kind == "category" and column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        elif kind != "text" and _is_true_or_false(column):
            column = column.str.strip_chars().str.to_lowercase() == "true"
        elif kind == "time" and _is_iso_dates(column):
            column = _dates(table, column)
        elif kind == "number" or (kind == "time" and not column.dtype.is_temporal()):
            column = table.numbers(column)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def _target_kind(model: TextGAM) -> Kind:
    return "category" if model.family in CLASS_FAMILIES else "number"


def _is_true_or_false(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(r"(?i)^\s*(true|false)\s*$").all()


def _is_iso_dates(column: pl.Series) -> bool:
    return (
        column.dtype == pl.String
        and column.drop_nulls().head(1).str.contains(r"^\s*\d{4}-\d\d-\d\d").any()
    )


def _dates(table: Table, column: pl.Series) -> pl.Series:
    try:
        return column.str.strip_chars().str.to_datetime(time_zone="UTC")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{table.path}: column {column.name!r} must be ISO dates throughout, such as 2024-01-31"
        ) from error
