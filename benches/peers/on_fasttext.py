"""fastText's classifier, on texts that have been tokenised for it."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import polars as pl

import lexigam as lx
from harness import Seconds, timed

PIPE = """
import sys, fasttext_pybind
model = fasttext_pybind.fasttext()
model.loadModel(sys.argv[1])
for labels, chances in zip(*model.multilinePredict(sys.stdin.readlines(), -1, 0.5, "strict")):
    print(*labels, *chances)
"""
"""Its `predict-prob` command, which the wheel lacks."""


def tokenised(texts: pl.Series) -> list[str]:
    return lx.tokenize(texts).list.join(" ").fill_null("").to_list()


def _label_lists(rows: pl.DataFrame) -> list[list[str]]:
    label = "__label__" + pl.element().str.replace_all(" ", "_")
    return rows.select(pl.concat_list("labels").list.eval(label)).to_series().to_list()


def write_lines(rows: pl.DataFrame, path: Path) -> None:
    lines = zip(_label_lists(rows), tokenised(rows["text"]), strict=True)
    path.write_text("".join(f"{' '.join(labels)} {text}\n" for labels, text in lines), "utf-8")


def train(
    rows: pl.DataFrame, epochs: int, subwords: bool = False, loss: str = "softmax"
) -> tuple[Seconds, Any]:
    """The time and the model. The rows are shuffled, as fastText reads its file in order."""
    settings = {
        "epoch": epochs,
        "lr": 1.0,
        "loss": loss,
        "thread": pl.thread_pool_size(),
        "verbose": 0,
    }
    if subwords:
        # Its default of two million buckets takes longer to set up than these sets take to learn.
        settings |= {"minn": 3, "maxn": 5, "bucket": 100_000}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        write_lines(rows.sample(fraction=1, shuffle=True, seed=0), path)
        runs = 3 if epochs * len(rows) <= 100_000 else 0
        return timed(partial(fasttext.train_supervised, str(path), **settings), runs=runs)


def names(labels: list[list[str]]) -> pl.Series:
    """Predicted labels as we spell them, if they have no spaces."""
    return pl.Series(labels, dtype=pl.List(pl.String)).list.eval(
        pl.element().str.strip_prefix("__label__")
    )


def accuracy(model: Any, rows: pl.DataFrame) -> float:
    found = zip(model.predict(tokenised(rows["text"]))[0], _label_lists(rows), strict=True)
    return float(np.mean([best[0] in labels for best, labels in found]))
