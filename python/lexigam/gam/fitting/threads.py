"""The folds' fits run side by side, each with its linear algebra on one thread.

A BLAS's own threads spin while they wait, which costs many times the work when cores are shared,
and its sums depend on how many there are.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import polars as pl
from threadpoolctl import ThreadpoolController

from lexigam._progress import progress_bar

T = TypeVar("T")
R = TypeVar("R")

_controller = cache(ThreadpoolController)
_lock, _limit, _holders = threading.Lock(), ExitStack(), set[object]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted when the last of several fits ends."""
    holder = object()
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders.add(holder)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()


def in_parallel(run: Callable[[T], R], jobs: list[T], name: str, progress: bool | None) -> list[R]:
    """The results in order."""
    pool, results = ThreadPoolExecutor(pl.thread_pool_size(), "lexigam-fit"), []
    try:
        with progress_bar(name, " fits", len(jobs), show=progress) as advance:
            for result in pool.map(run, jobs):
                results.append(result)
                advance(1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results
