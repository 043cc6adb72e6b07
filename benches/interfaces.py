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


def race(work: str, jobs: Jobs, peer: str, theirs: float, note: str = "") -> Result:
    """Our time is that of the slowest interface. The note has the fastest, if it is far faster."""
    times = {name: quick_time(job, 0.3) for name, job in jobs.items()}
    (best, least), most = min(times.items(), key=lambda it: it[1]), max(times.values())
    notes = [f"{best} {duration(least)}"] * (most > 1.5 * least)
    return Result(work, most, peer, theirs, 2, "; ".join(notes + [note] * bool(note)))
