"""Charts with a row for each word or level: its effect as a dot, on its band."""

from collections.abc import Sequence
from typing import NamedTuple

from lexigam.report.chart import Axis, Chart, padded
from lexigam.report.lettering import shorten
from lexigam.report.numbers import Scale
from lexigam.report.words import WordEffect

MOST_ROWS = 12


class Interval(NamedTuple):
    name: str
    effect: float
    lower: float
    upper: float
    is_faint: bool = False


def interval_chart(title: str, subtitle: str, scale: Scale, rows: Sequence[Interval]) -> Chart:
    """The first row is at the bottom."""
    low, high = padded([0, *(it.lower for it in rows), *(it.upper for it in rows)], 0.06)
    ticks = scale.ticks(low, high)
    if len(ticks) > 4:
        level = min(range(len(ticks)), key=lambda it: abs(ticks[it][0]))
        ticks = ticks[level % 2 :: 2]
    names = [(float(height), it.name) for height, it in enumerate(rows)]
    chart = Chart(
        title, subtitle, Axis(low, high, ticks, scale.title), Axis(-0.6, len(rows) - 0.4, names)
    )
    chart.add("baseline", [0, 0], [chart.y.low, chart.y.high])
    for height, row in enumerate(rows):
        chart.add("faint-" * row.is_faint + "interval", [row.lower, row.upper], [height, height])
        chart.add("faint-" * row.is_faint + "point", row.effect, height)
    return chart


def words_chart(title: str, scale: Scale, words: Sequence[WordEffect]) -> Chart:
    rows = [
        Interval(f"{shorten(it.word, 108)} ({it.texts:,})", it.effect, *it.band, not it.is_finding)
        for it in words[:MOST_ROWS]
    ]
    key = " · grey: no clear effect" * any(it.is_faint for it in rows)
    return interval_chart(title, f"word (texts that hold it){key}", scale, rows[::-1])
