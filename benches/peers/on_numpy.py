"""The vector kernels in NumPy and SciPy. Tokenising and look-up are done beforehand, untimed."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

import lexigam as lx
from harness import vectors


def _word_rows(texts: pl.Series) -> list[list[int]]:
    row_of = {word: row for row, word in enumerate(vectors().words)}
    # This table has `do` and `n't`, but not `don't`.
    parts = (" ".join(text).replace("n't", " n't").split() for text in lx.tokenize(texts).to_list())
    return [[row_of[word] for word in text if word in row_of] for text in parts]


def _unit(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


class Similarity:
    """One product, then a maximum per row."""

    def __init__(self, texts: pl.Series, words: list[str]) -> None:
        rows = [list(dict.fromkeys(text)) for text in _word_rows(texts)]
        self.used, flat = np.unique(np.concatenate(rows).astype(int), return_inverse=True)
        self.texts = np.split(flat, np.cumsum([len(row) for row in rows])[:-1])
        self.columns = vectors()[words]

    def cosines(self) -> np.ndarray:
        return _unit(vectors().matrix[self.used]) @ _unit(self.columns).T

    def fill(self, table: np.ndarray, out: np.ndarray, rows: range) -> None:
        span = slice(rows.start, rows.stop)
        for row, words in zip(out[span], self.texts[span], strict=True):
            np.maximum.reduce(table[words], axis=0, out=row, initial=-1)

    def __call__(self) -> np.ndarray:
        out = np.empty((len(self.texts), len(self.columns)), np.float32)
        self.fill(self.cosines(), out, range(len(out)))
        return out


def word_shares(texts: pl.Series) -> csr_array:
    """The matrix whose product with the vectors is each text's mean."""
    rows = _word_rows(texts)
    lengths = np.array([len(row) for row in rows])
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths).astype(np.float32)
    parts = shares, np.concatenate(rows).astype(np.int32), np.r_[0, lengths.cumsum()]
    return csr_array(parts, shape=(len(texts), len(vectors())))


class WeightedMeans:
    """IDF-weighted means, less their centre."""

    def __init__(self, texts: pl.Series) -> None:
        shares = word_shares(texts)
        shares.sum_duplicates()
        used = np.unique(shares.indices)
        self.shares, self.matrix = shares[:, used], vectors().matrix[used]

    def fit(self) -> None:
        counts = np.bincount(self.shares.indices, minlength=len(self.matrix))
        self.idf = (1 + np.log((self.shares.shape[0] + 1) / (counts + 1))).astype(np.float32)
        weights = self._weights(self.shares)
        self.centre = (
            weights.sum(axis=0) @ self.matrix / int(np.count_nonzero(np.diff(weights.indptr)))
        )

    def embed(self, shares: csr_array) -> np.ndarray:
        means = self._weights(shares) @ self.matrix
        means -= self.centre
        return means

    def _weights(self, shares: csr_array) -> csr_array:
        totals = np.repeat(shares @ self.idf, np.diff(shares.indptr))
        values = shares.data * self.idf[shares.indices] / totals
        return csr_array((values, shares.indices, shares.indptr), shape=shares.shape)


def fit_from_texts(texts: list[str]) -> np.ndarray:
    """The centre, from raw texts: all of the work is in counting their words."""
    tfidf = TfidfVectorizer(norm="l1", token_pattern=r"\w+", dtype=np.float32)
    shares = np.ravel(tfidf.fit_transform(texts).mean(axis=0))
    words = tfidf.get_feature_names_out()
    is_known = np.array([word in vectors() for word in words])
    return shares[is_known] @ vectors()[words[is_known]]


def nearest(
    queries: np.ndarray, candidates: np.ndarray | None, k: int, rows: range
) -> tuple[np.ndarray, np.ndarray]:
    """Some queries' indices and cosines, best first. Without candidates, among the others."""
    units, indices, cosines = _unit(queries if candidates is None else candidates), [], []
    step = max(250, 1_000_000 // len(units))
    for first in rows[::step]:
        scores = _unit(queries[first : min(first + step, rows.stop)]) @ units.T
        if candidates is None:
            np.fill_diagonal(scores[:, first:], -np.inf)
        top = scores.argmax(axis=1)[:, None] if k == 1 else np.argpartition(scores, -k)[:, -k:]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
        indices.append(top)
        cosines.append(np.take_along_axis(scores, top, 1))
    return np.vstack(indices), np.vstack(cosines)
