"""`lx.fit`, from a frame to predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError


@pytest.fixture(scope="module")
def fit(vectors):
    return lambda *data, **settings: lx.fit(*data, vectors=vectors, cv=3, **settings)


@pytest.fixture(scope="module")
def model(fit, table):
    return fit(table[:400], "y")


def test_every_column_is_learnt_or_accounted_for(model, table, tmp_path):
    assert model.score(table[400:], "y") > 0.9
    roles = ["left out"] * 2 + ["text"] * 2 + ["factor", "number", "date", "left out", "target"]
    assert model.roles_[:, :2].rows() == list(zip(table.columns, roles, strict=True))
    model.save(tmp_path / "m")
    assert lx.load(tmp_path / "m").roles_.equals(model.roles_)
    assert b"CL-0" not in (tmp_path / "m").read_bytes()


def test_the_repr_is_a_call_that_fits_the_same_model(model, table, vectors):
    call = repr(model).replace(repr(vectors), "vectors")
    again = eval(call, {"TextGAM": lx.TextGAM, "vectors": vectors}).fit(table[:400], "y")
    assert np.array_equal(again.predict(table), model.predict(table))
    assert set(again.roles_["reason"]) == {"named"}


def test_lazy_and_pandas_frames_give_the_same_model(fit, model, table):
    frame = pd.DataFrame(table[:400].to_dict(as_series=False)).astype({"region": "category"})
    for data in [(table[:400].lazy(), "y"), (frame, "y"), (frame.drop(columns="y"), frame["y"])]:
        other = fit(*data)
        assert other.roles_.equals(model.roles_)
        assert np.array_equal(other.predict(frame), model.predict(table[:400]))
    with pytest.raises(InputError, match="indexes of X and y differ"):
        fit(frame.sort_values("age"), frame["y"])


def test_a_table_without_text_predicts_as_an_expression_too(fit, table):
    model = fit(table, "y", ignore=["note", "tags"])
    assert model.score(table, "y") > 0.5
    assert np.array_equal(table.select(model.predict())["prediction"], model.predict(table))
    with pytest.raises(InputError, match="expected a data frame"):
        model.predict(["hail"])


def test_an_ordered_categorical_is_classes(fit, table):
    frame = pd.DataFrame(table.select("note", "y").to_dict(as_series=False))
    frame["y"] = pd.qcut(frame["y"], 3, labels=[1, 2, 3])
    assert fit(frame, "y").predict_proba({"note": "hail"}).shape == (1, 3)


def test_a_true_or_false_target_gives_probabilities(fit, table):
    model = fit(table.with_columns(pl.col("y") > 3), "y")
    assert (model.family, model.classes_.tolist()) == ("binomial", [False, True])


def test_rows_keep_their_numbers_when_others_are_left_out(fit, table):
    rows = table.with_columns(table["y"].scatter([0, 1], None).scatter(9, -1.0))
    with (
        pytest.warns(lx.LexigamWarning, match="2 of 500 rows are left out"),
        pytest.raises(InputError, match=r"first in row 9 \(counting from 0\)"),
    ):
        fit(rows, "y", family="gamma")


def test_the_choices_are_told_where_progress_is(fit, table, capsys):
    fit(table.select("fund", "note", "y"), "y", progress=True)
    assert "fund: left out (it is constant)" in capsys.readouterr().err


FORMS = {
    "polars": lambda it: it,
    "lazy": pl.DataFrame.lazy,
    "pandas": lambda it: pd.DataFrame(it.to_dict(as_series=False), index=range(len(it), 0, -1)),
    "columns": lambda it: it.to_dict(as_series=False),
    "records": pl.DataFrame.to_dicts,
}


@pytest.fixture(scope="module")
def gappy(fit, table):
    """A table whose first two rows have no outcome and no exposure, and its model."""
    rows = table.select("note", "region", y=pl.col("y").exp().round(2).cast(str), years=1.0)
    rows[0, "y"], rows[1, "y"], rows[0, "years"], rows[1, "years"] = None, "Unrated", None, None
    with pytest.warns(lx.LexigamWarning, match="2 of 500 rows are left out"):
        return rows, fit(rows, "y", family="gamma", exposure="years")


@pytest.mark.parametrize("form", FORMS)
def test_a_report_leaves_out_the_rows_that_the_fit_left_out(gappy, form, tmp_path):
    rows, model = gappy
    with pytest.warns(lx.LexigamWarning, match="2 of 500 rows are left out"):
        model.report(tmp_path / "page.html", FORMS[form](rows), "y")
    assert "are the training rows" in (tmp_path / "page.html").read_text("utf-8")


def test_a_report_takes_outcomes_and_weights_beside_the_table(model, table, tmp_path):
    rows, weights = table[400:], np.arange(1.0, 101)
    y = np.where(np.arange(100) < 3, np.nan, rows["y"])
    model.report(tmp_path / "whole.html", rows[3:], y[3:], sample_weight=weights[3:])
    with pytest.warns(lx.LexigamWarning, match="3 of 100 rows are left out"):
        model.report(tmp_path / "gaps.html", rows, y, sample_weight=weights)
    assert (tmp_path / "gaps.html").read_bytes() == (tmp_path / "whole.html").read_bytes()
    with pytest.warns(lx.LexigamWarning), pytest.raises(InputError, match="there are 101 rows"):
        model.report(tmp_path / "gaps.html", table[399:], y)


def test_a_scorecard_leaves_out_those_rows_too(gappy):
    rows, model = gappy
    with pytest.warns(lx.LexigamWarning, match="2 of 500 rows are left out"):
        card = model.scorecard(rows, "y", 5)
    assert card.table.equals(model.scorecard(rows[2:], "y", 5).table)
    faulty = rows.with_columns(years=rows["years"].clone().scatter(7, 0.0))
    with pytest.warns(lx.LexigamWarning), pytest.raises(InputError, match=r"in row 7 \(counting"):
        model.scorecard(faulty, "y", 5)


def test_the_column_that_orders_the_folds_keeps_its_trend(fit):
    generator, days = np.random.default_rng(0), np.arange(600)
    rows = pl.DataFrame({"day": pl.Series(19_000 + days).cast(pl.Date), "x": generator.random(600)})
    rows = rows.with_columns(y=pl.col("x") + days / 100 + generator.normal(0, 0.3, 600))
    model = fit(rows, "y", time="day")
    assert model.predict(rows[-50:]).mean() == pytest.approx(rows["y"][-50:].mean(), abs=0.2)
