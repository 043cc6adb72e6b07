"""A level gets the same points in `predict` and in SQL, however its column is typed or spelt."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigam as lx
from lexigam.cli import app
from lexigam.gam.data.frames import distinct_levels
from lexigam.scorecard.columns import FactorColumn
from lexigam.scorecard.dialects import DIALECTS
from lexigam.scorecard.entries import Level, Missing

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen in training")
HOUR, NOON = timedelta(hours=1), datetime(2024, 3, 4, 12)


def matches(database, levels, values):
    """Each value's place among the levels: -1 if it is missing, and None if it is none of them."""
    levels, values = pl.Series(levels), pl.Series("f", values)
    names = [distinct_levels(levels[at : at + 1]).item() for at in range(len(levels))]
    column, dialect = (
        FactorColumn("f", names, levels.dtype == pl.String),
        DIALECTS[database.dialect],
    )
    entries = enumerate([Missing(0), *(Level(0, it) for it in names)], -1)
    tests = " ".join(f"WHEN {it.sql(column, 'form', dialect)} THEN {at}" for at, it in entries)
    query = f"(SELECT CASE {tests} END FROM (SELECT {column.sql(dialect)}) AS forms(form))"
    places = {None: -1} | {name: at for at, name in enumerate(names)}
    found = [places.get(it) for it in column.read(values)]
    assert database.select(query, values.to_frame()) == found
    return found


@pytest.mark.parametrize(
    ("levels", "values", "places"),
    [
        (["yes", "no"], [True, False, None], [0, 1, -1]),
        ([True, False], ["TRUE", "0", "yes", "maybe"], [0, 1, 0, None]),
        (["M", "F"], [False], [1]),
        (["M", "F"], ["no", "0"], [None, None]),
        ([1, 0], [True, False], [0, 1]),
        (["yes", "true"], [True], [1]),
        (["1.50", "2", ".25", "1e3"], [1.5, 2.0, 0.25, 1000.0, 15.0], [0, 1, 2, 3, None]),
        (["1.50"], [np.nan, 1.5], [-1, 0]),
        (["1.1", "1.10"], ["1.1", "1.10", "1.100"], [0, 1, None]),
        (["00123", "10"], [123, 10, 1, 100], [0, 1, None, None]),
        ([1e-5, 1.5e-7, 1e15, 2e20], [1e-5, 1.5e-7, 1e15, 2e20, 2e2], [0, 1, 2, 3, None]),
        ([0.1, 2.0], [Decimal("0.10"), Decimal("2.00"), Decimal("0.01")], [0, 1, None]),
        ([Decimal("0.10")], [0.1], [0]),
        ([2.5, 3.0], [2, 3], [None, 1]),
        ([2, 3], ["2", "three"], [0, None]),
        ([2**60], [2**60, 2**60 + 1], [0, None]),
        (["a", "A"], ["a ", "\tA", "a", "a."], [0, 1, 0, None]),
        (["a", "a "], ["a", "a ", " a"], [0, 1, 0]),
        (["Αθήνας", "Straße"], ["αθήνας", "ΑΘΉΝΑΣ", "STRASSE", "αθηνας"], [0, 0, 1, None]),
        (["New York", "Zoë"], ["new_york.", "ＮＥＷ\u00a0 york", "ZOE\u0308"], [0, 0, 1]),
        (["a"], ["", " \n"], [-1, -1]),
        (["", "Nan"], [" ", "nan", None], [0, 1, -1]),
        ([26 * HOUR, -HOUR / 7, 0 * HOUR], [26 * HOUR, -HOUR / 7, 0 * HOUR, HOUR], [0, 1, 2, None]),
        (["17:18"], [time(17, 18), time(17)], [0, None]),
        (["2024-03-04T12:00"], [NOON, NOON + HOUR], [0, None]),
        ([NOON, NOON - 12 * HOUR], [date(2024, 3, 4)], [1]),
        ([date(2024, 3, 4)], [NOON - 12 * HOUR, NOON], [0, None]),
        (
            pl.Series([NOON.replace(tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            [NOON.replace(tzinfo=UTC), NOON.replace(hour=21, tzinfo=UTC)],
            [0, None],
        ),
    ],
)
def test_a_level_matches_in_any_type_and_spelling(database, levels, values, places):
    assert matches(database, levels, values) == places


SPELLINGS = st.lists(
    st.sampled_from([*"aAＡ σςΣıIİß_.\n\u00a0-+:0015eE'\\", "nan", "true", "Yes"]), max_size=5
).map("".join)


@given(st.lists(SPELLINGS, min_size=1, unique=True), st.lists(SPELLINGS, min_size=10))
def test_any_value_is_the_same_level_in_sql(database, levels, values):
    respelt = [change(it) for it in levels for change in (str.upper, " {}".format, "{}0".format)]
    found = matches(database, levels, levels + respelt + values)
    assert found[: len(levels)] == list(range(len(levels)))


@pytest.fixture(scope="module")
def table():
    """No text, a large factor, and factors that a database does not read as strings."""
    rng = np.random.default_rng(0)
    insured, size = rng.integers(0, 2, 2000), rng.integers(0, 3, 2000)
    town = np.where(rng.random(2000) < 0.3, rng.integers(0, 3, 2000), rng.integers(3, 400, 2000))
    return pl.DataFrame(
        {
            "insured": np.array(["no", "yes"])[insured],
            "size": np.array(["1.50", "2.00", "2.50"])[size],
            "town": [f"Town {it}" for it in town],
            "y": insured + size + 2 * (town == 1) + rng.normal(0, 0.1, 2000),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return lx.TextGAM([], covariates=["insured", "town"], categorical=["size"]).fit(table, "y")


def test_a_card_without_text_and_with_a_large_factor(database, model, table, tmp_path):
    model.scorecard(table, "y").save(tmp_path / "card")
    card = lx.load(tmp_path / "card")
    assert card.evaluate(table, "y")["deviance_explained"] > 0.98
    assert "Town 1" in card.table["entry"]
    assert len(card.inputs_[card.input_columns_.index("town")].levels) < table["town"].n_unique()
    new = table.head(4).with_columns(town=pl.Series(["TOWN_1", "Town 399", "Elsewhere", None]))
    assert card.predict(new)[0] == card.predict(new.with_columns(town=pl.lit("Town 1")))[0]
    assert new.select(card.predict())[:, 0].to_list() == card.predict(new).tolist()
    database.check(card, pl.concat([table, new]))


def test_the_commands_sql_on_a_csv_file_that_duckdb_types(model, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    table.write_csv("rows.csv")
    app(["scorecard", "m", "rows.csv", "--out=c.sql", "--out=c.lexigam"], standalone_mode=False)
    rows, card = duckdb.read_csv("rows.csv"), lx.load("c.lexigam")
    assert rows.types[:2] == ["BOOLEAN", "DOUBLE"]
    found = [it for (it,) in rows.select((tmp_path / "c.sql").read_text("utf-8")).fetchall()]
    np.testing.assert_allclose(found, card.predict(table), atol=1e-12)
    assert card.table.equals(model.scorecard(table, "y").table)
