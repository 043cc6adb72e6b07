"""How a chart looks: every stroke and every text, with its place and its style.

`svg` and `figure` only write these out, for the page and for matplotlib.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lexigam.report.chart import Chart, Mark

TEXT_COLOUR, MUTED_COLOUR = "#1c2733", "#5b6773"


class Style(NamedTuple):
    """`size` is a line's width or a dot's diameter, in pixels."""

    shape: Literal["line", "dashes", "area", "dots"]
    colour: str
    size: float = 0


_HEAT = "#1f5c99 #5584b4 #8badce #c1d5e8 #eeeeec #f3cdb6 #e5a47e #d67b47 #c8530f".split()  # noqa: SIM905
_LEVELS = "#1f5c99 #c8530f #2e8b6a #8a5fb0 #b8960c #5b6773".split()  # noqa: SIM905
HEAT_STEPS, LEVEL_CURVES = len(_HEAT) // 2, len(_LEVELS)

STYLES = {
    "grid": Style("line", "#e8ebee", 1),
    **{f"heat-{at}": Style("area", it) for at, it in enumerate(_HEAT)},
    "no-data-band": Style("area", "#f1f5fa"),
    "band": Style("area", "#cddff0"),
    "rows": Style("area", "#aab4be"),
    "present-rows": Style("area", "#c8530f"),
    "baseline": Style("line", "#8994a0", 0.8),
    "leader": Style("line", "#8994a0", 0.6),
    "faint-interval": Style("line", "#dde1e5", 4),
    "interval": Style("line", "#a9c5e2", 4),
    "present-interval": Style("line", "#f0c4a8", 4),
    "curve": Style("line", "#1f5c99", 2),
    **{f"level-{at}": Style("line", it, 2) for at, it in enumerate(_LEVELS)},
    "no-data": Style("dashes", "#1f5c99", 1.4),
    "faint-point": Style("dots", "#8994a0", 5.5),
    "point": Style("dots", "#1f5c99", 5.5),
    "highlight": Style("dots", "#c8530f", 8),
}
"""From the back to the front."""


class TextStyle(NamedTuple):
    colour: str = MUTED_COLOUR
    align: Literal["center", "right"] = "center"
    degrees: int = 0


TEXT_STYLES = {
    "x-tick": TextStyle(),
    "y-tick": TextStyle(align="right"),
    "x-title": TextStyle(),
    "y-title": TextStyle(degrees=90),
    "label": TextStyle(TEXT_COLOUR),
    "highlighted": TextStyle(STYLES["highlight"].colour),
}


class Text(NamedTuple):
    style: str
    text: str
    x: float
    y: float


def strokes(chart: Chart) -> list[Mark]:
    """The grid and the marks in the units of the axes, from the back to the front."""
    x, y = chart.x, chart.y
    tick_end = chart.from_pixels(0, chart.frame[3] + 4)[1]
    lines = [([x.low, x.high], [at, at]) for at in [y.low, *(at for at, _ in y.ticks)]]
    lines += [([at, at], [y.low, tick_end]) for at, _ in x.ticks]
    grid = [Mark("grid", np.array(across), np.array(up)) for across, up in lines]
    order = list(STYLES)
    return sorted([*grid, *chart.marks], key=lambda it: order.index(it.style))


def texts(chart: Chart) -> Iterator[Text]:
    """The ticks' names, the axes' titles and the labels, in the units of the axes."""
    left, top, right, bottom = chart.frame
    beside, below = chart.from_pixels(left - 5, bottom + 11)
    yield from (Text("x-tick", text, at, below) for at, text in chart.x.ticks)
    yield from (Text("y-tick", text, beside, at) for at, text in chart.y.ticks)
    yield Text("x-title", chart.x.title, *chart.from_pixels((left + right) / 2, bottom + 27))
    yield Text("y-title", chart.y.title, *chart.from_pixels(7, (top + bottom) / 2))
    for it in chart.labels:
        yield Text("highlighted" if it.is_highlighted else "label", it.text, it.x, it.y)
