"""Runs the `>>>` examples of every docstring.

Each docstring runs alone, in a new folder with a copy of examples/, and starts with `lx`, `np` and
`pl` imported. In the expected output, `...` stands for anything and spacing does not count.
"""

import ast
import doctest
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "lexigam"
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def docstrings_with_examples():
    """Read from the source, as doctest's own finder misses the methods that scikit-learn wraps."""
    for path in sorted(PACKAGE.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if ">>> " in source else []:
            if isinstance(node, DOCUMENTED) and ">>> " in (text := ast.get_docstring(node) or ""):
                name = f"{path.relative_to(PACKAGE).as_posix()}:{getattr(node, 'name', '')}"
                yield pytest.param(text, path, node.body[0].lineno - 1, id=name)


def failures(text, path, line):
    names, messages = {"lx": lx, "np": np, "pl": pl}, []
    examples = doctest.DocTestParser().get_doctest(text, names, path.stem, str(path), line)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    doctest.DocTestRunner(verbose=False, optionflags=flags).run(examples, out=messages.append)
    return "".join(messages)


@pytest.mark.parametrize(("text", "path", "line"), list(docstrings_with_examples()))
def test_the_examples_print_what_they_show(text, path, line, tmp_path, monkeypatch, request):
    if "Encoder(" in text:
        request.getfixturevalue("extra")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    if message := failures(text, path, line):
        pytest.fail(message, pytrace=False)


def test_a_wrong_output_fails():
    assert not failures(">>> 1 + 1\n2", Path(__file__), 0)
    assert "Expected:" in failures(">>> 1 + 1\n3", Path(__file__), 0)
