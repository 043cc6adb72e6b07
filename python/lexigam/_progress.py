"""Progress bars, shown on a terminal or in a notebook once a job has taken a moment."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def is_shown(wish: bool | None) -> bool:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return is_watched if wish is None else wish


@contextmanager
def progress_bar(
    description: str, unit: str, total: int | None = None, *, show: bool | None = None
) -> Iterator[Callable[[int], Any]]:
    """Yields the function that advances the bar. `show` overrides the choice of when to draw it."""
    if not is_shown(show):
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
