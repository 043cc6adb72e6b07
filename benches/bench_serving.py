"""Predict one record, many rows and from the command line, beside CatBoost."""

import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import r2_score

import lexigam as lx
from harness import Result, timed
from table_sets import TABLES

BOSTON, PEER = TABLES["boston"], "CatBoost, 30 trees"
MANY = 50_000
WITH_ESTIMATOR = "from lexigam import TextGAM, cli; cli.main()"


def each(job: Callable[[Any], Any], warming: list[Any], records: list[Any]) -> float:
    """The median time. Each record is seen once, as a model remembers the words that it has met."""
    times = []
    for record in warming + records:
        start = time.perf_counter()
        job(record)
        times.append(time.perf_counter() - start)
    return float(np.median(times[len(warming) :]))


def in_process(model: lx.TextGAM, train: pl.DataFrame, test: pl.DataFrame) -> Iterator[Result]:
    from peers import on_catboost

    peer, rows = on_catboost.fit_few_trees(BOSTON, train), on_catboost.plain_rows(BOSTON, test)
    scores = model.score(test, "y"), r2_score(test["y"], peer.predict(rows))
    note = "held-out R² {:.3f} against {:.3f}".format(*scores)

    theirs = each(peer.predict, on_catboost.plain_rows(BOSTON, train).tolist(), rows.tolist())
    for name, target, remark in [("predict", 1, note), ("explain", 0.5, "")]:
        fresh = pickle.loads(pickle.dumps(model))
        ours = each(getattr(fresh, name), train.to_dicts(), test.to_dicts())
        yield Result(f"`{name}`, one record", ours, PEER, theirs, target, remark)
    assert np.array_equal([model.predict(it)[0] for it in test.to_dicts()], model.predict(test))

    again = np.arange(MANY) % len(test)
    ours, _ = timed(partial(model.predict, test[again]), 3)
    theirs, _ = timed(partial(peer.predict, rows[again]), 3)
    yield Result(f"`predict`, {MANY:,} rows", ours, PEER, theirs, 3)


def command(model: lx.TextGAM, test: pl.DataFrame) -> Result:
    def python(*arguments: Any) -> float:
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        return float(timed(run, 3)[0])

    with TemporaryDirectory() as folder:
        file, rows = Path(folder, "boston.lexigam"), Path(folder, "rows.csv")
        model.save(file)
        test.head(3).write_csv(rows)
        ours = python("-m", "lexigam", "predict", file, rows, "--out", "-")
        theirs = python("-c", WITH_ESTIMATOR, "predict", file, rows, "--out", "-")
    return Result("`lexigam predict`, 3 rows", ours, "With the estimator imported", theirs, 2)


def serving() -> Iterator[Result]:
    warnings.simplefilter("ignore", lx.LexigamWarning)
    train, test = BOSTON.read("train"), BOSTON.read("test")
    model = lx.fit(train, "y", group=BOSTON.group, progress=False)
    yield from in_process(model, train, test)
    yield command(model, test)
