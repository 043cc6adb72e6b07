"""Score StarSpace's defaults, and print the accuracy tables of docs/training.md.

uv run benches/accuracy_space.py [--tuning] [NAME ...]
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

import lexigam as lx
import space_tasks as tasks
from harness import corpus

SEEDS = (0, 1, 2)
TUNING = "--tuning" in sys.argv


def classification() -> Iterator[list[str]]:
    measures = ["hit@1", "calibration_error", "log_loss", "micro_f1", "macro_f1"]
    yield ["data", *measures, "hit@1 mistyped"]
    for name in tasks.CLASSIFICATION:
        train, test = tasks.classification(name, TUNING)
        spaces, typos = [lx.train_tagspace(train, seed=it) for it in SEEDS], tasks.mistyped(test)
        scores = pl.DataFrame(it.evaluate(test) for it in spaces).select(measures)
        scores = scores.with_columns(typos=pl.Series(it.evaluate(typos)["hit@1"] for it in spaces))
        yield [name, *(f"{it.mean():.3f} ({it.min():.3f} to {it.max():.3f})" for it in scores)]


def sentence_similarity() -> Iterator[list[str]]:
    for name, score in tasks.sentence_similarity(lx.WordVectors.from_pretrained(), TUNING).items():
        yield [f"stsb, {name}", "Spearman", f"{score:.3f}"]


def words() -> Iterator[list[str]]:
    vectors = lx.train_wordspace(corpus().to_frame()).word_vectors()
    for name in ("simlex999",) if TUNING else ("wordsim353", "men3000"):
        score = tasks.word_similarity(vectors, name)
        yield [name, "Spearman", f"{score:.3f}"]


def graph() -> Iterator[list[str]]:
    train, test, known = tasks.graph(TUNING)
    scores = lx.train_graphspace(train).evaluate(test, known=known)
    yield ["fb15k237", "filtered hit@10", f"{scores['hit@10']:.3f}", f"MRR {scores['mrr']:.3f}"]


def listening() -> Iterator[list[str]]:
    train, test = tasks.listening(TUNING)
    scores = lx.train_pagespace(train).evaluate(test, known=train)
    yield ["lastfm", "hit@10", f"{scores['hit@10']:.3f}", f"MRR {scores['mrr']:.3f}"]


def _cases(task: str, test: pl.DataFrame) -> list[tuple[str, str]]:
    """The queries and answers that `evaluate` makes of the rows."""
    if task == "pair":
        return test.rows()
    key, text = test.columns
    split = {
        "doc": lambda texts: ("\n".join(texts[:-1]), texts[-1]),
        "article": lambda texts: (texts[0], "\n".join(texts[1:])),
        "sentence": lambda texts: (texts[0], texts[1]),
    }[task]
    return [split(texts) for texts in test.group_by(key).agg(text)[text].to_list()]


def _tfidf(train: pl.DataFrame, cases: list[tuple[str, str]]) -> tuple[float, float]:
    texts = pl.concat(train.select(pl.col(pl.String)).get_columns()[-2:])
    tfidf = TfidfVectorizer(sublinear_tf=True).fit(texts)
    documents = {text: place for place, text in enumerate(dict.fromkeys(it[1] for it in cases))}
    scores = (tfidf.transform(it[0] for it in cases) @ tfidf.transform(documents).T).toarray()
    order = np.argsort(-scores, axis=1, kind="stable")
    ranks = 1 + np.argmax(order == np.array([[documents[it[1]]] for it in cases]), axis=1)
    return float(np.mean(ranks <= 10)), float(np.mean(1 / ranks))


def retrieval() -> Iterator[list[str]]:
    sources = {"pair": tasks.titles, "doc": tasks.threads}
    for task in ("pair", "doc", "article", "sentence"):
        train, test = sources.get(task, tasks.sentences)(TUNING)
        cells = []
        for options in ({}, {"learning_rate": 0, "epochs": 1}):
            space = getattr(lx, f"train_{task}space")(train, *train.columns, **options)
            scores = space.evaluate(test)
            cells.append(f"{scores['hit@10']:.3f} / {scores['mrr']:.3f}")
        hits, mrr = _tfidf(train, _cases(task, test))
        yield [
            f"{task}, {scores['queries']:,} queries",
            "hit@10 / MRR",
            cells[0],
            f"untrained {cells[1]}; TF-IDF {hits:.3f} / {mrr:.3f}",
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", lx.LexigamWarning)
    all_jobs = (classification, sentence_similarity, words, graph, listening, retrieval)
    jobs = {job.__name__: job for job in all_jobs}
    for name in [it for it in sys.argv[1:] if it != "--tuning"] or jobs:
        for row in jobs[name]():
            print("| " + " | ".join(row) + " |", flush=True)
