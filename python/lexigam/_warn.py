"""Warnings that a caller can collect without changing the process's `warnings` settings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lexigam.errors import LexigamWarning

_collected: ContextVar[list[str]] = ContextVar("lexigam_warnings")


def warn(message: str, stacklevel: int = 1) -> None:
    if (collected := _collected.get(None)) is None:
        warnings.warn(message, LexigamWarning, stacklevel=stacklevel + 1)
    else:
        collected.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this context's warnings in a list, unshown. Other threads warn as usual."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
