"""`lexigam explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lexigam as lx
from lexigam.cells.notation import remembered
from lexigam.cli import options
from lexigam.cli.terminal import paragraph, table
from lexigam.errors import InputError
from lexigam.tables import TableOptions, open_table

_READING = ("encoding", "separator", "decimal", "date_order", "sheet")
_FOR_WRITING = ("keep", "overwrite", "prune", "format", "input_format", "shard_rows", "client")


@options.batch_command
def explain(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model of text.")],
    data: options.Tables,
    out: Annotated[str | None, options.OUT] = None,
    rows: Annotated[
        int, typer.Option(metavar="N", min=1, help="Without --out, how many rows to print.")
    ] = 3,
    text: options.RenamedTexts = None,
    column: options.NewColumn = "explanation",
    **job: Any,
) -> "lx.batch.Summary | None":
    """Show what each word of a text adds to its prediction.

    It prints the first rows. With --out, it copies the tables and adds every row's explanation.

    \b
    Examples:
      lexigam explain m.lexigam new_claims.csv
      lexigam explain m.lexigam claims/ --keep claim_id --out explained.parquet
    """
    if out is not None:
        return lx.batch.explain(model, data, out, text=text or None, column=column, **job)
    if any(job[name] for name in _FOR_WRITING) or job["on_error"] != "fail":
        raise InputError("the options of a batch job need --out")
    print("\n".join(_first_rows(model, data, rows, text or None, job)))
    return None


def _first_rows(
    path: Path, data: list[str], most: int, text: list[str] | None, job: dict[str, Any]
) -> list[str]:
    from lexigam.batch.folder import find_inputs
    from lexigam.batch.predictions import Explain
    from lexigam.models import open_to_predict, text_gam

    file, *_ = find_inputs(data, job["storage_options"])
    model = text_gam(open_to_predict(path), "lexigam explain")
    operation = Explain(model, text or [], "explanation")
    roles = {it.name: it.role for it in operation.inputs}
    source = open_table(file, list(roles), TableOptions(*(job[name] for name in _READING)))
    source.learn(roles, cells := source.read(roles), remembered(operation.inputs))
    worked = model.work_out(operation.named(source.checked(cells.head(most), roles)))
    lines = []
    for row in worked:
        for spans in row.texts:
            lines += paragraph("".join(it.text for it in spans)) or ["(no text)"]
        steps = [*((it.name, it.size) for it in row.steps), ("prediction", row.prediction)]
        lines += [*(f"  {line}" for line in table(steps, "<>", 38)), ""]
    return [
        *lines,
        f"{len(worked):,} of the {cells.height:,} rows of {file}. --out writes them all.",
    ]
