"""Pairs of columns."""

import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import lexigam as lx
from lexigam.errors import InputError

COVARIATES = ["age", "size", "region", "kind", "day"]
PLANTED = {
    ("age", "size"): 4 * (pl.col("age") - 0.5) * (3 * pl.col("size")).sin(),
    ("size", "region"): 3 * (pl.col("size") ** 2 - 0.33) * (pl.col("region") == "north"),
    ("region", "kind"): 1.5 * ((pl.col("region") == "east") & (pl.col("kind") == "a")),
    ("kind", "day"): (pl.col("day").dt.ordinal_day() - 180) / 120 * (pl.col("kind") == "b"),
    ("text", "kind"): 1.2 * pl.col("of_text") * (pl.col("kind") == "a"),
    ("text", "size"): 2 * pl.col("of_text") * (pl.col("size") - 0.5),
}


@pytest.fixture(scope="module")
def table(invented):
    def rows(count, seed=0):
        (rows, eta), generator = invented(count, seed), np.random.default_rng(100 + seed)
        of_text = eta - rows["age"].to_numpy() + 0.5 * (rows["region"] == "north").to_numpy() + 0.5
        size, days = generator.random(count), pl.Series(generator.integers(0, 365, count))
        return rows.with_columns(
            size=size,
            kind=generator.choice(["a", "b"], count),
            day=date(2023, 1, 1) + pl.duration(days=days),
            of_text=of_text,
            additive=eta + np.cos(3 * size),
        )

    return rows


def pairs_of(model):
    return model.interactions_.select("first", "second").rows()


def totals(explained):
    sums = explained.group_by("row", maintain_order=True).agg(pl.sum("contribution"))
    return sums["contribution"].to_numpy()


@pytest.mark.parametrize("pair", PLANTED, ids="-".join)
def test_a_planted_pair_of_each_kind_is_found(pair, table, vectors):
    rows = table(5000)
    truth = rows.select(pl.col("additive") + PLANTED[pair]).to_series().to_numpy()
    y = truth + np.random.default_rng(1).normal(0, 0.5, len(rows))
    found, additive = (
        lx.TextGAM("text", vectors, COVARIATES, interactions=it).fit(rows[:4000], y[:4000])
        for it in ("auto", None)
    )
    assert pairs_of(found) == [pair]
    errors = [np.var(it.predict(rows[4000:]) - truth[4000:]) for it in (found, additive)]
    assert errors[0] < 0.5 * errors[1]
    assert found.cv_error_ == pytest.approx(found.evaluate(rows[4000:], y[4000:])["deviance"], 0.1)
    # The pair holds only what the two columns alone cannot.
    line = found.explain(rows[:4000]).filter(term=" × ".join(pair))["contribution"]
    means = rows[:4000].with_columns(line).group_by("kind", "region").agg(pl.mean("contribution"))
    assert abs(line.mean()) < 0.02
    assert means.group_by("kind").agg(pl.mean("contribution"))["contribution"].abs().max() < 0.05


def test_none_is_invented(table, vectors, draw):
    families, invented = ["gaussian", "binomial", "poisson", "gamma", "tweedie"], 0
    for seed in range(20):
        rows, family = table(1500, seed), families[seed % 5]
        y = draw(family, rows["additive"].to_numpy(), np.random.default_rng(seed))
        with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
            model = lx.TextGAM("text", vectors, COVARIATES, family, interactions="auto").fit(
                rows, y
            )
        invented += len(model.interactions_) > 0
    assert invented <= 1


@pytest.mark.parametrize("texts", [["text"], []])
@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]
)
def test_named_pairs_in_every_family(family, texts, table, vectors, draw, tmp_path):
    pairs = [("size", "region"), ("text", "kind")][: 1 + len(texts)]
    rows = table(7000).with_columns(known=pl.col("age") / 2)
    base = pl.col("additive") - pl.col("of_text") * (not texts)
    eta = (
        rows.select(sum((PLANTED[it] for it in pairs), base + pl.col("known")))
        .to_series()
        .to_numpy()
    )
    y, settings = draw(family, eta, np.random.default_rng(2)), {"family": family, "offset": "known"}
    named = lx.TextGAM(
        texts, vectors, COVARIATES[:4], interactions=[it[::-1] for it in pairs], **settings
    )
    named.fit(rows[:6000], y[:6000]).save(tmp_path / "m")
    model, new = lx.load(tmp_path / "m"), rows[6000:]
    assert list(map(set, pairs_of(model))) == list(map(set, pairs))
    inverse = {"gaussian": np.array, "binomial": expit}.get(family, np.exp)
    means = model.predict_proba(new)[:, 1] if family == "binomial" else model.predict(new)
    for by in ("term", "word"):
        link = totals(model.explain(new, by))
        np.testing.assert_allclose(inverse(link), means, rtol=1e-6, atol=1e-6)
    assert np.var(link - eta[6000:]) < 0.15 * eta.var()
    assert np.array_equal(
        new.lazy().select(model.predict()).collect()["prediction"], model.predict(new)
    )
    with pytest.warns(lx.LexigamWarning, match="no term for an interaction"):
        gam = model.gam_
    bare = inverse(link - new["known"].to_numpy())
    np.testing.assert_allclose(gam.predict(model.features(new)), bare, rtol=1e-6, atol=1e-8)


@pytest.fixture(scope="module")
def fitted(table, vectors):
    rows = table(4000).with_columns(y=sum(PLANTED.values(), pl.col("additive")))
    return lx.TextGAM("text", vectors, COVARIATES, interactions=list(PLANTED)).fit(rows, "y"), rows


def test_a_texts_part_of_a_pair_goes_to_its_words(fitted):
    model, rows = fitted
    new = rows[[0] * 4].with_columns(
        text=pl.Series(["hail w1", "w2 w1"] * 2), kind=pl.Series(list("aabb")), size=0.5
    )
    parts = model.explain(new, "word")
    in_a, in_b = parts.filter(word="hail")["contribution"]
    assert in_a / in_b == pytest.approx(2.2, abs=0.3)
    with_hail, without, *_ = parts.filter(word="text × kind")["contribution"]
    assert with_hail == pytest.approx(without)


def test_a_words_effect_includes_its_part_of_a_pair(table, vectors):
    rows = table(2000)
    has_hail = pl.col("text").str.contains("hail")
    rows = rows.with_columns(kind=pl.when(has_hail).then(pl.lit("a")).otherwise("kind"))
    noise = np.random.default_rng(0).normal(0, 0.3, len(rows))
    rows = rows.with_columns(y=pl.col("of_text") * (1 + 3 * (pl.col("kind") == "a")) + noise)
    model = lx.TextGAM("text", vectors, ["kind"], interactions=[("text", "kind")]).fit(rows, "y")
    held = rows.filter(has_hail).unique("text", keep="first", maintain_order=True)
    deleted = held.with_columns(pl.col("text").str.replace_all("hail", ""))
    fall = np.mean(model.predict(held) - model.predict(deleted))
    assert model.word_effects_.filter(word="hail")["effect"].item() == pytest.approx(fall, rel=0.05)


def test_a_missing_value_gets_no_part_of_a_pair(fitted):
    model, rows = fitted
    explained = model.explain(rows[:1].with_columns(size=None, text=None))
    lines = explained.filter(pl.col("term").str.contains("size|text"))["contribution"]
    assert lines.to_list() == [0] * 5


def test_each_kind_of_pair_is_drawn(fitted, tmp_path):
    model, _ = fitted
    model.report(tmp_path / "report.html")
    page, names = (tmp_path / "report.html").read_text(), [" × ".join(it) for it in PLANTED]
    assert all(f"<b><bdi>{name}</bdi></b>" in page for name in names)
    assert len(model.plot(names).axes) >= len(names)


def test_a_scorecard_says_what_it_lacks(fitted):
    model, rows = fitted
    with pytest.warns(lx.LexigamWarning, match="no interactions, so it lacks age × size"):
        model.scorecard(rows, "y")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interactions": ("age", "size")}, "pairs of columns"),
        ({"interactions": "all"}, "pairs of columns"),
        ({"interactions": [("age", "age")]}, "two columns"),
        ({"interactions": [("age", "height")]}, "'height' is neither"),
        ({"interactions": [("age", "size")], "monotone": {"age": "increasing"}}, "monotone"),
        ({"interactions": [("age", "size")], "lexicon": False}, "need a lexicon"),
        ({"interactions": [("age", "day")], "categorical": ["day"]}, "over 40 levels"),
        ({"interactions": [("age", "size")], "family": "multinomial"}, "two or ordered classes"),
    ],
)
def test_what_cannot_be_a_pair_is_refused(settings, message, table, vectors):
    rows = table(600)
    with pytest.raises(InputError, match=message):
        lx.TextGAM("text", vectors, COVARIATES, **settings).fit(rows, np.arange(600) % 3)


def test_a_pair_with_a_constant_column_is_left_out(table):
    rows = table(600).with_columns(kind=pl.lit("a"))
    with pytest.warns(lx.LexigamWarning, match="left out, as 'kind' is not in the model"):
        lx.TextGAM([], covariates=["age", "kind"], interactions=[("age", "kind")]).fit(
            rows, "additive"
        )


def test_a_special_value_is_no_end_of_a_pair():
    generator = np.random.default_rng(0)
    x = np.where(generator.random(8000) < 0.3, -1, generator.integers(0, 120, 8000))
    kind = generator.choice(["a", "b"], 8000)
    y = (x >= 0) * (3 - x / 40) * (1 + (kind == "a")) + generator.normal(0, 0.3, 8000)
    model = lx.TextGAM([], covariates=["x", "kind"], interactions="auto")
    found = model.fit({"x": x, "kind": kind}, y).predict({"x": [0, 0], "kind": ["a", "b"]})
    np.testing.assert_allclose(found, [6, 3], atol=0.35)


def test_selection_keeps_the_columns_of_a_named_pair(table):
    rows = table(3000).with_columns(y=(pl.col("age") - 0.5) * (pl.col("size") - 0.5))
    settings = {"interactions": [("age", "size")], "select_covariates": True}
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        model = lx.TextGAM([], covariates=COVARIATES, **settings).fit(rows, "y")
    assert model.score(rows, "y") > 0.95
