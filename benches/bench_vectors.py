"""Loading vectors, the similarity matrix, embeddings and neighbours."""

import gzip
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx
from harness import VECTOR_FILE, Result, claims, common_words, short_texts, timed, vectors


def loading() -> Iterator[Result]:
    from gensim.models import KeyedVectors

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vectors.txt"
        path.write_bytes(gzip.decompress(VECTOR_FILE.read_bytes()))
        ours, loaded = timed(lambda: lx.WordVectors.load(path))
        schema = {"word": pl.String} | {f"v{i}": pl.Float32 for i in range(loaded.dim)}
        theirs, frame = timed(
            lambda: pl.read_csv(
                path, separator=" ", has_header=False, quote_char=None, schema=schema
            )
        )
        assert np.array_equal(frame.drop("word").to_numpy(), loaded.matrix)
        yield Result("Load 39,193 x 300 vectors from text", ours, "`pl.read_csv`", theirs, 2)

        loaded.save_word2vec(path)
        theirs, keyed = timed(lambda: KeyedVectors.load_word2vec_format(path), runs=1)
        assert np.array_equal(keyed.vectors, loaded.matrix)
        yield Result("The same", ours, "gensim", theirs, None)


def word_rows(texts: pl.Series) -> list[list[int]]:
    """Each text's distinct known words, as rows of the vectors."""
    row_of = {word: row for row, word in enumerate(vectors().words)}
    return [
        [row_of[word] for word in dict.fromkeys(text) if word in row_of]
        for text in lx.tokenize(texts).to_list()
    ]


class NumpySimilarity:
    """One product, then a maximum per row. Tokenising and look-up are done beforehand, untimed."""

    def __init__(self, texts: pl.Series, words: list[str]) -> None:
        rows = word_rows(texts)
        self.used, flat = np.unique(np.concatenate(rows).astype(int), return_inverse=True)
        self.texts = np.split(flat, np.cumsum([len(row) for row in rows])[:-1])
        self.columns = vectors()[words]

    def __call__(self) -> np.ndarray:
        table = _unit(vectors().matrix[self.used]) @ _unit(self.columns).T
        out = np.empty((len(self.texts), len(self.columns)), np.float32)
        for row, words in zip(out, self.texts, strict=True):
            np.maximum.reduce(table[words], axis=0, out=row, initial=-1)
        return out


def _unit(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def similarity() -> Iterator[Result]:
    for texts, words in [
        (short_texts(), common_words(short_texts())[:1024]),
        (claims()[0], common_words(claims()[0], 3)),
    ]:
        frame = texts.to_frame("text")
        theirs, expected = timed(NumpySimilarity(texts, words), runs=3)
        interfaces = {
            "eager": lambda frame=frame, words=words: frame.select(
                vectors().similarity("text", words)
            ).to_series(),
            "streaming": lambda frame=frame, words=words: (
                frame.lazy()
                .select(vectors().similarity("text", words))
                .collect(engine="streaming")
                .to_series()
            ),
            "Series": lambda texts=texts, words=words: vectors().similarity(texts, words),
        }
        for interface, job in interfaces.items():
            ours, found = timed(job, runs=9)
            assert np.allclose(found.to_numpy(), expected, atol=1e-5)
            del found
            yield Result(
                f"Similarity, {len(texts):,} texts x {len(words):,} words, {interface}",
                ours,
                "NumPy, given word ids",
                theirs,
                10,
            )


def embedding() -> Iterator[Result]:
    from scipy.sparse import csr_array

    texts = short_texts()
    row_of = {word: row for row, word in enumerate(vectors().words)}
    rows = [
        [row_of[word] for word in text if word in row_of] for text in lx.tokenize(texts).to_list()
    ]
    lengths = np.array([len(row) for row in rows])
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths).astype(np.float32)
    bags = csr_array(
        (shares, np.concatenate(rows).astype(np.int32), np.r_[0, lengths.cumsum()]),
        shape=(len(texts), len(row_of)),
    )
    ours, found = timed(lambda: vectors().embed(texts))
    theirs, expected = timed(lambda: bags @ vectors().matrix)
    assert np.allclose(found.to_numpy(), expected, atol=1e-5)
    yield Result(
        "Mean vectors of 200,000 texts", ours, "SciPy sparse product, given word ids", theirs, None
    )


def neighbours() -> Iterator[Result]:
    generator = np.random.default_rng(0)
    queries, candidates = (
        generator.standard_normal((rows, 300), np.float32) for rows in (10_000, 100_000)
    )

    def in_blocks() -> np.ndarray:
        units, best = _unit(candidates), []
        for block in np.array_split(_unit(queries), 40):
            scores = block @ units.T
            top = np.take_along_axis(scores, np.argpartition(scores, -10, axis=1)[:, -10:], axis=1)
            best.append(-np.sort(-top, axis=1))
        return np.vstack(best)

    ours, found = timed(lambda: lx.top_k(queries, candidates, k=10), runs=1)
    theirs, expected = timed(in_blocks, runs=1)
    assert np.allclose(found.scores, expected, atol=1e-5)
    yield Result("Top 10 neighbours, 10,000 x 100,000 x 300", ours, "NumPy, in blocks", theirs, 2)


BENCHMARKS = [loading, similarity, embedding, neighbours]
