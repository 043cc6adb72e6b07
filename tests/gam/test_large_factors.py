"""Factors of many levels, and texts that recur."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import lexigam as lx

FAMILIES = ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]
RANKS = {"Junior": -0.6, "Senior": 0.1, "Chief": 0.9}


def with_jobs(rows, levels=150, seed=0):
    """Each job's effect is that of its rank, which its name holds, and a little of its own."""
    generator = np.random.default_rng(seed)
    ranks = generator.choice(list(RANKS), levels)
    effects = np.array([RANKS[it] for it in ranks]) + generator.normal(0, 0.4, levels)
    names = np.array([f"{rank} Clerk {1000 + at}" for at, rank in enumerate(ranks)])
    codes = generator.integers(0, levels, len(rows))
    return rows.with_columns(job=names[codes]), effects[codes]


def totals(explained, *keys):
    sums = explained.group_by("row", *keys, maintain_order=True).agg(pl.sum("contribution"))
    return sums["contribution"].to_numpy()


@pytest.fixture(scope="module")
def jobs(invented):
    rows, eta = invented(3000)
    rows, effects = with_jobs(rows)
    return rows.with_columns(y=eta + effects + np.random.default_rng(1).normal(0, 0.5, 3000))


@pytest.fixture(scope="module")
def model(jobs, vectors):
    return lx.TextGAM("text", vectors, ["age", "region", "job"]).fit(jobs, "y")


@pytest.mark.parametrize("texts", [["text"], []])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_with_weights_and_an_offset(family, texts, vectors, invented, draw, tmp_path):
    (rows, eta), generator = invented(9000), np.random.default_rng(1)
    rows, effects = with_jobs(rows)
    known, weights = generator.normal(0, 0.3, len(eta)), generator.integers(1, 3, len(eta))
    rows = rows.with_columns(known=known, w=weights)
    eta = (eta if texts else rows["age"].to_numpy()) + effects + known
    settings = {"family": family, "offset": "known", "weights": "w"}
    fitted = lx.TextGAM(texts, vectors, ["age", "region", "job"], **settings)
    fitted.fit(rows[:8000], draw(family, eta, generator)[:8000]).save(tmp_path / "m")
    model, new = pickle.loads(pickle.dumps(lx.load(tmp_path / "m"))), rows[8000:]
    explained = model.explain(new)
    found = explained.filter(term="job")
    assert found["match"].equals(new["job"], check_names=False)
    errors = found["contribution"].to_numpy() - effects[8000:]
    assert errors.var() < 0.2 * effects.var()
    inverse = {"gaussian": np.array, "binomial": expit}.get(family, np.exp)
    means = model.predict_proba(new)[:, 1] if family == "binomial" else model.predict(new)
    for link in (totals(explained), totals(model.explain(new, "word"))):
        np.testing.assert_allclose(inverse(link), means, rtol=1e-6, atol=1e-6)
    bare = inverse(totals(explained) - known[8000:])
    np.testing.assert_allclose(model.gam_.predict(model.features(new)), bare, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("settings", [{}, {"text": []}, {"lexicon": False}])
def test_classes(settings, vectors, invented, tmp_path):
    (rows, _), generator = invented(6000), np.random.default_rng(2)
    rows, effects = with_jobs(rows, 80)
    logits = np.array([2 * effects, 2.0 * rows["text"].str.contains("hail").to_numpy(), -effects])
    y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=0)
    arguments = {"text": "text", "vectors": vectors, "covariates": ["job"]} | settings
    lx.TextGAM(family="multinomial", **arguments).fit(rows[:5000], y[:5000]).save(tmp_path / "m")
    model, new = lx.load(tmp_path / "m"), rows[5000:]
    errors = np.abs(model.predict_proba(new) - softmax(logits[:, 5000:], axis=0).T)
    assert errors.sum(axis=1).mean() < (0.2 if model.text else 0.3)
    assert len(model.explain(new).filter(term="job")) == 3 * len(new)
    assert model.effects().filter(term="job")["level"].n_unique() == 80
    model.report(tmp_path / "report.html")


def test_the_effects_are_those_of_a_mixed_model():
    """Against the closed form for one random effect of known variance."""
    generator = np.random.default_rng(0)
    effects, codes = generator.normal(0, 0.5, 1000), generator.integers(0, 1000, 8000)
    y = effects[codes] + generator.normal(size=8000)
    model = lx.TextGAM([], categorical=["shop"]).fit({"shop": codes}, y)
    best = y.mean() + np.bincount(codes, y - y.mean()) / (np.bincount(codes) + 1 / 0.5**2)
    assert np.std(model.predict({"shop": codes}) - best[codes]) < 0.04
    listed = model.effects()
    truth = effects[listed["level"].cast(pl.Int64)] - effects[codes].mean()
    assert 0.9 < listed.select(pl.lit(truth).is_between("lower", "upper").mean()).item() < 0.99


def test_a_new_level_borrows_from_the_words_of_its_name(model, jobs):
    rows = jobs[[0] * 3].with_columns(job=pl.Series([f"{rank} Judge 7" for rank in RANKS]))
    with pytest.warns(lx.LexigamWarning, match="unseen in training, such as 'Junior Judge 7'"):
        predictions = model.predict(rows)
    np.testing.assert_allclose(np.diff(predictions), np.diff(list(RANKS.values())), atol=0.25)


def test_a_level_matches_in_other_spellings(model, jobs):
    respelt = jobs.with_columns(" " + pl.col("job").str.to_uppercase() + ".")
    assert np.array_equal(model.predict(respelt), model.predict(jobs))


def test_as_many_new_levels_as_are_usual_give_no_warning():
    generator = np.random.default_rng(0)
    codes = generator.zipf(1.3, 4000)
    y = np.sin(codes) + generator.normal(size=4000)
    model = lx.TextGAM([], categorical=["shop"]).fit({"shop": codes[:3000]}, y[:3000])
    assert not np.isin(codes[3000:], codes[:3000]).all()
    model.predict({"shop": codes[3000:]})
    with pytest.warns(lx.LexigamWarning, match="in 1,000 of 1,000 rows"):
        model.predict({"shop": -codes[3000:]})


def test_no_rare_level_is_spelt_out(jobs, vectors, tmp_path):
    rows = jobs.with_columns(jobs["job"].clone().scatter(range(4), "Zwanenburg"))
    rows = rows.with_columns(pl.col("y") + 3 * (pl.col("job") == "Zwanenburg"))
    model = lx.TextGAM("text", vectors, ["job"]).fit(rows, "y")
    assert model.explain(rows[:1]).filter(term="job")["contribution"].item() > 1
    model.save(tmp_path / "m")
    model.report(tmp_path / "report.html")
    model.scorecard(rows, "y").save(tmp_path / "card")
    for file in tmp_path.iterdir():
        assert b"zwanenburg" not in file.read_bytes().lower()
        assert b"Clerk" in file.read_bytes()


def test_a_scorecard_and_an_expression_read_a_large_factor(model, jobs):
    card = model.scorecard(jobs, "y", 100)
    assert card.table["entry"].str.contains("Chief").sum() > 10
    assert card.cv_error_ < 0.6 * card.null_error_
    streamed = jobs.lazy().select(model.predict()).collect(engine="streaming")
    assert np.array_equal(streamed["prediction"], model.predict(jobs))
    assert len(model.predict(jobs.clear())) == 0


@pytest.mark.parametrize("settings", [{"lexicon": False}, {"words": ["hail", "fire"]}])
def test_curves_alone_take_a_large_factor(settings, jobs, vectors):
    fit = lx.TextGAM("text", vectors, ["age", "region", "job"], **settings).fit(jobs[:2500], "y")
    without = lx.TextGAM("text", vectors, ["age", "region"], **settings).fit(jobs[:2500], "y")
    assert fit.score(jobs[2500:], "y") > without.score(jobs[2500:], "y") + 0.25
    assert fit.cv_error_ == pytest.approx(fit.evaluate(jobs[2500:], "y")["deviance"], rel=0.15)


def test_a_factor_of_noise_costs_next_to_nothing(jobs, vectors):
    rows = jobs.with_columns(shop=np.random.default_rng(3).integers(0, 500, len(jobs)))
    plain, noisy = (
        lx.TextGAM("text", vectors, ["age", "region"], categorical=it).fit(rows, "y")
        for it in (None, ["shop"])
    )
    assert np.std(noisy.predict(rows) - plain.predict(rows)) < 0.1
    assert noisy.cv_error_ == pytest.approx(plain.cv_error_, rel=0.01)


def test_a_factor_that_the_folds_cannot_judge_is_named(jobs):
    with pytest.warns(lx.LexigamWarning, match="no level of 'job' is in more than one fold"):
        model = lx.TextGAM([], covariates=["job"], group="job").fit(jobs, "y")
    assert model.cv_error_ < 0.8 * model.null_error_


def test_a_hundred_thousand_levels_and_the_limit():
    generator = np.random.default_rng(0)
    effects, codes = generator.normal(size=100_000), generator.integers(0, 100_000, 300_000)
    y = effects[codes] + generator.normal(0, 0.5, len(codes))
    model = lx.TextGAM([], categorical=["shop"]).fit({"shop": codes}, y)
    assert model.score({"shop": codes}, effects[codes]) > 0.88
    with pytest.raises(lx.LexigamError, match="1,000,001 categories, over the limit of 1,000,000"):
        model.fit({"shop": np.arange(1_000_001)}, np.zeros(1_000_001))


def test_the_same_bytes_on_any_number_of_threads(jobs, tmp_path, monkeypatch):

    jobs.write_parquet(tmp_path / "rows")
    code = (
        "import sys, lexigam as lx, polars as pl; rows = pl.read_parquet('rows'); "
        "lx.TextGAM([], covariates=['age', 'job']).fit(rows, 'y').save(sys.argv[1])"
    )
    for threads in ("1", "3"):
        monkeypatch.setenv("POLARS_MAX_THREADS", threads)
        subprocess.run([sys.executable, "-c", code, threads], cwd=tmp_path, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.fixture(scope="module")
def pick_list():
    generator = np.random.default_rng(0)
    texts = np.array(
        [" ".join(f"w{it}" for it in own) for own in generator.integers(0, 30, (60, 4))]
    )
    return texts, generator.normal(0, 3**0.5, 60), generator


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_texts_from_a_pick_list_are_learnt(family, pick_list, vectors, draw, tmp_path):
    texts, means, generator = pick_list
    codes = np.tile(np.arange(60), 100)
    y = means[codes] + generator.normal(size=6000)
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.TextGAM(vectors=vectors, family=family)
        model.fit(texts[codes], y if family == "gaussian" else y > 0).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    if family == "gaussian":
        assert model.score(texts, means) > 0.98
    else:
        assert model.score(texts, means > 0) > 0.93
    assert model.cv_error_ < 0.55 * model.null_error_
    assert texts[0].encode() not in (tmp_path / "m").read_bytes()
    model.report(tmp_path / "report.html")


def test_copied_rows_still_gain_nothing(pick_list, vectors):
    texts, means, _ = pick_list
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        lx.TextGAM(vectors=vectors).fit(np.tile(texts, 100), np.tile(means, 100))


def test_the_words_of_a_pick_list_still_price_a_new_text(vectors):
    generator = np.random.default_rng(0)
    words = generator.integers(0, 30, (300, 4))
    texts = np.array([" ".join(f"w{it}" for it in own) for own in words])
    truth, codes = generator.normal(size=30)[words].sum(axis=1), np.tile(np.arange(250), 20)
    y = (truth + generator.normal(0, 0.5, 300))[codes] + generator.normal(size=len(codes))
    assert lx.TextGAM(vectors=vectors).fit(texts[codes], y).score(texts[250:], truth[250:]) > 0.7
