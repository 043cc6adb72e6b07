"""Loading vectors, the similarity matrix, embeddings and neighbours."""

import gzip
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx
from harness import VECTOR_FILE, Result, claims, common_words, short_texts, timed, vectors
from interfaces import race, row_wise
from peers import on_numpy


def loading() -> Iterator[Result]:
    from peers import on_gensim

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
        theirs, keyed = timed(lambda: on_gensim.load(path), runs=1)
        assert np.array_equal(keyed.vectors, loaded.matrix)
        yield Result("The same", ours, "gensim", theirs, None)


def similarity() -> Iterator[Result]:
    for texts, words in [
        (short_texts(), common_words(short_texts())[:1024]),
        (claims()[0], common_words(claims()[0], 3)),
    ]:
        frame = texts.to_frame("text")
        theirs, expected = timed(on_numpy.Similarity(texts, words), runs=3)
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
    texts = short_texts()
    bags = on_numpy.word_shares(texts)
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

    ours, found = timed(lambda: lx.top_k(queries, candidates, k=10), runs=1)
    theirs, expected = timed(lambda: on_numpy.nearest(queries, candidates, 10)[1], runs=1)
    assert np.allclose(found.scores, expected, atol=1e-5)
    yield Result("Top 10 neighbours, 10,000 x 100,000 x 300", ours, "NumPy, in blocks", theirs, 2)


def search() -> Iterator[Result]:
    generator = np.random.default_rng(0)
    for rows, count in [(100, 100), (1_000_000, 100), (1000, None), (20_000, None)]:
        yield from _search(generator.standard_normal((rows, 100), np.float32), count)


def _search(queries: np.ndarray, count: int | None) -> Iterator[Result]:
    among = count and np.random.default_rng(1).standard_normal((count, 100), np.float32)
    left = pl.DataFrame({"embedding": queries}).with_row_index("id")
    right = count and pl.DataFrame({"embedding": among}).with_row_index("id")
    shape = f"{len(queries):,} rows among {count or 'each other'}"

    def peer(k: int) -> tuple[np.ndarray, np.ndarray]:
        return on_numpy.nearest(queries, among, k)

    def peer_join() -> pl.DataFrame:
        indices, scores = peer(1)
        ids = (left if right is None else right)["id"].gather(indices.ravel())
        return left.with_columns(id_right=ids, similarity=scores.ravel())

    found = lx.neighbours(queries, among).explode(empty_as_null=False).struct["similarity"]
    assert np.allclose(found, peer(5)[1].ravel(), atol=1e-5)
    jobs = row_wise(partial(lx.neighbours, among=among), left["embedding"])
    yield race(f"`neighbours`, {shape}", jobs, "NumPy, in blocks", partial(peer, 5))

    jobs = {
        "eager": lambda: lx.similarity_join(left, right),
        "streaming": lambda: lx.similarity_join(left.lazy(), right).collect(engine="streaming"),
    }
    assert np.allclose(jobs["eager"]()["similarity"], peer_join()["similarity"], atol=1e-5)
    yield race(f"`similarity_join`, {shape}", jobs, "NumPy, in blocks", peer_join)
    if len(queries) > 100_000:
        ours = timed(lambda: lx.top_k(queries, among))[0]
        theirs = timed(lambda: lx.pairwise_similarity(queries, among))[0]
        yield Result(f"`top_k`, 10 for {shape}", ours, "Our full matrix", theirs, None)


def weighted_embedding() -> Iterator[Result]:
    for texts in (short_texts().head(100), short_texts()):
        weighted, peer = vectors().weighted(texts), on_numpy.WeightedMeans(texts)
        peer.fit()
        found = weighted.embed(texts).to_numpy()
        has_words = found.any(axis=1)
        assert np.allclose(found[has_words], peer.embed()[has_words], atol=1e-4)
        name, shape = "SciPy, given word ids", f"{len(texts):,} texts"
        fitting = {"function": partial(vectors().weighted, texts)}
        their_job = partial(on_numpy.fit_from_texts, texts.to_list())
        yield race(f"`weighted`, {shape}", fitting, "`TfidfVectorizer` and SciPy", their_job)
        yield race(f"Weighted means of {shape}", row_wise(weighted.embed, texts), name, peer.embed)
