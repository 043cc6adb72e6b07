"""Fit whole tables beside three peers, large factors and misspelt texts, for docs/accuracy.md.

    uv run --with-requirements benches/requirements.txt benches/bench_tables.py [NAME ...]

A name is a section (tables, levels or spelling) or one table, such as coffee. `--peers stack` runs
only that peer beside ours, and a bare `--peers` none. A section is written into the manual only if
it was run whole.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from string import ascii_lowercase

import numpy as np
import polars as pl
from sklearn.metrics import r2_score, roc_auc_score

import lexigam as lx
import publish
from harness import drawn_texts, duration, markdown, timed
from peers import on_tfidf
from table_sets import TABLES, Predict, TableSet
from text_sets import SETS, TextSet

VECTORS = lx.WordVectors.from_pretrained()
PEERS = {"stack": "on_catboost", "linear": "on_linear", "skrub": "on_skrub"}
SECTIONS = ("tables", "levels", "spelling")


def fit_ours(data: TableSet, train: pl.DataFrame) -> Predict:
    """No column is named, but for a group."""
    model = lx.fit(train, "y", vectors=VECTORS, group=data.group, progress=False)
    return (lambda rows: model.predict_proba(rows)[:, 1]) if data.is_class else model.predict


def tables(names: list[str], peers: list[str], runs: int) -> Iterator[list[str]]:
    fits = {"lexigam": fit_ours}
    for peer in peers:
        title = peer if peer == "skrub" else peer.title()
        fits[title] = import_module(f"peers.{PEERS[peer]}").fit
    yield ["Data", "Rows", *fits]
    totals = np.zeros(len(fits))
    for data in map(TABLES.get, names):
        train, test = data.read("train"), data.read("test")
        row, score = [data.title, f"{len(train):,}"], roc_auc_score if data.is_class else r2_score
        for at, fit in enumerate(fits.values()):
            seconds, predict = timed(partial(fit, data, train), runs)
            row.append(f"{score(test['y'], predict(test)):.3f} ({duration(seconds)})")
            totals[at] += seconds
        yield row
    yield ["All", "", *map(duration, totals)]


def levels(runs: int) -> Iterator[list[str]]:
    """Made rows, whose outcome is a word's effect, a level's and noise. A fifth more are scored."""
    yield ["Rows", "Levels", "lexigam", "The true effects"]
    for rows, count in [(10_000, 30), (10_000, 1000), (400_000, 30), (400_000, 100_000)]:
        # With the folds' own seed, this permutation would put all of a level in one fold.
        random, texts = np.random.default_rng(1), drawn_texts(rows + rows // 5)
        codes = random.permutation(rows) % count
        codes = np.r_[codes, random.integers(count, size=len(texts) - rows)]
        truth = texts.str.contains(r"\bof\b").to_numpy() + random.normal(size=count)[codes]
        y = truth + random.normal(size=len(texts))
        frame = pl.DataFrame({"text": texts, "shop": "s" + pl.Series(codes).cast(str), "y": y})
        fit = partial(lx.fit, frame[:rows], "y", vectors=VECTORS, progress=False)
        seconds, model = timed(fit, runs if rows < 100_000 else 0)
        ours, best = model.score(frame[rows:], "y"), r2_score(y[rows:], truth[rows:])
        yield [f"{rows:,}", f"{count:,}", f"{ours:.3f} ({duration(seconds)})", f"{best:.3f}"]


def mistyped(texts: pl.Series, share: float) -> pl.Series:
    """With this share of the letters replaced by random ones."""
    random = np.random.default_rng(0)

    def typed(character: str) -> str:
        is_slip = character.isalpha() and random.random() < share
        return ascii_lowercase[random.integers(26)] if is_slip else character

    return pl.Series(["".join(map(typed, text)) for text in texts])


def spelling(has_peer: bool, runs: int) -> Iterator[list[str]]:
    yield ["Data", "lexigam", *["TF-IDF with characters"] * has_peer]
    for data, slips in [
        (TextSet("French tweets, sentiment", "tweets_fr", "multinomial"), 0),
        (TextSet("Arabic tweets, sentiment", "tweets_ar", "multinomial"), 0),
        (SETS["banking77"]._replace(title="Banking77, 5% of the test letters replaced"), 0.05),
    ]:
        train, test = data.read("train"), data.read("test")
        texts, row = mistyped(test.texts, slips).to_list(), [data.title]
        ours = lx.TextGAM(vectors=VECTORS, family=data.family, progress=False).fit
        for fit in [ours, *[on_tfidf.fit_with_spelling] * has_peer]:
            seconds, model = timed(partial(fit, train.texts.to_list(), train.y), runs)
            row.append(f"{model.score(texts, test.y):.3f} ({duration(seconds)})")
        yield row


def printed(rows: Iterator[list[str]]) -> Iterator[str]:
    for line in markdown(rows):
        print(line, flush=True)
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=SECTIONS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--runs", type=int, default=1, help="timed fits after the warm-up")
    given = parser.parse_args()
    if unknown := set(given.names) - {*SECTIONS, *TABLES}:
        parser.error(f"{min(unknown)} is none of {', '.join([*SECTIONS, *TABLES])}")
    warnings.simplefilter("ignore", lx.LexigamWarning)
    chosen = [it for it in TABLES if it in given.names or "tables" in given.names]
    has_peers = given.peers == list(PEERS)
    for name, is_wanted, is_whole, rows in [
        (
            "tables",
            chosen,
            has_peers and chosen == list(TABLES),
            tables(chosen, given.peers, given.runs),
        ),
        ("levels", "levels" in given.names, True, levels(given.runs)),
        ("spelling", "spelling" in given.names, has_peers, spelling(has_peers, given.runs)),
    ]:
        if is_wanted:
            lines = list(printed(rows))
            if is_whole:
                publish.replace_section("accuracy.md", name, lines)


if __name__ == "__main__":
    main()
