import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def example():
    """The synthetic claims, with one text and no covariate."""
    path = Path(__file__).parents[2] / "examples/claims.csv"
    return pl.read_csv(path, columns=["claim_id", "description", "loss"])


@pytest.fixture(scope="session")
def claims(shared):
    """The real claims: training and validation rows."""
    return [
        pl.read_parquet(shared / f"data/lgpif/{name}.parquet") for name in ("train", "validation")
    ]


@pytest.fixture(scope="session")
def invented():
    """Texts of the words of `vectors` with two covariates, and their true linear predictor."""

    def rows(count, seed=0):
        generator = np.random.default_rng(seed)
        effects = {"hail": 1.0, "fire": -0.8, "good": 0.6, "not good": -0.8, "storm": 0.0}
        effects |= {"wind roof": 1.2, "roof wind": 0.0, "wind": 0.0, "roof": 0.0}
        phrases = generator.choice(list(effects), count)
        fillers = [
            " ".join(f"w{it}" for it in own) for own in generator.integers(0, 40, (count, 3))
        ]
        age, region = generator.random(count), generator.choice(["north", "south", "east"], count)
        texts = [f"{phrase}, {filler}" for phrase, filler in zip(phrases, fillers, strict=True)]
        eta = np.array([effects[it] for it in phrases]) + age - 0.5 * (region == "north") - 0.5
        return pl.DataFrame({"text": texts, "age": age, "region": region}), eta

    return rows


@pytest.fixture(scope="session")
def draw():
    return runpy.run_path(str(Path(__file__).with_name("test_families.py")))["draw"]
