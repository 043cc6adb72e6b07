"""The chart of a term: a curve above the rows it rests on, or a factor's levels."""

import math
from itertools import groupby

import numpy as np

from lexigam._arrays import Floats
from lexigam.report.chart import Axis, Chart, Label, padded
from lexigam.report.labels import label_points
from lexigam.report.lettering import shorten, text_width
from lexigam.report.numbers import linear_ticks, log_ticks, number, percent
from lexigam.report.terms import RankedTerm

MOST_LEVELS = 12
_STEPS_PER_BIN = 2
_BAND_REACH = 0.6
"""The most room given to the band on each side, as a share of the curve's range."""
_STRIP = 0.15
"""The height of the histogram, as a share of the curve's."""


def term_chart(term: RankedTerm) -> Chart:
    return _levels_chart(term) if term.kind == "factor" else _curve_chart(term)


def _titles(term: RankedTerm) -> tuple[str, str]:
    notes = [f"{term.size} {term.contrast}"]
    if term.kind == "word":
        notes.append(f"in {percent(term.profile.present)} of texts")
    elif term.profile.missing:
        notes.append(f"{percent(term.profile.missing)} missing")
    title = term.name if term.of_class is None else f"{term.name} → {term.of_class}"
    return title, " · ".join(notes)


def _curve_chart(term: RankedTerm) -> Chart:
    has_rows = np.repeat(np.array(term.profile.shares) > 0, _STEPS_PER_BIN)
    x = np.linspace(term.shape.low, term.shape.high, len(has_rows) + 1)
    values = term.shape.grid(len(x))
    if term.kind == "word" and x[-1] < 1:
        x, values, has_rows = np.append(x, 1), np.append(values, 1), np.append(has_rows, False)
    effect, lower, upper = term.curve(values)

    # A band can be so wide, above all far from any row, that it would flatten the curve.
    is_supported = np.append(has_rows, term.profile.present > 0) | np.append(False, has_rows)
    shown = np.concatenate([[0], effect, lower[is_supported], upper[is_supported]])
    shown = shown.clip(*padded(np.append(effect, 0), _BAND_REACH))
    low, high = padded(shown, 0.16 if term.kind == "word" else 0.06)
    y_axis = Axis(low - (high - low) * _STRIP, high, term.scale.ticks(low, high), term.scale.title)
    chart = Chart(*_titles(term), _x_axis(term, x), y_axis)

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
    if term.kind == "word":
        chart.add("present-interval", [1, 1], [lower[-1], upper[-1]])
        others = [
            Label(word, at, float(np.interp(at, x, effect))) for word, at in term.profile.landmarks
        ]
        itself = Label(term.variable.word, 1, effect[-1], is_highlighted=True)
        label_points(chart, [itself, *others], (x, effect), low)
    return chart


def _x_axis(term: RankedTerm, x: Floats) -> Axis:
    low, high = padded(x, 0.03)
    if term.kind == "word":
        ticks = [it for it in linear_ticks(low, high, 6) if it[0] < 1 - (high - low) / 8]
        return Axis(low, high, [*ticks, (1, "same")], "similarity of the text's closest word")
    if len(term.shape.anchors) > 2:
        values = np.exp(term.shape.grid(5)) if term.kind == "length" else term.shape.grid(5)
        ticks = list(zip(np.linspace(x[0], x[-1], 5).tolist(), map(number, values), strict=True))
        return Axis(low, high, ticks, f"{shorten(term.name, 160)} (uneven scale)")
    if term.kind == "length":
        whole = [
            it
            for it in log_ticks(low, high)
            if math.isclose(math.exp(it[0]), round(math.exp(it[0])))
        ]
        return Axis(low, high, whole, "words in the text")
    return Axis(low, high, linear_ticks(low, high), shorten(term.name, 240))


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
    shares, levels = np.array(term.profile.shares), term.variable.levels
    commonest = np.argsort(-shares, kind="stable")[:MOST_LEVELS]
    shown = commonest[np.argsort(term.curve(commonest)[0], kind="stable")]
    effect, lower, upper = term.curve(shown)
    names = [f"{shorten(levels[it], 108)} ({percent(shares[it])})" for it in shown]
    low, high = padded(np.concatenate([[0], lower, upper]), 0.06)
    which = f", {len(shown)} commonest of {len(levels):,}" if len(shown) < len(levels) else ""
    ticks = term.scale.ticks(low, high)
    if len(ticks) > 4:
        ticks = ticks[
            [value for value, _ in ticks].index(min((it[0] for it in ticks), key=abs)) % 2 :: 2
        ]
    title, subtitle = _titles(term)
    chart = Chart(
        title + which,
        subtitle,
        Axis(low, high, ticks, term.scale.title),
        Axis(-0.6, len(shown) - 0.4, list(enumerate(names))),
    )
    chart.add("baseline", [0, 0], [chart.y.low, chart.y.high])
    for row, ends in enumerate(zip(lower, upper, strict=True)):
        chart.add("interval", ends, [row, row])
    chart.add("point", effect, np.arange(len(shown)))
    return chart
