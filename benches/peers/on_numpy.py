"""The vector kernels in NumPy and SciPy. Tokenising and look-up are done beforehand, untimed."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

import lexigam as lx
from harness import vectors


def _word_rows(texts: pl.Series) -> list[list[int]]:
    row_of = {word: row for row, word in enumerate(vectors().words)}
    tokens = lx.tokenize(texts).to_list()
    return [[row_of[word] for word in text if word in row_of] for text in tokens]


def _unit(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


class Similarity:
    """One product, then a maximum per row."""

    def __init__(self, texts: pl.Series, words: list[str]) -> None:
        rows = [list(dict.fromkeys(text)) for text in _word_rows(texts)]
        self.used, flat = np.unique(np.concatenate(rows).astype(int), return_inverse=True)
        self.texts = np.split(flat, np.cumsum([len(row) for row in rows])[:-1])
        self.columns = vectors()[words]

    def __call__(self) -> np.ndarray:
        table = _unit(vectors().matrix[self.used]) @ _unit(self.columns).T
        out = np.empty((len(self.texts), len(self.columns)), np.float32)
        for row, words in zip(out, self.texts, strict=True):
            np.maximum.reduce(table[words], axis=0, out=row, initial=-1)
        return out


def word_shares(texts: pl.Series) -> csr_array:
    """The matrix whose product with the vectors is each text's mean."""
    rows = _word_rows(texts)
    lengths = np.array([len(row) for row in rows])
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths).astype(np.float32)
    parts = shares, np.concatenate(rows).astype(np.int32), np.r_[0, lengths.cumsum()]
    return csr_array(parts, shape=(len(texts), len(vectors())))


def top_scores(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    units, best = _unit(candidates), []
    for block in np.array_split(_unit(queries), 40):
        scores = block @ units.T
        top = np.take_along_axis(scores, np.argpartition(scores, -k, axis=1)[:, -k:], axis=1)
        best.append(-np.sort(-top, axis=1))
    return np.vstack(best)
