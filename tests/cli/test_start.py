"""Jobs predict from a file without the libraries that only fitting needs."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.batch.snapshot import Snapshot
from lexigam.errors import FormatError
from lexigam.models import open_to_predict

COMMAND = """
from lexigam.cli import app
app(["predict", "m", "later.csv", "--out", "out.csv"], standalone_mode=False)
"""
WORKER = """
import pickle, polars
from lexigam.batch.predictions import Explain, Predict
model = pickle.load(open("snapshot", "rb")).load()
rows = polars.read_csv("later.csv").select("text", "age")
polars.DataFrame(Predict(model, [], "prediction").results(rows)).write_csv("out.csv")
Explain(model, [], "explanation").results(rows)
"""


def libraries_of(script):
    script += "import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {"sklearn", "scipy", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("script", [COMMAND, WORKER], ids=["command", "worker"])
def test_predicting_amounts_imports_no_slow_library(later, cost_model, script):
    Path("snapshot").write_bytes(pickle.dumps(Snapshot.take(cost_model, Path("copy"))))
    assert libraries_of(script) == set()
    np.testing.assert_array_equal(pl.read_csv("out.csv")["prediction"], cost_model.predict(later))


@pytest.mark.parametrize("more", [[], ["--out", "out.csv"]], ids=["printed", "written"])
def test_explaining_needs_no_scikit_learn(later, more):
    script = COMMAND.replace('"predict"', '"explain"').replace('"--out", "out.csv"', f"*{more}")
    assert libraries_of(script) <= {"scipy"}


def test_classes_need_no_scikit_learn(later, costs, vectors):
    model = lx.TextGAM("text", vectors, ["age"], "multinomial", cv=3).fit(costs[:300], "cause")
    model.save("m")
    assert libraries_of(COMMAND) <= {"scipy"}
    written = pl.read_csv("out.csv")
    assert written["prediction"].to_list() == model.predict(later).tolist()
    np.testing.assert_array_equal(written["prediction_fire"], model.predict_proba(later)[:, 0])


def test_a_job_knows_the_file_and_the_estimator_for_one_model(later, cost_model):
    digests = {Snapshot.take(it, Path("copy")).digest for it in (cost_model, open_to_predict("m"))}
    assert len(digests) == 1


def test_a_job_refuses_a_file_whose_parts_do_not_fit(run, cost_model):
    damaged = pickle.loads(pickle.dumps(cost_model))
    damaged.columns_["texts"] = []
    damaged.save("m")
    with pytest.raises(FormatError, match="damaged"):
        open_to_predict("m")
