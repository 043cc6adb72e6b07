"""The chart of a term: a curve above the rows it rests on, or a factor's levels."""

from itertools import groupby

import numpy as np

from lexigam._arrays import Floats
from lexigam.gam.model.fitted import is_hidden
from lexigam.gam.terms.levels import LargeFactor
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.texts import Word, WordCount
from lexigam.report.chart import Axis, Chart, Label, padded
from lexigam.report.dates import date_name, date_ticks
from lexigam.report.interval_charts import MOST_ROWS, Interval, interval_chart
from lexigam.report.labels import label_points
from lexigam.report.lettering import shorten, text_width
from lexigam.report.numbers import linear_ticks, log_ticks, number, percent
from lexigam.report.terms import RankedTerm, titled

_STEPS_PER_BIN = 2
_BAND_REACH = 0.6
"""The most room given to the band on each side, as a share of the curve's range."""
_STRIP = 0.15
"""The height of the histogram, as a share of the curve's."""


def term_chart(term: RankedTerm) -> Chart:
    return _levels_chart(term) if term.is_factor and term.variable.levels else _curve_chart(term)


def _titles(term: RankedTerm) -> tuple[str, str]:
    notes = [term.size if term.effect is None else f"{term.size} {term.contrast}"]
    if term.is_word:
        notes.append(f"in {percent(term.profile.present)} of texts")
    elif term.profile.missing:
        notes.append(f"{percent(term.profile.missing)} missing")
    return titled(term.name, term.of_class), " · ".join(notes)


def _curve_chart(term: RankedTerm) -> Chart:
    has_rows = np.repeat(np.array(term.profile.shares) > 0, _STEPS_PER_BIN)
    x = np.linspace(term.shape.low, term.shape.high, len(has_rows) + 1)
    values = term.shape.grid(len(x))
    if term.is_word and x[-1] < 1:
        x, values, has_rows = np.append(x, 1), np.append(values, 1), np.append(has_rows, False)
    effect, lower, upper = term.curve(values)

    # A band can be so wide, above all far from any row, that it would flatten the curve.
    is_supported = np.append(has_rows, term.profile.present > 0) | np.append(False, has_rows)
    shown = np.concatenate([[0], effect, lower[is_supported], upper[is_supported]])
    shown = shown.clip(*padded(np.append(effect, 0), _BAND_REACH))
    low, high = padded(shown, 0.16 if term.is_word else 0.06)
    y_axis = Axis(low - (high - low) * _STRIP, high, term.scale.ticks(low, high), term.scale.title)
    chart = Chart(*_titles(term), x_axis(term, x), y_axis)

    lower, upper = lower.clip(low, high), upper.clip(low, high)
    chart.add("baseline", [chart.x.low, chart.x.high], [0, 0])
    start = 0
    for is_solid, run in groupby(has_rows):
        end = start + len(list(run))
        span = slice(start, end + 1)
        line, band = ("curve", "band") if is_solid else ("no-data", "no-data-band")
        chart.add(
            band, np.append(x[span], x[span][::-1]), np.append(lower[span], upper[span][::-1])
        )
        chart.add(line, x[span], effect[span])
        start = end
    _add_histogram(chart, term, low)
    if term.is_word:
        chart.add("present-interval", [1, 1], [lower[-1], upper[-1]])
        others = [
            Label(word, at, float(np.interp(at, x, effect))) for word, at in term.profile.landmarks
        ]
        word = term.name if is_hidden(term.variable) else term.variable.word
        itself = Label(word, 1, effect[-1], is_highlighted=True)
        label_points(chart, [itself, *others], (x, effect), low)
    return chart


def x_axis(term: RankedTerm, x: Floats) -> Axis:
    low, high = padded(x, 0.03)
    title, is_even = shorten(term.name, 160), len(term.shape.anchors) == 2
    match term.variable:
        case Word():
            ticks = [it for it in linear_ticks(low, high, 6) if it[0] < 1 - (high - low) / 8]
            return Axis(low, high, [*ticks, (1, "same")], "similarity of the text's closest word")
        case WordCount() if is_even:
            whole = [it for it in log_ticks(low, high) if "." not in it[1]]
            return Axis(low, high, whole, "words in the text")
        case Number(is_date=is_date) if is_even:
            return Axis(low, high, (date_ticks if is_date else linear_ticks)(low, high), title)
        case WordCount():
            names = list(map(number, np.exp(term.shape.grid(5))))
        case Number(is_date=True):
            # Dates are wide, so those at the ends would be cut off.
            names = ["", *map(date_name, term.shape.grid(7)[1:-1]), ""]
            names[2] = names[4] = ""
        case LargeFactor():
            return Axis(low, high, [], "levels, from the lowest score to the highest")
        case _:
            names = list(map(number, term.shape.grid(5)))
    places = np.linspace(x[0], x[-1], len(names)).tolist()
    return Axis(low, high, list(zip(places, names, strict=True)), f"{title} (uneven scale)")


def _add_histogram(chart: Chart, term: RankedTerm, top: float) -> None:
    shares, present, base = np.array(term.profile.shares), term.profile.present, chart.y.low

    def heights(values: Floats) -> Floats:
        # The least height keeps a few rows apart from none.
        relative = np.where(
            values > 0, np.maximum(values / max(shares.max(), present, 1e-12), 0.06), 0
        )
        return base + (top - base) * 0.92 * relative

    edges = np.linspace(term.shape.low, term.shape.high, len(shares) + 1)
    chart.add("rows", np.repeat(edges, 2), [base, *np.repeat(heights(shares), 2), base])
    if present:
        half, height = (chart.x.high - chart.x.low) / 70, heights(np.array([present]))[0]
        chart.add("present-rows", np.repeat([1 - half, 1 + half], 2), [base, height, height, base])
        text = percent(present)
        x, y = map(float, chart.to_pixels(1 - half, (top + base) / 2))
        chart.labels.append(
            Label(text, *chart.from_pixels(x - text_width(text) / 2 - 2, y + 2), True)
        )


def _levels_chart(term: RankedTerm) -> Chart:
    levels, count = term.levels(), term.variable.level_count
    shown = sorted(levels[:MOST_ROWS], key=lambda it: it.effect)
    rows = [
        Interval(f"{shorten(it.name, 108)} ({percent(it.share)})", *it[2:5], not it.is_clear)
        for it in shown
    ]
    which = f", {len(shown)} commonest of {count:,}" if len(shown) < count else ""
    title, subtitle = _titles(term)
    return interval_chart(title + which, subtitle, term.scale, rows)
