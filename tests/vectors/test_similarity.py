import json

import numpy as np
import polars as pl
import pytest

import lexigam as lx


def unit(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def glove(shared):
    return lx.WordVectors.load(shared / "data/tagam/embedding_matrix_example.txt")


@pytest.mark.parametrize(
    ("file", "key", "method", "epsilon"),
    [
        ("similarity", "max", "max", None),
        ("similarity", "sum", "sum", None),
        ("similarity", "mean", "mean", None),
        ("similarity", "max_epsilon_0.3", "max", 0.3),
        ("readme_example", "max", "max", None),
    ],
)
def test_the_matrix_matches_tagam(shared, glove, file, key, method, epsilon):
    reference = json.loads((shared / f"reference/tagam/{file}.json").read_text())
    found = glove.similarity(reference["texts"], reference["words"], method, epsilon)
    np.testing.assert_allclose(found.to_numpy(), reference[key], atol=1e-5, rtol=0)


def test_cosines_match_tagam(shared, glove):
    reference = json.loads((shared / "reference/tagam/similarity.json").read_text())
    found = glove.cosine(reference["words"], reference["words"])
    np.testing.assert_allclose(found, reference["word_by_word"], atol=1e-5, rtol=0)
    assert glove.cosine(["statistic"], ["statistics"]) == pytest.approx(0.6047858, abs=1e-5)


def test_unknown_words_are_skipped_and_counted(vectors):
    texts = ["storm zzqx", "storm", "zzqx", "?", ""]
    scores = vectors.similarity(texts, ["wind"], "mean").to_numpy().ravel()
    assert scores.tolist() == [vectors.cosine(["storm"], ["wind"]).item()] * 2 + [-1] * 3
    assert vectors.unknown_share(texts).to_list() == [0.5, 0, 1, 0, 0]


def test_a_word_with_itself_is_exactly_one(vectors):
    assert (vectors.similarity(vectors.words, vectors.words).to_numpy().diagonal() == 1).all()
    assert (vectors.cosine(vectors.words, vectors.words).diagonal() == 1).all()


def test_an_unknown_column_word_is_named(vectors):
    with pytest.raises(lx.LexigamError, match='no vector for "zzqx"'):
        vectors.similarity("text", ["wind", "zzqx"])
    with pytest.raises(KeyError):
        vectors["zzqx"]


def test_a_zero_vector_has_cosine_zero():
    vectors = lx.WordVectors(["zero", "one"], [[0, 0], [1, 0]])
    assert vectors.cosine(["zero"], ["zero", "one"]).tolist() == [[0, 0]]
    assert vectors.similarity(["zero", "one"], ["zero"]).to_list() == [[0], [0]]


def test_lower_casing_does_not_hide_cased_entries():
    vectors = lx.WordVectors(["Paris", "US", "us"], np.eye(3))
    assert vectors.embed(["paris", "PARIS", "US"]).to_list() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert vectors["US"].tolist() == [0, 1, 0]
    assert vectors.similarity(["the US", "paris"], ["US", "Paris"]).to_list() == [[1, 0], [0, 1]]
    cased = vectors.with_tokenizer(lx.Tokenizer(lowercase=False))
    assert cased.embed(["paris", "US"]).to_list() == [[0, 0, 0], [0, 1, 0]]


def test_a_vocabulary_too_large_for_one_table():
    generator = np.random.default_rng(0)
    words = [f"w{i}" for i in range(12_000)]
    matrix = unit(generator.normal(size=(len(words), 3))).astype(np.float32)
    rows = generator.permutation(len(words)).reshape(-1, 40)
    texts = [" ".join(words[i] for i in row) for row in rows]
    found = lx.WordVectors(words, matrix).similarity(texts, words[:9000]).to_numpy()
    np.testing.assert_allclose(
        found, [(matrix[row] @ matrix[:9000].T).max(axis=0) for row in rows], atol=1e-6
    )


def test_sparse_equals_dense(vectors):
    texts = ["storm w1 w2", None, "zzqx", "fire"] * 3000
    sparse = vectors.similarity(texts, vectors.words, epsilon=0.3, sparse=True)
    dense = np.nan_to_num(vectors.similarity(texts, vectors.words, epsilon=0.3).to_numpy())
    assert np.array_equal(sparse.toarray(), dense)
    assert sparse.nnz == np.count_nonzero(dense)
    with pytest.raises(lx.LexigamError, match="needs the texts themselves"):
        vectors.similarity("text", ["wind"], sparse=True)


@pytest.mark.parametrize("dim", [1, 7, 87, 300])
def test_embed_is_the_mean_with_repeats(dim):
    matrix = np.random.default_rng(0).normal(size=(2, dim))
    found = lx.WordVectors(["a", "b"], matrix).embed(["a b a zzqx", "zzqx"])
    assert found.dtype == pl.Array(pl.Float32, dim)
    np.testing.assert_allclose(
        found.to_numpy(), [matrix[[0, 1, 0]].mean(axis=0), np.zeros(dim)], atol=1e-6
    )


def test_nearest_leaves_out_the_word_itself(vectors):
    cosines = unit(vectors.matrix) @ unit(vectors[["hail"]])[0]
    order = np.argsort(-cosines)
    assert vectors.nearest("Hail", k=5)["word"].to_list() == [vectors.words[i] for i in order[1:6]]
    by_vector = vectors.nearest(vectors["hail"], k=1000)
    np.testing.assert_allclose(by_vector["similarity"], cosines[order], atol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_pairwise_and_top_k_match_numpy(metric):
    generator = np.random.default_rng(0)
    a, b = generator.normal(size=(1100, 9)), generator.normal(size=(8300, 9))
    expected = unit(a) @ unit(b).T if metric == "cosine" else a @ b.T
    column = pl.Series(a).cast(pl.Array(pl.Float32, 9))
    assert np.abs(lx.pairwise_similarity(column, b, metric) - expected).max() < 1e-5
    indices, scores = lx.top_k(column, np.asfortranarray(b), 4, metric)
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :4], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, indices, 1), atol=1e-5)


def test_empty_matrices():
    assert lx.pairwise_similarity(np.ones((0, 2)), np.ones((3, 2))).shape == (0, 3)
    assert lx.top_k(np.ones((3, 2)), np.ones((0, 2))).indices.shape == (3, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: lx.top_k(np.ones((1, 2)), np.ones((1, 3))), "2 dimensions, but b has 3"),
        (lambda v: lx.top_k(v.embed(["storm", None])), "row 1 of a is null"),
        (lambda v: lx.pairwise_similarity([[1]], metric="l2"), "metric.*`cosine` or `dot`"),
        (lambda v: lx.pairwise_similarity(np.ones((10**6, 1))), "does not fit in memory"),
        (lambda v: lx.WordVectors(["a"], [[1], [2]]), "1 words, but the matrix has 2 rows"),
        (lambda v: v.similarity("t", ["wind"], "median"), "method"),
        (lambda v: v.similarity("t", "wind"), r"pass \['wind'\]"),
        (lambda v: v.similarity("t", []), "words is empty"),
    ],
)
def test_bad_arguments_are_named(vectors, call, message):
    with pytest.raises(lx.LexigamError, match=message):
        call(vectors)


@pytest.mark.parametrize("method", ["max", "mean"])
def test_remembered_cosines_give_what_fresh_ones_do(method):
    generator = np.random.default_rng(0)
    words = pl.Series([f"w{index}" for index in range(20_000)])
    vectors = lx.WordVectors(words, generator.normal(size=(len(words), 4)))
    # Wide enough that the remembered rows outgrow their room.
    expression = vectors.similarity("text", words[:1500], method)
    for words_in_use in [900, 900, 1800, 100, *[20_000] * 9]:
        drawn = words.gather(generator.integers(0, words_in_use, 8 * 300))
        frame = drawn.reshape((-1, 8)).arr.join(" ").to_frame("text")
        fresh = vectors.similarity(frame["text"], words[:1500], method)
        assert np.array_equal(frame.select(expression).to_series().to_numpy(), fresh.to_numpy())


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_null_row_is_no_vector(vectors, as_lists):
    rows = vectors.embed(["storm", None])
    with pytest.raises(lx.LexigamError, match="row 1"):
        lx.top_k(rows.arr.to_list() if as_lists else rows, vectors.matrix)


def test_lists_of_floats_are_a_matrix_and_lists_of_tokens_are_not():
    rows = pl.Series([[1.0, 0.0], [3.0, 4.0]])
    assert lx.pairwise_similarity(rows, metric="dot").tolist() == [[1, 3], [3, 25]]
    with pytest.raises(lx.errors.InputError, match="must be a matrix of numbers"):
        lx.pairwise_similarity(lx.tokenize(["1 0", "3 4"]))
