import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import lexigam as lx


@pytest.fixture(scope="module")
def texts():
    words = np.random.default_rng(0).zipf(1.3, size=(300, 8)) % 100
    return [" ".join(f"w{it}" for it in row) for row in words]


def test_it_is_the_tfidf_mean_less_the_centre(vectors, texts):
    tfidf = TfidfVectorizer(norm="l1", vocabulary=[f"w{it}" for it in range(200)]).fit(texts)
    matrix = vectors[tfidf.get_feature_names_out()]
    centre = (tfidf.transform(texts) @ matrix).mean(axis=0)
    new = [*texts[:5], "w150 w1 w1 zzqx"]
    found = vectors.weighted([None, *texts, ""]).embed([*new, "zzqx", None])
    np.testing.assert_allclose(found[:6], tfidf.transform(new) @ matrix - centre, atol=1e-5)
    assert (found[6].abs().sum(), found[7]) == (0, None)


def test_the_weights_are_saved_without_the_words_of_the_texts(vectors, texts, tmp_path):
    weighted = vectors.weighted([*texts, "joannes"])
    weighted.save(tmp_path / "v")
    assert b"joannes" not in (tmp_path / "v").read_bytes()
    copies = [lx.load(tmp_path / "v"), lx.WordVectors.load(tmp_path / "v", limit=200)]
    copies += [pickle.loads(pickle.dumps(weighted)), weighted.with_tokenizer(lx.Tokenizer())]
    for copy in copies:
        assert copy.is_weighted
        assert copy.embed(texts).equals(weighted.embed(texts))
    assert pickle.dumps(weighted.weighted(texts)) == pickle.dumps(vectors.weighted(texts))


def test_nothing_else_changes(vectors, texts):
    weighted = vectors.weighted(texts)
    assert not vectors.is_weighted
    assert weighted.similarity(texts, ["w1"]).equals(vectors.similarity(texts, ["w1"]))
    query = pl.concat(pl.DataFrame({"text": texts}).iter_slices(7), rechunk=False).lazy()
    found = query.select(weighted.embed("text")).collect(engine="streaming").to_series()
    assert found.equals(weighted.embed(texts))
    for few in ([], ["fire"]):
        np.testing.assert_allclose(vectors.weighted(few).embed(["fire"])[0], vectors["fire"])
    with pytest.raises(lx.LexigamError, match="the texts themselves"):
        vectors.weighted("text")


def test_the_transformer_weights_by_its_training_texts(vectors, texts):
    def embedded(model, **options):
        return lx.EmbeddingTransformer(model, **options).fit(texts[:200]).transform(texts)

    np.testing.assert_array_equal(embedded(vectors), vectors.weighted(texts[:200]).embed(texts))
    np.testing.assert_array_equal(embedded(vectors, weighted=False), vectors.embed(texts))
    own = vectors.weighted(texts[200:])
    np.testing.assert_array_equal(embedded(own), own.embed(texts))


def test_long_posts_are_no_longer_all_alike(shared, default_vectors):
    posts = pl.read_parquet(shared / "data/newsgroups20/test.parquet")["text"].head(2000)

    def share_with_a_twin(vectors):
        return (lx.neighbours(vectors.embed(posts), k=1, threshold=0.9).list.len() > 0).mean()

    assert share_with_a_twin(default_vectors) > 0.5
    assert share_with_a_twin(default_vectors.weighted(posts)) < 0.1


def test_a_generator_is_fitted_and_transformed(vectors, texts):
    transformer = lx.EmbeddingTransformer(vectors)
    np.testing.assert_array_equal(
        transformer.fit_transform(iter(texts)), transformer.fit_transform(texts)
    )
