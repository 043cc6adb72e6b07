import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx


@pytest.fixture(scope="module")
def make(default_vectors):
    return lambda **settings: lx.TextGAM("description", default_vectors, **settings)


@pytest.fixture(scope="module")
def model(make, example):
    return make(log_target=True).fit(example, "loss")


def test_claims_accuracy(make, claims):
    train, validation = claims
    errors = []
    for seed in range(5):
        model = make(random_state=seed).fit(train, train["loss"].log())
        assert len(model.terms_) <= 40
        errors.append(
            np.mean((model.predict(validation) - np.log(validation["loss"].to_numpy())) ** 2)
        )
    assert np.mean(errors) <= 2.01


def test_effects_have_the_direction_that_made_the_example(model):
    effects = dict(model.terms_.select("term", "effect").iter_rows())
    assert min(effects[word] for word in ("fire", "roof", "extensive")) > 0.3
    assert max(effects[word] for word in ("graffiti", "minor")) < -0.3


def test_log_target_predictions_add_up(make, model, example):
    """Curves alone give the training total. With a lexicon, the held-out predictions do."""
    total, curves = example["loss"].sum(), make(log_target=True, lexicon=False).fit(example, "loss")
    assert curves.predict(example).sum() == pytest.approx(total, rel=1e-9)
    held_out = model._fitted.validation.deciles
    assert (held_out["expected"] * held_out["n_rows"]).sum() == pytest.approx(total, rel=2e-3)
    assert model.predict(example).sum() == pytest.approx(total, rel=0.02)


def test_unseen_words_borrow_from_similar_ones(model):
    blaze, scribbles = model.predict(["flames at the school roof", "vandalized the school roof"])
    assert blaze > 1.5 * scribbles


def test_units_do_not_matter(make, example):
    dollars, thousands = (make().fit(example, example["loss"] / unit) for unit in (1, 1000))
    assert dollars.words_ == thousands.words_
    np.testing.assert_allclose(
        dollars.predict(example), 1000 * thousands.predict(example), atol=0.5
    )


def test_missing_texts_get_the_average_effect(make, example):
    holes = [None, "", "?!"] * 50
    frame = example.with_columns(
        description=pl.Series(holes + example["description"].to_list()[150:])
    )
    model = make().fit(frame, frame["loss"].log())
    predictions = model.predict(frame)
    assert model.n_missing_ == 150
    np.testing.assert_allclose(predictions[:150], predictions[150:].mean())


def test_a_shuffled_target_almost_never_selects_a_word(make, claims):
    generator = np.random.default_rng(0)
    chosen = 0
    for seed in range(40):
        sample = claims[0].sample(100, seed=seed)
        with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
            chosen += bool(make().fit(sample, generator.permutation(sample["loss"].log())).words_)
    assert chosen <= 2


def test_any_container_gives_the_same_predictions(model, example):
    texts = example["description"].to_list()
    expected = model.predict(example)
    for data in (
        texts,
        example.lazy(),
        {"description": texts},
        pd.DataFrame({"description": texts}),
    ):
        assert np.array_equal(model.predict(data), expected)
    assert np.array_equal(model.predict(texts[5:6]), expected[5:6])
    assert model.predict(example[:0]).shape == (0,)


def test_the_pygam_model_takes_the_features(model, example):
    amounts = model.amount_factor_ * np.exp(model.gam_.predict(model.features(example)))
    np.testing.assert_allclose(amounts, model.predict(example), rtol=1e-6)


def test_a_saved_model_is_complete_and_holds_no_rows(make, example, tmp_path):
    model = make(log_target=True, cv=np.arange(len(example)) % 4).fit(example, "loss")
    model.save(tmp_path / "m.lexigam")
    back = lx.load(tmp_path / "m.lexigam")
    texts = [*example["description"], "hydrants 🔥", None]
    assert np.array_equal(back.predict(texts), model.predict(texts))
    assert (back.words_, back.cv_error_, back.cv) == (model.words_, model.cv_error_, 5)
    assert b"damage to roof" not in (tmp_path / "m.lexigam").read_bytes().lower()


def test_choosing_and_excluding_words(make, example):
    assert make(words=["Fire", "blaze", "fire"]).fit(example, "loss").candidates_[:-1] == [
        "fire",
        "blaze",
    ]
    assert len(make(max_words=10).fit(example, "loss").candidates_[:-1]) == 10
    model = make(exclude_words=["Fire"]).fit(example, "loss")
    assert "fire" not in model.candidates_
    assert np.ptp(model.predict(["roof fire", "roof"])) == 0


def test_vectors_from_a_file(example, default_vectors, tmp_path):
    words = lx.tokenize(example["description"]).explode(empty_as_null=True).unique().to_list()
    lx.WordVectors(words, default_vectors[words]).save_word2vec(tmp_path / "v.vec")
    assert "fire" in lx.TextGAM("description", tmp_path / "v.vec").fit(example, "loss").words_
    with pytest.raises(FileNotFoundError, match=r"absent\.txt"):
        lx.TextGAM("description", "absent.txt").fit(example, "loss")


def test_a_foreign_language_is_pointed_out(shared, default_vectors):
    texts = pl.read_parquet(shared / "data/dekamer/dekamer.parquet")["question"].head(100)
    with pytest.warns(lx.LexigamWarning, match="foreign.*train.*multilingual"):
        lx.TextGAM(vectors=default_vectors, max_words=5).fit(texts, texts.str.len_chars())


def test_bad_input_is_named(make, example):
    zeroed = example.with_columns(
        loss=pl.when(pl.col("claim_id").is_in([4, 9])).then(0).otherwise("loss")
    )
    for call, message in [
        (
            lambda: make(log_target=True).fit(zeroed, "loss"),
            "0 or less.* in 2 of 2,000 rows, first in row 3.*drop",
        ),
        (lambda: make().fit(example, "amount"), "no column 'amount'; the columns are 'claim_id'"),
        (
            lambda: make().fit(example.with_columns(description="claim_id"), "loss"),
            "has type Int64",
        ),
        (lambda: make().fit([None] * 9, range(9)), "no text has a word"),
        (lambda: make(offset=1).fit(example, "loss"), "offset must be a column's name, not int"),
        (lambda: make(weights=example["loss"]).fit(example, "loss"), "name, not Series"),
        (lambda: lx.TextGAM().fit(example, "loss"), "name the text column"),
    ]:
        with pytest.raises(lx.LexigamError, match=message):
            call()


def test_gamma_on_raw_claims_beats_the_mean(make, claims):
    scores = make(family="gamma").fit(claims[0], "loss").evaluate(claims[1], "loss")
    assert scores["deviance"] < scores["null_deviance"]


def test_peril_accuracy(make, claims):
    assert make(family="multinomial").fit(claims[0], "peril").score(claims[1], "peril") >= 0.84


def test_wine_accuracy_and_coverage(make, shared):
    train, test = (pl.read_parquet(shared / f"data/wine/{it}.parquet") for it in ("train", "test"))
    model = make().fit(train, "points")
    assert model.score(test, "points") >= 0.625
    low, high = model.prediction_intervals(test, 0.9).T
    assert 0.87 < test["points"].is_between(pl.Series(low), pl.Series(high)).mean() < 0.93


def test_contributions_add_up_to_the_log_of_an_amount(model, example):
    totals = (
        model.explain(example[:5]).group_by("row", maintain_order=True).agg(pl.sum("contribution"))
    )
    np.testing.assert_allclose(totals["contribution"].exp(), model.predict(example[:5]))


def test_a_name_of_several_tokens_is_excluded_whole(make, example):
    named = pl.when(pl.col("loss") > 9000).then(pl.lit(" Smith-Jones")).otherwise(pl.lit(""))
    model = make(exclude_words=["Smith-Jones"]).fit(
        example.with_columns(pl.col("description") + named), "loss"
    )
    assert not {"smith", "jones"} & set(model.candidates_)
    with pytest.raises(lx.LexigamError, match="single words"):
        make(words=["water damage"]).fit(example, "loss")


def test_a_fitted_model_ignores_later_settings(make, example, tmp_path):
    rows = example.with_columns(years=2.0, w=1.0)
    model = make(log_target=True, exposure="years", weights="w", penalties=[np.float32(0.02)]).fit(
        rows, "loss"
    )
    expected = model.predict(rows)
    model.set_params(exposure=None, text="other", family="binomial").save(tmp_path / "m")
    assert np.array_equal(lx.load(tmp_path / "m").predict(rows), expected)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(lx.LexigamError, match="needs the row's weight"):
        model.prediction_intervals(rows.drop("w"))


def test_a_column_matrix_is_texts_and_a_string_is_a_name(model, example):
    assert np.array_equal(
        model.predict(example.select("description").to_numpy()), model.predict(example)
    )
    renamed = example.rename({"description": "note"})
    assert np.array_equal(
        renamed.select(model.predict("note"))["prediction"], model.predict(example)
    )
    with pytest.raises(pl.exceptions.ComputeError, match="pass a list"):
        example.select(model.predict("fire in school"))


def test_vectors_trained_on_the_texts(example, tmp_path):
    model = lx.TextGAM("description", "train", log_target=True, exclude_words=["museum"])
    model.fit(example[:1500], "loss").save(tmp_path / "m")
    assert "museum" not in model.vectors_
    assert lx.load(tmp_path / "m").evaluate(example[1500:], "loss")["deviance"] < 0.6


def test_a_word_that_stage_3_shrinks_away_is_not_among_the_chosen(model):
    assert len(model.words_) < len(model.stage2_.selected)
    assert model.terms_["edf"].min() > 0.01
