"""Timing beside a peer, and the inputs that the benchmarks share."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx

DATA = Path(os.environ.get("LEXIGAM_SHARED", Path(__file__).parents[2] / "shared")) / "data"
VECTOR_FILE = DATA / "vectors" / "en_core_web_lg.300d.subset.txt.gz"


@dataclass
class Result:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None
    note: str = ""

    def row(self) -> str:
        ratio = self.theirs / self.ours
        verdict = (
            "" if self.target is None else f"{self.target:g}x" + " (missed)" * (ratio < self.target)
        )
        cells = [
            self.work,
            duration(self.ours),
            self.peer,
            duration(self.theirs),
            f"{ratio:.1f}x",
            verdict,
            self.note,
        ]
        return "| " + " | ".join(cells) + " |"


HEADER = "| Work | lexigam | Peer | Peer's time | Ratio | Target | Note |\n" + "| --- " * 7 + "|"


def duration(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def markdown(rows: Iterable[list[str]]) -> Iterator[str]:
    """The lines of a table whose first row is its header."""
    for index, cells in enumerate(rows):
        yield "| " + " | ".join(cells) + " |"
        if index == 0:
            yield "| --- " * len(cells) + "|"


def quick_time(job: Callable[[], Any]) -> float:
    """The median of the runs that fit in a tenth of a second, after a warm-up."""
    job()
    times: list[float] = []
    while sum(times) < 0.1:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed(job: Callable[[], Any], runs: int = 5) -> tuple[float, Any]:
    """The median time after a warm-up, and the last result."""
    # Lets the other side's threads stop spinning.
    time.sleep(0.3)
    times, result = [], job()
    for _ in range(runs):
        result = None
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def peak_megabytes() -> float:
    """This process's highest resident memory."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@cache
def corpus() -> pl.Series:
    """47 MB: every text of 20 Newsgroups and Reuters-21578."""
    files = [
        *sorted(DATA.glob("newsgroups20/*.parquet")),
        *sorted(DATA.glob("reuters21578/*.parquet")),
    ]
    return pl.concat([pl.read_parquet(file)["text"] for file in files]).fill_null("").rechunk()


@cache
def short_texts(count: int = 200_000, words: int = 12) -> pl.Series:
    """Consecutive runs of the corpus's words."""
    tokens = corpus().str.extract_all(r"[A-Za-z]+").explode().drop_nulls().head(count * words)
    return tokens.reshape((count, words)).arr.join(" ")


@cache
def drawn_texts(count: int, words: int = 12) -> pl.Series:
    """Distinct texts of words drawn at the corpus's frequencies."""
    pool, generator = short_texts().str.split(" ").explode(empty_as_null=True), np.random.default_rng(0)
    return pl.concat(
        pool.gather(generator.integers(0, len(pool), words * min(50_000, count - done)))
        .reshape((-1, words))
        .arr.join(" ")
        for done in range(0, count, 50_000)
    ).rechunk()


@cache
def vectors() -> lx.WordVectors:
    return lx.WordVectors.load(VECTOR_FILE)


@cache
def claims() -> tuple[pl.Series, np.ndarray]:
    frame = pl.read_parquet(DATA / "lgpif" / "train.parquet")
    return frame["description"], np.log(frame["loss"].to_numpy())


def common_words(texts: pl.Series, min_texts: int = 1) -> list[str]:
    """The words with a vector that enough texts hold, commonest first."""
    counts = lx.tokenize(texts).list.unique().explode().drop_nulls().alias("word").value_counts()
    counts = counts.filter(pl.col("count") >= min_texts).sort("count", "word", descending=True)
    return [word for word in counts["word"] if word in vectors()]
