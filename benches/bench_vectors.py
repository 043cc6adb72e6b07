"""Loading vectors, the similarity matrix, embeddings and neighbours."""

import gzip
import mmap
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx
from cores import ALONE, PROCESSES, THREADS, Timing, fastest, split
from harness import (
    VECTOR_FILE,
    Result,
    claims,
    common_words,
    quick_time,
    short_texts,
    timed,
    vectors,
)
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
        theirs, keyed = timed(lambda: on_gensim.load(path), runs=0)
        assert np.array_equal(keyed.vectors, loaded.matrix)
        yield Result("The same", ours, "gensim, one thread", theirs, None)


def similarity() -> Iterator[Result]:
    for texts, words in [
        (short_texts(), common_words(short_texts())[:1024]),
        (claims()[0], common_words(claims()[0], 3)),
    ]:
        frame = texts.to_frame("text")
        # With punctuation, ours also finds entries such as x-ray, which can only raise a cosine.
        is_plain = ~texts.str.contains("[^A-Za-z0-9 ]").to_numpy()
        peer = on_numpy.Similarity(texts, words)
        product, table = timed(peer.cosines, runs=3)
        # Its loop holds the GIL, so processes fill one shared result, which is made untimed.
        shared = mmap.mmap(-1, 4 * len(texts) * len(words))
        expected = np.frombuffer(shared, np.float32).reshape(len(texts), -1)
        fill, rows = partial(peer.fill, table, expected), split(range(len(texts)))
        maxima = fastest(fill, rows, [ALONE, PROCESSES], runs=2)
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
            ours, found = timed(job, runs=5)
            gains = found.to_numpy() - expected
            assert gains.min() > -1e-5
            assert gains.max(axis=1)[is_plain].max() < 1e-5
            del found, gains
            yield Result(
                f"Similarity, {len(texts):,} texts x {len(words):,} words, {interface}",
                ours,
                maxima.of("NumPy, given word ids"),
                product + maxima.seconds,
                10,
            )


def embedding() -> Iterator[Result]:
    texts = short_texts()
    bags = on_numpy.word_shares(texts)
    ours, found = timed(lambda: vectors().embed(texts))
    theirs = fastest(lambda it: it @ vectors().matrix, split(bags), [ALONE, THREADS])
    assert np.allclose(found.to_numpy(), np.vstack(theirs.results), atol=1e-5)
    peer = theirs.of("SciPy, given word ids")
    yield Result("Mean vectors of 200,000 texts", ours, peer, theirs.seconds, None)


def _with_numpy(queries: np.ndarray, among: np.ndarray | None, k: int, runs: int = 1) -> Timing:
    """With the indices and the cosines as its results. By itself, only its product is parallel."""
    rows, job = range(len(queries)), partial(on_numpy.nearest, queries, among, k)
    timings = [fastest(job, split(rows), [THREADS], runs)]
    timings += [fastest(job, [rows], [ALONE])] if timings[0].seconds < 0.5 else []
    best = min(timings, key=lambda it: it.seconds)
    return best._replace(results=[np.vstack(it) for it in zip(*best.results, strict=True)])


def neighbours() -> Iterator[Result]:
    generator = np.random.default_rng(0)
    queries, candidates = (
        generator.standard_normal((rows, 300), np.float32) for rows in (10_000, 100_000)
    )

    ours, found = timed(lambda: lx.top_k(queries, candidates, k=10), runs=1)
    theirs = _with_numpy(queries, candidates, 10, runs=0)
    assert np.allclose(found.scores, theirs.results[1], atol=1e-5)
    work = "Top 10 neighbours, 10,000 x 100,000 x 300"
    yield Result(work, ours, theirs.of("NumPy"), theirs.seconds, 2)


def search() -> Iterator[Result]:
    generator = np.random.default_rng(0)
    for rows, count in [(100, 100), (1_000_000, 100), (1000, None), (20_000, None)]:
        yield from _search(generator.standard_normal((rows, 100), np.float32), count)


def _search(queries: np.ndarray, count: int | None) -> Iterator[Result]:
    among = count and np.random.default_rng(1).standard_normal((count, 100), np.float32)
    left = pl.DataFrame({"embedding": queries}).with_row_index("id")
    right = count and pl.DataFrame({"embedding": among}).with_row_index("id")
    shape = f"{len(queries):,} rows among {count or 'each other'}"

    theirs = _with_numpy(queries, among, 5)
    found = lx.neighbours(queries, among).explode(empty_as_null=False).struct["similarity"]
    assert np.allclose(found, theirs.results[1].ravel(), atol=1e-5)
    jobs = row_wise(partial(lx.neighbours, among=among), left["embedding"])
    yield race(f"`neighbours`, {shape}", jobs, theirs.of("NumPy"), theirs.seconds)

    best = _with_numpy(queries, among, 1)
    indices, scores = (it.ravel() for it in best.results)

    def joined() -> pl.DataFrame:
        ids = (left if right is None else right)["id"].gather(indices)
        return left.with_columns(id_right=ids, similarity=scores)

    jobs = {
        "eager": lambda: lx.similarity_join(left, right),
        "streaming": lambda: lx.similarity_join(left.lazy(), right).collect(engine="streaming"),
    }
    assert np.allclose(jobs["eager"]()["similarity"], joined()["similarity"], atol=1e-5)
    seconds = best.seconds + quick_time(joined)
    yield race(f"`similarity_join`, {shape}", jobs, best.of("NumPy"), seconds)
    if len(queries) > 100_000:
        ours = timed(lambda: lx.top_k(queries, among))[0]
        whole = timed(lambda: lx.pairwise_similarity(queries, among))[0]
        yield Result(f"`top_k`, 10 for {shape}", ours, "Our full matrix", whole, None)


def weighted_embedding() -> Iterator[Result]:
    for texts in (short_texts().head(100), short_texts()):
        weighted, peer = vectors().weighted(texts), on_numpy.WeightedMeans(texts)
        peer.fit()
        shape, parts = f"{len(texts):,} texts", split(peer.shares)
        theirs = min(
            fastest(peer.embed, [peer.shares], [ALONE]),
            fastest(peer.embed, parts, [THREADS]),
            key=lambda it: it.seconds,
        )
        found = weighted.embed(texts).to_numpy()
        has_words = found.any(axis=1)
        assert np.allclose(found[has_words], np.vstack(theirs.results)[has_words], atol=1e-4)

        fit = fastest(on_numpy.fit_from_texts, [texts.to_list()], [ALONE], runs=1)
        assert np.corrcoef(fit.results[0], peer.centre)[0, 1] > 0.999
        fitting = {"function": partial(vectors().weighted, texts)}
        yield race(f"`weighted`, {shape}", fitting, "`TfidfVectorizer`, one thread", fit.seconds)
        name, jobs = theirs.of("SciPy, given word ids"), row_wise(weighted.embed, texts)
        yield race(f"Weighted means of {shape}", jobs, name, theirs.seconds)
