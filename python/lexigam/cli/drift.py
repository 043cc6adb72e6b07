"""`lexigam drift`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lexigam.cli import options
from lexigam.cli.terminal import paragraph, table
from lexigam.tables import TableOptions

_HAS_DRIFTED = 3
"""The exit status. Errors have 1 and 2."""


def drift(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model of text.")],
    data: options.Data,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 3 if any column has drifted.")
    ] = False,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Show how far each column of new rows has moved since training. No outcome is needed.

    \b
    Examples:
      lexigam drift m.lexigam new_claims.csv
      lexigam drift m.lexigam this_week/ --check
    """
    from lexigam.batch.folder import find_inputs
    from lexigam.cells.notation import remembered
    from lexigam.cli.fit_rows import RawFiles
    from lexigam.models import text_gam
    from lexigam.report.facts import listed
    from lexigam.report.numbers import counted
    from lexigam.report.terms import scale_of

    opened = text_gam(model, "lexigam drift")
    roles = {it.name: it.role for it in opened.inputs_}
    reading = TableOptions(encoding, separator, decimal, date_order, sheet)
    files = RawFiles(find_inputs(data), list(roles), reading)
    cells = files.cells(list(roles))
    with files.naming_rows():
        found = opened.drift(files.convert(cells, roles, remembered(opened.inputs_))[0])
    columns, scale = found.rows(named=True), scale_of(opened.fitted_)
    drifted = [it for it in columns if it["has_drifted"]]
    names = listed([it["column"] for it in drifted]) or "no column"
    lines = paragraph(
        f"In {counted(len(cells), 'row')}, {names} {'have' if len(drifted) > 1 else 'has'} drifted."
    )
    rows = [
        [it["column"], it["reason"] or "no", scale.size(it["shift"]), *_figures(it)]
        for it in columns
    ]
    lines += [
        "",
        *table([["column", "drifted", "shift", "PSI", "unseen", "usual"], *rows], "<<>>>>"),
    ]
    for it in drifted:
        if it["examples"]:
            lines += paragraph(f"Unseen in {it['column']}: {', '.join(it['examples'])}")
    print("\n".join(lines))
    if check and drifted:
        raise typer.Exit(_HAS_DRIFTED)


def _figures(column: dict[str, Any]) -> list[str]:
    forms = {"psi": ".2f", "unseen": ".1%", "usual_unseen": ".1%"}
    return ["" if column[name] is None else format(column[name], it) for name, it in forms.items()]
