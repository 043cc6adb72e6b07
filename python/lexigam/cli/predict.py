"""`lexigam predict`."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

import lexigam as lx
from lexigam.cli import options
from lexigam.cli.tables import TableOptions, check_output_format, open_table, write_table
from lexigam.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `fit`.")],
    data: options.Data,
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Parquet, CSV, TSV or JSON Lines; - for CSV on stdout."),
    ],
    text: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The text column, if not named as in training."),
    ] = None,
    column: Annotated[
        str, typer.Option(metavar="COL", help="The name of the new column.")
    ] = "prediction",
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Copy a table, adding a model's prediction to each row.

    \b
    Example:
      lexigam predict m.lexigam new_claims.csv --out predictions.csv
    """
    check_output_format(out)
    if out != Path("-"):
        options.check_output(out, model, data)
    fitted = lx.load(model)
    if not isinstance(fitted, lx.TextGAM):
        raise InputError(f"{model} holds {type(fitted).__name__}, which cannot predict from text")
    wanted = text or fitted.text
    if wanted is None:
        raise InputError(f"{model} was fitted to bare texts; name their column with --text")
    table = open_table(data, [wanted], TableOptions(encoding, separator, decimal, sheet))
    source = table.column(wanted)

    def with_prediction(batch: pl.DataFrame) -> pl.DataFrame:
        if column in batch.columns:
            raise InputError(f"{data} already has a column {column!r}; name another with --column")
        return batch.with_columns(pl.Series(column, fitted.predict(batch[source])))

    write_table(map(with_prediction, table.batches()), out)
