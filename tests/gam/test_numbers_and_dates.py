"""Special values, skewed scales, the calendar, and slips in the outcome."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import lexigam as lx


def fit(rows, y, **settings):
    return lx.TextGAM([], covariates=list(rows.columns), **settings).fit(rows, y)


@pytest.mark.parametrize("never", [-1, 999])
def test_a_code_at_the_end_of_the_range_has_its_own_effect(never, tmp_path):
    generator = np.random.default_rng(0)
    months = np.where(generator.random(4000) < 0.3, never, generator.integers(0, 121, 4000))
    y = np.where(months == never, 0, 3 * np.exp(-months / 40)) + generator.normal(0, 0.5, 4000)
    fit(pl.DataFrame({"months": months}), y).save(tmp_path / "m")
    model, new = lx.load(tmp_path / "m"), {"months": [never, 0, 40, 120]}
    np.testing.assert_allclose(model.predict(new), [0, 3, 1.1, 0.15], atol=0.15)
    np.testing.assert_allclose(
        model.gam_.predict(model.features(new)), model.predict(new), atol=1e-8
    )


def test_a_monotone_number_has_no_special_value():
    generator = np.random.default_rng(0)
    x = np.maximum(generator.integers(-30, 100, 2000), 0)
    y = x / 50 + 2 * (x == 0) + generator.normal(size=2000)
    model = fit(pl.DataFrame({"x": x}), y, monotone={"x": "increasing"})
    assert np.diff(model.predict({"x": np.arange(100)})).min() > -1e-9


@pytest.mark.parametrize("spread", [0.6, 1.0, 1.6])
def test_a_loss_in_proportion_to_a_skewed_sum(spread):
    generator = np.random.default_rng(0)
    sums = np.exp(generator.normal(12, spread, 20_000))
    model = fit(
        pl.DataFrame({"sum": sums}), sums * generator.gamma(3, 1 / 300, 20_000), family="gamma"
    )
    new = np.quantile(sums, np.linspace(0.01, 0.99, 99))
    np.testing.assert_allclose(model.predict({"sum": new}), new / 100, rtol=0.1)


@pytest.fixture(scope="module")
def days():
    offsets = np.random.default_rng(0).integers(0, 1100, 4000)
    return pl.select(day=date(2020, 1, 1) + pl.duration(days=pl.Series(offsets)))


def test_a_weekend_and_a_december_are_found(days, tmp_path):
    day = pl.col("day").dt
    truth = days.select((day.weekday() > 5) + 1.5 * (day.month() == 12) + day.epoch("d") / 600)
    truth = truth.to_series().to_numpy()
    y = truth + np.random.default_rng(1).normal(0, 0.6, len(days))
    fit(days[:3000], y[:3000]).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    assert model.score(days[3000:], truth[3000:]) > 0.98
    assert set(model.terms_["term"]) == {"day", "day (weekday)", "day (month)"}
    highest = model.effects().drop_nulls().sort("effect", descending=True)["level"]
    assert set(highest[:3]) == {"December", "Saturday", "Sunday"}
    model.report(tmp_path / "report.html")


def test_a_trend_alone_gets_no_calendar(days):
    trend = days["day"].dt.epoch("d").to_numpy() / 100
    generators = map(np.random.default_rng, range(20))
    models = [fit(days, trend + it.normal(size=len(days))) for it in generators]
    assert sum(len(it.terms_) > 1 for it in models) <= 1


def test_the_hour_is_that_of_the_clocks_of_training():
    generator = np.random.default_rng(0)
    minutes = pl.Series(generator.integers(0, 365 * 1440, 5000))
    start = pl.lit(datetime(2023, 1, 1)).dt.replace_time_zone("Australia/Sydney")
    rows = pl.select(at=start + pl.duration(minutes=minutes))
    truth = 2.0 * (rows["at"].dt.hour() == 9).to_numpy()
    model = fit(rows, truth + generator.normal(0, 0.3, 5000))
    assert model.score(rows.select(pl.col("at").dt.convert_time_zone("UTC")), truth) > 0.98


@pytest.mark.parametrize("slip", [600_000_000, -9999])
def test_one_absurd_rating_is_drawn_in_and_named(slip, vectors, invented):
    rows, eta = invented(3000)
    stars = np.clip(np.round(3.5 + eta + np.random.default_rng(0).normal(0, 0.7, 3000)), 1, 5)
    clean = lx.TextGAM("text", vectors, ["age"]).fit(rows, stars).predict(rows)
    stars[17] = slip
    with pytest.warns(lx.LexigamWarning, match=rf"row 17 .* {slip:,}"):
        model = lx.TextGAM("text", vectors, ["age"]).fit(rows, stars)
    assert np.abs(model.predict(rows) - clean).mean() < 0.02
    low, high = model.prediction_intervals(rows).T
    assert (low.min(), high.max()) == (1, 5)
