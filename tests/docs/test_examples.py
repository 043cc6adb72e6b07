"""Runs each page's examples as `docs/refresh.py` does, and checks what the page shows of them."""

import os
import re
import runpy
import tempfile
from pathlib import Path

import polars as pl
import pytest

from lexigam.errors import LexigamWarning, MissingExtraError

REFRESH = runpy.run_path(str(Path(__file__).parents[2] / "docs/refresh.py"))
PLOT = """```python
from matplotlib.figure import Figure
figure = Figure()
figure.add_subplot().bar([1, 2], [1, 2])
figure.savefig("bars.png")
```

![Bars](bars.png)
"""


@pytest.fixture
def run(tmp_path):
    return lambda page: REFRESH["run"](page, Path(tempfile.mkdtemp(dir=tmp_path)))


@pytest.fixture
def draft(tmp_path):
    return tmp_path / "page.md"


def test_the_examples_run_and_the_page_shows_their_results(page, run):
    try:
        done = run(page)
    except MissingExtraError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    if pl.__version__.startswith("1."):
        pytest.skip("the examples ran; their outputs are compared only on current dependencies")
    stale = done.stale()
    assert not stale, "\n".join([*stale, f"run: uv run docs/refresh.py {page}"])


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```python\nx = 0\n```\n\n```python\n1 / x\n```\n", ZeroDivisionError),
        ("```sh\nuv run lexigam predict a b \\\n    --out c.doc\n```\n", RuntimeError),
        ("```python\nfrom lexigam._warn import warn\nwarn('unseen')\n```\n", LexigamWarning),
    ],
)
def test_a_broken_example_fails_unless_it_is_marked(block, error, run, draft):
    draft.write_text(block)
    with pytest.raises(error):
        run(draft)
    draft.write_text(re.sub("```(?=python|sh)", "<!-- not run: broken -->\n```", block))
    assert not run(draft).stale()


@pytest.mark.parametrize(
    ("block", "output"),
    [
        ("```python\nprint('sum')\nstr(1 + 2)\n```", "sum\n'3'\n"),
        ("```python\nfrom lexigam._warn import warn\nwarn('odd')\n```", "LexigamWarning: odd\n"),
        ("```sh\nlexigam --version\n```", "lexigam "),
    ],
)
def test_an_old_output_is_stale_until_it_is_refreshed(block, output, run, draft):
    draft.write_text(f"{block}\n\n```text\nold\n```\n\nProse.\n\n```text\nno output\n```\n")
    done = run(draft)
    assert len(done.stale()) == 1
    done.write()
    assert f"{block}\n\n```text\n{output}" in draft.read_text()
    assert draft.read_text().endswith("```\n\nProse.\n\n```text\nno output\n```\n")
    assert not run(draft).stale()


def test_a_picture_is_stale_if_it_is_missing_or_drawn_differently(run, draft):
    draft.write_text(PLOT)
    done = run(draft)
    assert done.stale() == [f"{draft.with_name('bars.png')} is missing"]
    done.write()
    assert not run(draft).stale()
    draft.write_text(PLOT.replace("[1, 2])", "[1.1, 2])"))
    assert run(draft).stale() == [f"{draft.with_name('bars.png')} is now drawn differently"]


@pytest.mark.parametrize(
    ("shown", "actual", "is_same"),
    [
        ("fire  0.74  5,532", "fire 0.75 5,533", True),
        ("0.7 -0.0 1e-16", "0.69 0.0 3e-17", True),
        ("fitted in 0.4 s", "fitted in 950 ms", True),
        ("fire 0.74", "fire 0.76", False),
        ("fire 0.74", "fire -0.74", False),
        ("fire 0.74", "hail 0.74", False),
        ("4 shards", "5 shards", False),
        ("5,532", "5,632", False),
        ("1 2", "1 2 3", False),
        ("", "fire", False),
    ],
)
def test_only_times_and_last_digits_may_differ(shown, actual, is_same):
    assert REFRESH["reads_the_same"](shown, actual) == is_same
