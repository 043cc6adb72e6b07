"""The `lexigam` command."""

import io
import os
import re
import sys
import warnings
from collections.abc import Collection
from functools import partial
from typing import Annotated, NoReturn

import typer
from polars.exceptions import PanicException

from lexigam import __version__
from lexigam.cli.drift import drift
from lexigam.cli.embed import embed
from lexigam.cli.evaluate import evaluate
from lexigam.cli.explain import explain
from lexigam.cli.fit import fit
from lexigam.cli.info import info
from lexigam.cli.predict import predict
from lexigam.cli.scorecard import scorecard
from lexigam.cli.similarity import similarity
from lexigam.cli.train import train
from lexigam.errors import LexigamError, first_line

# The checks of arguments start with a bare name.
_ARGUMENT = re.compile(r'`(\w+)(?:="?([^`"]+)"?)?`|^(\w+)(?= must )')
_RENAMED = {"client": "scheduler", "cv": "folds", "random_state": "seed"}

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(fit)
app.command()(predict)
app.command()(explain)
app.command()(evaluate)
app.command()(drift)
app.command()(scorecard)
app.command()(train)
app.command()(embed)
app.command()(similarity)
app.command()(info)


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
    """Turn a column of raw text into a model people can read.

    \b
    Examples:
      lexigam fit claims.csv --target loss --out m.lexigam
      lexigam predict m.lexigam new_claims.csv --out predictions.csv
      lexigam predict --help
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A word that the terminal cannot show must not cost the user the rest.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False) or 0)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Exception, PanicException) as error:
        if sys.flags.dev_mode:
            raise
        _fail(error)


def _show_warning(shown: set[str], message: Warning | str, *where: object) -> None:
    # Each batch has other examples and counts of the same thing.
    gist = str(message).partition(", such as ")[0]
    if gist not in shown:
        shown.add(gist)
        print(f"warning: {_for_command(str(message))}", file=sys.stderr)


def _fail(error: BaseException) -> NoReturn:
    # Typer's class for a mistake in the arguments is not public in every release.
    if hasattr(error, "format_message"):
        print(f"error: {_one_line(error.format_message())} See --help.", file=sys.stderr)
        sys.exit(2)
    if isinstance(error, LexigamError):
        message = _for_command(str(error))
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        cause = f"{type(error).__name__}: {first_line(error)}"
        message = f"unexpected {cause} (PYTHONDEVMODE=1 shows where)"
    sys.exit(f"error: {_one_line(message)}")


def _for_command(message: str) -> str:
    commands = getattr(typer.main.get_command(app), "commands", {})
    parameters = [it for name in sys.argv[1:2] if name in commands for it in commands[name].params]
    return with_flags(message, [flag for it in parameters for flag in it.opts])


def with_flags(message: str, flags: Collection[str]) -> str:
    """Rewrite a message of the library, which names arguments, to name the command's flags.

    So `on_error="null"` becomes --on-error null, if the command has that flag.
    """

    def flag(match: re.Match[str]) -> str:
        name, value = match[1] or match[3], match[2]
        spelt = "--" + _RENAMED.get(name, name).replace("_", "-")
        if spelt not in flags:
            return match[0]
        return spelt if value in (None, "True") else f"{spelt} {value}"

    return _ARGUMENT.sub(flag, message)


def _one_line(message: str) -> str:
    return " ".join(message.splitlines())
