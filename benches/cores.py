"""Giving every core to a peer that takes one by itself."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits

from harness import quick_time, timed

CORES = pl.thread_pool_size()
WAYS = ALONE, THREADS, PROCESSES = "as it is", f"{CORES} threads", f"{CORES} processes"

_inherited: tuple[Callable[[Any], Any], Sequence[Any]]


class Timing(NamedTuple):
    seconds: float
    results: list[Any]
    way: str

    def of(self, peer: str) -> str:
        return peer if self.way == ALONE else f"{peer}, {self.way}"


def split(rows: Any) -> list[Any]:
    """A run of the rows for each core."""
    size = -(-(rows.shape[0] if hasattr(rows, "shape") else len(rows)) // CORES)
    return [rows[core * size : (core + 1) * size] for core in range(CORES)]


def _run_inherited(index: int) -> Any:
    job, parts = _inherited
    return job(parts[index])


@contextmanager
def shared_out(job: Callable[[Any], Any], parts: Sequence[Any], way: str) -> Iterator[Callable]:
    """A function that does every part. Workers are started beforehand, and inherit their input."""
    global _inherited
    if way == ALONE:
        yield lambda: list(map(job, parts))
        return
    with threadpool_limits(1):
        if way == THREADS:
            with ThreadPoolExecutor(CORES) as threads:
                yield lambda: list(threads.map(job, parts))
        else:
            _inherited = job, parts
            with multiprocessing.get_context("fork").Pool(CORES) as processes:
                yield lambda: processes.map(_run_inherited, range(len(parts)), chunksize=1)


def fastest(
    job: Callable[[Any], Any], parts: Sequence[Any], ways: Sequence[str] = WAYS, runs: int = 3
) -> Timing:
    """The best of these ways to do the parts. Joining their results is not timed."""
    timings = []
    for way in ways:
        with shared_out(job, parts, way) as run:
            seconds, results = timed(run, runs)
            if seconds < 0.01:
                seconds = quick_time(run, 0.3)
        # The memory of other processes is not seen.
        timings.append(Timing(float(seconds) if way == PROCESSES else seconds, results, way))
    return min(timings, key=lambda it: it.seconds)
