"""Tests and bands of words and levels, importances, and held-out predictions."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import false_discovery_control
from sklearn.metrics import log_loss, mean_squared_error

import lexigam as lx
from lexigam.gam.fitting.significance import benjamini_hochberg

pytestmark = pytest.mark.filterwarnings("ignore:nothing (adds|predicts)")
WORDS = np.array([f"w{it}" for it in range(200)])


def made(generator, rows, real=40):
    """Texts of 4 to 12 words, each word's true effect, and their sums."""
    truth = np.zeros(len(WORDS))
    truth[:real] = generator.uniform(0.2, 0.7, real) * np.resize([1, -1], real)
    held = [generator.permutation(len(WORDS))[:it] for it in generator.integers(4, 13, rows)]
    sums = np.array([truth[it].sum() for it in held])
    return [" ".join(WORDS[it]) for it in held], dict(zip(WORDS, truth, strict=True)), sums


def test_q_is_benjamini_and_hochbergs():
    p = np.random.default_rng(0).random((3, 50)) ** 3
    np.testing.assert_allclose(
        benjamini_hochberg(p), false_discovery_control(p, axis=None).reshape(3, 50)
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_false_discoveries_and_coverage_are_as_stated(family, vectors):
    tables = []
    for generator in map(np.random.default_rng, range(3)):
        texts, truth, eta = made(generator, 4000)
        y = {
            "gaussian": generator.normal(eta),
            "binomial": generator.random(len(eta)) < expit(eta),
            "poisson": generator.poisson(np.exp(eta - 0.5)),
        }[family]
        effects = lx.TextGAM(vectors=vectors, family=family).fit(texts, y).word_effects_
        tables.append(effects.with_columns(truth=pl.col("word").replace_strict(truth, default=0.0)))
    found = pl.concat(tables)
    clear, real = found.filter("is_clear"), found.filter(pl.col("truth") != 0)
    covers = pl.col("truth").is_between("lower", "upper").mean()
    assert (clear["truth"] * clear["effect"] <= 0).mean() < 0.15
    assert real["is_clear"].mean() > 0.5
    assert min(real.select(covers).item(), found.select(covers).item()) >= 0.9
    assert (clear["q"] < 0.1).all()
    assert (clear["lower"] * clear["upper"] > 0).all()
    assert found.select(pl.col("effect").is_between("lower", "upper").all()).item()


@pytest.mark.parametrize("related", ["group", "copies", "pick-list"])
def test_related_rows_are_not_counted_as_new_evidence(related, vectors):
    """Each of 150 sources has a wording and a level of its own. Only hail is a real word."""
    generator = np.random.default_rng(0)
    habits, source = made(generator, 150)[0], np.arange(3000) % 150
    has_hail = source % 3 == 0
    texts = [habits[it] + " hail" * (it % 3 == 0) for it in source.tolist()]
    y = 3 * has_hail + generator.normal(size=150)[source]
    if related != "copies":
        y += generator.normal(0, 0.5, len(y))
    if related == "group":
        texts = [f"{it} {' '.join(generator.choice(WORDS, 2))}" for it in texts]
    model = lx.TextGAM(vectors=vectors).fit(texts, y, groups=source if related == "group" else None)
    first, *others = model.word_effects_.filter("is_clear")["word"]
    assert (first, len(others) <= 2) == ("hail", True)


def test_a_rare_class_has_no_words_by_chance(vectors):
    generator = np.random.default_rng(0)
    texts, *_ = made(generator, 3000)
    labels = generator.choice(12, 3000, p=[0.45, 0.45, *[0.01] * 10])
    texts = [it + " hail" * (label == 0) for it, label in zip(texts, labels.tolist(), strict=True)]
    effects = lx.TextGAM(vectors=vectors, family="multinomial").fit(texts, labels).word_effects_
    assert effects.row(0)[:2] == (0, "hail")
    assert effects.filter("is_clear", ~pl.col("word").str.contains("hail")).height <= 1


def test_the_levels_of_a_large_factor_are_tested_too():
    truth, tables = np.append(np.resize([1.0, -1.0], 40), np.zeros(160)), []
    for generator in map(np.random.default_rng, range(8)):
        codes = generator.integers(200, size=5000)
        rows = pl.DataFrame({"shop": np.append(WORDS[codes], "kowalski")})
        y = generator.normal(np.append(truth[codes], 3))
        tables.append(lx.TextGAM([], covariates=["shop"]).fit(rows, y).level_effects_)
    found = pl.concat(tables)
    found = found.with_columns(truth=truth[found["level"].str.slice(1).cast(int).to_numpy()])
    clear = found.filter("is_clear")
    assert found["n_rows"].sum() == 8 * 5000
    assert (clear["truth"] != 0).sum() >= 8 * 38
    assert (clear["truth"] == 0).mean() < 0.15
    assert found.select(pl.col("truth").is_between("lower", "upper").mean()).item() > 0.9


@pytest.fixture(scope="module")
def table():
    """Each column's true contribution, and the rows."""
    generator, count = np.random.default_rng(1), 4000
    texts, _, of_text = made(generator, count)
    age = np.where(np.arange(count) % 4, generator.random(count), np.nan)
    zone = generator.choice(["north", "south"], count)
    parts = {"text": of_text, "age": np.nan_to_num(2 * age, nan=2.5), "zone": (zone == "north") / 2}
    rows = {"text": texts, "other": made(generator, count)[0], "age": age, "zone": zone}
    y = generator.normal(sum(parts.values()), 0.5)
    return parts, pl.DataFrame(rows | {"noise": generator.random(count), "y": y})


@pytest.fixture(scope="module")
def model(table, vectors):
    return lx.TextGAM(["text", "other"], vectors, ["age", "zone", "noise"]).fit(table[1], "y")


def test_importance_is_the_spread_of_a_columns_whole_contribution(model, table):
    found = dict(model.importances_.rows())
    assert list(found)[:3] == ["age", "text", "zone"]
    for name, part in table[0].items():
        assert found[name] == pytest.approx(part.std(), rel=0.12)
    assert max(found["other"], found["noise"]) < 0.03
    shares = np.array([found[it] for it in model.input_columns_])
    np.testing.assert_allclose(model.feature_importances_, shares / shares.sum())


def test_columns_that_act_only_together_share_the_importance():
    generator = np.random.default_rng(0)
    a, b = generator.uniform(-1, 1, (2, 2000))
    model = lx.TextGAM([], covariates=["a", "b"], interactions=[("a", "b")])
    model.fit({"a": a, "b": b}, generator.normal(3 * a * b, 0.3))
    assert model.importances_["importance"].to_list() == pytest.approx([0.5, 0.5], rel=0.1)


def test_an_unrelated_text_has_no_clear_word(model):
    assert set(model.word_effects_.filter("is_clear")["word"].str.head(5)) == {"text:"}


def test_an_explanation_has_one_line_for_a_column_with_its_value(model, table):
    rows = table[1][:2]
    lines = model.explain(rows, by="word").filter(pl.col("word").str.contains("age|zone"))
    values = ["(missing)", rows["zone"][0], str(rows["age"][1]), rows["zone"][1]]
    assert lines["word", "value"].rows() == list(zip(["age", "zone"] * 2, values, strict=True))
    of_terms = model.explain(rows[:1]).filter(pl.col("term").str.starts_with("age"))
    assert len(of_terms) == 2
    assert lines["contribution"][0] == pytest.approx(of_terms["contribution"].sum())


def test_held_out_predictions_give_the_cross_validated_error(model, table, tmp_path):
    y = table[1]["y"]
    assert mean_squared_error(y, model.held_out_predictions_) == pytest.approx(model.cv_error_)
    assert mean_squared_error(y, model.predict(table[1])) < 0.95 * model.cv_error_
    model.save(tmp_path / "m")
    loaded = lx.load(tmp_path / "m")
    assert not hasattr(loaded, "held_out_predictions_")
    assert loaded.importances_.equals(model.importances_)
    assert loaded.word_effects_.equals(model.word_effects_)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_held_out_chances_keep_the_order_of_the_rows(family, table, vectors):
    rows, weights = table[1][:900], 1.0 * (np.arange(900) % 10 > 0)
    y = np.digitize(rows["y"], [1.5] if family == "binomial" else [1, 2])
    model = lx.TextGAM([], None, ["age"], family, cv=3).fit(rows, y, weights)
    chances, is_used = model.held_out_predictions_, weights > 0
    assert np.isnan(chances[~is_used]).all()
    assert 2 * log_loss(y[is_used], chances[is_used]) == pytest.approx(model.cv_error_)


def test_held_out_predictions_line_up_with_a_table_that_lacks_some_outcomes(table):
    has_outcome = np.arange(600) % 10 > 0
    rows = table[1][:600].select("age", y=pl.when(pl.Series(has_outcome)).then("y"))
    with pytest.warns(lx.LexigamWarning, match="60"):
        found = lx.fit(rows, "y").held_out_predictions_
    assert np.isnan(found[~has_outcome]).all()
    expected = lx.fit(rows.drop_nulls("y"), "y").held_out_predictions_
    np.testing.assert_array_equal(found[has_outcome], expected)


def test_confidence_intervals_narrow_towards_the_ends_of_a_scale(vectors):
    generator = np.random.default_rng(0)
    texts, _, eta = made(generator, 5000)
    chances = expit(3 * eta + 1.5)
    model = lx.TextGAM(vectors=vectors).fit(texts[:4000], 1 + generator.binomial(4, chances[:4000]))
    new, truth = texts[4000:], 1 + 4 * chances[4000:]
    (low, high), predicted = model.confidence_intervals(new).T, model.predict(new).clip(1, 5)
    assert ((low >= 1) & (low <= predicted + 1e-9) & (predicted <= high + 1e-9) & (high <= 5)).all()
    assert (high - low)[predicted > 4.5].mean() < 0.7 * (high - low)[
        abs(predicted - 3) < 0.5
    ].mean()
    assert (high - low < np.ptp(model.prediction_intervals(new), axis=1)).mean() > 0.95
    assert np.mean((low <= truth) & (truth <= high)) > 0.8


@pytest.mark.filterwarnings("ignore:.*foreign to these vectors")
def test_made_up_words_in_real_claims_are_not_listed(claims, default_vectors):
    generator, rows = np.random.default_rng(0), claims[0]
    made_up = ["".join(generator.choice(list("bdgkqvxzaou"), 8)) for _ in range(400)]
    texts = [f"{it}. {' '.join(generator.choice(made_up, 2))}" for it in rows["description"]]
    model = lx.TextGAM(vectors=default_vectors).fit(texts, rows["loss"].log())
    clear = model.word_effects_.filter("is_clear")["word"]
    assert len(clear) >= 60
    assert clear.str.contains_any(made_up).sum() <= 8
