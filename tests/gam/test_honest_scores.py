"""`cv_error_` against fresh rows, where rows are related by group, by time or as copies."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx


def sites(count, rows, generator):
    """The columns are the same throughout a site, and say nothing."""
    site = generator.integers(0, count, rows)
    x, z, effect = generator.normal(size=(3, count))[:, site]
    return pl.DataFrame(
        {"site": site, "x": x, "z": z, "y": effect + generator.normal(0, 0.3, rows)}
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [30, 200])
def test_columns_of_a_group_have_the_evidence_of_the_groups(count, seed):
    generator = np.random.default_rng(seed)
    rows, new = sites(count, 12_000, generator), sites(2000, 2000, generator)
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.fit(rows, "y", group="site")
        scores = model.evaluate(new, "y")
    assert scores["deviance"] < 1.2 * scores["null_deviance"]
    assert model.cv_error_ > 0.9 * model.null_error_
    assert model.interactions_.is_empty()


@pytest.mark.parametrize("truth", [lambda day: np.sin(day / 30), lambda day: day / 200])
def test_folds_by_time_are_flat_beyond_their_past_as_the_model_is(truth):
    day = np.arange(3000) / 3
    rows = pl.DataFrame(
        {"day": day, "y": truth(day) + np.random.default_rng(0).normal(0, 0.3, 3000)}
    )
    model, errors = lx.TextGAM([], covariates=["day"], time="day").fit(rows, "y"), []
    for end in range(500, 3000, 500):
        past = lx.TextGAM([], covariates=["day"]).fit(rows[:end], "y")
        errors.append(past.evaluate(rows[end : end + 500], "y")["deviance"])
    assert model.cv_error_ == pytest.approx(np.mean(errors), rel=0.3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_copied_rows_do_not_leak_through_a_large_factor(family):
    generator = np.random.default_rng(0)
    y = generator.normal(size=2000)
    rows = pl.DataFrame({"shop": generator.integers(0, 900, 2000), "x": generator.random(2000)})
    rows = rows.with_columns(y=y if family == "gaussian" else y > 0)
    model = lx.TextGAM([], None, ["x"], family, categorical=["shop"]).fit(
        pl.concat([rows] * 3), "y"
    )
    assert model.cv_error_ > 0.98 * model.null_error_


@pytest.mark.parametrize("seed", range(3))
def test_the_model_knows_every_word_that_its_folds_do(seed):
    """A bump in the curve of `storm` can hide `tornado`, until that curve is made monotone."""
    claims = pl.read_csv(Path(__file__).parents[2] / "examples/claims.csv")[:1500]
    model = lx.TextGAM("description", log_target=True, random_state=seed).fit(claims, "loss")
    tornadoes = claims.filter(pl.col("description").str.contains("tornado"))
    assert model.predict(tornadoes).mean() == pytest.approx(tornadoes["loss"].mean(), rel=0.2)
    # Places have no effect, and the curves of two words that go together must not cancel out.
    assert not {"town", "hall"} & set(model.word_effects_.filter("is_clear")["word"])
