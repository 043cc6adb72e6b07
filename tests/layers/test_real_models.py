"""Published models. Set LEXIGAM_ALL_MODELS=1 to add the larger ones."""

import os
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lexigam as lx

MINILM, GPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
on_request = pytest.mark.skipif(
    not os.environ.get("LEXIGAM_ALL_MODELS"), reason="a large download; set LEXIGAM_ALL_MODELS=1"
)
every_model = pytest.mark.parametrize(
    "name",
    [
        MINILM,
        GPT2,
        pytest.param("distilbert/distilbert-base-uncased", marks=on_request),
        pytest.param("FacebookAI/roberta-base", marks=on_request),
    ],
)
TEXTS = [
    "Lightning damaged the radio tower at the fire station.",
    "hail",
    "  Jag är glad i år,\nsnälla!  ",
    "屋根 🔥 naïve café",
    "A pipe froze over the weekend, and water ran through two floors of the school's library.",
]


@pytest.fixture(scope="module")
def load(extra):
    return cache(lx.Encoder)


@every_model
def test_agrees_with_a_plain_loop(load, plain_model, name):
    encoder, plain = load(name), plain_model(name)
    states = [plain(text) for text in TEXTS]
    for layer in (0, 1, encoder.n_layers // 2, -2, -1):
        for how in ("mean", "max"):
            expected = [getattr(it[layer], how)(axis=0) for it in states]
            found = encoder.embed(TEXTS, layer, across_tokens=how)
            assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    tokens = encoder.hidden_states(TEXTS)["token"].to_list()
    assert tokens == [token for text in TEXTS for token in plain.tokenizer(text).tokens()]


@every_model
def test_long_texts_are_read_to_the_end(load, name):
    encoder = load(name)
    start = "the wind " * (encoder.max_length // 2 + 44)
    states = encoder.hidden_states([start + "fire", start + "water"], layers=1)
    assert states["token_id"].max() >= encoder.max_length + 88
    fire, water = lx.aggregate_layers(states)["embedding"].to_numpy()
    assert np.abs(fire - water).max() > 1e-4


@every_model
def test_a_word_alone_has_the_pieces_it_has_in_a_sentence(load, plain_model, name):
    plain = plain_model(name)
    pieces = plain.tokenizer(" hydrants", add_special_tokens=False)["input_ids"]
    around = plain.tokenizer("")["input_ids"] or [plain.tokenizer.bos_token_id]
    expected = plain.of_ids([around[0], *pieces, *around[1:]])[-2, 1 : 1 + len(pieces)].mean(0)
    assert_allclose(load(name).word_vectors(["hydrants"])["hydrants"], expected, atol=1e-4)


@every_model
def test_a_word_in_context_takes_its_own_pieces(load, plain_model, name):
    text, plain = "Old (rusty) hydrants, 🔥 leak", plain_model(name)
    vectors, states = load(name).word_vectors(corpus=[text]), plain(text)[-2]
    for word in ("rusty", "hydrants", "leak"):
        characters = range(text.index(word), text.index(word) + len(word))
        pieces = list({plain.tokenizer(text).char_to_token(at) for at in characters})
        assert_allclose(vectors[word], states[pieces].mean(axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        (MINILM, None),
        ("sentence-transformers/paraphrase-MiniLM-L3-v2", None),
        ("intfloat/e5-small-v2", "query: "),
        pytest.param("sentence-transformers/all-mpnet-base-v2", None, marks=on_request),
        # These two have a dense module.
        pytest.param("sentence-transformers/sentence-t5-base", None, marks=on_request),
        pytest.param(
            "sentence-transformers/distiluse-base-multilingual-cased-v2", None, marks=on_request
        ),
    ],
)
def test_the_default_is_the_embedding_of_sentence_transformers(load, name, prompt):
    import torch
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": torch.float32})
    texts = [*TEXTS, ""]
    found = load(name).embed(texts, prompt=prompt)
    assert_allclose(found, peer.encode(texts, prompt=prompt), rtol=0, atol=1e-5)


def test_a_layer_can_give_the_embedding_of_sentence_transformers(load):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(MINILM, device="cpu").encode(TEXTS)
    assert_allclose(load(MINILM).embed(TEXTS, -1, across_tokens="normalize"), expected, atol=1e-5)


def test_a_text_without_tokens_is_null(load):
    assert load(GPT2).embed(["", "hail", None]).is_null().to_list() == [True, False, True]


@every_model
def test_the_whole_vocabulary_of_a_real_tokenizer(load, name):
    vectors = load(name).word_vectors(layers=0, center=True)
    assert vectors.words == lx.WordVectors.from_pretrained(name).words
    wet, dry = vectors.similarity(["two floodwaters", "a quiet library"], ["flood"]).to_numpy()
    assert wet > dry + 0.2


@on_request
def test_agrees_with_the_states_that_r_text_ships(shared, load):
    theirs = pl.read_parquet(shared / "data/rtext/raw_embeddings_1.parquet")
    theirs = theirs.sort("text_id", "token_id", "layer_number")
    table = pl.read_parquet(shared / "data/rtext/language_based_assessment_data_8.parquet")
    ours = load("google-bert/bert-base-uncased").hidden_states(table["harmonywords"][:3], [11, 12])
    assert ours["token"].to_list() == theirs["tokens"].to_list()
    # That file has a token's two layers interleaved, and then cut into halves named 11 and 12.
    halves = ours["embedding"].to_numpy().reshape(-1, 2, 768).transpose(0, 2, 1).reshape(-1, 768)
    assert_allclose(halves[:, :6], theirs.select(r"^dim\d$"), atol=1e-4)
