"""`lexigam embed`."""

from typing import Annotated, Any

import typer

import lexigam as lx
from lexigam.cli import options
from lexigam.errors import InputError


def _for_transformers(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=f"For a transformer: {meaning}")


@options.batch_command
def embed(
    model: options.ModelWithVectors,
    data: options.Tables,
    text: options.Texts,
    out: options.Out,
    layers: Annotated[
        str | None,
        _for_transformers(
            "LIST", "all, or numbers such as 11,12. Default: its own embedding, or -2."
        ),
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
    prompt: Annotated[
        str | None, _for_transformers("TEXT", "put before each text, such as 'query: '.")
    ] = None,
    precision: Annotated[
        str | None, _for_transformers("TYPE", "float32 (default), bfloat16 or int8.")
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
    **job: Any,
) -> "lx.batch.Summary":
    """Copy tables, adding the embedding of each text as COL_embedding.

    \b
    Examples:
      lexigam embed glove.6B.300d.txt claims.csv --text description --out out.parquet
      lexigam embed m.lexigam corpus/ --text body --keep id --out embedded/
      lexigam embed google-bert/bert-base-uncased survey.csv --text answer \\
          --layers 11,12 --out out.parquet
    """
    from lexigam.models import names_a_transformer

    settings = _given(
        precision=precision,
        device=device,
        revision=revision,
        max_length=max_length,
        batch_tokens=batch_tokens,
        trust_remote_code=trust_remote_code or None,
    )
    rules = _given(
        layers=None if layers is None else options.layers(layers),
        across_layers=across_layers,
        across_tokens=across_tokens,
        tokens_select=tokens_select,
        tokens_deselect=tokens_deselect,
        prompt=prompt,
    )
    if across_tokens == "none":
        rules["across_tokens"] = None
    if not names_a_transformer(model) and (given := [*rules, *settings]):
        option = given[0].replace("_", "-")
        raise InputError(f"--{option} is for a transformer, but {model} is a file")
    opened = lx.Encoder(model, progress=False, **settings) if settings else model
    return lx.batch.embed(opened, data, out, text=text, **rules, **job)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
