from collections import Counter

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import lexigam as lx

TEXTS = ["the roof, the roof", None, "", "wind and hail on the roof"] * 3000


@pytest.mark.parametrize(("n", "buckets"), [(1, 5), (3, 2**20), (2, 2**32)])
def test_a_row_counts_the_hashes_of_its_text(n, buckets):
    matrix = lx.ngram_hashes(TEXTS, n, buckets, sparse=True)
    assert (matrix.shape, matrix.has_canonical_format) == ((len(TEXTS), buckets), True)
    for row in (0, 1, 2, 3, len(TEXTS) - 1):
        span = slice(*matrix.indptr[row : row + 2])
        expected = Counter(lx.ngram_hashes([TEXTS[row] or ""], n, buckets)[0])
        assert dict(zip(matrix.indices[span], matrix.data[span], strict=True)) == expected
    with pytest.raises(lx.LexigamError, match="the texts themselves"):
        lx.ngram_hashes("text", sparse=True)


def test_the_transformer_needs_no_fit_and_feeds_liblinear():
    texts = ["dog bites man", "man bites dog", None]
    transformer = lx.HashingTransformer(buckets=64, tokenizer=lx.Tokenizer(stopwords=["man"]))
    expected = lx.ngram_hashes(["dog bites", "bites dog", ""], buckets=64, sparse=True)
    np.testing.assert_array_equal(transformer.transform(texts).toarray(), expected.toarray())
    assert len(transformer.get_feature_names_out()) == 64
    model = make_pipeline(lx.HashingTransformer(), LinearSVC()).fit(texts, [0, 1, 2])
    assert model.predict(texts).tolist() == [0, 1, 2]
    with pytest.raises(lx.LexigamError, match="n must be"):
        lx.HashingTransformer(n=0).fit(texts)
