import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/claims.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, vectors):
    """Returns the exit code, or the message that `sys.exit` prints, and both streams."""
    monkeypatch.chdir(tmp_path)
    vectors.save("v.lexigam")
    pl.read_csv(EXAMPLE, infer_schema=False).head(400).write_csv("claims.csv")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["lexigam", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def costs():
    """Hail triples a cost, fire halves it, and it rises with age but for a dip."""
    random, rows = np.random.default_rng(0), 900
    cause = random.choice(["hail", "fire", "wind"], rows)
    fillers, age = random.integers(24, size=(rows, 2)), random.integers(50, size=rows)
    mean = 1000 * 3.0 ** (cause == "hail") / 2.0 ** (cause == "fire") * 1.02**age
    columns = {
        "text": [f"{it} w{a} w{b}" for it, (a, b) in zip(cause, fillers, strict=True)],
        "cause": cause,
        "kind": [f"k{it:02}" for it in fillers[:, 0]],
        "age": age,
        "zone": random.choice(["01", "02", "03"], rows),
        "cost": mean / (1 + (abs(age - 25) < 6)) * random.lognormal(0, 0.2, rows),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="session")
def cost_model(costs, vectors):
    return lx.TextGAM("text", vectors, ["age"], "gamma", cv=3).fit(costs[:600], "cost")


@pytest.fixture
def later(run, costs, cost_model):
    """Saves the model as `m`, and rows that it has not seen as `later.csv`."""
    cost_model.save("m")
    costs[600:].write_csv("later.csv")
    return costs[600:]
