"""The three forms of `Encoder.word_vectors`."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lexigam as lx
from lexigam.errors import InputError


def test_listed_words_are_read_alone(tiny, plain):
    vectors = tiny.word_vectors(["fireproof", "hail", "hail"], layers=[1, 3], across_layers="max")
    assert vectors.words == ["fireproof", "hail"]
    assert "storm" not in vectors
    for word in vectors:
        assert_allclose(vectors[word], plain(word)[[1, 3], 1:-1].max(0).mean(0), atol=1e-5)


def test_listed_words_that_the_model_cannot_tell_apart_get_a_warning(tiny):
    with pytest.warns(lx.LexigamWarning, match="cannot tell '🔥' from '💧'") as caught:
        vectors = tiny.word_vectors(["hail", "🔥", "storm", "💧", "🌧"])
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(vectors["🔥"], vectors["💧"], atol=1e-5)


def test_a_word_in_two_letter_cases_gets_no_warning(tiny):
    vectors = tiny.word_vectors(["hail", "Hail"])
    assert_allclose(vectors["hail"], vectors["Hail"], atol=1e-5)


def test_words_of_a_corpus_are_averaged_over_their_contexts(tiny, plain):
    a, b = "Windy, windy hail.", "it’s cafe\u0301 hail to hail"
    tokenizer = lx.Tokenizer(stopwords=["to"])
    vectors = tiny.word_vectors(corpus=[a, None, "", b, a], tokenizer=tokenizer)
    first, second = plain(a)[2], plain("it's café hail to hail")[2]
    expected = {
        "hail": np.vstack([first[6], second[[5, 7]]]),
        "windy": first[[1, 2, 4, 5]],
        "it's": second[1:4],
        "café": second[4:5],
    }
    assert vectors.words == list(expected)
    assert vectors.tokenizer == tokenizer
    assert_allclose(vectors.matrix, [it.mean(axis=0) for it in expected.values()], atol=1e-5)


def test_a_corpus_of_long_texts_in_many_blocks(tiny, tiny_folder, texts):
    vectors = lx.Encoder(tiny_folder, batch_tokens=1).word_vectors(corpus=texts)
    states = tiny.hidden_states(texts)
    assert set(vectors.words) == set(" ".join(texts).split())
    for word in vectors:
        own = states.filter(token=word)["embedding"].to_numpy()
        assert_allclose(vectors[word], own.mean(axis=0), atol=1e-5)


@given(st.text("aeΣİß屋🔥1.:_'’ \n\u00ad\u0301\u200d", max_size=12))
def test_words_are_located_after_any_characters(tiny, noise):
    text = f"{noise} hail {noise}"
    vectors = tiny.word_vectors(corpus=[noise, text])
    read = lx.Tokenizer(lowercase=False).normalize([text])
    expected = tiny.embed(read, tokens_select="hail")
    assert_allclose(vectors[["hail"]], expected, atol=1e-5)
    assert set(vectors.words) <= set(lx.tokenize([text])[0])


def test_the_whole_vocabulary_is_open_to_any_word(tiny, tmp_path):
    vectors = tiny.word_vectors(layers=[1, 2])
    assert {"hail", "café"} <= set(vectors.words)
    assert not {"##s", "[CLS]"} & set(vectors.words)
    alone = tiny.word_vectors(vectors.words, layers=[1, 2])
    assert_allclose(vectors.matrix, alone.matrix, atol=1e-5)
    assert vectors.nearest("hydrants", 1)["word"].to_list() == ["hydrant"]
    assert vectors.cosine(["🔥"], ["💧"]) < 0.9
    vectors.save(tmp_path / "layers.lexigam")
    assert_array_equal(lx.load(tmp_path / "layers.lexigam")["hydrants"], vectors["hydrants"])


def test_centring(tiny, texts):
    raw = tiny.word_vectors(corpus=texts).matrix
    centred = tiny.word_vectors(corpus=texts, center=True).matrix
    assert_allclose(centred, raw - raw.mean(axis=0), atol=1e-6)


def test_layers_feed_the_gam(tiny):
    rng = np.random.default_rng(0)
    words = ["storm", "wind", "hail", "fire", "roof", "school", "water", "damage"]
    frame = pl.DataFrame({"text": [" ".join(rng.choice(words, 3)) for _ in range(600)]})
    effect = 3.0 * frame["text"].str.contains("fire").to_numpy()
    model = lx.TextGAM("text", tiny.word_vectors()).fit(frame, effect + rng.normal(0, 0.3, 600))
    assert "fire" in model.words_
    assert np.mean((model.predict(frame) - effect) ** 2) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": ["a"], "corpus": ["a"]}, "not both"),
        ({"words": "hail"}, "a list of words"),
        ({"words": []}, "words is empty"),
        ({"words": ["hail", " "]}, "no token in the word ' '"),
        ({"corpus": "text"}, "the texts themselves"),
        ({"corpus": []}, "no words"),
        ({"corpus": [None, "..."]}, "no words"),
    ],
)
def test_bad_input_names_its_cause(tiny, options, message):
    with pytest.raises(InputError, match=message):
        tiny.word_vectors(**options)
