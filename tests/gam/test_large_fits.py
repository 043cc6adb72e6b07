"""Fits that choose their curves and settings on a sample, which is made small here."""

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.gam.fitting import sampling

ROWS = 24_000


@pytest.fixture
def samples(monkeypatch):
    """The sample of each fit from now on."""
    found, draw = [], sampling.Sample.of

    def recorded(*arguments):
        found.append(draw(*arguments))
        return found[-1]

    monkeypatch.setattr(sampling, "FEWEST_ROWS", 6000)
    monkeypatch.setattr(sampling, "FEWEST_EVENTS", 600)
    monkeypatch.setattr(sampling.Sample, "of", recorded)
    return found


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gaussian", {"covariates": ["age", "region"]}),
        ("gaussian", {"covariates": ["age", "shop"], "text": ["text", "note"]}),
        ("poisson", {"covariates": ["age", "day"], "time": "day"}),
        ("binomial", {"covariates": ["age", "region"], "select_covariates": True}),
        ("multinomial", {"covariates": ["age"], "group": "shop"}),
    ],
)
def test_a_sample_costs_only_the_noise_in_its_curves(
    family, settings, samples, monkeypatch, vectors, invented, draw
):
    rows, eta = invented(2 * ROWS)
    generator = np.random.default_rng(1)
    shops = generator.integers(0, 60, len(rows))
    if "shop" in settings["covariates"]:
        eta = eta + generator.normal(0, 0.5, 60)[shops]
    y = (
        np.digitize(eta + generator.logistic(size=len(eta)), [-0.5, 0.5])
        if family == "multinomial"
        else draw(family, eta, generator)
    )
    rows = rows.with_columns(
        y=y,
        shop=shops.astype(str),
        day=generator.random(len(rows)),
        note=pl.when(pl.int_range(pl.len()) % 500 < 5).then(pl.lit("storm")),
    )
    model = lx.TextGAM(**{"text": "text"} | settings, vectors=vectors, family=family)
    cv_error = model.fit(rows[:ROWS], "y").cv_error_
    deviance = model.evaluate(rows[ROWS:], "y")["deviance"]
    assert len(samples[0].rows) < ROWS / 3
    assert cv_error == pytest.approx(deviance, rel=0.06)
    monkeypatch.setattr(sampling, "FEWEST_ROWS", ROWS)
    model.fit(rows[:ROWS], "y")
    assert samples[1] is None
    # Forty curves have about a hundred degrees of freedom: 0.1% of a sample of the usual size.
    noise = 100 / len(samples[0].rows)
    assert deviance < (1 + noise) * model.evaluate(rows[ROWS:], "y")["deviance"]
    assert cv_error == pytest.approx(model.cv_error_, rel=noise)


def test_a_rare_outcome_keeps_all_its_rows(samples, vectors, invented):
    rows, eta = invented(ROWS)
    y = np.random.default_rng(1).random(ROWS) < 0.002 * np.exp(2 * eta)
    lx.TextGAM("text", vectors, family="binomial").fit(rows, y)
    assert samples == [None]


def test_a_sample_loses_no_rare_flag_and_no_small_fold(samples, vectors, invented):
    rows, eta = invented(ROWS)
    is_flagged = np.isin(np.arange(ROWS), [11, 12, 13])
    y = np.random.default_rng(1).normal(eta + 20 * is_flagged)
    folds = np.where(np.arange(ROWS) == 7, 3, np.arange(ROWS) % 3)
    rows = rows.with_columns(flag=is_flagged * 1.0)
    model = lx.TextGAM("text", vectors, ["flag"], cv=folds, cap=None).fit(rows, y)
    assert samples[0] is not None
    np.testing.assert_allclose(model.predict(rows[11:14]), y[11:14], atol=4)


def missed_rows(count):
    """Rows that the draw leaves out, as it can any few rows."""
    return np.isin(
        np.arange(ROWS), np.flatnonzero(np.random.default_rng(0).random(ROWS) > 0.9)[:count]
    )


def test_a_curve_bends_at_values_that_the_draw_misses(samples, vectors, invented):
    rows, eta = invented(ROWS)
    counts = missed_rows(45) * (missed_rows(45).cumsum() % 3 + 1)
    effects = np.array([0, 4, 4, 0])[counts]
    rows, y = rows.with_columns(count=counts), np.random.default_rng(1).normal(eta + effects)
    model = lx.TextGAM("text", vectors, ["age", "region", "count"]).fit(rows, y)
    assert samples[0] is not None
    found = np.bincount(counts, model.predict(rows) - eta) / np.bincount(counts)
    np.testing.assert_allclose(found, [0, 4, 4, 0], atol=0.8)


def test_a_text_that_is_mostly_null_is_sampled_whole(samples, vectors, invented):
    rows, eta = invented(ROWS)
    has_note, generator = missed_rows(60), np.random.default_rng(1)
    notes = generator.choice(["storm", "fire", "good"], ROWS)
    effects = 3.0 * has_note * (notes == "storm")
    rows = rows.with_columns(note=pl.when(pl.Series(has_note)).then(pl.Series(notes)))
    y = generator.normal(eta + effects)
    lx.TextGAM(["text", "note"], vectors, ["age", "region"]).fit(rows, y)
    assert np.isin(np.flatnonzero(has_note), samples[0].rows).all()
