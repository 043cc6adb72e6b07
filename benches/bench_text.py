"""Tokenising and hashing."""

from collections.abc import Iterator
from functools import partial

import polars as pl

import lexigam as lx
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
        # The pattern also splits "don't" and "1.5".
        assert (
            0.95 < tokens.to_series().list.len().sum() / matches.to_series().list.len().sum() <= 1
        )
        yield Result(f"Tokenise {name}", ours, "Polars `extract_all`", theirs, target)


def hashing() -> Iterator[Result]:
    from sklearn.feature_extraction.text import HashingVectorizer

    frame, texts = corpus().to_frame("text"), corpus().to_list()
    ours, hashes = timed(lambda: frame.select(lx.ngram_hashes("text", n=2)))
    peer = HashingVectorizer(
        ngram_range=(1, 2), token_pattern=r"\w+", alternate_sign=False, norm=None
    )
    theirs, counts = timed(lambda: peer.transform(texts), runs=1)
    assert 0.95 < hashes.to_series().list.len().sum() / counts.sum() <= 1
    yield Result("Hash its 1- and 2-grams", ours, "`HashingVectorizer`", theirs, 20)

    for texts in (corpus().head(10), corpus()):
        jobs = {
            "function": partial(lx.ngram_hashes, texts, sparse=True),
            "transformer": partial(lx.HashingTransformer().transform, texts),
        }
        work, their_job = (
            f"Sparse counts, {len(texts):,} texts",
            partial(peer.transform, texts.to_list()),
        )
        yield race(work, jobs, "`HashingVectorizer`", their_job)
    assert 0.95 < jobs["transformer"]().nnz / counts.nnz < 1.05
