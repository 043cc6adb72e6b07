from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx


@pytest.fixture(scope="module")
def rows(example):
    generator, count = np.random.default_rng(0), len(example)
    age, shop = generator.normal(40, 10, count), generator.zipf(1.4, count) % 300
    return example.with_columns(
        age=age,
        idle=generator.random(count),
        zone=generator.choice(["north", "south"], count),
        shop=pl.Series([f"s{it}" for it in shop]),
        loss=pl.col("loss") * np.exp(age / 30 + shop % 2),
    )


@pytest.fixture(scope="module")
def model(rows, default_vectors, tmp_path_factory):
    model = lx.TextGAM("description", default_vectors, ["age", "idle", "zone", "shop"], "gamma")
    model.fit(rows[:1500], "loss").save(path := tmp_path_factory.mktemp("drift") / "m")
    return lx.load(path)


@pytest.mark.parametrize("size", [1, 10, 50, 500])
def test_held_out_rows_do_not_stand_out(model, rows, size):
    for start in range(1500, 2000, max(size, 50)):
        assert not model.drift(rows[start : start + size])["has_drifted"].any()


ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("column", "values", "reason", "unseen"),
    [
        ("description", pl.lit("daños por granizo en el techo"), "unseen words", "daños"),
        ("description", pl.format("xq{}z qqq", ROW), "unseen words", "qqq"),
        ("description", pl.when(ROW % 2 == 0).then("description"), "empty texts", None),
        ("description", pl.lit("tornado damage to roof"), "other predictions", None),
        ("age", pl.col("age") + 10, "other values", None),
        ("idle", pl.col("idle") + 0.3, "other values", None),
        (
            "zone",
            pl.when(ROW % 20 > 0).then("zone").otherwise(pl.lit("east")),
            "unseen levels",
            "east",
        ),
        (
            "shop",
            pl.when(ROW % 3 > 0).then("shop").otherwise(pl.lit("web")),
            "unseen levels",
            "web",
        ),
    ],
)
def test_a_changed_column_stands_out_alone(model, rows, column, values, reason, unseen):
    found = model.drift(rows[1500:].with_columns(values.alias(column)))
    assert found.filter("has_drifted")["column", "reason"].rows() == [(column, reason)]
    assert found["examples"][0].to_list()[:1] == [unseen] * bool(unseen)


def test_the_shift_is_the_change_in_the_mean_prediction(model, rows):
    older = rows[:1500].with_columns(pl.col("age").add(5).clip(15, 65))
    change = np.log(model.predict(older) / model.predict(rows[:1500])).mean()
    shifts = dict(model.drift(older)["column", "shift"].rows())
    assert shifts["age"] == pytest.approx(change, abs=2e-3)
    assert shifts["description"] == pytest.approx(0, abs=1e-6)


def test_rows_that_come_in_groups_may_differ_as_the_folds_do():
    generator, groups = np.random.default_rng(0), np.arange(3600) // 100
    x = generator.normal(size=36)[groups] + generator.normal(0, 0.05, 3600)
    rows = pl.DataFrame({"x": x, "host": groups, "y": generator.normal(x)})
    model = lx.TextGAM([], covariates=["x"], group="host").fit(rows[:3000], "y")
    found = model.drift(rows[3000:])
    assert (found["psi"][0] > 0.25, found["has_drifted"][0]) == (True, False)


def test_a_matrix_drifts_too():
    x = np.random.default_rng(0).random((600, 2))
    model = lx.ThreeStageGAM(cv=3).fit(x[:400], x[:400, 0])
    assert model.drift(x[400:] + np.array([0, 0.5]))["has_drifted"].to_list() == [True, False]
    with pytest.raises(lx.LexigamError, match="no rows"):
        model.drift(x[:0])


def test_an_older_file_says_what_it_lacks(rows):
    model = lx.load(Path(__file__).parents[1] / "saved/format2-0.3.0/text_gam.lexigam")
    with pytest.raises(lx.LexigamError, match="no drift; fit it again"):
        model.drift(rows)
    assert not hasattr(model, "feature_importances_")
    effects = model.word_effects_
    assert effects["is_clear"].equals(effects["lower"] * effects["upper"] > 0)


def test_later_dates_are_no_drift_but_earlier_or_missing_ones_are():
    generator = np.random.default_rng(0)
    days = generator.integers(19_000, 20_000, 600)
    rows = pl.DataFrame({"day": pl.Series(days).cast(pl.Date)})
    model = lx.TextGAM([], covariates=["day"]).fit(rows, days / 300 + generator.normal(size=600))

    def reason(days):
        return model.drift(pl.Series("day", days).cast(pl.Date).to_frame())["reason"][0]

    assert reason([20_100] * 200) is None
    assert reason([0] * 200) == reason([20_100, None] * 100) == "other values"
