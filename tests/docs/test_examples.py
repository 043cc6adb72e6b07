"""Runs each page's `python` blocks, and the `lexigam` lines of its `sh` blocks, in order.

A block that cannot run here follows a line `<!-- not run: the reason -->`.
"""

import os
import re
import shlex
import shutil
import textwrap

import pytest

from lexigam.cli import app
from lexigam.errors import LexigamError, MissingExtraError

BLOCK = re.compile(
    r"(?P<marker><!-- not run: .+ -->\n+)?^ *```(?P<language>.*)\n(?P<code>(?:.*\n)*?) *```$",
    re.MULTILINE,
)
COMMAND = re.compile(r"^(?:uv run )?lexigam (.*)", re.MULTILINE)
LANGUAGES = ("python", "sh", "json", "r", "text", "toml", "yaml")


def run_examples(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code, line = textwrap.dedent(block["code"]), text.count("\n", 0, block.start("code"))
        assert block["language"] in LANGUAGES, f"{page}:{line}: name one of {LANGUAGES}"
        if block["marker"]:
            continue
        if block["language"] == "python":
            # Padded, so that a traceback shows the line of the page.
            exec(compile("\n" * line + code, page, "exec", dont_inherit=True), names)
        elif block["language"] == "sh":
            for arguments in COMMAND.findall(code.replace("\\\n", " ")):
                status = app(shlex.split(arguments, comments=True), standalone_mode=False)
                assert not status, f"{page}:{line}: lexigam {arguments}"


def test_the_examples_run(page, root, tmp_path, monkeypatch):
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    try:
        run_examples(page)
    except MissingExtraError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```python\nx = 0\n```\n\n```python\n1 / x\n```\n", ZeroDivisionError),
        ("```sh\nuv run lexigam predict a b \\\n    --out c.doc\n```\n", LexigamError),
    ],
)
def test_a_broken_example_fails_unless_it_is_marked(block, error, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(block)
    with pytest.raises(error):
        run_examples(page)
    page.write_text(re.sub("```(?=python|sh)", "<!-- not run: broken -->\n```", block))
    run_examples(page)
