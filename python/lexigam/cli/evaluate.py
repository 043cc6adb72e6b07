"""`lexigam evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from lexigam.cli import options
from lexigam.cli.terminal import paragraph, table
from lexigam.errors import InputError
from lexigam.tables import TableOptions

if TYPE_CHECKING:
    from lexigam.gam.data.outcome import Outcome


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model of text.")],
    data: options.Data,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The outcome, if not named as in training.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Compare actual with expected by this column."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Score a model on rows that it was not fitted to, and compare actual with expected.

    \b
    Examples:
      lexigam evaluate m.lexigam later.csv
      lexigam evaluate m.lexigam later.csv --target paid --by region
    """
    from lexigam.batch.folder import find_inputs
    from lexigam.cli.fit_rows import scored_rows
    from lexigam.models import text_gam
    from lexigam.report import facts

    files, opened = find_inputs(data), text_gam(model, "lexigam evaluate")
    fitted = opened.fitted_
    if (target := target or fitted.target) is None:
        raise InputError("the model does not record its target's name; give it with --target")
    reading = TableOptions(encoding, separator, decimal, date_order, sheet)
    with scored_rows(files, reading, opened, target, by) as rows:
        scores = opened.evaluate(rows, target)
    figures = [*facts.headlines(fitted, scores), *facts.score_rows(fitted, scores)]
    named = []
    for it in figures:
        named.append([it.label, it.value])
        named += [[f"(against {it.yardstick[0]})", it.yardstick[1]]] if it.yardstick else []
    lines = paragraph(f"Predicting {facts.subject(fitted)} {facts.source(fitted, scores)}:")
    lines += ["", *table(named, "<>", 60), *paragraph(facts.imbalance(fitted, scores))]
    if by or not fitted.outcome.has_component_per_class:
        groups = opened.calibration(rows, target, by=by)
        is_banded = by is not None and groups[:, -4].n_unique() < rows[by].n_unique()
        heading = f"{by} from" if is_banded else by or "tenth"
        lines += ["", *_comparison(fitted.outcome, groups, heading)]
    print("\n".join(lines))


def _comparison(outcome: "Outcome", groups: pl.DataFrame, heading: str) -> list[str]:
    from lexigam.report.facts import comparison_rows

    headings = [heading, "rows", "expected", "actual", "actual / expected"]
    rows = comparison_rows(groups, outcome)
    if not outcome.has_component_per_class:
        return table([headings, *rows], "<>>>>")
    named = [[str(label), *row] for label, row in zip(groups["class"], rows, strict=True)]
    return table([["class", *headings], *named], "<<>>>>")
