"""Charts with a row for each word or level: its effect as a dot, on its band."""

from collections.abc import Sequence
from dataclasses import replace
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


def effect_axis(scale: Scale, rows: Sequence[Interval], title: str) -> Axis:
    low, high = padded([0, *(it.lower for it in rows), *(it.upper for it in rows)], 0.06)
    return Axis(low, high, scale.ticks(low, high), title)


def interval_chart(title: str, subtitle: str, scale: Scale, rows: Sequence[Interval]) -> Chart:
    """A chart with a dot and a band for each of `rows`, the first at the bottom."""
    axis = effect_axis(scale, rows, scale.title)
    if len(ticks := axis.ticks) > 4:
        level = min(range(len(ticks)), key=lambda it: abs(ticks[it][0]))
        axis = replace(axis, ticks=ticks[level % 2 :: 2])
    names = [(float(height), it.name) for height, it in enumerate(rows)]
    chart = Chart(title, subtitle, axis, Axis(-0.6, len(rows) - 0.4, names))
    chart.add("baseline", [0, 0], [chart.y.low, chart.y.high])
    for height, row in enumerate(rows):
        chart.add("faint-" * row.is_faint + "interval", [row.lower, row.upper], [height, height])
        chart.add("faint-" * row.is_faint + "point", row.effect, height)
    return chart


def word_interval(word: WordEffect, width: float) -> Interval:
    name = f"{shorten(word.word, width)} ({word.texts:,})"
    return Interval(name, word.effect, *word.band, not word.is_finding)


def words_chart(title: str, scale: Scale, words: Sequence[WordEffect]) -> Chart:
    rows = [word_interval(it, 108) for it in words[:MOST_ROWS]]
    key = " · grey: no clear effect" * any(it.is_faint for it in rows)
    return interval_chart(title, f"word (texts that hold it){key}", scale, rows[::-1])
