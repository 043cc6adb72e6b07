import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import cross_val_score

import lexigam as lx

TAGS = np.array(["fire", "hail", "theft", "water", "wind"])


def tagged(count, seed):
    """Texts with any number of tags, each told by a word; and the matrix of them."""
    random = np.random.default_rng(seed)
    has = random.random((count, len(TAGS))) < 0.3
    texts = [" ".join([*TAGS[row], *map(str, random.integers(40, size=3))]) for row in has]
    labels = pl.Series([TAGS[row].tolist() for row in has], dtype=pl.List(pl.String))
    return pl.DataFrame({"text": texts, "labels": labels}), has


@pytest.fixture(scope="module")
def space():
    return lx.train_tagspace(tagged(2000, 0)[0], dim=32)


def test_each_true_label_is_likely_by_itself(space):
    assert (space.options["loss"], space.skipped) == ("ova", {})
    three, none = space.predict(["hail wind water 1 2 3", "1 2 3"], threshold=0.5)
    assert sorted(three.struct["label"]) == ["hail", "water", "wind"]
    assert three.struct["probability"].min() > 0.9
    assert len(none) == 0


def test_a_label_is_right_as_often_as_its_probability_says():
    def flipped(count, seed):
        rows, has = tagged(count, seed)
        has = has ^ (np.random.default_rng([seed, 1]).random(has.shape) < 0.15)
        return rows.with_columns(
            labels=pl.Series([TAGS[it].tolist() for it in has], dtype=pl.List(pl.String))
        ), has

    space, (test, has) = lx.train_tagspace(flipped(4000, 0)[0], dim=32), flipped(4000, 1)
    chances = space.scores(test["text"], probabilities=True).to_numpy()
    chances = chances[:, np.argsort(space.labels.to_numpy())]
    for side in (chances < 0.5, chances >= 0.5):
        assert chances[side].mean() == pytest.approx(has[side].mean(), abs=0.03)


def test_rows_with_no_label_teach_and_null_ones_are_left_out():
    def chance(unlabelled):
        rows = {"text": ["maybe", "maybe", "maybe", "maybe", "sure"] * 200}
        rows["labels"] = pl.Series([["a"], unlabelled, unlabelled, unlabelled, ["a", "b"]] * 200)
        return lx.train_tagspace(rows).predict(["maybe"])[0][0]["probability"]

    assert chance([]) == pytest.approx(0.25, abs=0.07)
    with pytest.warns(lx.LexigamWarning, match="no label.*600"):
        assert chance(None) > 0.9
    with pytest.raises(lx.LexigamError, match="no label"):
        lx.train_tagspace({"text": ["a"], "labels": [""]}, loss="ova")


def test_only_several_distinct_labels_change_the_default():
    rows = {"text": ["a", "b"], "labels": [["x", "x"], ["y"]]}
    assert lx.train_tagspace(rows).options["loss"] == "softmax"
    assert lx.train_tagspace(tagged(50, 0)[0], loss="ova", dim=4).skipped == {}
    with pytest.raises(lx.LexigamError, match="for a tagspace"):
        lx.train_pagespace({"user": [1, 1], "item": [1, 2]}, loss="ova")


@pytest.mark.parametrize("calibrate", [True, False])
def test_sampled_negatives_leave_the_probabilities_whole(calibrate):
    random = np.random.default_rng(0)
    labels = random.integers(200, size=(6000, 2))
    rows = {"text": [f"k{a // 2} k{b // 2}" for a, b in labels], "labels": labels.tolist()}
    space = lx.train_tagspace(rows, negatives=50, char_ngrams=False, calibrate=calibrate)
    chances = space.scores(rows["text"], probabilities=True).to_numpy()
    assert chances.sum(axis=1).mean() == pytest.approx(2, abs=0.4)


def test_the_same_bytes_on_any_threads_and_after_saving(space):
    rows = tagged(2000, 0)[0]
    for threads in (1, 3):
        assert pickle.dumps(lx.train_tagspace(rows, dim=32, threads=threads)) == pickle.dumps(space)
    again = pickle.loads(pickle.dumps(space))
    assert again.predict(rows["text"], k=None).equals(space.predict(rows["text"], k=None))
    assert lx.train_tagspace(rows.head(1), init=space).options["loss"] == "ova"


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_f1_counts_unlabelled_rows_and_unknown_labels(space, threshold):
    rows, has = tagged(500, 1)
    has = np.column_stack([np.roll(has, 1, axis=0) | has, np.arange(500) == 7])
    rows = rows.with_columns(labels=pl.Series([np.r_[TAGS, ["new"]][it].tolist() for it in has]))
    order = np.argsort(space.labels.to_numpy())
    chances = space.scores(rows["text"], probabilities=True).to_numpy()[:, order].astype(float)
    chances = np.column_stack([chances, np.zeros(500)])
    chosen = chances >= (threshold or 0.5)
    expected = {f"{it}_f1": f1_score(has, chosen, average=it) for it in ("micro", "macro")}
    expected["log_loss"] = log_loss(has.ravel(), chances.ravel().clip(1e-7, 1 - 1e-7))
    found = space.evaluate(rows, threshold=threshold)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_the_classifier_answers_lists_with_lists():
    (rows, _), (test, has) = tagged(2000, 0), tagged(200, 1)
    lists = rows["labels"].to_list()
    for y in (lists, rows["labels"], pd.Series(lists), list(map(set, lists))):
        model = lx.TagSpaceClassifier(dim=32).fit(rows["text"], y)
        assert model.classes_.tolist() == TAGS.tolist()
        assert model.score(test["text"], test["labels"]) == 1
    assert list(map(sorted, model.predict(test["text"]))) == test["labels"].to_list()
    np.testing.assert_array_equal(model.predict_proba(test["text"]) >= 0.5, has)
    assert not any(model.set_params(threshold=1).predict(["fire 1 2 3"]))


def test_the_classifier_answers_a_matrix_with_a_matrix():
    (rows, has), (test, expected) = tagged(2000, 0), tagged(200, 1)
    # The last label is never given, and still has its column.
    has, expected = (np.column_stack([it, np.zeros(len(it), int)]) for it in (has, expected))
    for y in (has, has > 0, has.tolist(), csr_array(has), pd.DataFrame(has), pl.DataFrame(has)):
        model = lx.TagSpaceClassifier(dim=32).fit(rows["text"], y)
        np.testing.assert_array_equal(model.predict(test["text"]), expected)
    scores = cross_val_score(model, rows["text"].to_list(), has, cv=2, scoring="f1_micro")
    assert scores.min() > 0.99
    for y, message in [(np.array([[1, 3], [3, 1]]), "only 0 and 1"), ([["a"], "b"], "mixes lists")]:
        with pytest.raises(lx.LexigamError, match=message):
            model.fit(["a", "b"], y)


def test_lists_of_one_label_are_still_lists():
    model = lx.TagSpaceClassifier(dim=16, epochs=30).fit(
        TAGS.tolist() * 40, [[it] for it in TAGS] * 40
    )
    assert model.predict(["hail"]).tolist() == [["hail"]]


@pytest.mark.parametrize("seed", range(3))
def test_rows_without_labels_do_not_calibrate(seed):
    rows = tagged(600, seed)[0]
    unlabelled = tagged(400, 9)[0].filter(pl.col("labels").list.len() == 0)
    space = lx.train_tagspace(rows, dim=32, validation=unlabelled, seed=seed)
    assert space.evaluate(tagged(300, 8)[0])["micro_f1"] > 0.9
