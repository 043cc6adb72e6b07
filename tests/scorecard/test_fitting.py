import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

import lexigam as lx
from lexigam.errors import InputError
from lexigam.gam.data.families import named_family
from lexigam.gam.data.target import Target
from lexigam.scorecard.fitting import regress


def points_of(card):
    return dict(card.table.select("entry", "points").rows())


def fillers(rng, count):
    return [" ".join(f"w{it}" for it in own) for own in rng.integers(0, 200, (count, 5))]


def test_the_true_entries_are_found(cards, rows):
    found = points_of(cards["gaussian"])
    true = {"fire": 1.5, "café": -1.0, "don't": 0.8, "οδοσ": 0.9, "ärger": -0.7, "O'Brien": 0.8}
    true |= {"Zoë": 0.6, "zoë": -0.6, "2": 0.8, "true": 0.5, "(missing)": -1.0, "火灾": 1.2}
    assert {name: found[name] for name in true} == pytest.approx(true, abs=0.1)
    ages = rows[[0] * 4].with_columns(pl.Series(rows.columns[1], [25, 45, 68, 85]))
    young, middle, old, oldest = cards["gaussian"].predict(ages)
    assert [young - middle, old - middle, oldest - middle] == pytest.approx(
        [0.7, 0.6, 1.2], abs=0.1
    )
    assert found.keys() & {"火", "灾", "火灾"} == {"火灾"}


def test_every_family_follows_the_truth_and_balances(cards, family, rows):
    card = cards[family]
    assert 10 < card.table["column"].count() <= 25
    assert card.cv_error_ < 0.85 * card.null_error_
    if family == "binomial":
        chances = card.predict_proba(rows)[:, 1]
        assert chances.mean() == pytest.approx((rows[family] == "yes").mean(), rel=1e-4)
        assert (card.predict(rows) == np.where(chances > 0.5, "yes", "no")).all()
        eta = np.log(chances / (1 - chances))
    else:
        scores = card.evaluate(rows, family)
        assert scores["mean_expected"] == pytest.approx(scores["mean_actual"], rel=1e-4)
        eta = card.predict(rows) if family == "gaussian" else np.log(card.predict(rows))
    assert np.corrcoef(eta - rows["known"].to_numpy(), rows["truth"])[0, 1] > 0.93


def test_the_table_alone_gives_the_prediction(cards, rows):
    card, (text, age, region) = cards["log"], rows.columns[:3]
    row = rows.head(1).with_columns(
        pl.lit("A FIRE, fire; no cafés").alias(text),
        pl.lit(80).alias(age),
        pl.lit("Zoë").alias(region),
        pl.lit(False).alias("is new"),
        zone=2,
        day=pl.date(2021, 1, 1),
        years=3,
    )
    is_in_band = (pl.col("lower").fill_null(0) <= 80) & (pl.col("upper").fill_null(99) > 80)
    held = card.table.filter(
        pl.col("entry").is_in(["(every row)", "fire", "Zoë", "2"])
        | ((pl.col("column") == age) & (pl.col("kind") == "band") & is_in_band)
    )
    assert len(held) == 6
    assert card.predict(row)[0] == pytest.approx(3 * held["factor"].product(), rel=1e-12)


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("Fire!", True),
        ("'fire'", True),
        ("gas-fire/x", True),
        ("fire fire", True),
        ("fire's", False),
        ("bonfire", False),
        ("fires", False),
        ("firé", False),
        (None, False),
    ],
)
def test_a_word_counts_once_and_only_whole(cards, rows, text, is_held):
    pair = rows[[0, 0]].with_columns(pl.Series(rows.columns[0], [text, ""]))
    holding, empty = cards["gaussian"].predict(pair)
    assert holding - empty == pytest.approx(is_held * points_of(cards["gaussian"])["fire"])


def test_a_phrase_is_found(quick_model):
    rng = np.random.default_rng(0)
    starts = rng.choice(["fire truck", "Fire, truck", "truck fire", "fire", "truck"], 1000)
    texts = [
        f"{a} {b} {c}"
        for a, b, c in zip(fillers(rng, 1000), starts, fillers(rng, 1000), strict=True)
    ]
    y = np.isin(starts, ["fire truck", "Fire, truck"]) + rng.normal(0, 0.1, 1000)
    card = quick_model(texts, y, None).scorecard(texts, y, 1)
    assert card.table.select("kind", "entry").rows()[1:] == [("phrase", "fire truck")]


def test_the_held_out_score_is_honest(quick_model):
    """Most entries that a fit can choose here are noise, which flatters the training rows."""
    rng = np.random.default_rng(0)
    words = rng.integers(0, 200, (20_000, 20))
    texts = [" ".join(f"w{it}" for it in own) for own in words]
    y = rng.normal(0, 0.1, 200)[words].sum(axis=1) + rng.normal(size=len(words))
    card = quick_model(texts[:2000], y[:2000], None).scorecard(texts[:2000], y[:2000])
    trained = card.evaluate(texts[:2000], y[:2000])["deviance_explained"]
    fresh = card.evaluate(texts[2000:], y[2000:])["deviance_explained"]
    assert 1 - card.cv_error_ / card.null_error_ == pytest.approx(fresh, abs=0.04)
    assert trained > fresh + 0.06


def test_copies_of_rows_are_no_evidence(quick_model):
    rng = np.random.default_rng(0)
    texts, y = fillers(rng, 400) * 8, np.tile(rng.normal(0, 1e-9, 400), 8)
    with pytest.warns(lx.LexigamWarning, match="only its base"):
        card = quick_model(texts, y, None).scorecard(texts, y)
    assert card.predict(["w1"]) == pytest.approx(y.mean(), abs=1e-14)


def test_rare_and_excluded_words_are_not_spelt_out(quick_model, tmp_path):
    rng = np.random.default_rng(0)
    marks = ["fire"] * 100 + ["Ann"] * 50 + ["ann's"] * 50 + [""] * 600
    texts = [f"{a} {b}" for a, b in zip(marks, fillers(rng, 800), strict=True)]
    texts += [f"joannes w{it}" for it in range(4)] * 30
    y = np.repeat([2, 0, 5], [200, 600, 120]) + rng.normal(0, 0.3, 920)
    card = quick_model(texts, y, None, exclude_words=["Ann"]).scorecard(texts, y)
    card.save(tmp_path / "card")
    assert "fire" in points_of(card)
    assert b"ann" not in (tmp_path / "card").read_bytes()


def test_a_model_of_given_words_lends_only_those(rows, quick_model):
    card = quick_model(rows, "gaussian", words=["Fire", "café"]).scorecard(rows, "gaussian")
    assert set(points_of(card)) == {"(every row)", "fire", "café"}


@pytest.mark.parametrize(
    "settings", [{"family": "gamma"}, {"family": "tweedie"}, {"log_target": True}]
)
def test_one_huge_claim_sets_no_points(rows, quick_model, settings):
    amounts = rows["gamma"].to_numpy().copy()
    before = quick_model(rows, amounts, **settings).scorecard(rows, amounts)
    amounts[0] = 0.9 * amounts.sum()
    after = quick_model(rows, amounts, **settings).scorecard(rows, amounts)
    ratios = after.predict(rows) / before.predict(rows)
    assert after.predict(rows).sum() == pytest.approx(amounts.sum(), rel=1e-4)
    assert 1.2 < ratios.min() <= ratios.max() < 3.3


def test_rows_without_weight_have_no_say(rows, quick_model):
    weighted = rows.with_columns(weight=(pl.int_range(pl.len()) < 2000) * pl.col("years"))
    spoilt = weighted.with_columns(pl.col("gaussian") + 100 * (pl.col("weight") == 0))
    model = quick_model(spoilt, "gaussian", weights="weight")
    card = model.scorecard(spoilt, "gaussian")
    assert card.table.equals(model.scorecard(weighted.head(2000), "gaussian").table)
    scores = card.evaluate(spoilt, "gaussian")
    assert scores["mean_expected"] == pytest.approx(scores["mean_actual"], abs=1e-5)


def test_folds_follow_the_models_groups_and_time(quick_model):
    """Each site has a word and a level of its own, which say nothing about another site."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(30), 40)
    texts = [f"site{a} {b}" for a, b in zip(site, fillers(rng, 1200), strict=True)]
    y = rng.normal(size=30)[site] + rng.normal(0, 0.1, 1200)
    frame = pl.DataFrame({"text": texts, "site": site, "y": y})
    plain = quick_model(frame, "y", "text").scorecard(frame, "y")
    assert plain.cv_error_ < 0.2 * plain.null_error_
    for folds in ({"group": "site"}, {"time": "site"}):
        with pytest.warns(lx.LexigamWarning, match="only its base"):
            card = quick_model(frame, "y", "text", **folds).scorecard(frame.lazy(), "y")
        assert card.cv_error_ > 0.95 * card.null_error_


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_units_do_not_matter(rows, quick_model, scale):
    y = rows["gaussian"]
    plain, scaled = (quick_model(rows, it).scorecard(rows, it) for it in (y, y * scale))
    np.testing.assert_allclose(scaled.predict(rows) / scale, plain.predict(rows), atol=1e-3)


def test_a_monotone_number_stays_monotone(rows, quick_model):
    """The truth falls at 30, and then rises."""
    age = rows.columns[1]
    model = quick_model(rows, "gaussian", covariates=[age], monotone={age: "increasing"})
    ages = rows[[0] * 100].with_columns(pl.Series(age, np.arange(100.0)))
    rises = np.diff(model.scorecard(rows, "gaussian").predict(ages))
    assert rises.min() == 0 < rises.max()


def test_a_stated_cap_is_what_is_balanced(rows, quick_model):
    card = quick_model(rows, "gamma", family="gamma", cap=5).scorecard(rows, "gamma")
    assert card.predict(rows).sum() == pytest.approx(rows["gamma"].clip(0, 5).sum(), rel=1e-4)
    assert card.predict(rows).max() <= 5


def test_proportions_with_their_trials(rows, quick_model):
    successes = np.random.default_rng(0).binomial(10, 1 / (1 + np.exp(-rows["truth"].to_numpy())))
    frame = rows.with_columns(share=successes / 10, trials=10)
    card = quick_model(frame, "share", family="binomial", weights="trials").scorecard(
        frame, "share"
    )
    assert card.predict_proba(frame)[:, 1].mean() == pytest.approx(frame["share"].mean(), 1e-4)
    assert card.table["entry"][1] == "fire"


def test_a_word_that_the_model_is_blind_to_is_left_out(rows, quick_model):
    card = quick_model(rows, "gaussian").without(["fire"]).scorecard(rows, "gaussian")
    assert not card.table["entry"].str.contains("fire").any()
    assert "café" in points_of(card)


def test_the_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, weights = 1.0 * (rng.random((500, 4)) < 0.3), rng.uniform(0.5, 2, 500)
    y = 1.0 * rng.poisson(np.exp(x @ [1, -1, 0.5, 0]))
    target = Target(named_family("poisson"), y, weights, np.zeros(500))
    intercept, found = regress(sparse.csc_array(x), target, np.full(4, 5.0))
    peer = PoissonRegressor(alpha=5 * np.mean(weights * y) / weights.sum(), tol=1e-9)
    peer.fit(x, y, weights)
    np.testing.assert_allclose([intercept, *found], [peer.intercept_, *peer.coef_], atol=1e-4)


def test_bad_input_is_explained(rows, quick_model, cards):
    model = quick_model(rows, "gaussian", covariates=["zone"])
    for arguments, message in [
        ((rows, "gaussian", 0), "max_terms"),
        ((rows, "zone"), "also among the inputs"),
        ((rows.drop("zone"), "gaussian"), "no column 'zone'"),
        ((rows.clear(), "gaussian"), "no rows"),
        ((rows, None), "target y is None"),
    ]:
        with pytest.raises(InputError, match=message):
            model.scorecard(*arguments)
    with pytest.raises(InputError, match="one class against the rest"):
        quick_model(rows, "zone", family="multinomial").scorecard(rows, "zone")
    with pytest.raises(lx.LexigamError, match="not fitted"):
        lx.TextGAM().scorecard(rows, "gaussian")
    with pytest.raises(InputError, match="two classes"):
        cards["gamma"].predict_proba(rows)


def test_the_real_claims(shared):
    train, validation = (
        pl.read_parquet(shared / f"data/lgpif/{name}.parquet") for name in ("train", "validation")
    )
    model = lx.TextGAM("description", log_target=True).fit(train, "loss")
    card = model.scorecard(train, "loss")
    assert card.table["column"].count() <= 50
    assert model.cv_error_ == card.model_cv_error_ < card.cv_error_ < card.null_error_
    assert card.evaluate(validation, "loss")["deviance"] <= 2.20
