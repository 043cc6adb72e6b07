"""One job through each of its interfaces, beside a peer."""

from collections.abc import Callable
from typing import Any

import polars as pl

from harness import Result, duration, quick_time

Jobs = dict[str, Callable[[], Any]]


def row_wise(function: Callable[[Any], Any], column: pl.Series) -> Jobs:
    frame, expression = column.to_frame("it"), function("it")
    return {
        "function": lambda: function(column),
        "expression": lambda: frame.select(expression),
        "streaming": lambda: frame.lazy().select(expression).collect(engine="streaming"),
    }


def race(work: str, jobs: Jobs, peer: str, their_job: Callable[[], Any]) -> Result:
    """Our time is that of the slowest interface."""
    times = {name: quick_time(job, 0.5) for name, job in jobs.items()}
    note = ", ".join(f"{name} {duration(it)}" for name, it in times.items())
    return Result(work, max(times.values()), peer, quick_time(their_job, 0.5), 2, note)
