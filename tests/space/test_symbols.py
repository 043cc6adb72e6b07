"""Labels and items of every type, and the commands that take a saved space."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx

ROWS = pl.DataFrame(
    {
        "text": ["hail roof", "kitchen fire", "hail window", "bin fire"],
        "labels": [*"abab"],
        "n": [1, 2, 1, 2],
    }
)


def lexigam(*arguments):
    command = [sys.executable, "-m", "lexigam", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_whole_floats_are_the_integers():
    table = pd.DataFrame({"text": [*ROWS["text"], "x"], "labels": [1, 2, 1, 2, None]})
    with pytest.warns(lx.LexigamWarning, match="no label"):
        space = lx.train_tagspace(table, dim=8)
    assert space.evaluate(table.dropna())["hit@1"] == 1


def test_items_may_be_floats_arrays_or_several_columns():
    space = lx.train_pagespace({"user": [1, 1, 1, 2, 2], "item": [10, 11, 12, 12, 13]}, dim=8)
    best = space.predict([[10.0, 11.0]], k=4, exclude=[[10.0, 11.0]]).to_list()[0]
    assert {it["label"] for it in best} == {12, 13}
    frame = pl.DataFrame({"a": [10.0], "b": [11.0]})
    assert frame.select(space.embed(pl.col("a", "b"))).row(0) == tuple(
        space.embed([10, 11]).to_list()
    )
    assert (
        frame.select(space.embed(pl.concat_arr("a", "b"))).item().to_list()
        == space.embed([[10, 11]]).to_list()[0]
    )


def test_a_link_may_mix_numbers_and_strings():
    space = lx.train_graphspace(
        {"head": [1, 2], "relation": ["r", "r"], "tail": pl.Series([2, 3], dtype=pl.Int32)}, dim=8
    )
    assert space.labels.dtype == pl.Int64
    assert space.embed([[1, "r"]]).to_list() == space.embed([["1", "r"]]).to_list()


def test_the_label_type_covers_every_batch():
    assert set(lx.train_tagspace([ROWS, ROWS.select("text", labels="n")]).labels) == {*"ab12"}
    wide, narrow = (
        ROWS.select("text", labels=it) for it in (pl.col("n") * 1000, pl.col("n").cast(pl.Int8))
    )
    assert set(lx.train_tagspace([wide, narrow]).labels) == {1, 2, 1000, 2000}


def test_evaluate_never_guesses_the_column_of_an_expression():
    assert lx.train_tagspace(ROWS, labels=pl.col("n")).evaluate(ROWS)["hit@1"] == 1
    with pytest.raises(lx.LexigamError, match="labels was an expression in training"):
        lx.train_tagspace(ROWS, labels=pl.col("n") + 1).evaluate(ROWS)


def test_a_small_corpus_is_not_thinned_away():
    assert (lx.train_wordspace(ROWS, min_count=1).history["loss"].fill_null(0) > 0).all()
    assert lx.train_wordspace(ROWS, min_count=1, subsample=1e-6).history["loss"].has_nulls()


def test_an_empty_query_does_not_shift_the_documents(tmp_path):
    (tmp_path / "pairs.txt").write_text("\tone\ttwo\n__weight__:2\tq\td\n")
    rows = lx.scan_starspace(tmp_path / "pairs.txt", "pair").collect()
    assert rows.rows() == [("", "one", 1), ("", "two", 1), ("q", "d", 2)]


def test_commands_apply_a_saved_space(tmp_path):
    data, space = tmp_path / "d.csv", lx.train_tagspace(ROWS, dim=8)
    ROWS.write_csv(data)
    space.save(tmp_path / "m.lexigam")
    space.save_tsv(tmp_path / "m.tsv")
    predicted = pl.read_csv(
        io.StringIO(lexigam("predict", tmp_path / "m.lexigam", data, "--out", "-").stdout)
    )
    assert predicted["prediction"].to_list() == ROWS["labels"].to_list()
    assert predicted["prediction_probability"].min() > 0.5
    lexigam("embed", tmp_path / "m.tsv", data, "--text", "text", "--out", tmp_path / "e.parquet")
    embedded = pl.read_parquet(tmp_path / "e.parquet")["text_embedding"]
    np.testing.assert_allclose(embedded.to_numpy(), space.embed(ROWS["text"]).to_numpy(), atol=1e-6)
    run = lexigam("train", data, "--set", f"checkpoint={data}", "--out", tmp_path / "n.lexigam")
    assert "also an input" in run.stderr
    assert pl.read_csv(data).equals(ROWS)


def test_items_may_be_the_arrays_of_pandas_or_masked():
    space = lx.train_pagespace({"user": [1, 1, 1, 2, 2], "item": [10, 11, 12, 12, 13]}, dim=8)
    for items in (
        pd.array(["10", None], "string"),
        pd.array([10, None]),
        pd.Categorical(["10", None]),
        pd.Index(["10", None]),
        np.ma.array([10, 11], mask=[False, True]),
    ):
        assert space.embed(items).equals(space.embed([10, None]))
