"""Tokenising and hashing."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

import lexigam as lx
from cores import ALONE, PROCESSES, fastest, split
from harness import DATA, Result, corpus, in_cyrillic, timed
from interfaces import race


def tokenize() -> Iterator[Result]:
    dutch = pl.read_parquet(DATA / "dekamer" / "dekamer.parquet")["question"]
    cases = [
        ("the corpus, 47 MB", corpus(), 2),
        ("Dutch questions, with accents", pl.concat([dutch] * 5).rechunk(), None),
        ("the corpus in Cyrillic letters", in_cyrillic(corpus().head(10_000)), None),
    ]
    for name, texts, target in cases:
        frame = texts.to_frame("text")
        ours, tokens = timed(lambda frame=frame: frame.select(lx.tokenize("text")))
        peer = pl.col("text").str.to_lowercase().str.extract_all(r"\w+")
        theirs, matches = timed(lambda frame=frame, peer=peer: frame.select(peer))
        # The pattern also splits "don't" and "1.5", and knows no HTML references.
        found, expected = tokens.to_series().list, matches.to_series()
        common, either = found.set_intersection(expected), found.set_union(expected)
        assert common.list.len().sum() > 0.85 * either.list.len().sum()
        yield Result(f"Tokenise {name}", ours, "Polars `extract_all`", theirs, target)


def _assert_alike(ours: sparse.csr_array, theirs: sparse.csr_array) -> None:
    """The two hash differently, so it is the cosines between texts that must agree."""
    from sklearn.metrics.pairwise import cosine_similarity

    found, expected = (cosine_similarity(it[:500]).ravel() for it in (ours, theirs))
    assert np.abs(found - expected).mean() < 0.05 * expected.mean()


def hashing() -> Iterator[Result]:
    from sklearn.feature_extraction.text import HashingVectorizer

    name, frame = "`HashingVectorizer`", corpus().to_frame("text")
    peer = HashingVectorizer(
        ngram_range=(1, 2), token_pattern=r"\w+", alternate_sign=False, norm=None
    )
    few = fastest(peer.transform, [corpus().head(10).to_list()], [ALONE])
    every = fastest(peer.transform, split(corpus().to_list()), [PROCESSES], runs=1)

    ours, hashes = timed(lambda: frame.select(lx.ngram_hashes("text", n=2)).to_series())
    columns, ends = hashes.explode(empty_as_null=False), hashes.list.len().cum_sum()
    counts = sparse.csr_array((np.ones(len(columns)), columns.to_numpy(writable=True), [0, *ends]))
    counts.sum_duplicates()
    _assert_alike(counts, every.results[0])
    yield Result("Hash its 1- and 2-grams", ours, every.of(name), every.seconds, 20)

    for texts, theirs in ((corpus().head(10), few), (corpus(), every)):
        jobs = {
            "function": partial(lx.ngram_hashes, texts, sparse=True),
            "transformer": partial(lx.HashingTransformer().transform, texts),
        }
        _assert_alike(jobs["function"](), theirs.results[0])
        yield race(f"Sparse counts, {len(texts):,} texts", jobs, theirs.of(name), theirs.seconds)
