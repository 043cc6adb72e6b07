"""Running batches in parallel, one thread each, as threads that share a batch wait at each step."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(run: Callable[[T], R], jobs: Sequence[T], threads: int) -> Iterator[R]:
    """Run the jobs on threads, and yield their results in order. Few are held at a time."""
    workers = min(threads, len(jobs))
    if workers <= 1:
        yield from map(run, jobs)
        return
    pool = ThreadPoolExecutor(workers, "lexigam-encode", _limit_thread, (threads // workers,))
    waiting = deque[Future[R]]()
    try:
        for job in jobs:
            waiting.append(pool.submit(run, job))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _limit_thread(threads: int) -> None:
    """Limit this thread's OpenMP threads. `torch.set_num_threads` would limit the whole process."""
    # torch sets the limit when a thread first uses it, which must not come after ours.
    torch.get_num_threads()
    _openmp().limit(limits=threads)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
