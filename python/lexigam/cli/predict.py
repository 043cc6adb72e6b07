"""`lexigam predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lexigam as lx
from lexigam.cli import options


def _for_numbers(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=f"For a ThreeStageGAM: {meaning}")


@options.batch_command
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A GAM, scorecard or tagspace.")],
    data: options.Tables,
    out: options.Out = "",
    text: options.RenamedTexts = None,
    column: options.NewColumn = "prediction",
    k: Annotated[
        int | None, typer.Option("--k", metavar="N", help="For a tagspace: list the N best labels.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="For a tagspace: the lowest probability.")
    ] = None,
    label_prefix: Annotated[str, typer.Option(help="In a fastText file.")] = "__label__",
    weighted: Annotated[
        bool, typer.Option("--weighted", help="A fastText file's tokens are word:weight.")
    ] = False,
    features: Annotated[
        list[str] | None, _for_numbers("COLS", "its columns in order, or one column of arrays.")
    ] = None,
    offset: Annotated[str | None, _for_numbers("COL", "the offset, if it has one.")] = None,
    exposure: Annotated[str | None, _for_numbers("COL", "the exposure, if it has one.")] = None,
    **job: Any,
) -> "lx.batch.Summary":
    """Copy tables, adding a model's prediction to each row.

    A model of classes also adds the probability of each, and a tagspace that of its label.
    A tagspace also reads fastText files, with a text on each line.

    \b
    Examples:
      lexigam predict m.lexigam new_claims.csv --out predictions.csv
      lexigam predict m.lexigam claims/ --keep claim_id --on-error null --out priced/
      cat questions.txt | lexigam predict tags.lexigam - --threshold 0.8
    """
    return lx.batch.predict(
        model,
        data,
        out,
        text=text or None,
        column=column,
        k=k,
        threshold=threshold,
        label_prefix=label_prefix,
        weighted=weighted,
        features=options.split(features) or None,
        offset=offset,
        exposure=exposure,
        **job,
    )
