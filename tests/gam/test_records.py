"""A record's values are read by Python and a long column by Polars, to the same effect."""

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError, LexigamWarning
from lexigam.gam.terms.factors import Factor


@pytest.fixture(scope="module")
def rows():
    random, count = np.random.default_rng(0), 600
    zone, age = random.integers(3, size=count), random.integers(50, size=count)
    frame = pl.DataFrame(
        {
            "text": [f"{('hail', 'fire')[it % 2]} w{it}" for it in random.integers(20, size=count)],
            "zone": [("North", "South", None)[it] for it in zone],
            "age": age,
            "size": random.normal(size=count),
            "y": zone + age / 20 + random.normal(size=count),
        }
    )
    y = pl.col("y") + 2 * pl.col("text").str.contains("hail")
    return frame.with_columns(y, size=pl.when(pl.col("age") > 3).then("size"))


@pytest.fixture(scope="module")
def model(rows, vectors):
    return lx.TextGAM("text", vectors, ["zone", "age", "size"], cv=3).fit(rows, "y")


def test_a_record_gets_the_bits_of_its_row(model, rows):
    records = rows.head(60).to_dicts()
    assert any(it["size"] is None for it in records)
    alone = np.concatenate([model.predict(it) for it in records])
    np.testing.assert_array_equal(alone, model.predict(rows)[:60])
    for by in ("term", "word"):
        expected = pl.DataFrame(model.explain(rows.head(60), by))
        assert expected.equals(model.explain(records, by))


def test_a_records_numbers_are_checked(model, rows):
    record = rows.row(0, named=True)
    missing = model.predict(record | {"size": None})
    assert model.predict(record | {"size": float("nan")}) == missing
    with pytest.raises(InputError, match="infinite"):
        model.predict(record | {"size": float("inf")})
    with pytest.warns(LexigamWarning, match="1 of 1 rows are outside the training range of 'age'"):
        model.predict(record | {"age": 500})


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_levels_are_found_in_columns_of_any_length(copies, dtype):
    factor = Factor("unit", 0, ["South", "mW", "MW", "(missing)"], True)
    column = pl.Series(["south.", " mW ", "MW", "mw", " ", None] * copies, dtype=dtype)
    with pytest.warns(LexigamWarning, match=f"such as 'mw', in {copies} of {6 * copies} rows"):
        np.testing.assert_array_equal(factor.encode(column), [0, 1, 2, np.nan, 3, 3] * copies)
    nulls = column.clear(len(column))
    np.testing.assert_array_equal(factor.encode(nulls), np.full(len(column), 3))
