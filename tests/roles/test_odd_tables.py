"""Any table gives a finite model or a clear error, and every column is accounted for."""

import warnings
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx

WORDS = ["storm", "wind", "hail", "fire", "roof", "good", "food", "w1", "w2", "w3"]
MIXED = [1, 2.5, "a", "12%", None, True, date(2024, 1, 2), "2024-01-02"]


def words(random, count):
    return random.choice(WORDS, count).tolist()


CELLS = {
    "null": lambda random, row: None,
    "constant": lambda random, row: 7,
    "same words": lambda random, row: "the same five words here",
    "blank": lambda random, row: " " * (row % 2),
    "row": lambda random, row: row,
    "identifier": lambda random, row: f"ID-{random.integers(10**9)}",
    "number": lambda random, row: random.normal(),
    "amount": lambda random, row: random.lognormal(5, 2),
    "count": lambda random, row: int(random.geometric(0.6)) - 1,
    "huge": lambda random, row: random.choice([0, 1, 1e300, np.inf, np.nan]).item(),
    "decimal": lambda random, row: Decimal(int(random.integers(999))).scaleb(-2),
    "flag": lambda random, row: bool(random.integers(2)),
    "level": lambda random, row: words(random, 1)[0],
    "many levels": lambda random, row: f"{words(random, 1)[0]} {random.integers(6)}",
    "text": lambda random, row: " ".join(words(random, 7)),
    "signs": lambda random, row: "?!" * int(random.integers(1, 50)),
    "list": lambda random, row: words(random, random.integers(3)),
    "list of numbers": lambda random, row: [row, 1],
    "struct": lambda random, row: {"a": row % 3},
    "bytes": lambda random, row: bytes([row % 3]),
    "mixed": lambda random, row: MIXED[random.integers(len(MIXED))],
    "numbers and words": lambda random, row: str(random.normal()) if row % 30 else "unknown",
    "price": lambda random, row: f"${random.uniform(0, 5000):,.2f}",
    "date": lambda random, row: date(2020, 1, 1) + timedelta(int(random.integers(900))),
    "moment": lambda random, row: datetime(2020, 1, 1) + timedelta(random.uniform(0, 900)),
    "duration": lambda random, row: timedelta(random.uniform(0, 9)),
    "written date": lambda random, row: f"{random.integers(1, 29)}/{random.integers(1, 13)}/21",
    "written time": lambda random, row: f"{random.integers(24)}:{random.integers(10, 60)}",
}
TARGETS = ["number", "amount", "count", "flag", "level", "price", "numbers and words"]


def odd_table(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([20, 20, 60, 150])

    def column(kind):
        share = random.choice([0, 0, 0.1, 0.6])
        cells = (CELLS[kind](random, row) for row in range(rows))
        return [None if random.random() < share else it for it in cells]

    columns = {it: column(it) for it in random.choice(list(CELLS), random.integers(1, 7)).tolist()}
    columns["y"] = column(random.choice(TARGETS if seed % 5 else list(CELLS)))
    return (
        pd.DataFrame(columns)
        if seed % 2 or "mixed" in columns
        else pl.DataFrame(columns, strict=False)
    )


def must_fit(seed):
    """Whether the outcome is plain and varies, a column is of use, and none is infinite."""
    table = odd_table(seed)
    outcomes = {str(it) for it in table["y"]} - {"None", "nan"}
    has_use = {"number", "amount", "count", "level", "price", "date", "text"} & set(table.columns)
    is_plain = seed % 5 > 0 and len(outcomes) > 1 and "unknown" not in outcomes
    return is_plain and bool(has_use) and "huge" not in table.columns


def fitted(seed, vectors, path):
    """Whether it gave a model."""
    table = odd_table(seed)
    try:
        lx.fit(table, "y", vectors=vectors, cv=3).save(path)
    except lx.errors.InputError as error:
        if not any(it in str(error) for it in [*map(repr, table.columns), "target"]):
            raise AssertionError(f"the error names no column of table {seed}") from error
        return False
    model = lx.load(path)
    roles = dict(model.roles_[:, :2].rows())
    assert list(roles) == list(table.columns), seed
    assert {it for it in roles if roles[it] not in ("left out", "target")} == set(
        model.input_columns_
    ), seed
    found = model.predict_proba(table) if hasattr(model, "classes_") else model.predict(table)
    assert (len(found), np.isfinite(found).all()) == (len(table), True), seed
    assert model.explain(table[:2], by="word")["contribution"].is_finite().all(), seed
    return True


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_a_finite_model_or_a_clear_error(first, vectors, tmp_path):
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        models = {it for it in range(first, first + 30) if fitted(it, vectors, tmp_path / "m")}
    required = set(filter(must_fit, range(first, first + 30)))
    assert len(models) >= 17
    assert required <= models
