"""`EmbeddingTransformer` over an `Encoder`."""

import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import lexigam as lx
from lexigam.errors import InputError


def test_it_takes_the_layer_arguments(tiny):
    rules = {"layers": [1, 3], "across_tokens": "max", "tokens_deselect": "[SEP]", "prompt": "a "}
    texts = ["hail storm", "fire"]
    step = clone(lx.EmbeddingTransformer(tiny).set_params(**rules)).fit(texts)
    found = pickle.loads(pickle.dumps(step)).transform(texts)
    assert_allclose(found, tiny.embed(texts, **rules), atol=1e-5)
    assert len(step.get_feature_names_out()) == 32


@pytest.mark.parametrize("rules", [{}, {"tokens_select": "hail"}])
def test_a_text_that_says_nothing_is_zeros_as_for_word_vectors(tiny, vectors, rules):
    texts = [None, "", " ", "hail"]
    for step in (lx.EmbeddingTransformer(vectors), lx.EmbeddingTransformer(tiny, **rules)):
        found = step.fit_transform(texts)
        assert found.any(axis=1).tolist() == [False, False, False, True]
        assert len(step.get_feature_names_out()) == found.shape[1]


def test_arguments_that_cannot_apply_are_refused(tiny, vectors):
    with pytest.raises(InputError, match="different lengths"):
        lx.EmbeddingTransformer(tiny, across_tokens="concatenate").fit(["a"])
    with pytest.raises(InputError, match="layers is for a transformer"):
        lx.EmbeddingTransformer(vectors, layers=-1).fit(["a"])
