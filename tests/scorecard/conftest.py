"""Synthetic rows whose truth is known, with words, levels and names that are awkward in SQL."""

import os
from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import lexigam as lx

TEXT, AGE, REGION = 'the "text" 100%', "âge\\'s", "text_1"
WORDS = {"fire": 1.5, "CAFÉ": -1.0, "don't": 0.8, "ΟΔΟΣ": 0.9, "火灾": 1.2, "Ärger": -0.7}
LEVELS = {"O'Brien": 0.8, "50%_\\": -0.8, "Zoë": 0.6, "zoë": -0.6, "=1+1": 1.0, '"; --': -1.0}
LEVELS |= {"north": 0.0, "south": 0.0, "east": 0.0}
MARKS = [" ", " ", ", ", "\\", "%", ' "', "' ", "\n", "_", " — ", "\u00a0"]


def make_rows(count, seed):
    rng = np.random.default_rng(seed)
    held = rng.random((count, len(WORDS))) < 0.2
    texts = []
    for own in held:
        words = [word for word, is_held in zip(WORDS, own, strict=True) if is_held]
        words += [f"w{it}" for it in rng.integers(0, 200, 5)]
        texts.append("".join(word + rng.choice(MARKS) for word in rng.permutation(words)))
    age = np.where(rng.random(count) < 0.1, np.nan, rng.uniform(18, 90, count))
    region, zone = rng.choice(list(LEVELS), count), rng.integers(1, 6, count).astype(float)
    day, is_new = rng.integers(0, 1000, count), rng.random(count) < 0.3
    truth = held @ list(WORDS.values()) + [LEVELS[it] for it in region] + 0.8 * (zone == 2)
    truth += 0.7 * (age < 30) + 0.6 * (age >= 60) + 0.6 * (age >= 75) - np.isnan(age)
    truth += 0.6 * (day >= 700) + 0.5 * is_new - 1.5
    years = rng.uniform(0.5, 2, count)
    mean = np.exp(truth) * years
    return pl.DataFrame(
        {
            TEXT: texts,
            AGE: age,
            REGION: region,
            "zone": zone,
            "day": [date(2020, 1, 1) + timedelta(int(it)) for it in day],
            "is new": is_new,
            "years": years,
            "known": np.log(years),
            "truth": truth,
            "gaussian": truth + np.log(years) + rng.normal(0, 0.3, count),
            "binomial": np.where(rng.logistic(size=count) < truth + np.log(years), "yes", "no"),
            "poisson": rng.poisson(mean),
            "negative_binomial": rng.poisson(mean * rng.gamma(3, 1 / 3, count)),
            "gamma": mean * rng.gamma(3, 1 / 3, count),
            "tweedie": rng.gamma(2 * rng.poisson(mean), 0.5),
            "log": mean * rng.lognormal(0, 0.5, count),
        }
    )


@pytest.fixture(scope="session")
def rows():
    return make_rows(3000, 0)


@pytest.fixture(scope="session")
def new_rows():
    """With texts that only look like the entries, and with every kind of missing value."""
    odd = [None, "", "'fire'", "fire's", "FIRE", "firefly", "bonfire", "café", "cafe", "DON’T"]
    odd += ["οδος", "大火灾了", "火 灾", "🔥fire🔥", "%", "_ire", "\\", "'); SELECT 1; --", "ÄRGER"]
    odd += ["ﬁre", "ＦＩＲＥ", "a<br />fire&amp;don&#39;t", "a<fire", '<p class="fire">']
    new, at = make_rows(1000, 1), pl.int_range(pl.len())
    return new.with_columns(
        new[TEXT].scatter(range(len(odd)), odd),
        *(
            pl.when(at % 17 != index).then(pl.col(name))
            for index, name in enumerate([AGE, REGION, "zone", "day", "is new"])
        ),
    )


@pytest.fixture(scope="session")
def quick_model():
    """A model that takes no time to fit. A scorecard takes only its settings from it."""
    words = [it.lower() for it in WORDS] + [f"w{it}" for it in range(200)] + list("火灾")
    vectors = lx.WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 8)))

    def fit(rows, y, text=TEXT, **settings):
        quick = {"max_words": 3, "lexicon": False, "select": False}
        return lx.TextGAM(text, vectors, **quick | settings).fit(rows, y)

    return fit


@pytest.fixture(scope="session")
def cards(rows, quick_model):
    """For each family, a scorecard of the column with that name."""
    columns = {"covariates": [AGE, REGION, "day", "is new"], "categorical": ["zone"]}
    settings = {it: {"family": it, "offset": "known"} for it in ("gaussian", "binomial")}
    for family in ("poisson", "negative_binomial", "gamma", "tweedie"):
        settings[family] = {"family": family, "exposure": "years"}
    settings["log"] = {"log_target": True, "exposure": "years"}
    return {
        y: quick_model(rows, y, **columns, **own).scorecard(rows, y, 25)
        for y, own in settings.items()
    }


@pytest.fixture(
    params=["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie", "log"]
)
def family(request):
    return request.param


TYPES = {
    pl.String: "text",
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Datetime("us", "UTC"): "timestamptz",
    pl.Duration: "interval",
    pl.Time: "time",
    pl.List: "text[]",
    pl.Decimal: "decimal(9, 2)",
}


def as_cell(value):
    """DuckDB's client takes NaN in a list for null, so floats go as strings."""
    return str(value) if isinstance(value, float) else value


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def select(self, expression, frame, collation=""):
        names = (name.replace('"', '""') for name in frame.columns)
        kinds = (
            TYPES.get(it, TYPES[it.base_type()]) + collation * (it == pl.String)
            for it in frame.dtypes
        )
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
    """Set LEXIGAM_POSTGRES to a connection string to include PostgreSQL."""
    if request.param == "duckdb":
        connection = duckdb.connect()
    elif address := os.environ.get("LEXIGAM_POSTGRES"):
        connection = pytest.importorskip("psycopg").connect(address, autocommit=True)
    else:
        pytest.skip("LEXIGAM_POSTGRES is not set")
    with connection:
        yield Database(request.param, connection)
