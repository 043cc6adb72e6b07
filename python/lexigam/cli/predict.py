"""`lexigam predict`."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

import lexigam as lx
from lexigam.cli import options
from lexigam.cli.model_inputs import Kind, convert, kinds_of
from lexigam.errors import InputError
from lexigam.tables import TableOptions, check_output_format, open_table, write_table


def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model saved by `fit` or `train`.")
    ],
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

    A model of classes also adds the probability of each, and a tagspace that of its label.

    \b
    Example:
      lexigam predict m.lexigam new_claims.csv --out predictions.csv
    """
    check_output_format(out)
    if out != Path("-"):
        options.check_output(out, model, data)
    fitted = lx.load(model)
    is_tagspace = isinstance(fitted, lx.Space) and fitted.task == "tag"
    if not is_tagspace and not isinstance(fitted, lx.TextGAM):
        raise InputError(
            f"{model} holds {fitted!r:.60}, but this command takes a TextGAM or a tagspace"
        )
    kinds: dict[str, Kind] = (
        {fitted._record.columns.get("text", "text"): "text"} if is_tagspace else kinds_of(fitted)
    )
    trained_on = next(iter(kinds))
    sources = [text or trained_on, *list(kinds)[1:]]
    table = open_table(data, sources, TableOptions(encoding, separator, decimal, sheet))

    def with_predictions(batch: pl.DataFrame) -> pl.DataFrame:
        rows = convert(table, batch, dict(zip(sources, kinds.values(), strict=True)))
        added = (_best_labels if is_tagspace else _predictions)(
            fitted, rows.rename({sources[0]: trained_on}), column
        )
        if taken := [it.name for it in added if it.name in batch.columns]:
            raise InputError(
                f"{data} already has a column {taken[0]!r}; name another with --column"
            )
        return batch.hstack(added)

    write_table(map(with_predictions, table.batches()), out)


def _predictions(model: "lx.TextGAM", rows: pl.DataFrame, name: str) -> list[pl.Series]:
    """The prediction, and for classes the probability of each."""
    if not hasattr(model, "classes_"):
        return [pl.Series(name, model.predict(rows))]
    probabilities = model.predict_proba(rows)
    each = [
        pl.Series(f"{name}_{label}", it)
        for label, it in zip(model.classes_, probabilities.T, strict=True)
    ]
    return [pl.Series(name, model.classes_[probabilities.argmax(axis=1)]), *each]


def _best_labels(model: "lx.Space", rows: pl.DataFrame, name: str) -> list[pl.Series]:
    best = model.predict(rows.to_series()).list.first().struct
    return [best.field("label").alias(name), best.field("probability").alias(f"{name}_probability")]
