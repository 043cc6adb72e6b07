"""The `lexigam` command."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from lexigam import __version__
from lexigam.cli.embed import embed
from lexigam.cli.fit import fit
from lexigam.cli.predict import predict
from lexigam.cli.train import train
from lexigam.errors import LexigamError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(fit)
app.command()(predict)
app.command()(train)
app.command()(embed)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lexigam {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Turn a column of raw text into a model people can read."""


def main() -> None:
    warnings.formatwarning = lambda message, *where, **line: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A word that the terminal cannot show must not cost the user the rest.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except LexigamError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
