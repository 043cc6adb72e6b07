"""The chart of a pair: a curve for each level of a factor, or else a heat map."""

from typing import NamedTuple

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.pair import CELLS, TEXT_SCORE, Pair
from lexigam.gam.terms.shape import Shape
from lexigam.report.chart import Axis, Chart, Label, padded
from lexigam.report.drawing import HEAT_STEPS, LEVEL_CURVES
from lexigam.report.lettering import FONT_SIZE, shorten, text_width
from lexigam.report.numbers import Scale
from lexigam.report.term_charts import x_axis
from lexigam.report.terms import RankedTerm, scale_of

_MOST_CROSSED_LEVELS = 8


class _Side(NamedTuple):
    """One of the two columns of a pair. The text score has no `term`."""

    name: str
    shape: Shape
    term: RankedTerm | None

    def commonest(self, most: int) -> Indices:
        assert self.term is not None
        return np.argsort(-np.array(self.term.profile.shares), kind="stable")[:most]

    def level(self, index: int, width: int) -> str:
        assert self.term is not None
        return shorten(self.term.variable.levels[index], width)

    def axis(self) -> Axis:
        low, high = self.shape.low, self.shape.high
        if self.term is not None:
            return x_axis(self.term, np.array([low, high]))
        ticks = [(low + (high - low) * at, name) for at, name in ((0.05, "low"), (0.95, "high"))]
        return Axis(low, high, ticks, shorten(f"score of {self.name}", 200))

    def cells(self) -> tuple[Axis, Floats, Floats, Indices]:
        """For a heat map: the axis, and its cells' edges, values and places in `support`."""
        if not self.shape.is_factor:
            edges = np.linspace(self.shape.low, self.shape.high, CELLS + 1)
            return self.axis(), edges, self.shape.grid(2 * CELLS + 1)[1::2], np.arange(CELLS)
        shown = self.commonest(_MOST_CROSSED_LEVELS)
        ticks = [(at + 0.5, self.level(it, 240 // len(shown))) for at, it in enumerate(shown)]
        axis = Axis(0, len(shown), ticks, shorten(self.name, 200))
        return axis, np.arange(len(shown) + 1.0), shown.astype(float), shown


def pair_charts(fitted: Fitted, ranked: list[RankedTerm]) -> list[Chart]:
    """A chart for each interaction, the most important first."""
    terms, scale = {it.position: it for it in ranked}, scale_of(fitted)
    charts = []
    for pair in sorted(fitted.components[0].pairs, key=lambda it: -it.importance):
        first, second = (
            _Side(name, shape, None if at == TEXT_SCORE else terms[at])
            for name, shape, at in zip(pair.columns, pair.shapes, pair.positions, strict=True)
        )
        has_one_factor = first.shape.is_factor != second.shape.is_factor
        charts.append((_level_curves if has_one_factor else _heat_map)(pair, first, second, scale))
    return charts


def _heat_map(pair: Pair, first: _Side, second: _Side, scale: Scale) -> Chart:
    """A pair as a heat map, in which the first column runs upwards, as a latitude does."""
    (y, heights, rows, row_places), (x, edges, columns, places) = first.cells(), second.cells()
    effects = pair.at(np.repeat(rows, len(columns)), np.tile(columns, len(rows)))
    effects, has_rows = (
        effects.reshape(len(rows), -1),
        np.array(pair.support)[row_places][:, places],
    )
    reach = float(np.abs(effects[has_rows]).max(initial=0)) or 1.0
    key = f"blue {scale.size(-reach)} to red {scale.size(reach)} · white: few rows"
    chart = Chart(pair.name, key, x, y)
    for row, column in np.argwhere(has_rows):
        step = round(effects[row, column] / reach * HEAT_STEPS) + HEAT_STEPS
        chart.add(
            f"heat-{step}",
            edges[column + np.array([0, 1, 1, 0])],
            heights[row + np.array([0, 0, 1, 1])],
        )
    return chart


def _level_curves(pair: Pair, first: _Side, second: _Side, scale: Scale) -> Chart:
    """A pair as a curve for each level, over the stretch where that level has rows."""
    is_first = first.shape.is_factor
    factor, number = (first, second) if is_first else (second, first)
    support = np.array(pair.support) if is_first else np.transpose(pair.support)
    values = number.shape.grid(3 * CELLS + 1)
    x, curves = np.linspace(number.shape.low, number.shape.high, len(values)), {}
    for level in factor.commonest(LEVEL_CURVES).tolist():
        if len(cells := np.flatnonzero(support[level])):
            span = slice(3 * cells[0], 3 * cells[-1] + 4)
            both = np.full(len(values), float(level)), values
            curves[level] = x[span], pair.at(*(both if is_first else both[::-1]))[span]
    low, high = padded(np.concatenate([[0], *(it for _, it in curves.values())]), 0.08)
    # The names stand in a row or two above the curves.
    top = high + (high - low) * 0.1 * -(-len(curves) // 3)
    y = Axis(low, top, scale.ticks(low, high), scale.title)
    which = f"{len(curves)} commonest of {factor.shape.size} levels · " * (
        len(curves) < factor.shape.size
    )
    chart = Chart(pair.name, f"{which}beyond each column's own effect", number.axis(), y)
    chart.add("baseline", [chart.x.low, chart.x.high], [0, 0])
    left, upper, right, _ = chart.frame
    for at, (level, curve) in enumerate(curves.items()):
        chart.add(f"level-{at}", *curve)
        name = factor.level(level, (right - left) // 3 - 20)
        start, height = (
            left + at % 3 * (right - left) / 3,
            upper + (at // 3 + 0.5) * (FONT_SIZE + 2),
        )
        chart.add(
            f"level-{at}",
            *zip(*(chart.from_pixels(start + it, height) for it in (2, 13)), strict=True),
        )
        chart.labels.append(
            Label(name, *chart.from_pixels(start + 16 + text_width(name) / 2, height))
        )
    return chart
