import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError


def same(a, b):
    """Whether two models would be saved as the same bytes."""
    return pickle.dumps(a) == pickle.dumps(b)


def topic_gap(space):
    """How much closer the words of one topic are than those of two."""
    own, other = ([f"t{topic}w{it}" for it in range(30)] for topic in (0, 1))
    vectors = space.word_vectors()
    return vectors.cosine(own[:15], own[15:]).mean() - vectors.cosine(own, other).mean()


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hinge"}, {"similarity": "dot"}, {"adagrad": False, "learning_rate": 0.02}],
    ids=["default", "hinge", "dot", "sgd"],
)
def test_every_task_learns_the_topics(task, options, train, rows, held_out):
    space = train(task, rows, epochs=8, **options)
    assert space.history["loss"][-1] < space.history["loss"][0]
    if task in ("page", "graph"):
        neighbours = space.nearest(100, k=5)["label"]
        assert (neighbours // 100 == 1).all()
    else:
        assert topic_gap(space) > 0.15
    if task != "word":
        untrained = train(task, rows, learning_rate=0, epochs=1)
        assert space.evaluate(held_out)["mrr"] > untrained.evaluate(held_out)["mrr"]


def test_threads_chunks_and_spilling_do_not_change_a_byte(task, train, rows):
    options = {"dropout_lhs": 0.2, "dropout_rhs": 0.1, "validation": 0.2, "batch_size": 256}
    if task not in ("page", "graph"):
        options |= {"ngrams": 2, "word_weight": 0.1}
    expected = train(task, rows, threads=1, **options)
    assert same(expected, train(task, rows, threads=2, **options))
    assert same(expected, train(task, rows.iter_slices(37), threads=7, **options))
    chunked = pl.concat(rows.iter_slices(101), rechunk=False).lazy()
    assert same(expected, train(task, chunked, max_memory=500, **options))
    reseeded = train(task, rows, seed=1, **options)
    assert not np.array_equal(reseeded.history["loss"], expected.history["loss"])


def test_every_kind_of_table_gives_the_same_model(train, rows, tagspace):
    columns = rows.to_dict(as_series=False)
    tokens = rows.with_columns(pl.col("text").str.split(" "), pl.concat_list("labels"))
    for data in (columns, pd.DataFrame(columns), tokens, rows.cast({"text": pl.Categorical})):
        assert same(train("tag", data), tagspace)
    spoken = lx.train_tagspace(rows, pl.col("text").str.to_uppercase(), dim=16, epochs=3)
    assert np.array_equal(spoken.word_matrix, tagspace.word_matrix)
    assert np.array_equal(spoken.label_matrix, tagspace.label_matrix)


def test_spilled_ids_leave_no_file(train, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    train("tag", rows, max_memory=0)
    assert not list(tmp_path.iterdir())
    if os.name == "posix":
        monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
        train("tag", rows)
        with pytest.raises(lx.LexigamError, match="missing"):
            train("tag", rows, max_memory=0)


def test_rows_without_a_pair_are_counted_with_the_reason():
    rows = {
        "text": ["a b", "b c", None, "...", "a", "a", "c"],
        "labels": ["x", "y", "x", "y", None, "", "x"],
        "w": [1, 1, 1, 1, 1, 1, 0],
    }
    with pytest.warns(lx.LexigamWarning, match=r"5 of the rows.*no known word: 2"):
        space = lx.train_tagspace(rows, weight="w")
    assert list(space.skipped.values()) == [2, 2, 1]

    visits = {"user": [1, 1, 2, None, 1], "item": ["a", "b", "a", "b", None]}
    with pytest.warns(lx.LexigamWarning, match="the only usable row of its user: 1"):
        assert sum(lx.train_pagespace(visits).skipped.values()) == 3
    triples = {"head": ["a", "b", None], "relation": ["r", "r", "r"], "tail": ["b", "a", "a"]}
    with pytest.warns(lx.LexigamWarning, match="^1 of the rows"):
        lx.train_graphspace(triples)


def test_no_usable_row_is_an_error_with_the_reason(train, rows):
    with pytest.raises(InputError, match="only usable row of its user: 2"):
        lx.train_pagespace({"user": [1, 2], "item": ["a", "b"]})
    with pytest.raises(InputError, match="no label"):
        lx.train_tagspace({"text": ["a"], "labels": [None]})
    with pytest.raises(InputError, match="fewer than two known words: 1; min_count is 5"):
        lx.train_wordspace({"text": ["too few words"]})
    with pytest.raises(InputError, match=r"no training row.*there are no rows"):
        train("tag", rows.clear())
    with pytest.raises(InputError, match=r"no validation row.*no label"):
        train("tag", rows, validation=rows.with_columns(labels=pl.lit("unseen")))


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
@pytest.mark.parametrize("loss", ["softmax", "hinge"])
@pytest.mark.parametrize("adagrad", [True, False])
def test_divergence_is_an_error(train, rows, similarity, loss, adagrad):
    with pytest.raises(InputError, match="diverged; lower learning_rate"):
        train("tag", rows, learning_rate=1e25, similarity=similarity, loss=loss, adagrad=adagrad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "no option 'epoch'; try 'epochs'"),
        ({"dim": 0}, "dim must be"),
        ({"loss": "ns"}, "loss must be one of"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
        ({"adagrad": "no"}, "adagrad must be"),
        ({"patience": 2}, "patience needs validation"),
        ({"validation": 1.5}, "validation must be"),
        ({"validation": "file.csv"}, "expected a data frame"),
        ({"init": "model"}, "init must be"),
        ({"weight": "nope"}, "no column 'nope' for weight"),
        ({"weight": "text"}, "weights are numbers"),
        ({"weight": -pl.col("group") - 1}, "row 0 of 'weight' has the weight -"),
        ({"feature_weights": "group"}, "needs a list of tokens"),
        ({"dim": 4096, "batch_size": 2**16}, "over 2 GB"),
    ],
)
def test_bad_options_are_named(train, rows, options, message):
    with pytest.raises(InputError, match=message):
        train("tag", rows, **options)


def test_bad_columns_are_named(rows):
    with pytest.raises(InputError, match='"group" has type Int64'):
        lx.train_tagspace(rows, "group")
    with pytest.raises(InputError, match="must hold strings, numbers or Booleans"):
        lx.train_tagspace(rows, labels=pl.struct("group"))
    with pytest.raises(InputError, match="text must be a column's name, not list"):
        lx.train_wordspace(rows, ["a text"])


def test_row_weights_set_the_probabilities_whatever_their_unit():
    rows = pl.DataFrame({"text": ["same"] * 400, "labels": ["a", "b"] * 200, "w": [3, 1] * 200})
    space = lx.train_tagspace(rows, weight="w")
    best = space.predict(["same"])[0][0]
    assert (best["label"], best["probability"]) == ("a", pytest.approx(0.75, abs=0.05))
    assert same(space, lx.train_tagspace(rows, weight=pl.col("w") / 1024))


def test_a_feature_weight_counts_like_repeats():
    rows = pl.DataFrame({"text": [["the", "a", "b"], ["c", "the", "b"]], "labels": [0, 1]})
    options = {"idf": False, "tokenizer": lx.Tokenizer(stopwords=["the"])}
    weighted = rows.with_columns(w=pl.Series([[9, 2, 1], [1, 9, 1]]))
    repeated = rows.with_columns(text=pl.Series([["a", "a", "b"], ["c", "b"]]))
    # The counts of the words decide their random start, so both go on from one model.
    options["init"] = lx.train_tagspace(rows, epochs=1, learning_rate=0, **options)
    found = lx.train_tagspace(weighted, feature_weights="w", **options).word_vectors()
    expected = lx.train_tagspace(repeated, **options).word_vectors()
    np.testing.assert_array_equal(found[["a", "b", "c"]], expected[["a", "b", "c"]])
    with pytest.raises(InputError, match="row 0 of 'feature_weights' does not have a number"):
        lx.train_tagspace(weighted, feature_weights=pl.col("w").list.head(2))


def test_items_may_come_as_lists_with_weights(train, rows):
    visits = rows.select("group", "item", w=pl.col("tail") % 3 + 1).sort("group")
    lists = visits.group_by("group", maintain_order=True).all()
    assert same(
        train("page", visits, feature_weights="w"), train("page", lists, feature_weights="w")
    )
    assert not same(train("page", visits, feature_weights="w"), train("page", visits))


def test_minimum_counts_and_the_dictionary():
    rows = {"text": ["b a a", "a b c", "a d"], "labels": [["x"], ["x", "y"], ["x"]]}
    space = lx.train_tagspace(rows, min_count=2, min_count_label=2, dim=3)
    assert space.dictionary.rows() == [("a", "word", 4), ("b", "word", 2), ("x", "label", 3)]
    assert (space.word_matrix.shape, space.label_matrix.shape) == ((2, 3), (1, 3))


def test_max_norm_bounds_every_row(train, rows):
    space = train("tag", rows, max_norm=0.2, learning_rate=0.5)
    norms = np.linalg.norm(np.vstack([space.word_matrix, space.label_matrix]), axis=1)
    assert norms.max() == pytest.approx(0.2, rel=1e-5)


def test_word_weight_trains_words_that_the_labels_say_nothing_about(train, rows):
    unlabelled = rows.with_columns(labels=pl.lit("one"))
    assert topic_gap(train("tag", unlabelled, word_weight=1, subsample=0)) > 0.15
    assert topic_gap(train("tag", unlabelled)) < 0.05


def test_ngrams_tell_word_order():
    rows = {"text": ["dog bites man", "man bites dog"] * 20, "labels": ["usual", "news"] * 20}
    assert lx.train_tagspace(rows, ngrams=2).evaluate(rows)["hit@1"] == 1
    assert lx.train_tagspace(rows).evaluate(rows)["hit@1"] == 0.5


def test_patience_stops_and_keeps_the_best_epoch(train, rows, tmp_path):
    noise = rows.with_columns(pl.col("labels").shuffle(seed=0))
    checkpoint = tmp_path / "{epoch}.lexigam"
    space = train("tag", noise, validation=0.3, patience=2, epochs=50, checkpoint=checkpoint)
    best = space.history["validation_loss"].arg_min() + 1
    assert len(space.history) == best + 2 == len(list(tmp_path.iterdir())) < 50
    np.testing.assert_array_equal(
        space.word_matrix, lx.load(tmp_path / f"{best}.lexigam").word_matrix
    )


def test_validation_is_the_loss_of_rows_that_are_not_learnt(train, rows, held_out, tagspace):
    unseen = held_out.with_columns(pl.col("text") + " unseen")
    space = train("tag", rows, validation=unseen, calibrate=False)
    assert "unseen" not in space.words
    np.testing.assert_array_equal(space.word_matrix, tagspace.word_matrix)
    probabilities = space.scores(unseen["text"], probabilities=True).to_numpy()
    right = probabilities[unseen["labels"].to_numpy()[:, None] == space.labels.to_numpy()]
    assert space.history["validation_loss"][-1] == pytest.approx(-np.log(right).mean(), abs=1e-5)


def test_max_time_ends_training(train, rows):
    assert len(train("tag", rows, epochs=10**9, max_time=0).history) == 1


def test_init_keeps_old_rows_and_adds_new_ones(train, rows):
    first = train("tag", rows, ngrams=2, share_embeddings=False)
    more = {"text": ["flood water", "t1w1 water"] * 10, "labels": ["flood", "fire"] * 10}
    frozen = lx.train_tagspace(more, init=first, learning_rate=0)
    assert set(frozen.words) == {*first.words, "flood", "water"}
    assert frozen.embed(rows["text"]).equals(first.embed(rows["text"]))
    second = lx.train_tagspace(more, init=first)
    found = second.predict(["flood water", rows["text"][0]]).list.first().struct.field("label")
    assert found.to_list() == ["flood", rows["labels"][0]]
    for options in ({"dim": 5}, {"buckets": 7}):
        with pytest.raises(InputError, match="as it is in init"):
            lx.train_tagspace(more, init=first, **options)


def test_init_from_word_vectors(vectors):
    rows = {"text": ["storm zzqx", "fire"], "labels": [0, 1]}
    space = lx.train_tagspace(rows, init=vectors, learning_rate=0)
    assert set(space.words) == {*vectors.words, "zzqx"}
    np.testing.assert_array_equal(space.word_vectors()[vectors.words], vectors.matrix)


def test_progress_is_shown_on_request(train, rows, capsys):
    train("tag", rows, progress=True)
    assert "Training" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_an_epoch():
    # One epoch of this would take many minutes. It reports its progress while it runs.
    script = """
import contextlib, lexigam as lx, lexigam.space.session
@contextlib.contextmanager
def progress_bar(stage, *_, show):
    yield lambda steps: print(stage, flush=True)
lexigam.space.session.progress_bar = progress_bar
rows = {"text": [" ".join(f"w{i % 999}" for i in range(500_000))] * 4}
lx.train_wordspace(rows, negatives=20_000, subsample=0, threads=2)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        try:
            assert "Training\n" in process.stdout
            process.send_signal(signal.SIGINT)
            traceback = process.communicate(timeout=120)[1]
            assert "train_epoch" in traceback
            assert traceback.endswith("KeyboardInterrupt\n")
        finally:
            process.kill()
