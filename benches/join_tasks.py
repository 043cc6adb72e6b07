"""The data that joins by text are scored and timed on."""

from collections.abc import Callable
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import polars as pl

from harness import DATA


class Task(NamedTuple):
    name: str
    left: pl.Series
    right: pl.Series
    k: int
    score: Callable[[np.ndarray], float]
    """Of the `k` rows of `right` found for each row of `left`, with -1 where there is none."""


def _read(name: str) -> pl.DataFrame:
    return pl.read_parquet(DATA / f"{name}.parquet")


def _hits(wanted: pl.Series, offered: pl.Series) -> Callable[[np.ndarray], float]:
    """The share of the rows that find one with their own key. The first rows may stand for all."""
    keys, others = wanted.to_numpy()[:, None], offered.to_numpy()
    return lambda found: float(((others[found] == keys[: len(found)]) & (found >= 0)).any(1).mean())


def mistyped(names: pl.Series) -> pl.Series:
    """Each with one character left out, added, replaced, or swapped with the next."""
    random = np.random.default_rng(0)
    places = (random.random(len(names)) * names.str.len_chars().to_numpy()).astype(int)
    letters = random.choice(list(ascii_lowercase), len(names))

    def slip(name: str, at: int, letter: str, kind: int) -> str:
        one, two = name[at : at + 1], name[at + 1 : at + 2]
        return name[:at] + (two, letter + one + two, letter + two, two + one)[kind] + name[at + 2 :]

    kinds = random.integers(0, 4, len(names))
    return pl.Series(names.name, map(slip, names, places.tolist(), letters.tolist(), kinds))


def products() -> Task:
    abt, buy = _read("abt_buy/abt"), _read("abt_buy/buy")
    score = _hits(abt["product"], buy["product"])
    return Task("abt_buy product names, right at rank 1", abt["name"], buy["name"], 1, score)


def artists(shortest: int) -> Task:
    names = _read("lastfm/artists")["name"]
    wanted = names.filter(names.str.len_chars() >= shortest)
    which = f"of {shortest} or more characters" if shortest else "of any length"
    title = f"lastfm artists {which}, with one typing error, right at rank 1"
    return Task(title, mistyped(wanted), names, 1, _hits(wanted, names))


def titles() -> Task:
    rows, titles, descriptions = (
        _read("ag_news/test")
        .gather_every(5)
        .with_row_index()
        .select("index", "title", "description")
    )
    title = "ag_news, every fifth row: titles to descriptions, hit@10"
    return Task(title, titles, descriptions, 10, _hits(rows, rows))


def abstracts() -> Task:
    documents, queries = _read("cranfield/documents"), _read("cranfield/queries")
    ids, gains = documents["id"].to_numpy(), 1 / np.log2(np.arange(2, 12))

    def ndcg(found: np.ndarray) -> float:
        pairs = zip(found, queries["relevant"].to_list(), strict=True)
        hits = [(np.isin(ids[rows], wanted) & (rows >= 0), len(wanted)) for rows, wanted in pairs]
        return float(np.mean([gains @ is_hit / gains[:count].sum() for is_hit, count in hits]))

    title = "cranfield, queries to abstracts, nDCG@10"
    return Task(title, queries["text"], documents["text"].fill_null(""), 10, ndcg)


def scored() -> list[Task]:
    return [products(), artists(6), artists(0), titles(), abstracts()]


@cache
def names(count: int) -> pl.Series:
    """Distinct names of two to four words, drawn at their frequencies from the lastfm artists."""
    words = _read("lastfm/artists")["name"].str.extract_all(r"\S+").explode(empty_as_null=False)
    random, drawn = np.random.default_rng(0), count + count // 10
    rows = words.gather(random.integers(0, len(words), 4 * drawn)).reshape((-1, 4)).arr.to_list()
    lengths = pl.lit(pl.Series(random.integers(2, 5, drawn)))
    made = pl.select(pl.lit(rows).list.head(lengths).list.join(" ")).to_series()
    return made.unique(maintain_order=True).head(count)


def copies_with_errors(count: int, k: int) -> Task:
    right = names(count)
    wanted = right.shuffle(0)
    title = f"{count:,} names against {count:,}, `k={k}`"
    return Task(title, mistyped(wanted), right, k, _hits(wanted, right))
