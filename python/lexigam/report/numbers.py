"""Numbers as a reader wants them, and round values for an axis."""

import math
from dataclasses import dataclass
from typing import Literal

Ticks = list[tuple[float, str]]
_LARGEST_LOG = 600.0


def number(value: float, digits: int = 3) -> str:
    """A number with at least `digits` significant digits, and an exponent only at the extremes."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0:
        return "0"
    if 1e-4 <= abs(value) < 1e12:
        magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
        text = f"{value:,.{max(0, digits - 1 - magnitude)}f}"
    else:
        text = f"{value:.{digits}g}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    if not math.isfinite(share):
        return "n/a"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    is_near_an_end = 0 < abs(share) < 0.0995 or 0.99 < share < 1
    return f"{share:.{int(is_near_an_end)}%}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def direction(effect: float) -> str:
    return "up" if effect > 0 else "down" if effect < 0 else "neither"


def exp(value: float) -> float:
    return math.exp(max(-_LARGEST_LOG, min(value, _LARGEST_LOG)))


def linear_ticks(low: float, high: float, most: int = 5) -> Ticks:
    power = math.floor(math.log10((high - low) / most))
    step = next(it * 10.0**power for it in (1, 2, 5, 10) if it * 10.0**power * most >= high - low)
    values = [it * step for it in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if len(values) < 2:
        return linear_ticks(low, high, most + 2)
    return [(value, _round_number(value)) for value in values]


def log_ticks(low: float, high: float) -> Ticks:
    """Ticks for an axis of natural logs, each labelled with its exponential."""
    low, high = max(low, -_LARGEST_LOG), min(high, _LARGEST_LOG)
    if exp(low) >= exp(high):
        return []
    if high - low < math.log(6):
        ticks = linear_ticks(exp(low), exp(high))
        return [(math.log(value), text) for value, text in ticks]
    first, last = low / math.log(10), high / math.log(10)
    leads = (1, 2, 5) if last - first < 2 else (1, 3) if last - first < 3 else (1,)
    stride = int(last - first) // 5 + 1
    powers = [it for it in range(math.floor(first), math.ceil(last) + 1) if it % stride == 0]
    values = [lead * 10.0**power for power in powers for lead in leads]
    return [(math.log(it), _round_number(it)) for it in values if low <= math.log(it) <= high]


def _round_number(value: float) -> str:
    """A tick's label: short, but with every digit that tells it from its neighbours."""
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-4:
        text = f"{value:.9g}"
    else:
        units = ((1e12, 1e12, "T"), (1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e5, 1e3, "k"), (0, 1, ""))
        unit, suffix = next((unit, suffix) for least, unit, suffix in units if size >= least)
        # No comma in four digits, which may be a year.
        text = format(value / unit, ",.10g" if size >= 1e4 else ".10g") + suffix
    return text.replace("-", "−")


@dataclass(frozen=True)
class Scale:
    """How an effect on the linear predictor is told: added to the outcome, or as a factor.

    Attributes:
        resolution: A smaller added effect is told as 0. Smoothing leaves a trace of a flat term.
    """

    kind: Literal["added", "factor", "odds", "order", "weight"]
    resolution: float = 0.0

    @property
    def is_factor(self) -> bool:
        return self.kind != "added"

    @property
    def title(self) -> str:
        return {
            "added": "added to outcome",
            "factor": "factor on outcome",
            "odds": "factor on odds",
            "order": "factor on odds of a higher class",
            "weight": "factor on class weight",
        }[self.kind]

    def size(self, effect: float) -> str:
        if not self.is_factor:
            effect = 0 if abs(effect) < self.resolution else effect
            return "+" * bool(effect > 0) + number(effect, 2 if abs(effect) < 1 else 3)
        factor = exp(effect)
        return "×" + (number(factor, 2 if factor < 0.995 else 3))

    def span(self, lower: float, upper: float) -> str:
        return f"{self.size(lower)} to {self.size(upper)}"

    def change(self, effect: float) -> str:
        """A factor as a percentage, where that is the easier to grasp."""
        if self.kind != "factor" or not -4.6 < effect < math.log(10):
            return ""
        return "+" * bool(effect > 0) + f"{math.expm1(effect):.0%}".replace("-", "−")

    def ticks(self, low: float, high: float) -> Ticks:
        if self.is_factor:
            return [
                (
                    at,
                    "÷" + _round_number(float(f"{exp(-at):.2g}"))
                    if at < math.log(0.002)
                    else "×" + text,
                )
                for at, text in log_ticks(low, high)
            ]
        return [(value, "+" * (value > 0) + text) for value, text in linear_ticks(low, high)]
