"""Arguments that several commands share."""

import inspect
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from lexigam.errors import InputError

_TABLES = "Parquet, Arrow, CSV, TSV, JSON Lines or xlsx"

Data = Annotated[
    str, typer.Argument(metavar="DATA", help=f"A table, or a folder or glob of them: {_TABLES}.")
]
ModelWithVectors = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A saved model, a file of word vectors, or a transformer's name or folder.",
    ),
]
Tables = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA", help=f"Files, folders, globs or URLs of {_TABLES}; or - for stdin."
    ),
]
OUT = typer.Option(
    metavar="PATH",
    help="A .parquet, .csv, .tsv or .jsonl file; a folder/ for shards that resume; "
    "or - for CSV on stdout.",
)
Out = Annotated[str, OUT]
NewColumn = Annotated[str, typer.Option(metavar="COL", help="The name of the new column.")]
RenamedTexts = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="The text column, if not named as in training."),
]
Texts = Annotated[list[str], typer.Option(metavar="COL", help="A text column; may be repeated.")]
Encoding = Annotated[str, typer.Option(help="Of a text table, such as windows-1252.")]
Separator = Annotated[
    str | None, typer.Option(help="Between a text table's fields, if it is not found.")
]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, . or , where it is ambiguous.")
]
DateOrder = Annotated[
    str | None,
    typer.Option(metavar="ORDER", help="dmy, mdy or ymd, where dates like 04/03/23 leave it open."),
]
Sheet = Annotated[str | None, typer.Option(help="Which sheet of a workbook.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]


def split(lists: list[str] | None) -> list[str]:
    return [item.strip() for listed in lists or [] for item in listed.split(",") if item.strip()]


def _job_options(
    *,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLS", help="The columns to copy, such as ids. [default: all]"),
    ] = None,
    on_error: Annotated[
        str, typer.Option(metavar="HOW", help="fail, or null to give a bad row a null result.")
    ] = "fail",
    overwrite: Overwrite = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the shards of files that are no longer inputs.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(metavar="F", help="Of shards: parquet (default), csv, tsv, jsonl.")
    ] = None,
    shard_rows: Annotated[
        int | None, typer.Option(metavar="N", help="The most rows in a shard.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    storage_option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For an object store; may be repeated."),
    ] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Show progress. [default: on a terminal]")
    ] = None,
    input_format: Annotated[
        str | None,
        typer.Option(metavar="F", help="csv, tsv, jsonl, parquet, arrow, xlsx or fasttext."),
    ] = None,
    encoding: Encoding = "utf-8",
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Never called: its signature declares the options that every batch job has."""


def batch_command(command: Callable[..., Any]) -> Callable[..., None]:
    """Gives a command's `**job` the options of a batch job, and prints the summary it returns."""
    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(_job_options).parameters.values()]

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        if given["out"] == "":
            if given["data"] != ["-"]:
                raise typer.BadParameter("it is needed, unless DATA is -.", param_hint="'--out'")
            given["out"] = "-"
        given["keep"] = split(given["keep"]) if given["keep"] else None
        given["client"] = given.pop("scheduler")
        pairs = [it.partition("=") for it in given.pop("storage_option") or []]
        if not all(equals for _, equals, _ in pairs):
            raise InputError("--storage-option takes KEY=VALUE, such as aws_region=eu-west-1")
        # Dask logs a traceback for a lost connection, of which the job's error tells.
        with _without_logs() if given["client"] and not sys.flags.dev_mode else nullcontext():
            summary = command(**given, storage_options={key: value for key, _, value in pairs})
        if given["out"] not in (None, "-"):
            print(_describe(summary, given["out"]), file=sys.stderr)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {it.name: it.annotation for it in parameters}
    return run


@contextmanager
def _without_logs() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)


def _describe(summary: Any, out: str) -> str:
    line = f"{out} has {summary.rows:,} rows"
    if (summary.shards, summary.written) != (1, 1):
        line += f"; {summary.written:,} of its {summary.shards:,} shards are new"
    counts = {"null": summary.null, "empty": summary.empty, "with no known word": summary.unmatched}
    found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return f"{line}. Texts: {found}." if found else f"{line}."


def layers(given: str) -> Literal["all"] | list[int]:
    if given == "all":
        return "all"
    if not re.fullmatch(r" *-?\d{1,9} *(, *-?\d{1,9} *)*", given):
        raise InputError(f"--layers must be all, or numbers such as -2 or 11,12, not {given!r}")
    return [int(layer) for layer in given.split(",")]
