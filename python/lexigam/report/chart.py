"""What a chart shows: its axes, marks and labels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lexigam._arrays import Floats
from lexigam.report.lettering import text_width
from lexigam.report.numbers import Ticks

WIDTH, HEIGHT = 340, 250
"""In pixels, as are all sizes here."""
TOP, RIGHT, BOTTOM = 6, 12, 36


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Ticks
    title: str = ""


class Mark(NamedTuple):
    """A line, some dots or an area through these points. `style` is one of `drawing.STYLES`."""

    style: str
    x: Floats
    y: Floats


class Label(NamedTuple):
    """Text centred on a point."""

    text: str
    x: float
    y: float
    is_highlighted: bool = False


@dataclass
class Chart:
    """One chart, whose marks and labels are placed in the units of its axes."""

    title: str
    subtitle: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def add(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        self.marks.append(Mark(style, np.array(x, float, ndmin=1), np.array(y, float, ndmin=1)))

    @cached_property
    def frame(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the area within the axes."""
        widest = max((text_width(text) for _, text in self.y.ticks), default=0)
        left = max(62, int(widest) + (24 if self.y.title else 8))
        return left, TOP, WIDTH - RIGHT, HEIGHT - BOTTOM

    def to_pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        left, top, right, bottom = self.frame
        across = (np.asarray(x, float) - self.x.low) / (self.x.high - self.x.low)
        up = (np.asarray(y, float) - self.y.low) / (self.y.high - self.y.low)
        return left + across * (right - left), bottom - up * (bottom - top)

    def from_pixels(self, x: float, y: float) -> tuple[float, float]:
        left, top, right, bottom = self.frame
        across, up = (x - left) / (right - left), (bottom - y) / (bottom - top)
        return (
            self.x.low + across * (self.x.high - self.x.low),
            self.y.low + up * (self.y.high - self.y.low),
        )


def padded(values: ArrayLike, margin: float) -> tuple[float, float]:
    """A range around the values that is never empty."""
    low, high = float(np.min(values)), float(np.max(values))
    room = max((high - low) * margin, 1e-6 * max(abs(low), abs(high))) or 0.1
    return low - room, high + room
