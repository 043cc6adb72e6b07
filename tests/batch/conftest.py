import numpy as np
import polars as pl
import pytest

import lexigam as lx


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def rows():
    """Three texts are null, two empty and one has no known word."""
    generator = np.random.default_rng(0)
    words = ["storm", "wind", "hail", "fire", "roof", "good", "food"]
    texts = [" ".join(generator.choice(words, 2)) for _ in range(300)]
    texts[0] = texts[150] = texts[299] = None
    texts[7], texts[99], texts[100] = "", "  ", "zzqx ..."
    frame = pl.DataFrame({"id": [f"{it:05}" for it in range(300)], "text": texts})
    has_fire = frame["text"].str.contains("fire").fill_null(False)
    age, years = generator.uniform(1, 9, 300).round(2), generator.integers(1, 4, 300)
    return frame.with_columns(
        age=age,
        years=years,
        claims=generator.poisson(years * np.exp(has_fire.to_numpy() + age / 5)),
        peril=has_fire.replace_strict({True: "fire", False: "other"}),
    )


@pytest.fixture(scope="session")
def gam(rows, vectors):
    settings = {"family": "poisson", "exposure": "years", "words": ["fire", "wind"]}
    return lx.TextGAM("text", vectors, ["age"], **settings).fit(rows, "claims")


@pytest.fixture
def corpus(rows, tmp_path):
    """A folder that holds `rows` in three files."""
    (tmp_path / "in").mkdir()
    for name, frame in zip("bcd", rows.iter_slices(100), strict=True):
        frame.write_parquet(f"in/{name}.parquet", row_group_size=30)
    return "in"


@pytest.fixture(scope="session")
def embedded(rows, vectors):
    return rows.with_columns(vectors.embed("text"))
