"""What `TextGAM` makes of records, pandas objects and columns of strings."""

import pickle
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError

NOTATIONS = {"age": "0,0 €", "day": "dmy", "hour": "time", "tags": "list", "y": "0.0%"}


@pytest.fixture(scope="module")
def typed(invented):
    frame, eta = invented(400)
    days = np.random.default_rng(0).integers(700, size=len(frame))
    return frame.with_columns(
        (pl.col("age") * 2000).round(2),
        day=pl.Series([date(2023, 1, 1) + timedelta(int(it)) for it in days]),
        hour=pl.Series([time(it % 24, it % 60) for it in days]),
        tags=pl.Series([f"W{it % 5} w7; W{50 + it % 3}" for it in days]),
        y=pl.Series(eta + days / 700 + days % 24 / 24).round(3),
    )


@pytest.fixture(scope="module")
def written(typed):
    return typed.with_columns(
        pl.col("age").cast(pl.String).str.replace(".", ",", literal=True) + " €",
        pl.col("day").dt.to_string("%d/%m/%Y"),
        pl.col("hour").dt.to_string("%H:%M"),
        pl.col("tags").str.split("; "),
        (pl.col("y") * 100).round(1).cast(pl.String) + "%",
    )


@pytest.fixture(scope="module")
def make(vectors):
    columns = {"text": ["text", "tags"], "covariates": ["age", "region", "day", "hour"]}
    return lambda **settings: lx.TextGAM(vectors=vectors, cv=3, **columns | settings)


@pytest.fixture(scope="module")
def plain(make, typed):
    return make().fit(typed, "y")


@pytest.fixture(scope="module")
def model(make, written):
    return make(notations=NOTATIONS).fit(written, "y")


def test_strings_are_read_by_their_notations(model, plain, typed, written, tmp_path):
    expected = plain.predict(typed)
    model.save(tmp_path / "m")
    for it in (model, lx.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(it.predict(written), expected, atol=1e-4)
    assert np.array_equal(model.predict(typed), model.predict(written))
    assert np.array_equal(written.select(model.predict())["prediction"], model.predict(written))
    assert model.explain(written[:3]).equals(model.explain(typed[:3]))
    assert model.score(written, "y") == pytest.approx(model.score(typed, "y"))


def test_a_scorecard_keeps_the_notations(model, typed, written, tmp_path):
    model.scorecard(written, "y", 12).save(tmp_path / "card")
    card = lx.load(tmp_path / "card")
    assert "day" in card.table["column"]
    assert np.array_equal(card.predict(written), card.predict(typed))


def test_a_doubtful_date_is_read_as_in_training(model, typed, tmp_path):
    new = typed[:1].with_columns(day=pl.lit("02/11/2024"))
    expected = model.predict(new.with_columns(day=date(2024, 11, 2)))
    assert expected != model.predict(new.with_columns(day=date(2024, 2, 11)))
    assert model.predict(new) == expected
    new.write_csv(tmp_path / "in.csv")
    lx.batch.predict(model, tmp_path / "in.csv", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["prediction"].item() == expected
    with pytest.raises(InputError, match=r"'day', row 0 .*'11/25/2024'.*'mdy' in `notations`"):
        model.predict(new.with_columns(day=pl.lit("11/25/2024")))


def test_another_unit_than_in_training_is_refused(model, plain, typed, tmp_path):
    for fitted, cell, notation in [(plain, "12%", "0"), (model, "$12", "0,0 €")]:
        new = typed[:2].with_columns(age=pl.lit(cell))
        new.write_csv(tmp_path / "in.csv")
        message = f"same unit as in training, where the notation was '{notation}'"
        with pytest.raises(InputError, match=message):
            fitted.predict(new)
        with pytest.raises(InputError, match=message):
            lx.batch.predict(fitted, tmp_path / "in.csv", tmp_path / "out.csv")


def test_a_lenient_notation_reads_other_cells_as_missing(make, typed):
    model = make(notations={"age": "0.0 or missing"}).fit(typed, "y")
    with pytest.warns(lx.LexigamWarning, match="such as 'unknown', in 1 of 2 rows"):
        found = model.predict(typed[:2].with_columns(age=pl.Series(["unknown", "7.5"])))
    assert np.array_equal(found, model.predict(typed[:2].with_columns(age=pl.Series([None, 7.5]))))


@pytest.mark.parametrize(
    ("notations", "message"),
    [({"age": "0 kg"}, "'0 kg' is none"), ({"size": "0"}, "no column 'size'"), ("dmy", "a dict")],
)
def test_a_bad_notation_is_named(make, typed, notations, message):
    with pytest.raises(InputError, match=message):
        make(notations=notations).fit(typed, "y")


def test_records_are_rows(model, plain, typed, written):
    records = written[:3].to_dicts()
    assert np.array_equal(model.predict(records), model.predict(written[:3]))
    assert np.array_equal(model.predict(records[1]), model.predict(written[1:2]))
    assert model.explain(records[0], by="word").equals(model.explain(written[:1], by="word"))
    del records[2]["age"]
    assert model.predict(records)[2] == model.predict(written[2:3].with_columns(age=None))
    as_json = typed.row(0, named=True) | {"day": str(typed["day"][0])}
    assert plain.predict(as_json) == plain.predict(typed[:1])
    with pytest.raises(InputError, match="no column 'age'"):
        model.predict(records[2])
    with pytest.raises(InputError, match="'text' has several values"):
        plain.predict(as_json | {"text": ["hail", "fire"]})


def test_a_true_or_false_target_needs_its_family(make, typed):
    rows = typed.with_columns(pl.col("y") > 1)
    with pytest.raises(InputError, match="family="):
        make().fit(rows, "y")
    model = make(family="binomial").fit(rows, "y")
    assert np.array_equal(
        model.predict_proba(rows.row(0, named=True)), model.predict_proba(rows[:1])
    )


def test_no_column_is_dropped_unnamed(vectors, typed):
    with pytest.raises(InputError, match=r"text=.*lx\.fit"):
        lx.TextGAM(vectors=vectors).fit(typed, "y")
    assert lx.TextGAM(vectors=vectors, cv=3).fit(typed.select("text", "y"), "y").words_


def test_pandas_rows_must_be_in_one_order(make, plain, typed):
    table = pd.DataFrame(typed.to_dict(as_series=False))
    ordered = table.sort_values("age")
    for call in (make().fit, plain.score, plain.scorecard):
        with pytest.raises(InputError, match="indexes of X and y differ"):
            call(ordered, table["y"])
    assert plain.score(ordered, table["y"].loc[ordered.index]) == pytest.approx(
        plain.score(typed, "y")
    )


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_is_a_seed(make, typed, generator, tmp_path):
    models = [make(random_state=generator(it)).fit(typed, "y") for it in (0, 0, 1)]
    assert models[0].cv_error_ == models[1].cv_error_ != models[2].cv_error_
    models[0].save(tmp_path / "m")
    assert lx.load(tmp_path / "m").random_state is None
    lx.ThreeStageGAM(random_state=generator(0)).fit(typed.select("age", "day"), typed["y"])
    lx.TagSpaceClassifier(random_state=generator(0)).fit(typed["text"], typed["region"])


def test_the_repr_is_the_whole_call(example, tmp_path):
    numbers = np.random.default_rng(0).random((300, 32))
    others = pl.DataFrame(numbers, [f"a rather long name {it}" for it in range(32)])
    model = lx.TextGAM("description", covariates=others.columns, select_covariates=True, cv=2)
    model.fit(example[:300].hstack(others), example["loss"][:300].log()).save(tmp_path / "m")
    for it in (model, lx.load(tmp_path / "m")):
        assert eval(repr(it), {"TextGAM": lx.TextGAM}).get_params() == model.get_params()


def test_roles_list_the_named_columns(plain):
    roles = {"text": "text", "tags": "text", "age": "number", "region": "factor", "day": "date"}
    assert dict(plain.roles_[:, :2].rows()) == roles | {"hour": "number", "y": "target"}
