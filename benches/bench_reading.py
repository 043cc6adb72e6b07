"""The default `TextGAM` at work, and its scorecard, beside linear models of word counts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import r2_score

import lexigam as lx
from cores import PROCESSES, fastest, split
from harness import Result, timed
from interfaces import race, row_wise
from peers import on_tfidf
from text_sets import SETS, Rows


def _fit(train: Rows, vectors: lx.WordVectors) -> lx.TextGAM:
    return lx.TextGAM(vectors=vectors).fit(*train)


def _compared(y: np.ndarray, ours: np.ndarray, theirs: np.ndarray, slack: float = 0) -> str:
    scores = r2_score(y, ours), r2_score(y, theirs)
    assert scores[0] >= scores[1] - slack
    return "held-out R² {:.3f} against {:.3f}".format(*scores)


def lexicon() -> Iterator[Result]:
    train, test = map(SETS["clothing"].read, ("train", "test"))
    ours, model = timed(partial(_fit, train, lx.WordVectors.from_pretrained()), runs=3)
    fit = partial(on_tfidf.fit, train.texts.to_list(), train.y, is_class=False, has_spaces=True)
    theirs, peer = timed(fit, runs=1)
    note = _compared(test.y, model.predict(test.texts), peer.predict(test.texts.to_list()))
    work = f"`TextGAM.fit`, {len(train.y):,} clothing reviews"
    yield Result(work, ours, "TF-IDF and ridge, 5 folds", theirs, 1, note)

    texts, y = pl.concat([test.texts] * 5), np.tile(test.y, 5)
    predicted = fastest(peer.predict, split(texts.to_list()), [PROCESSES], runs=1)
    _compared(y, model.predict(texts), np.concatenate(predicted.results))
    jobs, work = row_wise(model.predict, texts), f"`predict`, {len(y):,} reviews"
    yield race(work, jobs, predicted.of("TF-IDF and ridge"), predicted.seconds)

    ours, lines = timed(partial(model.explain, texts, by="word"), runs=1)
    totals = lines.group_by("row").agg(pl.sum("contribution")).sort("row")["contribution"]
    assert np.allclose(totals, model.predict(texts), atol=1e-3)
    shares = fastest(partial(on_tfidf.explain, peer), split(texts.to_list()), [PROCESSES], runs=1)
    work, name = f'`explain(by="word")`, {len(y):,} reviews', "TF-IDF times its coefficients"
    yield Result(work, ours, shares.of(name), shares.seconds, 1, f"{len(lines):,} contributions")


def scorecard() -> Iterator[Result]:
    train, test = map(SETS["lgpif"].read, ("train", "validation"))
    vectors = lx.WordVectors.from_pretrained()
    ours, card = timed(lambda: _fit(train, vectors).scorecard(*train), runs=3)
    theirs, peer = timed(partial(on_tfidf.short_lasso, train.texts.to_list(), train.y, 50), runs=3)
    note = _compared(test.y, card.predict(test.texts), peer.predict(test.texts.to_list()), 0.03)
    work = "A scorecard of 50 entries on the claims, with its GAM"
    yield Result(work, ours, "A lasso on words and pairs, 5 folds", theirs, 1, note)

    texts, y = pl.concat([test.texts] * 200), np.tile(test.y, 200)
    predicted = fastest(peer.predict, split(texts.to_list()), [PROCESSES], runs=1)
    _compared(y, card.predict(texts), np.concatenate(predicted.results), 0.03)
    jobs, work = row_wise(card.predict, texts), f"Its `predict`, {len(y):,} claims"
    yield race(work, jobs, predicted.of("That lasso"), predicted.seconds)
