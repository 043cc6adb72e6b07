from pathlib import Path

import polars as pl
import pytest


@pytest.fixture(scope="session")
def example():
    """The synthetic claims."""
    return pl.read_csv(Path(__file__).parents[2] / "examples/claims.csv")


@pytest.fixture(scope="session")
def claims(shared):
    """The real claims: training and validation rows."""
    return [
        pl.read_parquet(shared / f"data/lgpif/{name}.parquet") for name in ("train", "validation")
    ]
