import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import lexigam as lx

FAMILIES = ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]


def draw(family, eta, generator):
    mean = np.exp(eta)
    if family == "tweedie":
        claims = generator.poisson(2 * mean**0.5)
        return generator.gamma(claims, mean**0.5 / 2)
    return {
        "gaussian": lambda: generator.normal(eta, 0.5),
        "binomial": lambda: (generator.random(len(eta)) < expit(eta)).astype(int),
        "poisson": lambda: generator.poisson(mean),
        "gamma": lambda: generator.gamma(3, mean / 3),
        "negative_binomial": lambda: generator.negative_binomial(2, 2 / (2 + mean)),
    }[family]()


def link_of(model, x, **columns):
    if model.family == "binomial":
        return -np.log(1 / model.predict_proba(x, **columns)[:, 1] - 1)
    return (
        model.predict(x, **columns)
        if model.family == "gaussian"
        else np.log(model.predict(x, **columns))
    )


@pytest.fixture(scope="module", params=FAMILIES)
def case(request):
    """A model of 3,000 rows, and 4,000 rows that it has not seen, with their true link."""
    data = lx.simulate_additive(7000, 15, 4, seed=2)
    eta = data.mean + (0 if request.param == "binomial" else 2)
    x, y = data.X.to_numpy(), draw(request.param, eta, np.random.default_rng(0))
    model = lx.ThreeStageGAM(request.param).fit(x[:3000], y[:3000])
    assert set(data.active) <= set(model.selected_)
    return model, x[3000:], y[3000:], eta[3000:]


@pytest.mark.parametrize("family", FAMILIES)
def test_stage_three_matches_mgcv(shared, family):
    table = pl.read_csv(shared / "reference/gam/mgcv_reml.csv", infer_schema_length=None)
    reference = json.loads((shared / "reference/gam/mgcv_reml.json").read_text())[family]
    x = table.select("x0", "x1", "x2", "x3")
    model = lx.ThreeStageGAM(family, theta=2, select=False, shrink=False, n_splines=8).fit(
        x, table[family]
    )
    errors = table[f"{family}_se"].to_numpy()
    assert np.abs((link_of(model, x) - table[f"{family}_link"].to_numpy()) / errors).max() < 0.1
    np.testing.assert_allclose(model.stage3_.standard_errors(x.to_numpy()), errors, rtol=0.1)
    np.testing.assert_allclose(model.terms_["edf"], reference["edf"], atol=0.2)
    assert model.evaluate(x, table[family])["deviance"] * len(x) == pytest.approx(
        reference["deviance"], rel=2e-3
    )


def test_the_truth_is_recovered(case):
    model, x, _, eta = case
    assert np.mean((link_of(model, x) - eta) ** 2) < 0.05 * eta.var()
    if model.family == "negative_binomial":
        assert model.stage3_.family.parameter == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("family", FAMILIES)
def test_confidence_intervals_cover_on_average(family):
    """One fit's curves are too few to tell: its coverage swings between 75 and 99%."""
    # Enough rows to find every column, since the intervals do not allow for a missed one.
    shares, rows = [], 6000 if family == "binomial" else 1500
    for seed in range(8):
        data = lx.simulate_additive(rows + 500, 8, 4, seed=seed)
        x, y = data.X.to_numpy(), draw(family, data.mean, np.random.default_rng(seed))
        low, high = (
            lx.ThreeStageGAM(family).fit(x[:rows], y[:rows]).confidence_intervals(x[rows:], 0.9).T
        )
        truth = {"gaussian": data.mean, "binomial": expit(data.mean)}.get(
            family, np.exp(data.mean)
        )[rows:]
        shares.append(np.mean((low < truth) & (truth < high)))
    assert 0.85 < np.mean(shares) < 0.96


def test_prediction_intervals_cover(case):
    model, x, y, _ = case
    if model.family == "binomial":
        with pytest.raises(lx.LexigamError, match="no prediction interval"):
            model.prediction_intervals(x)
        return
    low, high = model.prediction_intervals(x, 0.9).T
    # A discrete outcome covers more than asked with its end points, and less without.
    assert np.mean((low <= y) & (y <= high)) > 0.88
    assert np.mean((low < y) & (y < high)) < 0.92


def test_pygam_and_saved_copies_agree(case, tmp_path):
    model, x, *_ = case
    expected = model.predict_proba(x)[:, 1] if model.family == "binomial" else model.predict(x)
    gam = pickle.loads(pickle.dumps(model.gam_))
    np.testing.assert_allclose(gam.predict(model.features(x)), expected, rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(
        gam.confidence_intervals(model.features(x)),
        model.confidence_intervals(x),
        rtol=1e-3,
        atol=1e-3,
    )
    model.save(tmp_path / "m")
    assert np.array_equal(
        lx.load(tmp_path / "m").confidence_intervals(x), model.confidence_intervals(x)
    )


def test_contributions_add_up(case):
    model, x, *_ = case
    totals = model.explain(x).group_by("row", maintain_order=True).agg(pl.col("contribution").sum())
    np.testing.assert_allclose(totals["contribution"], link_of(model, x), atol=1e-9)


def test_exposure_is_a_log_offset():
    generator = np.random.default_rng(0)
    x = generator.random((3000, 3))
    years = 0.1 + 3 * x[:, 1]
    counts = generator.poisson(years * np.exp(x[:, 0]))
    model = lx.ThreeStageGAM("poisson").fit(x, counts, exposure=years)
    np.testing.assert_allclose(model.predict(x, exposure=np.ones(3000)), np.exp(x[:, 0]), rtol=0.15)
    assert model.predict(x, exposure=years).sum() == pytest.approx(counts.sum(), rel=1e-4)
    by_offset = lx.ThreeStageGAM("poisson").fit(x, counts, offset=np.log(years))
    np.testing.assert_allclose(
        by_offset.predict(x, offset=np.log(years)), model.predict(x, exposure=years)
    )
    with pytest.raises(lx.LexigamError, match="needs one for these rows"):
        model.predict(x)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_weight_counts_as_repeated_rows(family):
    generator = np.random.default_rng(0)
    x, weights = generator.integers(0, 30, (600, 2)) / 30, generator.integers(0, 4, 600)
    y = draw(family, np.sin(5 * x[:, 0]), generator)
    weighted = lx.ThreeStageGAM(family, select=False).fit(x, y, weights)
    repeated = lx.ThreeStageGAM(family, select=False).fit(
        x.repeat(weights, axis=0), y.repeat(weights)
    )
    np.testing.assert_allclose(link_of(weighted, x), link_of(repeated, x), atol=5e-3)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [3, 7], [0.0, 1.0]])
def test_any_two_labels(labels, tmp_path):
    generator = np.random.default_rng(0)
    x = generator.random((300, 2))
    y = [labels[int(it)] for it in x[:, 0] + generator.normal(0, 0.1, 300) > 0.5]
    lx.ThreeStageGAM("binomial").fit(x, y).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    predicted = model.predict([[0.1, 0.5], [0.9, 0.5]]).tolist()
    assert predicted == labels == model.classes_.tolist()
    assert type(predicted[0]) is type(labels[0])


@pytest.mark.parametrize(("labels", "expected"), [((3, 10), [3, 10]), ((0.5, 1), ["0.5", "1.0"])])
def test_a_model_of_decimal_labels_can_be_saved(labels, expected, tmp_path):
    x = np.linspace(0, 1, 100)[:, np.newaxis]
    y = pl.Series(np.repeat(labels, 50)).cast(pl.Decimal(5, 1))
    lx.ThreeStageGAM("binomial", select=False).fit(x, y).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    assert model.predict([[0.1], [0.9]]).tolist() == expected
    assert model.score(x, y) == 1


@pytest.mark.parametrize("select", [True, False])
def test_separated_classes_stay_finite(select):
    x = np.random.default_rng(0).random((200, 3))
    x[:, 0] = np.where(x[:, 0] > 0.5, x[:, 0] + 0.2, x[:, 0])
    model = lx.ThreeStageGAM("binomial", select=select).fit(x, x[:, 0] > 0.5)
    assert np.isfinite(model.stage3_.coefficients).all()
    assert model.score(x, x[:, 0] > 0.5) == 1
    for probabilities in (model.predict_proba(x), model.gam_.predict(model.features(x))):
        assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_several_classes(tmp_path):
    generator = np.random.default_rng(0)
    x = generator.random((1500, 6))
    y = np.array(["a", "b", "c"])[(6 * x[:, :3] + generator.gumbel(size=(1500, 3))).argmax(axis=1)]
    lx.ThreeStageGAM("multinomial").fit(x[:1000], y[:1000]).save(tmp_path / "m")
    model = lx.load(tmp_path / "m")
    probabilities = model.predict_proba(x[1000:])
    truth = np.exp(6 * x[1000:, :3]) / np.exp(6 * x[1000:, :3]).sum(axis=1, keepdims=True)
    assert np.abs(probabilities - truth).mean() < 0.05
    own = np.column_stack([gam.predict(model.features(x[1000:])) for gam in model.gam_])
    np.testing.assert_allclose(probabilities, own / own.sum(axis=1, keepdims=True), atol=1e-8)
    assert set(model.terms_["class"]) == set(model.effects()["class"]) == {"a", "b", "c"}
    assert model.cv_error_ == pytest.approx(model.evaluate(x[1000:], y[1000:])["deviance"], rel=0.2)


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_the_currency_does_not_matter(family):
    data = lx.simulate_additive(1000, 8, 3)
    y = draw(family, data.mean, np.random.default_rng(0))
    small, large = (lx.ThreeStageGAM(family).fit(data.X, y * unit) for unit in (1, 1e6))
    np.testing.assert_allclose(large.predict(data.X), 1e6 * small.predict(data.X), rtol=5e-3)


def test_failing_to_converge_is_a_warning(monkeypatch, capsys):
    monkeypatch.setattr("lexigam.gam.fitting.smoothing._MOST_ITERATIONS", 1)
    data = lx.simulate_additive(300, 3, 2)
    with pytest.warns(lx.LexigamWarning, match="did not converge"):
        lx.ThreeStageGAM("binomial", select=False).fit(data.X, data.y > 0)
    assert capsys.readouterr() == ("", "")


X = np.arange(20.0).reshape(10, 2)


@pytest.mark.parametrize(
    ("settings", "y", "columns", "message"),
    [
        (
            {"family": "gamma"},
            [1, 0, 2, -1] + [1] * 6,
            {},
            "0 or less.* in 2 of 10 rows, first in row 1.*tweedie",
        ),
        ({"family": "poisson"}, [1, -1] * 5, {}, "negative"),
        ({"family": "poisson"}, [0] * 10, {}, "0 in every row"),
        ({"family": "binomial"}, [*"abcabcabca"], {}, "3 classes.*multinomial"),
        ({"family": "binomial"}, ["a"] * 10, {}, "one class"),
        ({"family": "binomial"}, ["a", None] * 4 + ["b"] * 2, {}, "null or NaN in 4 of 10"),
        ({"family": "multinomial"}, X[:, 0] / 3, {}, "continuous"),
        ({"family": "tweedie", "power": 3}, [1] * 10, {}, "power"),
        ({}, [1] * 10, {"exposure": [1] * 10}, "log link"),
        ({"family": "poisson"}, [1] * 10, {"exposure": [0] * 10}, "exposure is 0 or less"),
        ({}, [1] * 10, {"sample_weight": [-1] * 10}, "weight is negative"),
        ({}, [1] * 10, {"offset": [None] * 10}, "offset is null"),
    ],
)
def test_bad_input_is_named(settings, y, columns, message):
    with pytest.raises(lx.LexigamError, match=message):
        lx.ThreeStageGAM(**settings).fit(X, y, **columns)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_target_of_text_is_pointed_to_the_class_families(dtype):
    labels = pl.Series(["hail", "fire"] * 20, dtype=dtype)
    with pytest.raises(lx.LexigamError, match=r'numeric in the gaussian family.*"binomial"'):
        lx.ThreeStageGAM().fit(np.arange(40.0)[:, np.newaxis], labels)
