"""Classes in an order."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from statsmodels.miscmodels.ordinal_model import OrderedModel

import lexigam as lx
from lexigam.errors import InputError

THRESHOLDS = np.array([-2.0, -0.5, 0.3, 2.0])
SCALE = ["never", "rarely", "sometimes", "often", "always"]


def places(eta, seed=0):
    return np.searchsorted(THRESHOLDS, eta + np.random.default_rng(seed).logistic(size=len(eta)))


def chances(eta):
    return np.diff(expit(np.r_[-np.inf, THRESHOLDS, np.inf] - eta[:, np.newaxis]))


@pytest.mark.parametrize("strength", [1, 4])
def test_the_stage_agrees_with_statsmodels(strength):
    """Each column has two values, so that its curve is a line."""
    x = np.random.default_rng(0).integers(0, 2, (6000, 3)) * 1.0
    y = places(strength * (x @ [1.0, -1.2, 0.8] - 0.3), 1)
    rows = pl.DataFrame(x, list("abc"))
    model = lx.TextGAM([], covariates=rows.columns, family="ordinal").fit(rows, y)
    peer = OrderedModel(y, x, distr="logit").fit(method="bfgs", maxiter=500, gtol=1e-7, disp=False)
    np.testing.assert_allclose(model.predict_proba(rows), peer.predict(x), atol=2e-3)
    assert model.evaluate(rows, y)["log_loss"] == pytest.approx(-peer.llf / len(y), rel=1e-5)


@pytest.fixture(scope="module")
def answers(invented):
    rows, eta = invented(6000)
    generator = np.random.default_rng(3)
    shops = generator.integers(0, 100, len(eta))
    eta = 2 * eta + generator.normal(0, 0.7, 100)[shops]
    labels = pl.Series(SCALE, dtype=pl.Enum(SCALE)).gather(places(eta))
    return rows.with_columns(shop=shops.astype(str), y=labels), eta


@pytest.fixture(scope="module")
def model(answers, vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("ordinal") / "m"
    model = lx.TextGAM("text", vectors, ["age", "region", "shop"], "ordinal", interactions="auto")
    model.fit(answers[0][:5000], "y").save(path)
    return lx.load(path)


def test_chances_follow_the_truth(model, answers):
    new, eta = answers[0][5000:], answers[1][5000:]
    found = model.predict_proba(new)
    assert model.classes_.tolist() == SCALE
    assert np.abs(found - chances(eta)).sum(axis=1).mean() < 0.17
    assert np.array_equal(model.predict(new), model.classes_[found.argmax(axis=1)])
    assert np.array_equal(
        new.lazy().select(model.predict()).collect()["prediction"], model.predict(new)
    )
    assert model.interactions_.is_empty()


def test_the_scores(model, answers):
    new, y = answers[0][5000:], answers[0]["y"].to_physical().to_numpy()
    scores, found = model.evaluate(new, "y"), model.predict_proba(new)
    assert scores["log_loss"] == pytest.approx(log_loss(y[5000:], found))
    shares = np.tile(np.bincount(y[:5000]) / 5000, (1000, 1))
    assert scores["null_deviance"] == pytest.approx(2 * log_loss(y[5000:], shares))
    assert scores["accuracy"] == model.score(new, "y") == np.mean(found.argmax(axis=1) == y[5000:])
    assert scores["baseline_accuracy"] == np.mean(y[5000:] == shares[0].argmax())
    assert scores["mae"] == pytest.approx(np.abs(found @ range(5) - y[5000:]).mean())
    assert model.cv_error_ == pytest.approx(scores["deviance"], rel=0.05)
    assert model.null_error_ == pytest.approx(scores["null_deviance"], rel=0.05)


def test_words_have_one_list_and_explanations_add_up(model, answers):
    effects = dict(model.word_effects_.select("word", "effect").rows())
    assert "class" not in model.word_effects_.columns
    assert effects["hail"] - effects["fire"] == pytest.approx(3.6, abs=0.5)
    new = answers[0][:50]
    for by in ("term", "word"):
        sums = (
            model.explain(new, by).group_by("row", maintain_order=True).agg(pl.sum("contribution"))
        )
        at_most = expit(model.thresholds_ - sums["contribution"].to_numpy()[:, np.newaxis])
        np.testing.assert_allclose(at_most, model.predict_proba(new).cumsum(axis=1)[:, :-1], 1e-5)


def test_the_report_and_what_cannot_hold_the_model(model, answers, tmp_path):
    rows = answers[0]
    model.report(tmp_path / "report.html", rows[5000:], "y")
    page = (tmp_path / "report.html").read_text()
    assert "odds of a higher class" in page
    assert "ordinal, cumulative logit" in page
    with pytest.raises(lx.LexigamError, match="pyGAM has no ordinal family"):
        _ = model.gam_
    with pytest.raises(InputError, match="no ordinal family"):
        model.scorecard(rows, "y")


def test_the_order_is_that_of_the_type(answers):
    rows = answers[0][:1500].select("age", "y")
    by_enum = lx.fit(rows, "y", family="ordinal")
    table = pd.DataFrame(
        {"age": rows["age"].to_numpy(), "y": pd.Categorical(rows["y"].to_list(), SCALE, True)}
    )
    by_pandas = lx.fit(table, "y")
    by_numbers = lx.fit(rows.with_columns(pl.col("y").to_physical() * 10), "y", family="ordinal")
    assert by_pandas.classes_.tolist() == SCALE
    assert by_numbers.classes_.tolist() == [0, 10, 20, 30, 40]
    for other in (by_pandas, by_numbers):
        np.testing.assert_allclose(other.predict_proba(rows), by_enum.predict_proba(rows))
    with pytest.raises(InputError, match="needs an order"):
        lx.TextGAM([], covariates=["age"], family="ordinal").fit(rows, rows["y"].cast(pl.String))
    with pytest.raises(InputError, match="needs a TextGAM"):
        lx.ThreeStageGAM("ordinal").fit(rows.select("age"), rows["y"])


def test_a_class_of_one_row_and_a_perfect_order():
    x = np.linspace(0, 1, 200)
    y = np.append(np.floor(3 * x[:-1]), 7)
    model = lx.TextGAM([], covariates=["x"], family="ordinal").fit({"x": x}, y)
    assert np.isfinite(model.predict_proba({"x": x})).all()
    assert model.score({"x": x}, y) > 0.95


def test_stars_are_predicted_better_in_their_order(shared, default_vectors):
    train, test = (
        pl.read_parquet(shared / f"data/clothing/{it}.parquet") for it in ("train", "test")
    )
    model = lx.TextGAM("text", default_vectors, family="ordinal").fit(train, "y")
    assert model.evaluate(test, "y")["log_loss"] <= 0.805
