"""For every common word, actual over expected on fresh rows is within chance of one."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import mean_tweedie_deviance

import lexigam as lx

NEUTRAL = np.array([f"w{it}" for it in range(60)])


def made_texts(words, generator):
    """Four to twelve neutral words, one of which is each row's own, if it has one."""
    texts = []
    for word, length in zip(words, generator.integers(4, 13, len(words)), strict=True):
        own = NEUTRAL[generator.integers(0, len(NEUTRAL), length)].tolist()
        own[generator.integers(length)] = word or own[0]
        texts.append(" ".join(own))
    return np.array(texts)


def mean_predictions(model, words, generator):
    texts = [made_texts([word] * 300, generator) for word in words]
    predict = model.predict_proba if hasattr(model, "classes_") else model.predict
    return np.array([predict(it).mean(axis=0) for it in texts])


def corrections(model):
    return [it for own in model.fitted_.components for it in getattr(own, "corrections", [])]


def test_rare_large_losses_and_frequent_small_ones(vectors, tmp_path):
    generator = np.random.default_rng(0)
    chances, sizes = np.array([0.9, 0.4, 0.3, 0.04]), np.array([50, 1000, 2000, 50_000])
    words, codes = np.array(["food", "roof", "wind", "storm"]), generator.integers(0, 4, 20_000)
    y = (generator.random(20_000) < chances[codes]) * generator.gamma(2, sizes[codes] / 2)
    texts = made_texts(words[codes], generator)
    lx.TextGAM(vectors=vectors, family="tweedie").fit(texts, y).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    actual = np.bincount(codes, y) / np.bincount(codes)
    np.testing.assert_allclose(mean_predictions(model, words, generator), actual, rtol=0.2)

    assert corrections(model)
    parts = model.explain(texts[:200], by="word")
    assert set(parts["kind"]) == {"start", "word"}
    for explained in (parts, model.explain(texts[:200])):
        sums = explained.group_by("row", maintain_order=True).agg(pl.sum("contribution"))
        np.testing.assert_allclose(np.exp(sums["contribution"]), model.predict(texts[:200]), 1e-6)
    shares = dict(parts.group_by("word").agg(pl.mean("contribution")).rows())
    effects = dict(model.word_effects_.select("word", "effect").rows())
    for found in (shares, effects):
        assert found["storm"] - found["food"] == pytest.approx(np.log(2000 / 45), abs=0.5)
    assert np.ptp(model.without(words).predict([f"w1 {it}" for it in words])) == 0


@pytest.mark.parametrize("settings", [{"family": "gamma"}, {"log_target": True}])
def test_a_low_median_with_a_wide_spread(settings, vectors):
    generator = np.random.default_rng(0)
    logs, spreads = np.array([6.0, 6.5, 5.8]), np.array([0.3, 0.3, 1.7])
    words, codes = np.array(["food", "roof", "fire"]), generator.integers(0, 3, 15_000)
    y = np.exp(generator.normal(logs[codes], spreads[codes]))
    model = lx.TextGAM(vectors=vectors, **settings).fit(made_texts(words[codes], generator), y)
    means = np.exp(logs + spreads**2 / 2)
    np.testing.assert_allclose(mean_predictions(model, words, generator), means, rtol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_one_word_among_much_noise(seed, vectors):
    generator = np.random.default_rng(seed)
    is_fire = generator.random(20_000) < 0.2
    y = generator.poisson(0.08 * np.exp(0.9 * is_fire))
    texts = made_texts(np.where(is_fire, "fire", ""), generator)
    model = lx.TextGAM(vectors=vectors, family="poisson").fit(texts, y)
    assert model.word_effects_.filter(word="fire")["effect"].item() == pytest.approx(0.9, abs=0.15)


@pytest.mark.parametrize(("family", "least"), [("gamma", 0.7), ("gaussian", 0.8)])
def test_a_rare_word_of_great_effect(family, least, vectors):
    generator = np.random.default_rng(0)
    is_rare, is_common = np.arange(10_000) < 35, generator.random(10_000) < 0.3
    eta = 4.0 * is_rare + 0.5 * is_common * ~is_rare
    y = generator.gamma(2, np.exp(eta) / 2) if family == "gamma" else generator.normal(eta)
    texts = made_texts(np.where(is_rare, "storm", np.where(is_common, "roof", "")), generator)
    model = lx.TextGAM(vectors=vectors, family=family).fit(texts, y)
    assert least < mean_predictions(model, ["storm"], generator)[0] / y[is_rare].mean() < 1.2


def test_a_rare_class(vectors):
    generator = np.random.default_rng(0)
    words = generator.choice(["fire", "hail", ""], 12_000, p=[0.1, 0.4, 0.5])
    is_rare = generator.random(12_000) < np.where(words == "fire", 0.15, 0.004)
    y = np.where(is_rare, 2, generator.random(12_000) < np.where(words == "hail", 0.95, 0.1))
    model = lx.TextGAM(vectors=vectors, family="multinomial").fit(made_texts(words, generator), y)
    with_word, without = mean_predictions(model, ["fire", ""], generator)[:, 2]
    assert with_word == pytest.approx(0.15, abs=0.03)
    assert without == pytest.approx(0.004, abs=0.003)


def world(seed, draw):
    """Rows with up to one planted word each, and a family, a rate and a size of their own."""
    generator = np.random.default_rng(seed)
    families = ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]
    family, count = families[seed % 6], int(generator.choice([4000, 10_000]))
    words, shares = np.array(["", "fire", "hail", "storm"]), [0.685, 0.2, 0.1, 0.015]
    codes = generator.choice(4, count + 30_000, p=shares)
    effects = np.append(0, generator.choice([-1, 1], 3) * generator.uniform(0.5, [1, 1.5, 2]))
    has_exposure = family in ("poisson", "tweedie", "negative_binomial") and seed % 4 < 2
    offset = np.log(generator.uniform(0.2, 2, len(codes))) * has_exposure
    eta = effects[codes] + generator.choice([-2.0, 0.0]) + offset
    y = draw(family, eta, generator)
    if family in ("gamma", "tweedie"):
        spreads = generator.choice([0.1, 1.0], 4)[codes]
        y = y * np.exp(generator.normal(-(spreads**2) / 2, spreads))
    weights = generator.integers(1, 2 + 2 * (seed % 3 == 0), len(codes))
    columns = {"text": made_texts(words[codes], generator), "y": y, "known": offset, "w": weights}
    return family, pl.DataFrame(columns), codes, count


@pytest.mark.parametrize("seed", range(18))
def test_worlds_with_a_known_truth(seed, vectors, draw):
    family, rows, codes, count = world(seed, draw)
    settings = {"family": family, "offset": "known", "weights": "w"}
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.TextGAM("text", vectors, **settings).fit(rows[:count], "y")
    new, y = rows[count:], rows["y"].to_numpy() * 1.0
    found = model.predict_proba(new)[:, 1] if family == "binomial" else model.predict(new)

    # A GLM that is told the words gives each its own rate.
    exposure, weights = np.exp(rows["known"].to_numpy()), rows["w"].to_numpy()
    totals, exposures = (np.bincount(codes[:count], (weights * it)[:count]) for it in (y, exposure))
    told = (totals / exposures)[codes[count:]] * exposure[count:]
    for code in range(4):
        held, own = codes[count:] == code, y[count:][codes[count:] == code]
        # Chance is that of the training rows, which are fewer than these.
        shares = (
            weights[:count][codes[:count] == code] / weights[:count][codes[:count] == code].sum()
        )
        # A few rows cannot show that their word lacks the large amounts that others have.
        pooled = np.std(y[count:] / found) * found[held].mean() * (family == "gamma")
        chance = max(own.std(), pooled) * np.sqrt((shares**2).sum() + 1 / len(own))
        assert abs(own.mean() - found[held].mean()) < 4.5 * chance
    if family == "binomial":
        losses = [
            -np.log(expit(logit(it.clip(1e-3)) * (2 * y[count:] - 1))).mean()
            for it in (found, told)
        ]
    else:
        power = {"gaussian": 0, "gamma": 2, "tweedie": 1.5}.get(family, 1)
        floor = -np.inf if family == "gaussian" else 1e-3
        losses = [
            mean_tweedie_deviance(y[count:], it.clip(floor), power=power) for it in (found, told)
        ]
    assert losses[0] < 1.02 * losses[1]


def test_noise_gets_no_correction_and_an_honest_score(vectors, draw):
    corrected, gains = 0, []
    for seed in range(20):
        generator = np.random.default_rng(seed)
        family = ["gaussian", "binomial", "poisson", "gamma", "tweedie"][seed % 5]
        texts, y = made_texts([""] * 2000, generator), draw(family, np.full(2000, -1.5), generator)
        with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
            model = lx.TextGAM(vectors=vectors, family=family).fit(texts, y)
        corrected += bool(corrections(model))
        gains.append(1 - model.cv_error_ / model.null_error_)
    assert corrected <= 1
    assert max(gains) < 0.01


def test_the_words_of_a_few_groups_get_no_correction(vectors):
    generator = np.random.default_rng(0)
    host, is_fire = generator.integers(0, 40, 6000), generator.random(6000) < 0.3
    own_words = [f" w{100 + it}" for it in host]
    texts = np.char.add(made_texts(np.where(is_fire, "fire", ""), generator), own_words)
    y = generator.normal(size=40)[host] + is_fire + generator.normal(size=6000)
    model = lx.TextGAM(vectors=vectors).fit(texts, y, groups=host)
    assert {it.word for it in corrections(model)} <= {"fire"}


def test_two_classes_of_eight_rows(shared, default_vectors):
    train, test = (
        pl.read_parquet(shared / f"data/banking77/{it}.parquet") for it in ("train", "test")
    )
    scores = []
    for seed in range(12):
        labels = train["label"].unique().sort().sample(2, seed=seed)
        rows = pl.concat(train.filter(label=it).sample(8, seed=seed) for it in labels)
        with pytest.warns(lx.LexigamWarning, match="only 16 rows, the held-out score is uncertain"):
            model = lx.TextGAM("text", default_vectors, family="binomial").fit(rows, "label")
        scores.append(model.score(test.filter(pl.col("label").is_in(labels.to_list())), "label"))
    assert min(scores) > 0.8
    assert np.mean(scores) > 0.93


def test_words_that_say_nothing_are_about_equal_by_themselves(shared, default_vectors):
    rows = pl.read_parquet(shared / "data/clothing/train.parquet")
    model = lx.TextGAM("text", default_vectors).fit(rows, "y")
    assert np.ptp(model.predict(["was", "fabric", "the", "it", "shirt", "on"])) < 0.3


def test_score_with_an_exposure_and_no_signal():
    generator = np.random.default_rng(0)
    x, years = generator.random((4000, 1)), np.exp(generator.normal(0, 1.5, 4000))
    y = generator.poisson(years)
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        model = lx.ThreeStageGAM("poisson").fit(x, y, exposure=years)
    assert model.score(x, y, exposure=years) == pytest.approx(0, abs=1e-6)


def test_gamma_intervals_hold_at_each_weight(vectors):
    generator = np.random.default_rng(0)
    is_fire, weights = generator.random(16_000) < 0.3, generator.choice([1, 30], 16_000)
    y = generator.gamma(weights, np.exp(is_fire) / weights)
    texts = made_texts(np.where(is_fire, "fire", ""), generator)
    model = lx.TextGAM(vectors=vectors, family="gamma").fit(texts[:8000], y[:8000], weights[:8000])
    low, high = model.prediction_intervals(texts, 0.9, sample_weight=weights).T
    for rows in ((weights == it) & (np.arange(16_000) >= 8000) for it in (1, 30)):
        assert [(y < low)[rows].mean(), (y > high)[rows].mean()] == pytest.approx(
            [0.05] * 2, abs=0.02
        )


@pytest.mark.parametrize("power", [1.01, 1.5, 1.99])
def test_the_tweedie_deviance_is_that_of_scikit_learn(power):
    generator = np.random.default_rng(0)
    x = generator.random((500, 1))
    y = generator.gamma(2, np.exp(x[:, 0])) * (generator.random(500) < 0.6)
    model = lx.ThreeStageGAM("tweedie", power=power, select=False).fit(x, y)
    expected = mean_tweedie_deviance(y, model.predict(x), power=power)
    assert model.evaluate(x, y)["deviance"] == pytest.approx(expected, rel=1e-9)
