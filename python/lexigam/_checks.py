"""Checks of arguments and of loaded models, each naming what is at fault."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real

from lexigam import _native
from lexigam.errors import InputError

LIMITS = _native.stated_limits()


def whole_number(name: str, value: object, low: int, high: int = 2**62) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    span = f"of at least {low}" if high == 2**62 else f"from {low} to {high}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    span = f" from {low} to {high}" if math.isfinite(low) or math.isfinite(high) else ""
    raise InputError(f"{name} must be a finite number{span}, not {value!r}")


def seed(random_state: object) -> int | None:
    """A seed as it is, or the next draw of NumPy's `RandomState` or `Generator`."""
    if draw := getattr(random_state, "integers", getattr(random_state, "randint", None)):
        return int(draw(0, 2**31 - 1))
    return None if random_state is None else whole_number("random_state", random_state, 0)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def word_list(name: str, words: object) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"{name} must be a list of words; for one word, pass [{words!r}]")
    if not isinstance(words, Iterable):
        raise InputError(f"{name} must be a list of words, not {type(words).__name__}")
    # A set's order changes from one run to the next.
    listed = sorted(words, key=str) if isinstance(words, set | frozenset) else list(words)
    for position, word in enumerate(listed):
        if not isinstance(word, str):
            raise InputError(f"{name} must hold strings, but item {position} is {word!r}")
    return listed


def name_list(name: str, names: object) -> list[str]:
    """An argument that names no column, one or several, as a list without repeats."""
    listed = [] if names is None else [names] if isinstance(names, str) else names
    return list(dict.fromkeys(word_list(name, listed)))


def require(part: str, is_sound: object) -> None:
    """Refuse a loaded model whose `part`, a plural, is damaged."""
    if not is_sound:
        raise InputError(f"its {part} do not match the rest")
