"""`lexigam fit`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import lexigam as lx
from lexigam.cli import options
from lexigam.cli.tables import TableOptions, open_table


def fit(
    data: options.Data,
    text: Annotated[str, typer.Option(metavar="COL", help="The text column.")],
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to save the model.")],
    log_target: Annotated[
        bool, typer.Option("--log-target", help="Fit to the log of an amount; predict amounts.")
    ] = False,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="SRC",
            help="A vector file, a model folder or a hub name. [default: all-MiniLM-L6-v2]",
        ),
    ] = None,
    folds: Annotated[int, typer.Option(help="Cross-validation folds.")] = 5,
    seed: Annotated[int, typer.Option(help="Of the folds.")] = 0,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit a model of an outcome on a text column, and print its words.

    \b
    Example:
      lexigam fit claims.csv --text description --target loss --log-target --out m.lexigam
    """
    from lexigam.cli.summary import describe

    options.check_output(out, data, *([Path(vectors)] if vectors else []))
    table = open_table(data, [text, target], TableOptions(encoding, separator, decimal, sheet))
    text, target = table.column(text), table.column(target)
    frame = table.read()
    print(f"Fitting {frame.height:,} rows of {data}", file=sys.stderr)
    model = lx.TextGAM(text, vectors, log_target=log_target, cv=folds, random_state=seed)
    model.fit(frame, table.numbers(frame[target])).save(out)
    print(describe(model, target))
    print(f"Saved {out}", file=sys.stderr)
