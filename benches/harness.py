"""Timing beside a peer, and the inputs that the benchmarks share."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import ascii_letters
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx

DATA = Path(os.environ.get("LEXIGAM_SHARED", Path(__file__).parents[2] / "shared")) / "data"
VECTOR_FILE = DATA / "vectors" / "en_core_web_lg.300d.subset.txt.gz"
# Or each process that is timed would compile every module again, as no user's does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Seconds(float):
    """A time, with the most memory that the job added to its process."""

    megabytes: float


@dataclass
class Result:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None
    note: str = ""
    our_megabytes: float | None = None
    their_megabytes: float | None = None

    def __post_init__(self) -> None:
        self.our_megabytes = getattr(self.ours, "megabytes", self.our_megabytes)
        self.their_megabytes = getattr(self.theirs, "megabytes", self.their_megabytes)

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def is_missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def duration(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


def markdown(rows: Iterable[list[str]]) -> Iterator[str]:
    """The lines of a table whose first row is its header."""
    for index, cells in enumerate(rows):
        yield "| " + " | ".join(cells) + " |"
        if index == 0:
            yield "| --- " * len(cells) + "|"


def quick_time(job: Callable[[], Any], budget: float = 0.1) -> float:
    """The median of the runs that fit in so many seconds, after a warm-up."""
    job()
    times, end = [], time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed(job: Callable[[], Any], runs: int = 5) -> tuple[Seconds, Any]:
    """The median time after a warm-up, which is where memory is measured, and the last result.

    With no `runs` it is the warm-up's own, for a job of many seconds that keeps nothing warm.
    """
    # Lets the other side's threads stop spinning.
    time.sleep(0.3)
    before, times = forget_peak(), []
    for run in range(runs + 1):
        result = None
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        if run == 0:
            megabytes = max(peak_megabytes() - before, 0)
    seconds = Seconds(statistics.median(times[1:] or times))
    seconds.megabytes = megabytes
    return seconds, result


def peak_megabytes() -> float:
    """This process's highest resident memory."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def forget_peak() -> float:
    """Hand free memory back, and let the peak start again from what is resident now."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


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
    pool, generator = (
        short_texts().str.split(" ").explode(empty_as_null=True),
        np.random.default_rng(0),
    )
    return pl.concat(
        pool.gather(generator.integers(0, len(pool), words * min(50_000, count - done)))
        .reshape((-1, words))
        .arr.join(" ")
        for done in range(0, count, 50_000)
    ).rechunk()


def in_cyrillic(texts: pl.Series) -> pl.Series:
    cyrillic = [chr(first + index) for first in (0x430, 0x410) for index in range(26)]
    return texts.str.replace_many(list(ascii_letters), cyrillic)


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
