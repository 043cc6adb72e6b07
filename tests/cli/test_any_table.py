"""`lexigam fit` with only a file and a target."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx

FIT = "fit --vectors v.lexigam --folds 3 --out m"
TABLES = {
    "coffee": ("gaussian", ["text", "name"], "roaster"),
    "chocolate": ("gaussian", ["text"], "Company (Manufacturer)"),
    "salaries": ("gaussian", [], "text"),
    "films": ("gaussian", ["text", "tagline", "keywords"], "company"),
    "kickstarter": ("binomial", ["text", "name"], "category"),
    "boston": ("log_target", ["text", "name", "neighborhood_overview"], "room_type"),
    "new_york": ("log_target", ["text"], "room_type"),
    "bird_strikes": ("tweedie", ["text"], "Wildlife: Species"),
}


@pytest.fixture(autouse=True)
def _warnings_are_printed():
    with warnings.catch_warnings(action="always", category=lx.LexigamWarning):
        yield


def test_it_chooses_as_python_does_and_says_so(run, costs, vectors):
    rows = costs.with_row_index().with_columns(
        paid=pl.col("cost") * 0.9, rate=pl.format("{}%", "age")
    )
    rows.write_csv("costs.csv", separator=";", decimal_comma=True)
    code, _, told = run(f"{FIT} costs.csv --target Cost --ignore kind,age")
    assert code == 0
    assert "'paid' alone predicts nearly all of 'cost'" in told
    assert "leave it out with --ignore" in told
    model = lx.load("m")
    for name, role, reason in model.roles_.rows():
        assert f"{name} {role} {reason}" in " ".join(told.split())
    assert model.notations == {"paid": "0,0", "rate": "0%", "cost": "0,0"}
    with pytest.warns(lx.LexigamWarning, match="leak"):
        same = lx.fit(rows, "cost", ignore=["kind", "age"], vectors=vectors, cv=3)
    assert same.roles_.equals(model.roles_)
    np.testing.assert_allclose(same.predict(rows), model.predict(rows), rtol=1e-6)


@pytest.mark.parametrize("labels", [["0", "1"], ["false", "TRUE"]])
def test_a_flag_is_binomial(run, costs, labels):
    flags = pl.Series(labels).gather((costs["cause"] == "hail").cast(int))
    costs.select("text", y=flags).write_csv("costs.csv")
    assert run(f"{FIT} costs.csv --target y")[0] == 0
    assert lx.load("m").predict(["hail w1", "fire w1"]).tolist() == [1, 0]
    assert run("evaluate m costs.csv")[0] == 0


def test_rows_without_an_outcome_are_left_out_and_all_are_numbered_one_way(run, costs):
    Path("in").mkdir()
    rows = costs.select("text", "age", pl.col("cost").cast(pl.String))
    rows[:500].write_csv("in/a.csv")
    later = rows[500:].with_columns(rows[500:]["cost"].scatter([2, 3], ["Unrated", None]))
    later.write_csv("in/b.csv")
    left_out = "2 of 900 rows are left out, as they have no usable 'cost', such as 'Unrated' in "
    left_out += "row 3 of in/b.csv"
    for line in (f"{FIT} in --target cost", "evaluate m in", "scorecard m in --out card.csv"):
        code, _, told = run(line)
        assert (code, left_out in told) == (0, True)
    later.with_columns(later["cost"].scatter(6, "-5")).write_csv("in/b.csv")
    assert "first in row 7 of in/b.csv" in run(f"{FIT} in --target cost --family gamma")[0]
    later.with_columns(later["age"].cast(pl.String).scatter(6, "old")).write_csv("in/b.csv")
    assert "in/b.csv, column 'age', row 7" in run(f"{FIT} in --target cost --covariates age")[0]


def test_a_column_that_some_files_lack_is_used(run, costs):
    Path("in").mkdir()
    costs[:300].select("text", "cost").write_parquet("in/a.parquet")
    costs[300:].select(pl.col("cost").alias("Cost"), "text", "age").write_csv("in/b.csv")
    assert run(f"{FIT} in --target cost")[0] == 0
    assert lx.load("m").input_columns_ == ["text", "age"]


def test_written_columns_are_read_alike_by_every_command(run, costs):
    day = pl.date(2023, 1, 1) + pl.duration(days=pl.col("age") * 7)
    hour = pl.format("{}:18", pl.col("kind").str.slice(1))
    rows = costs.select(
        "cost",
        "text",
        tags=pl.concat_list("cause", "zone"),
        day=day.dt.to_string("%d-%b-%y"),
        hour=hour,
    )
    rows.write_parquet("costs.parquet")
    assert run(f"{FIT} costs.parquet --target cost")[0] == 0
    model = lx.load("m")
    assert model.notations == {"tags": "list", "day": "date", "hour": "time"}
    assert run("predict m costs.parquet --out p.parquet")[0] == 0
    assert pl.read_parquet("p.parquet")["prediction"].to_list() == model.predict(rows).tolist()
    for line in (
        "explain m costs.parquet",
        "evaluate m costs.parquet --by day",
        "scorecard m costs.parquet --out card.lexigam",
        "predict card.lexigam costs.parquet --out c.parquet",
    ):
        assert run(line)[0] == 0


@pytest.mark.parametrize(
    "line",
    [
        "info m",
        "predict m costs.csv --out p.csv",
        "explain m costs.csv",
        "explain m costs.csv --out e.parquet",
        "evaluate m costs.csv --by zone",
        "scorecard m costs.csv --out card.sql --out card.lexigam",
        f"{FIT} costs.csv --target cost --validation costs.csv --report m.html",
    ],
)
def test_every_command_takes_a_model_without_text(run, costs, line):
    costs.drop("text").write_csv("costs.csv")
    code, out, _ = run(f"{FIT} costs.csv --target cost")
    assert (code, lx.load("m").text, "word" in out) == (0, [], False)
    assert run(line)[0] == 0
    assert "reads no text" in run("embed m costs.csv --text cause --out e.parquet --overwrite")[0]


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("name", TABLES)
def test_the_public_tables_need_no_option(run, shared, name, form):
    family, texts, factor = TABLES[name]
    train, test = (
        pl.read_parquet(shared / f"data/{name}/{it}.parquet") for it in ("train", "test")
    )
    for path, rows in [("train", train), ("test", test)]:
        getattr(rows, f"write_{form}")(f"{path}.{form}")
    assert run(f"fit train.{form} --target y --out m")[0] == 0
    model = lx.load("m")
    roles = dict(model.roles_[:, :2].rows())
    assert ("log_target" if model.log_target else model.family) == family
    assert ([it for it in roles if roles[it] == "text"], roles[factor]) == (texts, "factor")
    assert all(roles[it.name] == "number" for it in train.drop("y") if it.dtype.is_numeric())
    assert "left out" not in roles.values()
    assert run(f"predict m test.{form} --keep y --out p.parquet")[0] == 0
    found = pl.read_parquet("p.parquet").to_series(-1).rank()
    assert np.corrcoef(found, test["y"].rank())[0, 1] > 0.2
    code, out, _ = run(f"explain m test.{form}")
    assert (code, out.count("prediction")) == (0, 3)
