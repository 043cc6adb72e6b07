"""`lexigam scorecard`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

import lexigam as lx
from lexigam import _checks
from lexigam.cli import options
from lexigam.cli.outputs import check_output, is_model
from lexigam.errors import InputError
from lexigam.protocol import Role
from lexigam.tables import TableFile, TableOptions

_MODEL = ".lexigam"


def scorecard(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A saved model of text, or a scorecard.")
    ],
    out: Annotated[
        list[Path],
        typer.Option(metavar="PATH", help="A .xlsx, .csv, .sql or .lexigam file; may be repeated."),
    ],
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="The training rows. A saved scorecard needs none."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The outcome, if not named as in training.")
    ] = None,
    max_terms: Annotated[
        int | None, typer.Option(metavar="N", help="The most entries. [default: 50]")
    ] = None,
    dialect: Annotated[str, typer.Option(metavar="SQL", help="duckdb or postgres.")] = "duckdb",
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Make a model small enough to file: words, bands and levels with points.

    \b
    Examples:
      lexigam scorecard m.lexigam claims.csv --out card.xlsx --out card.lexigam
      lexigam scorecard card.lexigam --dialect postgres --out card.sql
    """
    from lexigam.batch.folder import find_inputs
    from lexigam.scorecard.dialects import DIALECTS
    from lexigam.scorecard.model import EXPORTS

    files = [] if data is None else find_inputs(data)
    database: Any = _checks.one_of("--dialect", dialect, DIALECTS)
    for path in out:
        if path.suffix.lower() not in (*EXPORTS, _MODEL):
            raise InputError(f"cannot write {path}: end the name in .xlsx, .csv, .sql or {_MODEL}")
        check_output(path, [model, *(it.path for it in files)], overwrite, _is_scorecard)
    card = opened = lx.load(model)
    if isinstance(opened, lx.Scorecard):
        if (data, target, max_terms) != (None, None, None):
            raise InputError(
                "a scorecard is exported as it is, without DATA, --target or --max-terms"
            )
    elif not isinstance(opened, lx.TextGAM):
        raise InputError(f"a scorecard is made from a TextGAM, not a {type(opened).__name__}")
    elif data is None:
        raise InputError("name the training rows after the model")
    elif (target := target or opened.fitted_.target) is None:
        raise InputError("the model does not record its target's name; give it with --target")
    else:
        reading = TableOptions(encoding, separator, decimal, date_order, sheet)
        card = _card(files, reading, opened, target, 50 if max_terms is None else max_terms)
    for path in out:
        if path.suffix.lower() == _MODEL:
            card.save(path)
        else:
            card.export(path, dialect=database)
        print(f"Wrote {path}", file=sys.stderr)
    print(card.summary())


def _is_scorecard(path: Path) -> bool:
    """Whether a file is a saved scorecard, which alone may be replaced unasked.

    An export may have been edited since, and a full model must not be lost to its scorecard.
    """
    return is_model(path) and isinstance(lx.load(path, memory_map=True), lx.Scorecard)


def _card(
    files: list[TableFile], reading: TableOptions, model: "lx.TextGAM", target: str, max_terms: int
) -> "lx.Scorecard":
    from lexigam.cli.fit_rows import scored_rows
    from lexigam.gam.data.frames import as_levels

    roles: dict[str | None, Role] = {
        model.group: "category",
        model.time: "number or date",
        model.weights: "number",
    }
    more = {name: role for name, role in roles.items() if name is not None}
    # The card takes its levels from these rows, and so would not join their spellings.
    levels = {it.name: list(it.levels) for it in model.inputs_ if it.levels}
    if hasattr(model, "classes_"):
        levels[target] = pl.Series(model.classes_.tolist()).cast(pl.String).to_list()
    with scored_rows(files, reading, model, target, more=more) as rows:
        names = (name for name in levels if rows[name].dtype == pl.String)
        rows = rows.with_columns(as_levels(rows[name], levels[name]) for name in names)
        return model.scorecard(rows, target, max_terms)
