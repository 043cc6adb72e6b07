"""TextGAM's default: curves, a lexicon and a calibration."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import lexigam as lx

FAMILIES = ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]


@pytest.fixture(scope="module")
def make(default_vectors):
    return lambda **settings: lx.TextGAM("description", default_vectors, **settings)


@pytest.fixture(scope="module")
def model(make, example):
    return make(log_target=True).fit(example, "loss")


def test_a_negated_word_does_not_count_as_the_word(model):
    texts = ["no fire in the basement", "fire in the basement", "no smoke, fire in the basement"]
    negated, plain, after_comma = model.predict(texts)
    assert 2 * negated < min(plain, after_comma)
    fire = model.explain(["roof, no fire"]).filter(term="fire")
    assert fire["match"].item() != "fire"


def test_tagam_is_one_call_away(make, example, default_vectors):
    """Its three stages on the plain similarity matrix, with no negation."""
    rows = example.with_columns(pl.col("description").str.replace("damage", "no damage"))
    y, folds = rows["loss"].log(), np.arange(len(rows)) % 5
    plain = lx.Tokenizer(negators=[])
    tagam = make(shrink=False, max_selected=None, tokenizer=plain, cv=folds).fit(rows, y)
    words = tagam.words_
    x = default_vectors.similarity(rows["description"], words).to_numpy()
    assert np.array_equal(tagam.features(rows)[:, : len(words)], x)
    assert not tagam.stage3_.preconditioned
    assert set(tagam.selected_) == set(tagam.stage2_.selected)
    np.testing.assert_allclose(tagam.gam_.predict(tagam.features(rows)), tagam.predict(rows))


def test_phrases_and_negated_words_are_learnt(vectors, invented):
    rows, eta = invented(4000)
    y = eta + np.random.default_rng(0).normal(0, 0.3, len(eta))
    joined, curves = (
        lx.TextGAM("text", vectors, ["age", "region"], lexicon=it).fit(rows[:3000], y[:3000])
        for it in (True, False)
    )
    errors = [np.mean((it.predict(rows[3000:]) - eta[3000:]) ** 2) for it in (joined, curves)]
    assert errors[0] < 0.5 * errors[1]
    effects = dict(joined.word_effects_.select("word", "effect").iter_rows())
    assert effects["wind roof"] > 0.6
    assert effects["not good"] < -0.2 < 0.3 < effects["good"]
    assert abs(effects.get("roof wind", 0)) < 0.4


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_with_covariates_weights_and_an_offset(
    family, vectors, invented, draw, tmp_path
):
    rows, eta = invented(6000)
    generator = np.random.default_rng(1)
    rows = rows.with_columns(
        known=generator.normal(0, 0.3, len(eta)), w=generator.integers(1, 3, len(eta))
    )
    eta = eta + rows["known"].to_numpy()
    y = draw(family, eta, generator)
    settings = {"family": family, "offset": "known", "weights": "w"}
    lx.TextGAM("text", vectors, ["age", "region"], **settings).fit(rows[:5000], y[:5000]).save(
        tmp_path / "m"
    )
    model, new = pickle.loads(pickle.dumps(lx.load(tmp_path / "m"))), rows[5000:]
    link = model.explain(new).group_by("row", maintain_order=True).agg(pl.sum("contribution"))
    link = link["contribution"].to_numpy()
    assert np.mean((link - eta[5000:]) ** 2) < 0.3 * eta.var()
    inverse = {"gaussian": np.array, "binomial": expit}.get(family, np.exp)
    means = model.predict_proba(new)[:, 1] if family == "binomial" else model.predict(new)
    np.testing.assert_allclose(inverse(link), means, rtol=1e-9)
    bare = inverse(link - new["known"].to_numpy())
    np.testing.assert_allclose(model.gam_.predict(model.features(new)), bare, rtol=1e-6, atol=1e-8)
    assert model.cv_error_ == pytest.approx(model.evaluate(new, y[5000:])["deviance"], rel=0.15)
    low, high = model.confidence_intervals(new, 0.9).T
    truth = inverse(eta[5000:])
    assert np.mean((low < truth) & (truth < high)) > 0.8


@pytest.mark.parametrize("count", [3, 12])
def test_classes_get_one_softmax(count, vectors, invented, tmp_path):
    rows, _ = invented(5000)
    generator = np.random.default_rng(2)
    logits = np.array(
        [3.0 * rows["text"].str.contains(rf"\bw{k}\b").to_numpy() for k in range(count)]
    )
    logits[0] += 3 * rows["age"].to_numpy()
    y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=0)
    lx.TextGAM("text", vectors, ["age"], "multinomial").fit(rows[:4000], y[:4000]).save(
        tmp_path / "m"
    )
    model, new = lx.load(tmp_path / "m"), rows[4000:]
    found = model.predict_proba(new)
    assert np.abs(found - softmax(logits[:, 4000:], axis=0).T).sum(axis=1).mean() < 0.3
    curves = model.terms_.filter(pl.col("term") != "age")
    assert 0 < len(curves) <= 40 if count <= 10 else curves.is_empty()
    for by in ("term", "word"):
        totals = (
            model.explain(new, by)
            .group_by("row", "class", maintain_order=True)
            .agg(pl.sum("contribution"))
        )
        np.testing.assert_allclose(
            softmax(totals["contribution"].to_numpy().reshape(-1, count), axis=1), found
        )
    own = np.column_stack([gam.predict(model.features(new)) for gam in model.gam_])
    np.testing.assert_allclose(own / own.sum(axis=1, keepdims=True), found, atol=1e-8)
    top = model.word_effects_.filter(pl.col("effect") > 0).group_by("class").first()
    assert top["word"].to_list() == [f"w{k}" for k in top["class"]]


def test_curves_are_few_monotone_and_of_plain_words(make, claims):
    model = make(max_selected=15).fit(claims[0], claims[0]["loss"].log())
    assert 10 <= len(model.terms_) <= 15
    assert not {"at", "the", "hs", "no", "2"} & set(model.candidates_)
    steps = (
        model.effects()
        .filter(pl.col("term").is_in(model.words_))
        .group_by("term")
        .agg(pl.col("effect").diff())
    )
    assert all(
        min(abs(it.min()), abs(it.max())) < 1e-9 or it.min() * it.max() > 0
        for it in steps["effect"]
    )


@pytest.mark.parametrize("copies", [3, 10])
def test_repeated_rows_give_about_the_model_of_one_copy(make, claims, copies):
    sample, new = claims[0].sample(1000, seed=0), claims[1]
    one, many = (make(log_target=True).fit(pl.concat([sample] * it), "loss") for it in (1, copies))
    assert many.cv_error_ == pytest.approx(one.cv_error_, rel=0.05)
    errors = [it.evaluate(new, "loss")["deviance"] for it in (one, many)]
    assert errors[1] == pytest.approx(errors[0], rel=0.03)
    low, high = many.prediction_intervals(new).T
    assert new["loss"].is_between(pl.Series(low), pl.Series(high)).mean() > 0.92


def test_a_few_stock_phrases_are_learnt_as_categories(make):
    generator = np.random.default_rng(0)
    means = {"hail": 3.0, "water leak": 1.0, "n/a": -2.0, "theft": 0.0}
    texts = generator.choice(list(means), 400)
    y = np.array([means[it] for it in texts]) + generator.normal(0, 0.3, 400)
    model = make().fit({"description": texts}, y)
    np.testing.assert_allclose(model.predict(list(means)), list(means.values()), atol=0.15)


@pytest.mark.parametrize("copies", [5, 100])
def test_one_repeated_text_spells_out_no_name(make, example, tmp_path, copies):
    text = "Fire reported by Zwanenburg, policy qx48213"
    rare = pl.DataFrame({"description": [text] * copies, "loss": 90_000.0})
    model = make(log_target=True).fit(pl.concat([example.drop("claim_id"), rare]), "loss")
    model.save(tmp_path / "m")
    model.report(tmp_path / "report.html")
    for file in tmp_path.iterdir():
        assert not any(word in file.read_bytes().lower() for word in (b"zwanenburg", b"qx48213"))
    assert (tmp_path / "m").stat().st_size < 30e6


def test_first_names_move_a_price_little(make, claims):
    model = make(log_target=True).fit(claims[0], "loss")
    names = "john joanne mary mike susan david linda james karen robert nancy tom lisa bill ann joe"
    texts = claims[1]["description"].head(200)
    prices = np.array([model.predict(texts + f" reported by {name}") for name in names.split()])
    assert np.median(prices.max(axis=0) / prices.min(axis=0)) < 1.75


def test_a_text_that_tells_nothing_is_left_out(make, example, tmp_path):
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        model = make().fit(example, np.random.default_rng(0).normal(size=len(example)))
    model.save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    assert np.ptp(model.predict(example)) == 0
    assert model.word_effects_.is_empty()
    assert model.explain(["hail"], by="word")["contribution"][1] == 0


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_curves_that_leave_the_lexicon_nothing(family, vectors):
    generator = np.random.default_rng(0)
    is_hail, fillers = generator.random(600) < 0.5, generator.integers(24, size=(600, 2))
    texts = [
        f"{'hail' if it else 'fire'} w{a} w{b}" for it, (a, b) in zip(is_hail, fillers, strict=True)
    ]
    model = lx.TextGAM(vectors=vectors, family=family).fit(texts, is_hail * 1.0)
    np.testing.assert_allclose(model.predict(["hail w1", "fire w1"]), [1, 0], atol=0.02)


@pytest.mark.parametrize("empty", [1, 400])
def test_empty_texts_have_an_effect_of_their_own_if_they_differ(make, example, tmp_path, empty):
    is_empty = pl.int_range(pl.len()) < empty
    rows = example.with_columns(
        pl.when(~is_empty).then("description"), y=pl.col("loss").log() - 2 * is_empty
    )
    make().fit(rows, "y").save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    expected = rows["y"][:empty].mean() if empty > 1 else rows["y"].mean()
    assert model.predict([None, ""]) == pytest.approx([expected] * 2, abs=0.05)
    assert np.isfinite(model.confidence_intervals(rows)).all()
    assert model.explain([None], by="word")["contribution"].sum() == pytest.approx(
        *model.predict([None])
    )


def test_rows_that_no_fold_holds_out_still_teach_the_covariates(vectors, invented):
    rows, eta = invented(1800)
    rows = rows.with_row_index("day").with_columns(is_early=(pl.col("day") < 200).cast(pl.String))
    y = eta + 2 * (np.arange(1800) < 200)
    model = lx.TextGAM("text", vectors, ["is_early"], time="day").fit(rows, y)
    assert model.predict(rows[:200]).mean() == pytest.approx(y[:200].mean(), abs=0.1)


def test_folds_by_time_do_not_see_the_future(vectors, invented):
    rows, eta = invented(3000)
    rows, y = rows.with_row_index("day"), eta + np.linspace(0, 6, 3000)
    joined = lx.TextGAM("text", vectors, time="day").fit(rows, y)
    # The trend is most of the error, and the past does not tell it.
    assert joined.cv_error_ > 0.75 * joined.null_error_


def test_a_single_holdout_is_not_fitted_to(vectors, invented):
    rows, eta = invented(3000)
    generator = np.random.default_rng(0)
    shops = generator.integers(0, 80, 3000)
    rows, y = (
        rows.with_columns(shop=shops),
        eta + generator.normal(size=80)[shops] + generator.normal(0, 0.6, 3000),
    )
    holdout = [(np.arange(1200), np.arange(1200, 1500))]
    model = lx.TextGAM("text", vectors, categorical=["shop"], cv=holdout).fit(rows[:1500], y[:1500])
    assert model.cv_error_ == pytest.approx(
        model.evaluate(rows[1500:], y[1500:])["deviance"], rel=0.2
    )


def test_a_fold_without_events_spoils_no_score(make, example):
    generator = np.random.default_rng(0)
    y = generator.gamma(1, 100, 2000) * (generator.random(2000) < 0.05) * (np.arange(2000) > 400)
    with pytest.warns(lx.LexigamWarning, match="folds are left out|only an intercept"):
        model = make(family="tweedie", time="claim_id").fit(example, y)
    assert model.cv_error_ == pytest.approx(model.null_error_, rel=0.05)


def test_the_lexicon_needs_folds(make, example):
    with pytest.raises(lx.LexigamError, match="needs select=True"):
        make(lexicon=True, select=False).fit(example, "loss")
