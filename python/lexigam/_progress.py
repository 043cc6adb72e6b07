"""Progress bars, shown on a terminal or in a notebook once a job has taken a moment."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(
    description: str, unit: str, total: int | None = None, *, show: bool | None = None
) -> Iterator[Callable[[int], Any]]:
    """Yields the function that advances the bar. `show` overrides the choice of when to draw it."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if show is None else show):
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(
        desc=description,
        unit=unit,
        unit_scale=unit == "B" or (total or 0) >= 10_000,
        total=total,
        delay=0 if show else 0.5,
        leave=False,
    ) as bar:
        yield bar.update
