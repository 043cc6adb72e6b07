from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from lexigam.roles.choice import choose
from lexigam.roles.frame import RawFrame


@pytest.fixture(scope="session")
def chosen():
    """What `lx.fit` would choose, without the fit."""

    def chosen(columns, ignore=None, **settings):
        return choose(RawFrame(pl.DataFrame(columns), "y"), "y", ignore, settings)

    return chosen


@pytest.fixture(scope="session")
def table():
    """Claims as a spreadsheet would have them. Hail, age, day and tag each add to the outcome."""
    random, rows = np.random.default_rng(0), 500
    cause, days = random.choice(["hail", "fire", "wind"], rows), random.integers(700, size=rows)
    age, tag = random.uniform(0, 2000, rows).round(2), random.integers(2, size=rows)
    fillers = [" ".join(f"w{it}" for it in own) for own in random.integers(30, size=(rows, 5))]
    columns = {
        "row": np.arange(rows),
        "reference": [f"CL-{it:06}" for it in random.permutation(rows)],
        "note": [f"{it} {more}" for it, more in zip(cause, fillers, strict=True)],
        "tags": [[["Good Food", "Storm"][it], f"w{40 + at % 9}"] for at, it in enumerate(tag)],
        "region": random.choice(["north", "south"], rows),
        "age": [f"${it:,.2f}" for it in age],
        "day": [f"{date(2023, 1, 1) + timedelta(int(it)):%d/%m/%Y}" for it in days],
        "fund": ["state"] * rows,
        "y": (cause == "hail") + age / 1000 + days / 350 + tag + random.normal(0, 0.2, rows),
    }
    return pl.DataFrame(columns)
