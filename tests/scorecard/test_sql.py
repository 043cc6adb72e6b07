"""The SQL on real databases. Set LEXIGAM_POSTGRES to a connection string to include PostgreSQL."""

import os
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigam as lx
from lexigam.scorecard.columns import TextColumn
from lexigam.scorecard.dialects import DIALECTS
from lexigam.scorecard.matching import all_foldings, foldings_for

TYPES = {
    pl.String: "text",
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Duration: "interval",
}


def as_cell(value):
    """DuckDB's client takes NaN in a list for null, so floats go as strings."""
    return str(value) if isinstance(value, float) else value


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def select(self, expression, frame, collation=""):
        names = (name.replace('"', '""') for name in frame.columns)
        kinds = (TYPES[it.base_type()] + collation * (it == pl.String) for it in frame.dtypes)
        columns = ", ".join(f'"{name}" {kind}' for name, kind in zip(names, kinds, strict=True))
        self.connection.execute("DROP TABLE IF EXISTS scored")
        self.connection.execute(f"CREATE TEMPORARY TABLE scored (place bigint, {columns})")
        rows = frame.with_row_index().rows()
        if self.dialect == "duckdb":
            lists = ", ".join(["unnest(?)"] * len(rows[0]))
            cells = [list(map(as_cell, column)) for column in zip(*rows, strict=True)]
            self.connection.execute(f"INSERT INTO scored SELECT {lists}", cells)
        else:
            with self.connection.cursor().copy("COPY scored FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        found = self.connection.execute(f"SELECT {expression} FROM scored ORDER BY place")
        return [value for (value,) in found.fetchall()]

    def check(self, card, frame, collation=""):
        found = self.select(card.to_sql(self.dialect), frame, collation)
        is_class = hasattr(card, "classes_")
        expected = card.predict_proba(frame)[:, 1] if is_class else card.predict(frame)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def database(request):
    if request.param == "duckdb":
        connection = duckdb.connect()
    elif address := os.environ.get("LEXIGAM_POSTGRES"):
        connection = pytest.importorskip("psycopg").connect(address, autocommit=True)
    else:
        pytest.skip("LEXIGAM_POSTGRES is not set")
    with connection:
        yield Database(request.param, connection)


def test_sql_gives_the_same_predictions(database, cards, family, new_rows):
    database.check(cards[family], new_rows)


def test_a_collation_that_ignores_case_changes_nothing(database, cards, new_rows):
    collation = " COLLATE NOCASE.NOACCENT"
    if database.dialect == "postgres":
        options = "provider = icu, locale = 'tr-u-ks-level1', deterministic = false"
        database.connection.execute(f"CREATE COLLATION pg_temp.loose ({options})")
        collation = " COLLATE pg_temp.loose"
    database.check(cards["gaussian"], new_rows, collation)


def test_an_unseen_level_gets_no_points(database, cards, new_rows):
    strangers = new_rows.with_columns(pl.col("text_1").str.to_uppercase(), pl.col("zone") + 3)
    with pytest.warns(lx.LexigamWarning, match="unseen in training"):
        database.check(cards["gaussian"], strangers)


def test_a_level_matches_in_other_spellings(database, cards, new_rows):
    card, region = cards["gaussian"], pl.col("text_1")
    typed = pl.when(region.str.starts_with("O")).then(" " + region.str.to_uppercase() + ".")
    respelt = new_rows.with_columns(typed.otherwise(region).alias("text_1"))
    assert "O'Brien" in card.table["entry"]
    assert card.predict(respelt).tolist() == card.predict(new_rows).tolist()
    database.check(card, respelt)


def test_a_value_on_a_limit_is_in_the_same_band(database, cards, new_rows):
    card, age = cards["gaussian"], new_rows.columns[1]
    bands = card.table.filter(pl.col("column") == age)
    limits = pl.concat([bands["lower"], bands["upper"]]).drop_nulls().to_numpy()
    ages = np.concatenate([limits, np.nextafter(limits, 0), [-1e90, 1e90]])
    assert len(limits) >= 3
    database.check(card, new_rows.head(len(ages)).with_columns(pl.Series(age, ages)))


def test_columns_of_other_types(database, rows, quick_model):
    rng = np.random.default_rng(2)
    hours, draws = rng.integers(0, 20_000, len(rows)), rng.integers(0, 3, (4, len(rows)))
    frame = pl.DataFrame(
        {
            "a": rows.to_series(),
            "b": rows.to_series().reverse(),
            "when": [datetime(1969, 1, 1) + timedelta(hours=int(it)) for it in hours],
            "wait": [timedelta(hours=int(it)) for it in hours[::-1]],
            "tenths": pl.Series(draws[0] / 10, dtype=pl.Float32),
            "code": draws[1],
            "flag": draws[2] == 0,
            "rate": np.array([0.1, 2.0, np.nan])[draws[3]],
        }
    )
    y = (hours > 5000) + 2.0 * (hours[::-1] > 15_000) + draws.sum(axis=0)
    y += sum(frame[it].str.contains("fire").to_numpy() for it in "ab")
    numbers, factors = ["when", "wait", "tenths"], ["code", "flag", "rate"]
    y += rng.normal(0, 0.1, len(y))
    model = quick_model(frame, y, ["a", "b"], covariates=numbers, categorical=factors)
    card = model.scorecard(frame, y)
    assert set(card.table["column"].drop_nulls()) == set(frame.columns)
    database.check(card, frame)


def test_the_ceiling_and_a_bare_base(database, cards, rows, new_rows, quick_model):
    worst = new_rows.with_columns(pl.lit("fire don't οδος 火灾").alias(rows.columns[0]))
    rates = cards["gamma"].predict(worst) / worst["years"].to_numpy()
    assert rates.max() == pytest.approx((rows["gamma"] / rows["years"]).max(), rel=1e-5)
    database.check(cards["gamma"], worst)
    with pytest.warns(lx.LexigamWarning, match="only its base"):
        bare = quick_model(rows, "years").scorecard(rows, "years")
    database.check(bare, new_rows)


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("'’ İKςA\\")),
        min_size=5,
    )
)
def test_any_text_is_normalised_alike(database, texts):
    column = TextColumn("text", foldings_for(["kaiσéж"]))
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


@given(
    st.lists(
        st.lists(st.sampled_from([*"<>&;#/= a'ﬁ", "amp", "br", "39"])).map("".join), min_size=5
    )
)
def test_any_markup_is_dropped_alike(database, texts):
    column = TextColumn("text", foldings_for(["fire"]), drops_html=True)
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


def test_a_card_reads_text_as_people_write_it(cards, new_rows):
    def price(text):
        return cards["gaussian"].predict(
            new_rows[:1].with_columns(pl.lit(text).alias(new_rows.columns[0]))
        )

    assert price("ﬁre<br />don&#39;t") == price("ＦＩＲＥ&amp;don't") == price("fire don't")
    assert price("a<fire") == price("fire") > price('<p class="fire">') == price("")


def test_every_character_is_normalised_alike(database):
    points = [*range(1, 0xD800), *range(0xE000, 0x20100), 0x3FFFF, 0x40000, 0x10FFFF]
    texts = ["a".join(map(chr, points[at : at + 500])) for at in range(0, len(points), 500)]
    column = TextColumn("text", all_foldings())
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


def test_an_unknown_dialect_is_refused(cards):
    with pytest.raises(lx.LexigamError, match="'duckdb', 'postgres'"):
        cards["gaussian"].to_sql("oracle")
