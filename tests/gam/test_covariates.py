import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx

REGIONS = {"north": 0.5, "south": -0.5, "<east>": 0.0}


@pytest.fixture(scope="module")
def frame(example):
    generator, rows = np.random.default_rng(0), len(example)
    extra = pl.DataFrame(
        {
            "age": generator.uniform(0, 60, rows),
            "region": generator.choice(list(REGIONS), rows),
            "zone": generator.integers(1, 4, rows),
            "noise": generator.random(rows),
            "note": generator.choice(["an attorney is involved", "settled by phone"], rows),
        }
    )
    added = (
        (pl.col("age") / 10).sin()
        + pl.col("region").replace_strict(REGIONS)
        + (pl.col("zone") == 2)
        + pl.col("note").str.contains("attorney")
    )
    return example.hstack(extra).with_columns(y=pl.col("loss").log() + added)


@pytest.fixture(scope="module")
def make(default_vectors):
    return lambda **settings: lx.TextGAM(
        **{
            "text": ["description", "note"],
            "vectors": default_vectors,
            "covariates": ["age", "region", "noise"],
            "categorical": ["zone"],
        }
        | settings
    )


@pytest.fixture(scope="module")
def model(make, frame):
    return make().fit(frame[:1500], "y")


def test_every_kind_of_column_is_learnt(model, frame):
    assert model.evaluate(frame[1500:], "y")["rmse"] < 0.75
    effects = model.effects()
    age = effects.filter(term="age")
    truth = (
        np.sin(age["value"].to_numpy() / 10) - np.sin(frame["age"][:1500].to_numpy() / 10).mean()
    )
    assert np.mean((age["lower"].to_numpy() < truth) & (truth < age["upper"].to_numpy())) > 0.8
    assert dict(
        effects.filter(term="region").select("level", "effect").iter_rows()
    ) == pytest.approx(REGIONS, abs=0.1)
    assert effects.filter(term="zone")["level"].to_list() == ["1", "2", "3"]
    assert "description: fire" in model.terms_["term"]
    assert model.terms_["term"].str.starts_with("note: ").any()


def test_covariates_stay_unless_selection_may_drop_them(make, frame):
    useless = pl.DataFrame(np.random.default_rng(1).random((len(frame), 20)))
    names, rows = ["age", "region", *useless.columns], frame.hstack(useless)
    kept, selected = (
        set(make(covariates=names, select_covariates=it).fit(rows, "y").terms_["term"])
        for it in (False, True)
    )
    assert set(names) <= kept
    assert {"age", "region", "zone"} <= selected
    assert len(selected & set(useless.columns)) < 10


def test_nulls_and_unseen_levels_get_the_average_effect(model, frame):
    rows = frame[:2].with_columns(region=pl.Series(["west", None]), age=None, zone=9)
    with pytest.warns(lx.LexigamWarning, match="unseen in training, such as ('west'|9)"):
        explained = model.explain(rows)
    contributions = explained.filter(pl.col("term").is_in(["region", "age", "zone"]))
    assert contributions["contribution"].to_list() == [0] * 6
    in_training = model.explain(frame[:1500]).group_by("term").agg(pl.col("contribution").mean())
    assert in_training.filter(pl.col("term") != "(intercept)")["contribution"].abs().max() < 1e-9


def test_explain_names_the_word_that_matched(model, frame):
    rows = frame[:2].with_columns(description=pl.Series(["Flames at the depot", None]))
    explained = model.explain(rows)
    fire = explained.filter(term="description: fire")
    assert fire["match"].to_list() == ["flames", None]
    assert fire["value"][0] == model.vectors_.cosine(["flames"], ["fire"]).item()
    assert explained.filter(term="region")["match"].to_list() == rows["region"].to_list()
    totals = explained.group_by("row", maintain_order=True).agg(pl.col("contribution").sum())
    np.testing.assert_allclose(totals["contribution"], model.predict(rows))


def test_predict_is_also_an_expression(model, frame):
    with pl.Config(streaming_chunk_size=300):
        streamed = frame.lazy().with_columns(model.predict()).collect(engine="streaming")
    assert np.array_equal(streamed["prediction"], model.predict(frame))
    assert frame[:0].select(model.predict()).schema == {"prediction": pl.Float64}


def test_pandas_saved_and_pygam_copies_agree(make, model, frame, tmp_path):
    table = pd.DataFrame(frame.to_dict(as_series=False)).astype(
        {"region": "category", "zone": float}
    )
    expected = model.predict(frame)
    assert np.array_equal(model.predict(table), expected)
    np.testing.assert_allclose(make().fit(table[:1500], table["y"][:1500]).predict(frame), expected)
    model.save(tmp_path / "m")
    assert np.array_equal(lx.load(tmp_path / "m").predict(frame), expected)
    np.testing.assert_allclose(model.gam_.predict(model.features(frame)), expected, atol=1e-8)


def test_a_factor_of_many_levels_is_shrunk():
    generator = np.random.default_rng(0)
    effects, codes = generator.normal(0, 0.5, 300), generator.integers(0, 300, 1500)
    x = pl.DataFrame({"shop": codes.astype(str)})
    y = effects[codes] + generator.normal(size=1500)
    model = lx.ThreeStageGAM(keep=["shop"]).fit(x, y)
    raw_means = np.bincount(codes, y)[codes] / np.bincount(codes)[codes]
    assert np.mean((model.predict(x) - effects[codes]) ** 2) < 0.65 * np.mean(
        (raw_means - effects[codes]) ** 2
    )
    refitted = model.gam_.fit(model.features(x), y)
    np.testing.assert_allclose(refitted.predict(model.features(x)), model.predict(x), atol=1e-6)
    assert np.isnan(refitted.statistics_["p_values"]).all()


def test_text_that_adds_nothing_leaves_the_covariates(make, frame):
    with pytest.warns(lx.LexigamWarning, match="only those"):
        model = make(text="description").fit(
            frame, frame["age"] + np.random.default_rng(0).normal(size=len(frame))
        )
    assert model.words_ == []


def test_exposure_weights_and_groups_by_name(default_vectors, frame):
    generator = np.random.default_rng(0)
    rate = np.where(frame["description"].str.contains("(?i)fire"), 3.0, 1.0)
    rows = frame.with_columns(years=pl.col("noise") + 0.5, w=2).with_columns(
        n=generator.poisson(rate * (frame["noise"].to_numpy() + 0.5))
    )
    model = lx.TextGAM(
        "description",
        default_vectors,
        family="poisson",
        exposure="years",
        weights="w",
        group="zone",
    ).fit(rows, "n")
    new = pl.DataFrame({"description": ["fire damage to roof", "wind damage to roof"], "years": 10})
    np.testing.assert_allclose(model.predict(new), [30, 10], rtol=0.2)
    with pytest.raises(lx.LexigamError, match="no column 'years'"):
        model.predict(new.drop("years"))


def test_the_target_cannot_be_a_covariate(make, frame):
    with pytest.raises(lx.LexigamError, match="also among the inputs"):
        make().fit(frame, "age")


@pytest.mark.parametrize("kind", ["skewed", "outlier"])
def test_a_crowded_column_keeps_its_resolution(kind):
    generator = np.random.default_rng(0)
    x = (
        np.exp(generator.normal(12, 2, 2000))
        if kind == "skewed"
        else generator.uniform(18, 80, 2000)
    )
    truth = np.log(x) / 2 if kind == "skewed" else ((x - 45) / 20) ** 2
    x[0] = x[0] if kind == "skewed" else 99_999
    x, y = x[:, np.newaxis], truth + generator.normal(0, 0.3, 2000)
    model = lx.ThreeStageGAM().fit(x[:1000], y[:1000])
    assert model.score(x[1000:], truth[1000:]) > 0.99
    np.testing.assert_allclose(model.gam_.predict(x), model.predict(x), atol=1e-7)
    assert model.effects()["value"].median() == pytest.approx(np.median(x), rel=0.2)


def test_levels_match_as_other_programs_write_them():
    rows = pl.DataFrame({"flag": [True, False] * 50, "zone": [1, 1, 2, 2] * 25})
    y = 3.0 * rows["flag"] + rows["zone"]
    model = lx.ThreeStageGAM(select=False, categorical=["flag", "zone"]).fit(rows, y)
    for flags, zones in [(["True", "FALSE"], ["1.0", "2.0"]), ([1, 0], [1.0, 2.0])]:
        np.testing.assert_allclose(model.predict({"flag": flags, "zone": zones}), [4, 2], atol=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: pd.cut(days, 20),
        lambda days: pd.Series(days.astype("M8[D]").astype("M8[s]")),
        lambda days: pd.to_timedelta(days, unit="D"),
    ],
)
def test_pandas_bins_dates_and_durations(convert):
    days = np.arange(400)
    table = pd.DataFrame({"x": convert(days)})
    assert lx.ThreeStageGAM(select=False).fit(table, days).score(table, days) > 0.99


def test_an_identifier_is_pointed_out():
    with pytest.warns(lx.LexigamWarning, match="100 levels in 100 rows"):
        lx.ThreeStageGAM(select=False).fit({"id": [f"p{i}" for i in range(100)]}, np.ones(100))
