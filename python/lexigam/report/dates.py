"""Round dates for an axis of days since 1970."""

import numpy as np

from lexigam.report.numbers import Ticks

_STEPS = {
    "m": (1, 5, 15, 30),
    "h": (1, 3, 6, 12),
    "D": (1, 2, 7, 14),
    "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 1000, 10_000, 100_000),
}
_MOST_TICKS = {"m": 2, "h": 2, "D": 3, "M": 4, "Y": 6}
"""As many as have room for their labels."""
_SECONDS_A_DAY = 86_400


def date_ticks(low: float, high: float) -> Ticks:
    """The finest round dates, or times, of which few enough lie in the range."""
    for unit, steps in _STEPS.items():
        first, last = (int(_moment(it, unit).astype(np.int64)) for it in (low, high))
        for step in steps:
            # Round years are multiples of the step since the year 0.
            start = first + 1 + -(first + 1 + 1970 * (unit == "Y")) % step
            if len(counts := range(start, last + 1, step)) <= _MOST_TICKS[unit]:
                moments = np.array(counts, np.int64).astype(f"datetime64[{unit}]")
                days = moments.astype("datetime64[s]").astype(np.int64) / _SECONDS_A_DAY
                labels = moments.astype("datetime64[m]") if unit == "h" else moments
                return [(at, _spelt(it)) for at, it in zip(days.tolist(), labels, strict=True)]
    return []


def date_name(days: float) -> str:
    return _spelt(_moment(days, "D"))


def _moment(days: float, unit: str) -> np.datetime64:
    moment: np.datetime64 = np.datetime64(int(days * _SECONDS_A_DAY), "s").astype(f"M8[{unit}]")
    return moment


def _spelt(moment: np.datetime64) -> str:
    return str(moment).replace("T", " ")
