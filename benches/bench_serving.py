"""Predict one record, many rows and from the command line, beside CatBoost, for docs/speed.md.

uv run --with-requirements benches/requirements.txt benches/bench_serving.py
"""

import subprocess
import sys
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
import publish
from harness import Result, quick_time, timed
from peers import on_catboost
from table_sets import TABLES

BOSTON, PEER = TABLES["boston"], "CatBoost, 30 trees"
RECORDS, MANY = 200, 50_000
WITH_ESTIMATOR = "from lexigam import TextGAM, cli; cli.main()"


def each(job: Callable[[Any], Any], records: list[Any]) -> float:
    return quick_time(lambda: [job(it) for it in records], 1) / len(records)


def in_process(model: lx.TextGAM, train: pl.DataFrame, test: pl.DataFrame) -> Iterator[Result]:
    peer, rows = on_catboost.fit_few_trees(BOSTON, train), on_catboost.plain_rows(BOSTON, test)
    scores = model.score(test, "y"), r2_score(test["y"], peer.predict(rows))
    note = "held-out R² {:.3f} against {:.3f}".format(*scores)

    records = test.head(RECORDS).to_dicts()
    assert np.array_equal(model.predict(records), model.predict(test)[:RECORDS])
    theirs = each(peer.predict, rows[:RECORDS].tolist())
    yield Result("`predict`, one record", each(model.predict, records), PEER, theirs, 1, note)
    yield Result("`explain`, one record", each(model.explain, records), "The same", theirs, 0.5)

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


def main() -> None:
    warnings.simplefilter("ignore", lx.LexigamWarning)
    train, test = BOSTON.read("train"), BOSTON.read("test")
    model = lx.fit(train, "y", group=BOSTON.group, progress=False)
    lines = list(publish.table([*in_process(model, train, test), command(model, test)]))
    print(*lines, sep="\n")
    publish.replace_section("speed.md", "serving", lines)


if __name__ == "__main__":
    main()
