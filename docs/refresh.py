"""Run the manual's examples, and write their outputs and pictures into it.

uv run docs/refresh.py [PAGE ...]

Each page runs from its top, in a new folder with a copy of `examples/`: its `python` blocks, and
the `lexigam` lines of its `sh` blocks. A block that follows `<!-- not run: the reason -->` is
skipped.

A `text` block straight after a block holds its output: what it prints, lexigam's warnings, and the
value of its last expression. Any other warning is an error. A picture on the page is the file of
that name which the examples wrote. If they wrote `name.html`, then `name.png` is its first screen,
which needs Chromium.
"""

import ast
import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
from matplotlib.image import imread

from lexigam import cli
from lexigam.errors import LexigamWarning

ROOT = Path(__file__).resolve().parents[1]
LANGUAGES = ("python", "sh", "json", "r", "sql", "text", "toml", "yaml", "mermaid")
BLOCK = re.compile(
    r"(?P<marker><!-- not run: .+ -->\n+)?"
    r"^(?P<indent> *)```(?P<language>.*)\n(?P<code>(?:.*\n)*?) *```$",
    re.MULTILINE,
)
COMMAND = re.compile(r"^(?:uv run )?lexigam (.*)", re.MULTILINE)
PICTURE = re.compile(r"!\[[^]]*\]\((?!https://)([^)]+)\)")
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)")
DURATION = re.compile(r"\d[\d.,]* ?(?:ms|s|seconds?|min)\b")
# Polars' tables without their borders, shape and types.
TABLES = {
    "tbl_formatting": "NOTHING",
    "tbl_hide_dataframe_shape": True,
    "tbl_hide_column_data_types": True,
    "tbl_cell_numeric_alignment": "RIGHT",
    "tbl_rows": 20,
    "tbl_cols": 20,
    "tbl_width_chars": 160,
    "fmt_str_lengths": 80,
}


@dataclass
class Output:
    block: re.Match[str]
    actual: str


@dataclass
class Run:
    """A page whose examples have run in `folder`."""

    page: Path
    text: str
    folder: Path
    outputs: list[Output]

    def pictures(self) -> Iterator[tuple[Path, Path]]:
        """Each picture of the page, and where the examples would have written it."""
        for link in PICTURE.findall(BLOCK.sub("", self.text)):
            yield self.page.parent / link, self.folder / Path(link).name

    def stale(self) -> list[str]:
        """A message for each output or picture that the page does not show as it now is."""
        found = [
            f"{self.page}:{line_of(it.block)}: the output is now\n{it.actual}"
            for it in self.outputs
            if not reads_the_same(it.block["code"], it.actual)
        ]
        for shown, drawn in self.pictures():
            if not shown.exists():
                found.append(f"{shown} is missing")
            elif drawn.suffix == ".png" and drawn.exists() and not looks_the_same(shown, drawn):
                found.append(f"{shown} is now drawn differently")
        return found

    def write(self) -> None:
        text = self.text
        for output in reversed(self.outputs):
            start, end = output.block.span("code")
            text = (
                text[:start] + textwrap.indent(output.actual, output.block["indent"]) + text[end:]
            )
        self.page.write_text(text, encoding="utf-8")
        for shown, drawn in self.pictures():
            if drawn.exists():
                shutil.copyfile(drawn, shown)
            elif drawn.with_suffix(".html").exists():
                photograph(drawn.with_suffix(".html"), shown)


def run(page: Path, folder: Path) -> Run:
    """Runs the page's examples in an empty folder."""
    text = page.read_text(encoding="utf-8")
    blocks, names, outputs = list(BLOCK.finditer(text)), {"__name__": "__main__"}, []
    shutil.copytree(ROOT / "examples", folder / "examples")
    with contextlib.chdir(folder), pl.Config(**TABLES):
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if block["language"] not in LANGUAGES:
                raise ValueError(f"{page}:{line_of(block)}: name one of {LANGUAGES}")
            if block["marker"] or block["language"] not in ("python", "sh"):
                continue
            is_shown = (
                following is not None
                and following["language"] == "text"
                and text[block.end() : following.start()].isspace()
            )
            with terminal(shows_warnings=is_shown) as screen:
                if block["language"] == "python":
                    run_python(block, page, names, shows_value=is_shown)
                else:
                    run_commands(block, page)
            if is_shown:
                printed = screen.getvalue().decode().replace(f"{folder.resolve()}{os.sep}", "")
                outputs.append(Output(following, tidy(printed)))
    return Run(page, text, folder, outputs)


def line_of(block: re.Match[str]) -> int:
    return block.string.count("\n", 0, block.start("code"))


@contextlib.contextmanager
def terminal(*, shows_warnings: bool) -> Iterator[io.BytesIO]:
    """Collects both streams in the order of writing."""
    screen = io.BytesIO()
    stream = io.TextIOWrapper(screen, encoding="utf-8", write_through=True)
    try:
        with (
            contextlib.redirect_stdout(stream),
            contextlib.redirect_stderr(stream),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("always" if shows_warnings else "error", "", LexigamWarning)
            warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
            yield screen
    finally:
        stream.detach()


def run_python(
    block: re.Match[str], page: Path, names: dict[str, Any], *, shows_value: bool
) -> None:
    # Padded, so that a traceback shows the line of the page.
    code = ast.parse("\n" * line_of(block) + textwrap.dedent(block["code"]), page)
    last = code.body.pop() if shows_value and isinstance(code.body[-1], ast.Expr) else None
    exec(compile(code, page, "exec", dont_inherit=True), names)
    if last is not None:
        value = eval(compile(ast.Expression(last.value), page, "eval", dont_inherit=True), names)
        if value is not None:
            print(repr(value))


def run_commands(block: re.Match[str], page: Path) -> None:
    for arguments in COMMAND.findall(textwrap.dedent(block["code"]).replace("\\\n", " ")):
        with mock.patch("sys.argv", ["lexigam", *shlex.split(arguments, comments=True)]):
            try:
                cli.main()
            except SystemExit as stop:
                if stop.code:
                    where = f"{page}:{line_of(block)}"
                    raise RuntimeError(f"{where}: lexigam {arguments}: {stop.code}") from stop


def tidy(printed: str) -> str:
    """Without margins, and without the empty line that Polars leaves under a table's header."""
    lines = [line.rstrip() for line in printed.splitlines() if not line.isspace()]
    text = textwrap.dedent("\n".join(lines)).strip("\n")
    return text and text + "\n"


def reads_the_same(shown: str, actual: str) -> bool:
    """Allows for what differs between machines: times, last digits, and so columns' widths."""
    ours, theirs = (NUMBER.split(DURATION.sub("(time)", it)) for it in (shown, actual))
    words_agree = [it.split() for it in ours[::2]] == [it.split() for it in theirs[::2]]
    return words_agree and all(map(is_close, ours[1::2], theirs[1::2]))


def is_close(shown: str, actual: str) -> bool:
    """Within a thousandth, or one in the last place of a fraction or of a number over 50."""
    first, second = (Decimal(it.replace(",", "")) for it in (shown, actual))
    last_place = min(it.as_tuple().exponent for it in (first, second))
    rounding = Decimal(10) ** last_place if last_place < 0 or abs(first) > 50 else 0
    return abs(first - second) <= max(rounding, abs(first) / 1000, Decimal("1e-6"))


def looks_the_same(shown: Path, drawn: Path) -> bool:
    """Compares the brightness of squares of 16 pixels, which anti-aliasing hardly changes."""
    first, second = (imread(it)[..., :3].mean(axis=2) for it in (shown, drawn))
    if first.shape != second.shape:
        return False
    rows, columns = (size // 16 for size in first.shape)
    squares = (first - second)[: rows * 16, : columns * 16].reshape(rows, 16, columns, 16)
    return bool(np.abs(squares.mean(axis=(1, 3))).max() < 0.08)


def photograph(html: Path, picture: Path) -> None:
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        print(f"{picture} is left as it is: install Chromium to refresh it", file=sys.stderr)
        return
    options = [
        "--headless",
        "--no-sandbox",  # The sandbox cannot start in a container, and the page is our own.
        "--host-resolver-rules=MAP * ~NOTFOUND",  # The page needs no network.
        "--hide-scrollbars",
        "--window-size=1150,1100",
        f"--user-data-dir={html.parent / 'browser'}",
        f"--screenshot={picture}",
    ]
    subprocess.run([browser, *options, html.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    warnings.simplefilter("error")
    named = [Path(it).resolve() for it in sys.argv[1:]]
    for page in named or [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        print(page.name)
        with tempfile.TemporaryDirectory() as folder:
            run(page, Path(folder)).write()
