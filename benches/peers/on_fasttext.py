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


def tokenised(texts: pl.Series) -> list[str]:
    return lx.tokenize(texts).list.join(" ").fill_null("").to_list()


def _label_lists(rows: pl.DataFrame) -> list[list[str]]:
    labels = pl.concat_list("labels").list.eval("__label__" + pl.element())
    return rows.select(labels).to_series().to_list()


def train(rows: pl.DataFrame, epochs: int) -> tuple[Seconds, Any]:
    """The time and the model. The rows are shuffled, as fastText reads its file in order."""
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    lines = zip(_label_lists(rows), tokenised(rows["text"]), strict=True)
    settings = {"epoch": epochs, "lr": 1.0, "thread": pl.thread_pool_size(), "verbose": 0}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(f"{' '.join(labels)} {text}\n" for labels, text in lines), "utf-8")
        return timed(partial(fasttext.train_supervised, str(path), **settings), runs=1)


def accuracy(model: Any, rows: pl.DataFrame) -> float:
    found = zip(model.predict(tokenised(rows["text"]))[0], _label_lists(rows), strict=True)
    return float(np.mean([best[0] in labels for best, labels in found]))
