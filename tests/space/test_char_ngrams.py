import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import InputError, UnknownWordError

WORDS = ["lightning", "vandalism", "hailstorm", "sprinkler"]
TYPOS = ["lightnig", "vandelism", "hailstrom", "sprinkller"]
ROWS = {
    "text": [f"{word} at site {it}" for it in range(30) for word in WORDS],
    "labels": WORDS * 30,
}


@pytest.fixture(scope="module")
def space():
    return lx.train_tagspace(ROWS, dim=16)


def best(space, texts):
    return space.predict(texts).list.first().struct["label"].to_list()


def test_a_typo_is_understood_by_default(space):
    assert space.options["char_ngrams"] == (3, 5)
    assert best(space, TYPOS) == WORDS
    assert not lx.train_tagspace(ROWS, char_ngrams=False).embed(TYPOS).to_numpy().any()


def test_every_text_task_can_spell(task, train, rows):
    if task in ("page", "graph"):
        with pytest.raises(InputError, match="need text"):
            train(task, rows, char_ngrams=(3, 5))
        return
    vectors = train(task, rows, char_ngrams=(3, 4), epochs=8).word_vectors()
    own, other = vectors.cosine(["t1wx"], ["t1w1", "t2w1"])[0]
    assert own > other + 0.3


def test_an_unseen_word_is_its_known_ngrams_and_counts_as_one_word():
    # The single letters are then all the ngrams, and "<" and ">" are in every word.
    space = lx.train_tagspace(ROWS, char_ngrams=(1, 1), similarity="dot", p=1, dim=8)
    vectors = space.word_vectors()
    ends, with_h, with_v = vectors["ж"] * 2**0.5, *(vectors[["h", "v"]] * 3**0.5)
    np.testing.assert_allclose(vectors["hжv"], (with_h + with_v - ends) / 4**0.5, atol=1e-6)
    texts = ["hv lightning site", "ж"]
    np.testing.assert_allclose(space.embed(texts), vectors.embed(texts), atol=1e-6)


def test_prediction_sees_what_training_did(train, rows, held_out):
    """With rare words, known by their spelling alone, and repeats."""
    texts = held_out.with_columns(pl.col("text") + " " + pl.col("text").str.head(9) + " t0w77")
    options = {"min_count": 40, "ngrams": 2, "sublinear": True, "share_embeddings": False}
    space = train("tag", rows, validation=texts, calibrate=False, **options)
    assert 6 < len(space.words) < 126
    assert space.evaluate(texts)["log_loss"] == pytest.approx(
        space.history["validation_loss"][-1], abs=1e-5
    )


def test_sublinear_counts_weigh_a_repeat_less():
    space = lx.train_tagspace(ROWS, sublinear=True, similarity="dot", p=0)
    vectors = space.word_vectors()
    expected = (1 + np.log(3)) * vectors["site"] + (1 + np.log(2)) * vectors["lightnig"]
    found = space.embed(["site lightnig site lightnig site"])[0]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_word_vectors_have_unseen_words_after_saving_too(space, tmp_path):
    expected = space.word_vectors()
    space.save(tmp_path / "space")
    expected.save(tmp_path / "vectors")
    for name in ("space", "vectors"):
        vectors = lx.WordVectors.load(tmp_path / name)
        np.testing.assert_array_equal(vectors[TYPOS], expected[TYPOS])
    assert lx.load(tmp_path / "space").embed(TYPOS).equals(space.embed(TYPOS))
    assert expected.cosine(TYPOS, WORDS).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert ("Lightnig" in expected, "zzqx" in expected) == (True, False)
    assert expected.unknown_share(["lightnig zzqx"]).to_list() == [0.5]
    with pytest.raises(UnknownWordError):
        expected["zzqx"]


def test_going_on_keeps_the_spellings(space):
    more = {"text": ["earthquake", "lightnig"] * 10, "labels": ["quake", "lightning"] * 10}
    frozen = lx.train_tagspace(more, init=space, learning_rate=0)
    texts = [*WORDS, "lightnig", "vandelism"]
    np.testing.assert_allclose(frozen.embed(texts), space.embed(texts), atol=1e-6)
    vectors = lx.train_tagspace(more, init=space).word_vectors()
    nearest = vectors.cosine([*TYPOS, "earthqake"], [*WORDS, "earthquake"]).argmax(axis=1)
    assert nearest.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("lengths", [3, (5, 3), (0, 3), (3, 99), "35", (3, 4, 5), (3.5, 4)])
def test_bad_lengths_are_named(lengths):
    with pytest.raises(InputError, match="char_ngrams must be"):
        lx.train_tagspace(ROWS, char_ngrams=lengths)


def test_the_default_file_is_small(shared, tmp_path):
    rows = pl.read_parquet(shared / "data/banking77/train.parquet")
    lx.train_tagspace(rows, labels="label", ngrams=2).save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 10_000_000
