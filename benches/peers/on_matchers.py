"""Other ways to find each text's best matches. All give row numbers, and -1 for no match."""

import bm25s
import numpy as np
import polars as pl
import polars_sim
import Stemmer
from scipy.sparse import csr_matrix, vstack
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from cores import CORES, PROCESSES, fastest, split
from harness import timed

# Within words, which is both more accurate and faster than across them.
GRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3), "dtype": np.float32}


def as_rows(queries: np.ndarray, matches: np.ndarray, count: int, k: int) -> np.ndarray:
    """From pairs that are in the order of their queries."""
    rows = np.full((count, k), -1)
    rows[queries, np.arange(len(queries)) - np.searchsorted(queries, queries)] = matches
    return rows


def top_products(
    left: csr_matrix, right: csr_matrix, k: int, threshold: float | None
) -> np.ndarray:
    """`right` has a column for each text. One thread is the faster on little work."""
    threads = CORES if right.shape[1] > 2000 else None
    found = sp_matmul_topn(left, right, k, threshold, sort=True, n_threads=threads).tocoo()
    return as_rows(found.row, found.col, left.shape[0], k)


def tfidf(left: pl.Series, right: pl.Series, k: int, threshold: float | None = None) -> np.ndarray:
    vectorizer = TfidfVectorizer(**GRAMS)
    among = vectorizer.fit_transform(right.to_list())
    return top_products(vectorizer.transform(left.to_list()), among.T.tocsr(), k, threshold)


class ParallelTfidf:
    """For many rows: the 3-grams are counted by hashing, so that every core can take a share."""

    def __init__(self, right: pl.Series) -> None:
        counting, counts = self._count(right)
        self._weights = TfidfTransformer()
        weighing, self._rows = timed(lambda: self._weights.fit_transform(counts), 0)
        turning, self._columns = timed(lambda: self._rows.T.tocsr(), 0)
        self.seconds = counting + weighing + turning

    @staticmethod
    def _count(texts: pl.Series) -> tuple[float, csr_matrix]:
        hasher = HashingVectorizer(**GRAMS, norm=None, alternate_sign=False)
        timing = fastest(hasher.transform, split(texts.to_list()), [PROCESSES], runs=0)
        return timing.seconds, vstack(timing.results)

    def search(
        self, left: pl.Series | None, k: int, threshold: float | None
    ) -> tuple[float, np.ndarray]:
        """With its time. Without `left`, the rows that it holds are the queries."""
        counting, counts = (0, None) if left is None else self._count(left)

        def multiply() -> np.ndarray:
            rows = self._rows if counts is None else self._weights.transform(counts)
            return top_products(rows, self._columns, k, threshold)

        multiplying, found = timed(multiply, 0)
        return counting + multiplying, found


def join_sim(left: pl.Series, right: pl.Series, k: int, normalizes: bool) -> pl.DataFrame:
    frames = left.to_frame("text"), right.to_frame("text")
    options = {"top_n": k, "threads": CORES, "apply_word_normalization": normalizes}
    return polars_sim.join_sim(*frames, on="text", add_mapping=True, **options)


def joined_rows(joined: pl.DataFrame, count: int, k: int) -> np.ndarray:
    pairs = joined.sort("row", "sim", descending=[False, True])
    return as_rows(pairs["row"].to_numpy(), pairs["col"].to_numpy(), count, k)


def bm25(left: pl.Series, right: pl.Series, k: int) -> np.ndarray:
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    model = bm25s.BM25()
    model.index(bm25s.tokenize(right.to_list(), **options), show_progress=False)
    return model.retrieve(bm25s.tokenize(left.to_list(), **options), k=k, show_progress=False)[0]
