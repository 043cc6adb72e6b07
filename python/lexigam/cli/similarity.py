"""`lexigam similarity`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

import lexigam as lx
from lexigam._files import as_path, refuse_input
from lexigam.cli import options
from lexigam.errors import FormatError


@options.batch_command
def similarity(
    model: options.ModelWithVectors,
    data: options.Tables,
    text: options.Texts,
    out: options.Out,
    words: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Separated by commas. [default: a TextGAM's own]"),
    ] = None,
    words_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More words, one on each line, in UTF-8.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="HOW", help="max, sum or mean over a text's words.")
    ] = "max",
    epsilon: Annotated[
        float | None, typer.Option(metavar="X", help="Scores below this become 0.")
    ] = None,
    **job: Any,
) -> "lx.batch.Summary":
    """Copy tables, adding how close each text comes to some words.

    The new column is COL_similarity; in CSV there is one for each word.

    \b
    Examples:
      lexigam similarity glove.txt claims.csv --text description --words fire,hail --out s.csv
      lexigam similarity m.lexigam 'claims/*.parquet' --text description --keep claim_id --out s/
    """
    refuse_input(out, [as_path(words_file)] if words_file else [])
    listed = options.split(words) + ([] if words_file is None else _read_words(words_file))
    return lx.batch.similarity(
        model,
        data,
        out,
        text=text,
        words=listed if words or words_file else None,
        method=cast(Any, method),
        epsilon=epsilon,
        **job,
    )


def _read_words(path: Path) -> list[str]:
    try:
        lines = as_path(path).read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise FormatError(f"{path} is not UTF-8 text") from error
    return [line.strip() for line in lines if line.strip()]
