"""`scipy.special`, imported when it is first used, as most predictions need none of it."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    # Tools ask every module for names such as `__path__`.
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module("scipy.special"), name)
