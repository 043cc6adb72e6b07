"""`lexigam embed`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import polars as pl
import typer

import lexigam as lx
from lexigam._files import as_path
from lexigam.cli import options
from lexigam.cli.models import open_model_file
from lexigam.errors import InputError
from lexigam.tables import TableOptions, check_output_format, open_table, write_table

# A row's embedding takes kilobytes, so fewer rows are held than by the other commands.
_BATCH_ROWS = 20_000


def _for_transformers(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=f"For a transformer: {meaning}")


def embed(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A saved model, a file of word vectors, or a transformer's name or folder.",
        ),
    ],
    data: options.Data,
    text: Annotated[list[str], typer.Option(metavar="COL", help="A text column; may be repeated.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Parquet, CSV, TSV or JSON Lines; - for CSV on stdout."),
    ],
    layers: Annotated[
        str | None, _for_transformers("LIST", "all, or numbers such as 11,12. Default: -2.")
    ] = None,
    across_layers: Annotated[
        str | None, _for_transformers("HOW", "concatenate (default), mean, min or max.")
    ] = None,
    across_tokens: Annotated[
        str | None,
        _for_transformers("HOW", "mean (default), min, max, normalize, concatenate or none."),
    ] = None,
    tokens_select: Annotated[
        list[str] | None, _for_transformers("TOKEN", "use only this token; may be repeated.")
    ] = None,
    tokens_deselect: Annotated[
        list[str] | None, _for_transformers("TOKEN", "leave this token out; may be repeated.")
    ] = None,
    precision: Annotated[
        str | None, _for_transformers("TYPE", "float32 (default) or bfloat16.")
    ] = None,
    device: Annotated[
        str | None, _for_transformers("NAME", "such as cpu. Default: a GPU if there is one.")
    ] = None,
    revision: Annotated[str | None, _for_transformers("REV", "a branch, tag or commit.")] = None,
    max_length: Annotated[
        int | None, _for_transformers("N", "the tokens it reads at once. Default: its limit.")
    ] = None,
    batch_tokens: Annotated[int | None, _for_transformers("N", "the tokens in a batch.")] = None,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code a transformer comes with.")
    ] = False,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    sheet: options.Sheet = None,
) -> None:
    """Copy a table, adding the embedding of each text as COL_embedding.

    \b
    Examples:
      lexigam embed glove.6B.300d.txt claims.csv --text description --out out.parquet
      lexigam embed google-bert/bert-base-uncased survey.csv --text answer \\
          --layers 11,12 --out out.parquet
    """
    check_output_format(out)
    if out != Path("-"):
        options.check_output(out, as_path(model), data)
    table = open_table(data, text, TableOptions(encoding, separator, None, sheet))
    targets = {source: f"{source}_embedding" for source in map(table.column, text)}
    if taken := [name for name in targets.values() if name in table.columns]:
        raise InputError(f"{data} already has a column {taken[0]!r}; rename it or drop it")

    settings = _given(
        precision=precision,
        device=device,
        revision=revision,
        max_length=max_length,
        batch_tokens=batch_tokens,
        trust_remote_code=trust_remote_code or None,
    )
    rules = _given(
        layers=None if layers is None else _parse_layers(layers),
        across_layers=across_layers,
        across_tokens=across_tokens,
        tokens_select=tokens_select,
        tokens_deselect=tokens_deselect,
    )
    if across_tokens == "none":
        rules["across_tokens"] = None
    embed_texts = _open_model(model, settings, rules)

    def with_embeddings(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.with_columns(
            embed_texts(batch[source]).alias(target) for source, target in targets.items()
        )

    write_table(map(with_embeddings, table.batches(_BATCH_ROWS)), out)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _parse_layers(layers: str) -> str | list[int]:
    if layers == "all":
        return layers
    if not re.fullmatch(r" *-?\d{1,9} *(, *-?\d{1,9} *)*", layers):
        raise InputError(f"--layers must be all, or numbers such as -2 or 11,12, not {layers!r}")
    return [int(layer) for layer in layers.split(",")]


def _open_model(
    source: str, settings: dict[str, Any], rules: dict[str, Any]
) -> Callable[[pl.Series], pl.Series]:
    from lexigam.vectors.word_vectors import names_a_file

    path = as_path(source)
    if not names_a_file(path):
        encoder = lx.Encoder(source, **settings)
        return lambda texts: encoder.embed(texts, **rules)
    if given := [*rules, *settings]:
        option = given[0].replace("_", "-")
        raise InputError(f"--{option} is for a transformer, but {source} is a file")
    model = open_model_file(path)
    if isinstance(model, lx.Space) and not model._takes_text:
        raise InputError(f"{source} is a model of items, not of texts; use its embed in Python")
    if not hasattr(model, "embed"):
        raise InputError(f"{source} holds {type(model).__name__}, which does not embed texts")
    return cast(Callable[[pl.Series], pl.Series], model.embed)
