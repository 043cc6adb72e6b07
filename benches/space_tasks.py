"""The data sets that StarSpace models are scored on, each split into training and test rows.

With `tuning`, the test rows are left alone and the training rows are split instead. The defaults
were chosen on those splits.
"""

import re
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from harness import DATA

Split = tuple[pl.DataFrame, pl.DataFrame]


def _read(name: str) -> pl.DataFrame:
    return pl.read_parquet(DATA / f"{name}.parquet")


def _every_fifth(rows: pl.DataFrame, by: str | None = None, first: int = 0) -> Split:
    number = pl.int_range(pl.len()) if by is None else pl.col(by).rank("dense")
    return rows.filter(number % 5 != first), rows.filter(number % 5 == first)


def _chosen(split: Split, tuning: bool, by: str | None = None) -> Split:
    return _every_fifth(split[0], by) if tuning else split


def _newsgroups() -> Split:
    return _read("newsgroups20/train"), _read("newsgroups20/test")


CLASSIFICATION = {
    "lgpif": ("validation", pl.col("description"), "peril"),
    "dekamer": (None, pl.col("question"), "question_theme_main"),
    "banking77": ("test", pl.col("text"), "label"),
    "cooking": ("validation", pl.col("text"), "labels"),
    "newsgroups20": (
        "test",
        pl.concat_str("subject", "text", separator=" ", ignore_nulls=True),
        "label",
    ),
    "sst2": ("test", pl.col("text"), pl.col("y").cast(pl.String)),
    "reuters21578": (
        "test",
        pl.concat_str("title", "text", separator=" ", ignore_nulls=True),
        "labels",
    ),
}


def classification(name: str, tuning: bool = False) -> Split:
    """`text` and `labels`."""
    test, text, labels = CLASSIFICATION[name]
    if test is None:
        split = _every_fifth(_read(f"{name}/{name}").drop_nulls(labels))
    else:
        split = _read(f"{name}/train"), _read(f"{name}/{test}")
    train, test = (rows.select(text=text, labels=labels) for rows in _chosen(split, tuning))
    return train, test


def mistyped(rows: pl.DataFrame, share: float = 0.05) -> pl.DataFrame:
    """With this share of the letters of `text` left out, doubled or replaced by any letter."""
    random = np.random.default_rng(0)

    def slip(letter: re.Match[str]) -> str:
        if random.random() >= share:
            return letter[0]
        return random.choice(["", letter[0] * 2, random.choice(list(ascii_lowercase))])

    return rows.with_columns(text=pl.Series([re.sub("[A-Za-z]", slip, it) for it in rows["text"]]))


def sentence_similarity(vectors: Any, tuning: bool = False) -> dict[str, float]:
    """Spearman's correlation with people's ratings on the STS benchmark."""
    pairs = _read("stsb/validation" if tuning else "stsb/test")
    tables, scores = {"plain": vectors}, {}
    for name, rows in {"the compared": pairs, "the training": _read("stsb/train")}.items():
        texts = pl.concat([rows["sentence1"], rows["sentence2"]])
        tables[f"weighted by {name} sentences"] = vectors.weighted(texts)
    for name, table in tables.items():
        a, b = (table.embed(pairs[it]).to_numpy() for it in ("sentence1", "sentence2"))
        cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        scores[name] = float(spearmanr(cosines, pairs["score"]).statistic)
    return scores


def graph(tuning: bool = False) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """FB15k-237: training triples, test triples, and all that are true."""
    train, validation, test = (_read(f"fb15k237/{it}") for it in ("train", "validation", "test"))
    if tuning:
        return train, validation, train
    return train, test, pl.concat([train, validation, test])


def listening(tuning: bool = False) -> Split:
    """Last.fm, with one artist of each user held out at random."""
    rows = _read("lastfm/user_artists").select(user="user_id", item="artist_id")
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    place, count = pl.int_range(pl.len()).over("user"), pl.len().over("user")
    train = rows.filter((place > tuning) | (count < 3))
    return train, rows.filter(place == int(tuning), count >= 3)


def titles(tuning: bool = False) -> Split:
    """AG News: `query` is a title, and `document` its description."""
    rows = _read("ag_news/test").select(query="title", document="description")
    return _chosen(_every_fifth(rows), tuning)


def threads(tuning: bool = False) -> Split:
    """20 Newsgroups: the posts of each subject line, without what they quote."""
    subject = pl.col("subject").str.to_lowercase().str.replace(r"^(re:\s*)+", "")
    split = (_unquoted(rows).select(user=subject, text="text") for rows in _newsgroups())
    train, test = (rows.drop_nulls().filter(pl.len().over("user") > 1) for rows in split)
    return _chosen((train, test), tuning, "user")


def sentences(tuning: bool = False) -> Split:
    """20 Newsgroups: up to ten sentences of each post, of eight words or more."""
    found = pl.col("text").str.replace_all(r"\s+", " ").str.extract_all(r"[^.?!]+[.?!]")
    long = found.list.filter(pl.element().str.count_matches(r"[A-Za-z]+") >= 8)
    train, test = (
        _unquoted(rows)
        .select(group=pl.int_range(pl.len()), sentence=long.list.slice(1, 10))
        .filter(pl.col("sentence").list.len() > 1)
        .explode("sentence", empty_as_null=False)
        for rows in _newsgroups()
    )
    return _chosen((train, test), tuning, "group")


def _unquoted(rows: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text").str.replace_all(r"(?m)^\s*[>|:].*$|^.*writes:\s*$", "")
    return rows.with_columns(text).filter(pl.col("text").str.contains(r"[A-Za-z]"))


def word_similarity(vectors: Any, name: str) -> float:
    """Spearman's correlation of cosines with people's ratings, over the pairs that have vectors."""
    cosines, ratings = [], []
    for first, second, rating in _read(f"word_similarity/{name}").iter_rows():
        if first.lower() in vectors and second.lower() in vectors:
            a, b = vectors[first.lower()], vectors[second.lower()]
            cosines.append(a @ b / np.sqrt((a @ a) * (b @ b)))
            ratings.append(rating)
    return float(spearmanr(cosines, ratings).statistic)
