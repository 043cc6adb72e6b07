"""Heavy tails, outliers and the scores that judge a price."""

import warnings

import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import lexigam as lx


@pytest.fixture(scope="module")
def make(default_vectors):
    return lambda **settings: lx.TextGAM("description", default_vectors, **settings)


@pytest.mark.parametrize("seed", range(24))
def test_the_default_model_is_never_much_worse_than_the_mean(seed, vectors, invented):
    generator = np.random.default_rng(seed)
    family = ["gamma", "tweedie", "log_target", "poisson", "negative_binomial", "binomial"][
        seed % 6
    ]
    tail, rate = generator.choice([0.5, 1.2, 2.0]), generator.choice([0.03, 0.3])
    count, copies = int(generator.choice([600, 2000])), int(generator.choice([1, 1, 5]))
    rows, eta = invented(count + 10_000, seed)
    risks = np.exp(generator.choice([0, 1]) * eta + tail * generator.normal(size=len(eta)))
    events = generator.poisson(rate * risks / risks.mean())
    y = {
        "gamma": risks,
        "log_target": risks,
        "tweedie": (events > 0) * risks,
        "binomial": events > 0,
    }
    y = y.get(family, events)
    age = rows["age"].to_numpy().copy()
    age[[y[:count].argmax(), -1]] = 1000
    rows = rows.with_columns(age=age, y=y)
    settings = {"log_target": True} if family == "log_target" else {"family": family}
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.TextGAM("text", vectors, ["age", "region"], **settings)
        model.fit(pl.concat([rows[:count]] * copies), "y")
        predictions = model.predict(rows[count:]).astype(float)
    scores = model.evaluate(rows[count:], "y")
    assert np.isfinite(predictions).all()
    assert predictions.max() <= y[:count].max() * (1 + 1e-9)
    assert scores["deviance"] < 1.1 * scores["null_deviance"]
    # The mean's own error on such tails differs between samples, so the two are compared by share.
    assert 1 - model.cv_error_ / model.null_error_ == pytest.approx(
        scores["deviance_explained"], abs=0.15
    )


@pytest.mark.parametrize(("rows", "named"), [([7], "row 7"), ([7, 90], "rows 7, 90")])
def test_giants_are_capped_with_a_warning(make, example, rows, named):
    slipped = example.with_columns(example["loss"].clone().scatter(rows, 999_999_999))
    with pytest.warns(lx.LexigamWarning, match=rf"{named} .* 999,999,999.* cap="):
        model = make(log_target=True).fit(slipped, "loss")
    assert model.predict(example).sum() == pytest.approx(example["loss"].sum(), rel=0.05)
    kept = make(family="gamma", cap=None).fit(slipped, "loss")
    assert kept.predict(example).sum() > 20 * example["loss"].sum()


@pytest.mark.parametrize("lexicon", [True, False])
def test_a_stated_cap_models_the_capped_amounts(make, example, lexicon):
    predictions = (
        make(family="gamma", cap=5000, lexicon=lexicon).fit(example, "loss").predict(example)
    )
    assert predictions.max() <= 5000 * (1 + 1e-9)
    assert predictions.sum() == pytest.approx(example["loss"].clip(0, 5000).sum(), rel=0.04)


def test_one_extreme_covariate_gets_no_factor_of_its_own(make, example):
    injured = np.random.default_rng(0).integers(0, 2, len(example))
    injured[example["loss"].arg_max()] = 25
    rows = example.with_columns(injured=injured)
    model = make(family="gamma", covariates=["injured"]).fit(rows, "loss")
    one, many = model.predict({"description": ["roof fire"] * 2, "injured": [1, 25]})
    assert one == many
    with pytest.warns(lx.LexigamWarning, match="1 of 3 rows are outside .* 'injured'"):
        model.predict({"description": ["roof"] * 3, "injured": [1, 80, None]})


def test_a_rare_flag_keeps_its_effect(make, example):
    rows = example.with_columns(flag=pl.col("claim_id") % 100 == 0)
    rows = rows.with_columns(pl.col("loss") * (1 + 7 * pl.col("flag")))
    model = make(family="gamma", covariates=["flag"]).fit(rows, "loss")
    plain, flagged = model.predict(
        {"description": ["wind damage to door"] * 2, "flag": [False, True]}
    )
    assert 5 < flagged / plain < 11


def test_real_amounts_are_balanced_and_steady(make, claims):
    train, validation = claims
    prices = np.array(
        [
            make(family="gamma", random_state=it).fit(train, "loss").predict(validation)
            for it in range(3)
        ]
    )
    assert np.median(prices.max(axis=0) / prices.min(axis=0)) < 1.25
    np.testing.assert_allclose(prices.sum(axis=1), validation["loss"].sum(), rtol=0.15)
    deciles = make(log_target=True).fit(train, "loss")._fitted.validation.deciles
    expected, actual = (
        deciles[it].to_numpy().reshape(5, 2).sum(axis=1) for it in ("expected", "actual")
    )
    assert (expected / actual > 0.7).all()
    assert (expected / actual < 1.5).all()


def test_storm_damage_over_six_orders_of_magnitude(default_vectors, shared):
    train, test = (
        pl.read_parquet(shared / f"data/storms/{it}.parquet") for it in ("train", "test")
    )
    columns = ["event_type", "state", "magnitude"]
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.TextGAM("text", default_vectors, columns, "tweedie").fit(train, "y")
        assert model.evaluate(test, "y")["deviance_explained"] > 0.45
    for seed in range(2):
        numeric = lx.ThreeStageGAM("tweedie", random_state=seed).fit(train[columns], train["y"])
        assert numeric.stage1_.path["cv_error"].max() < 1.1 * numeric.null_error_
        assert numeric.cv_error_ < 0.9 * numeric.null_error_
        assert numeric.predict(train[columns]).sum() == pytest.approx(train["y"].sum())


@pytest.mark.parametrize("lexicon", [True, False])
def test_the_score_is_of_the_delivered_model(make, claims, lexicon):
    """Against whole fits in folds of our own. Two curves alone are far worse than stage 1."""
    rows = claims[0].unique("description", maintain_order=True)
    y, folds = rows["loss"].log().to_numpy(), np.arange(len(rows)) % 5
    settings = {"max_selected": 2, "lexicon": lexicon}
    errors = [
        make(**settings)
        .fit(rows.filter(folds != it), y[folds != it])
        .evaluate(rows.filter(folds == it), y[folds == it])["deviance"]
        for it in range(5)
    ]
    model = make(cv=folds, **settings).fit(rows, y)
    assert model.cv_error_ == pytest.approx(np.mean(errors), rel=0.03)
    assert set(model.selected_) <= set(model.stage2_.selected)


@pytest.mark.parametrize("with_text", [True, False])
def test_monotone_covariates(with_text, vectors, invented):
    rows, eta = invented(1500)
    age = rows["age"].to_numpy()
    y = eta + 2 * age + 0.5 * np.sin(14 * age)

    def steps(**settings):
        if with_text:
            model = lx.TextGAM("text", vectors, ["age"], **settings).fit(rows, y)
        else:
            model = lx.ThreeStageGAM(**settings).fit(rows.select("age"), y)
        return model.effects().filter(term="age")["effect"].diff().drop_nulls()

    assert steps().min() < -0.005
    rising = steps(monotone={"age": "increasing"})
    assert rising.min() > -1e-9
    assert rising.sum() > 2
    assert steps(monotone={"age": "decreasing"}).max() < 1e-9
    with pytest.raises(lx.LexigamError, match="'region' is not a numeric covariate"):
        steps(monotone={"region": "increasing"})


def test_units_change_nothing():
    generator = np.random.default_rng(0)
    x = np.exp(generator.normal(0, 2, (2000, 1)))
    y = np.log(x[:, 0]) + generator.normal(0, 0.1, 2000)
    raw, scaled = (lx.ThreeStageGAM().fit(x / it, y).predict(x / it) for it in (1, x.max()))
    np.testing.assert_allclose(raw, scaled, atol=1e-3)


@pytest.mark.parametrize("column", ["age", "region"])
def test_missing_has_its_own_effect(column, vectors, invented, tmp_path):
    rows, eta = invented(1500)
    is_missing = np.arange(1500) % 10 < 3
    rows = rows.with_columns(pl.when(pl.Series(~is_missing)).then(column))
    y = eta + 5 * is_missing
    for model, x in [
        (lx.TextGAM("text", vectors, ["age", "region"]), rows),
        (lx.ThreeStageGAM(), rows.drop("text")),
    ]:
        model.fit(x, y).save(tmp_path / "m")
        predictions = lx.load(tmp_path / "m").predict(x)
        assert predictions[is_missing].mean() == pytest.approx(y[is_missing].mean(), abs=0.1)


def test_tables_of_trials():
    doses = np.linspace(0, 1, 12)
    chances = 1 / (1 + np.exp(3 - 6 * doses))
    successes = np.random.default_rng(0).binomial(400, chances)
    x = doses[:, np.newaxis]
    pairs = lx.ThreeStageGAM("binomial").fit(
        np.vstack([x, x]), np.repeat([1, 0], 12), np.append(successes, 400 - successes)
    )
    shares = lx.ThreeStageGAM("binomial").fit(x, successes / 400, np.full(12, 400))
    folded = lx.ThreeStageGAM("binomial", cv=KFold(4, shuffle=True, random_state=0)).fit(
        x, successes / 400, np.full(12, 400)
    )
    # Folds that hold out whole doses must reach across gaps, and so choose a stiffer curve.
    for model, tolerance in [(pairs, 0.04), (shares, 0.04), (folded, 0.07)]:
        np.testing.assert_allclose(model.predict_proba(x)[:, 1], chances, atol=tolerance)
    scores = shares.evaluate(x, successes / 400, sample_weight=np.full(12, 400))
    assert scores["deviance_explained"] > 0.98
    with pytest.raises(lx.LexigamError, match="trials as weights"):
        lx.ThreeStageGAM("binomial").fit(x, successes / 400)


def test_rows_of_no_weight_are_as_if_absent():
    data, time = lx.simulate_additive(900, 4, 2), np.arange(900)
    weighted = lx.ThreeStageGAM().fit(data.X, data.y, time >= 300, time=time)
    without = lx.ThreeStageGAM().fit(data.X[300:], data.y[300:], time=time[300:])
    assert np.array_equal(weighted.predict(data.X), without.predict(data.X))


def test_searches_pass_exposures_on():
    generator = np.random.default_rng(0)
    x, years = generator.random((900, 2)), generator.uniform(0.5, 3, 900)
    counts, model = generator.poisson(years * np.exp(2 * x[:, 0])), lx.ThreeStageGAM("poisson")
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(model, x, counts, cv=2, params={"exposure": years}).min() > 0.4
        search = GridSearchCV(model, {"n_splines": [4, 6]}, cv=2)
        assert search.fit(x, counts, offset=np.log(years)).best_score_ > 0.4


def test_too_many_classes_says_how_to_pool_them():
    with pytest.raises(lx.LexigamError, match=r"307 classes; pool the rarest"):
        lx.ThreeStageGAM("multinomial").fit(np.ones((307, 1)), range(307))


def test_gini_lift_and_auc():
    generator = np.random.default_rng(0)
    x = generator.integers(0, 40, (1000, 1)) / 40
    amounts = generator.gamma(2, np.exp(2 * x[:, 0]))
    classifier = lx.ThreeStageGAM("binomial").fit(x, amounts > 5)
    scores = classifier.evaluate(x, amounts > 5)
    assert scores["auc"] == pytest.approx(
        roc_auc_score(amounts > 5, classifier.predict_proba(x)[:, 1])
    )
    assert scores["gini"] == pytest.approx(2 * scores["auc"] - 1)

    x += generator.random(x.shape) / 1000
    model = lx.ThreeStageGAM("gamma", shrink=False).fit(x, amounts)
    order = np.argsort(model.predict(x))

    def lorenz_gap(ordered):
        return np.mean(np.arange(1, 1001) / 1000 - ordered.cumsum() / ordered.sum())

    scores = model.evaluate(x, amounts)
    assert scores["gini"] == pytest.approx(
        lorenz_gap(amounts[order]) / lorenz_gap(np.sort(amounts))
    )
    assert scores["lift"] == pytest.approx(amounts[order[900:]].mean() / amounts.mean())


def test_actual_against_expected_by_any_column(make, example):
    model = make(family="gamma").fit(example, "loss")
    rows = example.with_columns(
        expected=model.predict(example),
        half=pl.when(pl.col("claim_id") > 50).then(pl.col("claim_id") % 2),
    )
    found = model.calibration(rows, "loss", by="half")
    expected = (
        rows.group_by("half")
        .agg(pl.len(), pl.mean("expected", "loss"))
        .sort("half", nulls_last=True)
    )
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy())
    banded = model.calibration(rows, "loss", by="claim_id")
    assert banded.select("claim_id", "n_rows").rows() == [(1 + 200 * it, 200) for it in range(10)]
