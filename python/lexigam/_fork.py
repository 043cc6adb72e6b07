"""Failing with advice, where Polars would wait for threads that a fork left behind."""

import os
import sys
from functools import cache
from threading import Thread

import polars as pl

from lexigam.errors import LexigamError

_IMPORTED_IN = os.getpid()
_PATIENCE = 2.0
"""The seconds to wait for a trial query, which should take a millisecond."""


def require_polars_threads() -> None:
    """Raise in a forked child in which Polars' queries would hang.

    Polars does not tell whether its threads are alive, so the child tries a small query.
    """
    if _is_forked() and _trial(os.getpid()).is_alive():
        raise LexigamError(
            "this call would hang, as the process was forked after Polars started its threads; "
            'start workers with multiprocessing.get_context("spawn"), or fork them before using '
            "Polars or loading a model"
        )


def _is_forked() -> bool:
    # A worker may be the first to import this package, after its parent has used Polars.
    workers = sys.modules.get("multiprocessing")
    if workers and workers.parent_process() and workers.get_start_method(True) != "spawn":
        return True
    return os.getpid() != _IMPORTED_IN


@cache
def _trial(process: int) -> Thread:
    """Start the trial query, once in each process.

    If it was merely slow, later calls find that its thread has ended.
    """
    query = pl.LazyFrame({"key": [1, 2]}).group_by("key").len()
    thread = Thread(target=query.collect, name=f"lexigam-trial-{process}", daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return thread
