"""A table that was made with other rules than the tokenizer's."""

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.report.passages import pieces

WORDS = ["neighbor", "eau", "water", "damage", "x", "ray", "x-ray", "u.s.", "Mr.", "c", "c++"]
WORDS += ["at&t", "fire", "fire.", "won", "did", "n't", "côte-d'or", "火灾", "保", "险", "火灾现场"]


def table(words=WORDS, **settings):
    return lx.WordVectors(words, np.eye(len(words)), tokenizer=lx.Tokenizer(**settings))


def matched(text, vectors):
    scores = vectors.similarity([text], vectors.words).to_numpy()[0]
    assert np.array_equal(vectors.embed([text]).to_numpy()[0] > 0, scores == 1)
    assert np.array_equal(
        vectors.similarity([text], vectors.words, sparse=True).toarray()[0], scores
    )
    return {word for word, score in zip(vectors.words, scores, strict=True) if score == 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The NEIGHBOR’S dog", "neighbor"),
        ("l'eau water_damage", "eau water damage"),
        ("won't didn't", "did n't"),
        ("an X-Ray, then", "x ray x-ray"),
        ("x ray, x - ray, x.ray", "x ray"),
        ("(in the U.S.), Mr. Lee of AT&amp;T", "u.s. Mr. at&t"),
        ("c++ fire.", "c c++ fire"),
        ("CÔTE-D’OR 🔥x-ray", "côte-d'or x ray x-ray"),
        ("昨天发生了火灾", "火灾"),
        ("保险", "保 险"),
        ("在火灾现场", "火灾 火灾现场"),
        ("火灾，现场", "火灾"),
        ("火灾 现场, 火灾“现场”", "火灾"),
        ("x\u2011ray", "x ray x-ray"),
    ],
)
def test_a_text_finds_the_entries_that_it_spells(text, expected):
    assert matched(text, table()) == set(expected.split())


def test_a_token_that_the_table_has_is_not_parted():
    assert matched("neighbor's", table(["neighbor", "neighbor's"])) == {"neighbor's"}
    assert matched("neighbor's", table(["neighbor", "s", "'s"])) == {"neighbor", "'s"}
    assert table().unknown_share(["neighbor's", "smith's"]).to_list() == [0, 1]


def test_an_entry_may_have_spaces():
    vectors = table(["new york", "york"])
    for text in ("in New York", "New York—a city", "a city—New York", "a—New York😀"):
        assert matched(text, vectors) == {"new york", "york"}
    assert matched("new, york", vectors) == {"york"}


def test_stop_words_reach_parts_and_compounds():
    assert matched("neighbor's x-ray", table(stopwords=["neighbor", "ray"])) == {"x"}


@pytest.mark.parametrize("settings", [{"version": 1}, {"split": "whitespace"}])
def test_other_tokenizers_match_token_for_token_and_are_saved(settings, tmp_path):
    table(**settings).save(tmp_path / "v")
    vectors = lx.load(tmp_path / "v")
    assert vectors.tokenizer == lx.Tokenizer(**settings)
    assert matched("neighbor's (u.s.) 发生火灾 water", vectors) == {"water"}


def test_a_space_reads_text_as_people_write_it():
    rows = pl.DataFrame(
        {"text": ["neighbor fire", "发生火灾", "roof hail"] * 20, "tag": [*"abc"] * 20}
    )
    space = lx.train_tagspace(rows, text="text", labels="tag", ngrams=1, char_ngrams=False)
    written = space.embed(["neighbor's<br>ﬁre", "这是火灾"]).to_numpy()
    assert np.array_equal(written, space.embed(["neighbor fire", "火灾"]).to_numpy())
    assert written.any(axis=1).all()


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    effects = {"x-ray": 2, "ray": 0, "x": 0, "neighbor": -1, "fire": 3, "火灾": 1, "water": 0}
    held = rng.random((600, len(effects))) < 0.4
    texts = [", ".join(rng.permutation(np.array(list(effects))[row])) for row in held]
    y = held @ list(effects.values()) + rng.normal(0, 0.1, len(held))
    return lx.TextGAM(vectors=table()).fit(texts, y)


def test_a_gam_reads_the_same_words(model):
    written = ["neighbor&#39;s <b>ﬁre</b>", "no x-ray", "an x-ray"]
    # These texts recur, so each also has a line as a whole.
    words = model.explain(written, by="word").filter(~pl.col("word").is_in(["(start)", "text"]))
    assert words["word"].to_list() == [
        *("neighbor", "fire"),
        *("no", "not x", "not ray", "not x-ray"),
        *("an", "x", "ray", "x-ray"),
    ]
    assert model.predict(written[:1]) == model.predict(["neighbor fire"])
    assert model.predict(["x-ray, water"]) > model.predict(["x, ray, water"]) + 1
    assert {"x-ray", "火灾"} <= set(model.word_effects_["word"])
    blind = model.without(["x-ray"])
    assert blind.predict(["fire x-ray"]) == blind.predict(["fire"])
    assert "x-ray" not in blind.word_effects_["word"]


def test_a_curve_may_be_asked_for_an_entry_of_several_tokens():
    texts = ["an x-ray", "x and ray", "water", "x-ray water"] * 20
    model = lx.TextGAM(vectors=table(), words=["X-ray"], select=False)
    assert model.fit(texts, [2.0, 0.1, 0, 2.1] * 20).predict(["the x-ray"]) > 1.5


def test_a_passage_is_coloured_by_what_the_model_reads():
    found = pieces("Neighbor's <b>ﬁre</b>: no X-ray. 发生火灾 U.S.", table(), "")
    assert "".join(it.text for it in found) == "Neighbor's  fire : no X-ray. 发生火灾 U.S."
    assert {it.text: it.readings for it in found if it.name} == {
        "Neighbor's": ("neighbor",),
        "fire": ("fire",),
        "no": ("no",),
        "X": ("not x",),
        "ray": ("not ray", "not x-ray"),
        "发生": ("发生",),
        "火灾": ("火灾",),
        "U": ("u",),
        "S": ("s", "u.s."),
    }
