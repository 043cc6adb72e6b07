"""Score and time joins by text beside their peers, and write the tables of docs/joining.md.

uv run --with-requirements benches/requirements.txt benches/bench_join.py

In the table of accuracy, "Embeddings" is a join on the default table's weighted embeddings.
"TF-IDF" is scikit-learn's, of 3-grams within words, searched by sparse_dot_topn. polars-sim has the
better of its scores with and without `apply_word_normalization`. BM25 is bm25s, with English stems.

For speed, the right side holds distinct names of two to four words from the lastfm artists. Times
start from strings. lexigam's is that of its slowest interface, or at a million rows `neighbours`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import join_tasks as tasks
import lexigam as lx
import publish
from harness import Result, duration, markdown, quick_time, timed
from interfaces import Jobs, row_wise
from join_tasks import Task
from peers import on_matchers as peers

FEW, MANY, MOST = 1000, 100_000, 1_000_000
SLICE = 5000
"""The rows of the left side on which a peer is timed against the most rows."""
POLARS_SIM = {"polars-sim": False, "polars-sim, normalising": True}


@dataclass
class Timing(Result):
    shares: tuple[float, float] = (0.0, 0.0)
    """The share of rows that find their match: for lexigam, and for the peer."""


def as_rows(found: pl.Series, k: int) -> np.ndarray:
    queries = np.repeat(np.arange(len(found)), found.list.len())
    matches = found.explode(empty_as_null=False).struct["index"].to_numpy()
    return peers.as_rows(queries, matches, len(found), k)


def accuracy() -> Iterator[list[str]]:
    yield ["Task", "By text", "With `vectors=`", "Embeddings", "TF-IDF", "polars-sim", "BM25"]
    vectors = lx.WordVectors.from_pretrained()
    for name, left, right, k, score in tasks.scored():
        embed = vectors.weighted(right).embed
        joins = (peers.join_sim(left, right, k, it) for it in POLARS_SIM.values())
        scores = [
            score(as_rows(lx.neighbours(left, right, k), k)),
            score(as_rows(lx.neighbours(left, right, k, vectors=vectors), k)),
            score(as_rows(lx.neighbours(embed(left), embed(right), k), k)),
            score(peers.tfidf(left, right, k)),
            max(score(peers.joined_rows(it, len(left), k)) for it in joins),
            score(peers.bm25(left, right, k)),
        ]
        yield [name, *(f"{it:.3f}" for it in scores)]


def _interfaces(task: Task) -> Jobs:
    left, right = task.left.to_frame("text"), task.right.to_frame("text")
    join = partial(lx.similarity_join, right=right, on="text", k=task.k)
    search = partial(lx.neighbours, among=task.right, k=task.k)
    # The expression is made inside the job, since that is when the index is built.
    return {
        "function": lambda: search(task.left),
        "expression": lambda: left.select(search("text")),
        "join": lambda: join(left),
        "lazy join": lambda: join(left.lazy()).collect(engine="streaming"),
    }


def _time(job: Callable[[], Any], rows: int) -> tuple[float, Any]:
    """With the result. A job on many rows is timed once."""
    return (quick_time(job, 0.5), job()) if rows <= FEW else timed(job, 0)


def _slowest(jobs: Jobs, rows: int) -> tuple[float, str]:
    times = {name: _time(job, rows)[0] for name, job in jobs.items()}
    return max(times.values()), ", ".join(f"{name} {duration(it)}" for name, it in times.items())


def _peers(task: Task) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each with its time for the whole task, and its matches for the rows that it was given."""
    _, left, right, k, _ = task
    asked = left.head(SLICE) if len(left) == MOST else left
    scale = len(left) / len(asked)
    if len(left) <= FEW:
        yield "sparse_dot_topn", *_time(partial(peers.tfidf, left, right, k), len(left))
    else:
        tfidf = peers.ParallelTfidf(right)
        seconds, found = tfidf.search(asked, k, None)
        yield "sparse_dot_topn", tfidf.seconds + scale * seconds, found
    for name, normalizes in POLARS_SIM.items():
        join = partial(peers.join_sim, right=right, k=k, normalizes=normalizes)
        seconds, joined = _time(partial(join, asked), len(left))
        fixed = timed(partial(join, asked.head(2)), 0)[0] if scale > 1 else 0
        yield name, fixed + scale * (seconds - fixed), peers.joined_rows(joined, len(asked), k)


def join(task: Task) -> Iterator[Timing]:
    jobs, rows = _interfaces(task), len(task.left)
    ours, found = _time(jobs["function"], rows)
    ours, note = (ours, "") if rows == MOST else _slowest(jobs, rows)
    work, found = task.name, as_rows(found, task.k)
    for peer, theirs, matches in _peers(task):
        shares = task.score(found[: len(matches)]), task.score(matches)
        target = 4 if peer == "sparse_dot_topn" else None
        yield Timing(work, ours, peer, float(theirs), target, note, shares=shares)


def duplicates() -> Iterator[Timing]:
    names = tasks.names(MANY)
    search = partial(lx.neighbours, k=10, threshold=0.8)
    ours, note = _slowest(row_wise(search, names), MANY)
    tfidf = peers.ParallelTfidf(names)
    # One more, as each row finds itself.
    seconds, theirs = tfidf.search(None, 11, 0.8)
    shares = (search(names).list.len() > 0).mean(), (theirs[:, 1] >= 0).mean()
    assert abs(shares[0] - shares[1]) < 0.02
    work = f"Near-duplicates among {MANY:,} names, `threshold=0.8`"
    yield Timing(work, ours, "sparse_dot_topn", tfidf.seconds + seconds, 4, note, shares=shares)


def speed() -> Iterator[Timing]:
    for count, k in [(FEW, 1), (MANY, 1), (MANY, 10), (MOST, 1)]:
        yield from join(tasks.copies_with_errors(count, k))
    yield from duplicates()


def speed_table(timings: list[Timing]) -> Iterator[str]:
    """A row for each work, and a column for each program."""
    rows: dict[str, dict[str, str]] = {}
    for it in timings:
        memory = f", {it.our_megabytes:,.0f} MB" if (it.our_megabytes or 0) >= 1 else ""
        ours = f"{duration(it.ours)}{memory} ({it.shares[0]:.3f})"
        row = rows.setdefault(it.work, {"Work": it.work, "lexigam": ours})
        row[it.peer] = f"{duration(it.theirs)} ({it.shares[1]:.3f})"
    header = ["Work", "lexigam", "sparse_dot_topn", *POLARS_SIM]
    yield from markdown([header, *([row.get(it, "") for it in header] for row in rows.values())])


if __name__ == "__main__":
    scores, times = list(markdown(accuracy())), list(speed())
    publish.replace_section("joining.md", "accuracy", scores)
    publish.replace_section("joining.md", "speed", [*speed_table(times), "", publish.hardware()])
    print(*scores, "", *publish.table(times), sep="\n")
    for result in times:
        if result.is_missed:
            print(f"BELOW {result.target:g}x: {result.work}")
