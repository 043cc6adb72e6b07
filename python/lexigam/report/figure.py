"""Drawings as a matplotlib figure, made without pyplot and so without a GUI or global state."""

import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lexigam.report.chart import BOTTOM, HEIGHT, TOP, WIDTH, Axis, Chart
from lexigam.report.drawing import (
    MUTED_COLOUR,
    STYLES,
    TEXT_COLOUR,
    TEXT_STYLES,
    Text,
    strokes,
    texts,
)
from lexigam.report.interval_charts import Interval
from lexigam.report.lettering import FONT_SIZE, shorten

_COLUMNS = 3
_HEADING, _GAP = 44, 10
_FOREST_WIDTH, _FOREST_ROW = 540, 18
_PIXELS_PER_INCH = 90
_POINTS = 72 / _PIXELS_PER_INCH
_FONT = "DejaVu Sans"


class ChartFigure(Figure):
    """Shows itself in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def message_figure(message: str) -> Figure:
    figure = _blank(2 * WIDTH, _HEADING)
    figure.text(0.5, 0.5, message, ha="center", va="center", color=TEXT_COLOUR)
    return figure


def chart_figure(charts: Sequence[Chart]) -> Figure:
    """A grid in which each chart has the size that its labels were placed for."""
    columns = 2 if len(charts) == 4 else min(len(charts), _COLUMNS)
    cell_width, cell_height = WIDTH + _GAP, HEIGHT + _HEADING
    width, height = columns * cell_width + _GAP, -(-len(charts) // columns) * cell_height + _GAP
    shown = [it.title + it.subtitle for it in charts]
    shown += [text.text for it in charts for text in texts(it)]
    figure, fonts = _blank(width, height), _Fonts(shown)
    for index, chart in enumerate(charts):
        row, column = divmod(index, columns)
        left, top, right, bottom = chart.frame
        x, y = _GAP + column * cell_width + left, height - (row + 1) * cell_height + BOTTOM
        place = (x / width, y / height, (right - left) / width, (bottom - top) / height)
        _draw(figure.add_axes(place, label=chart.title), chart, fonts)
    return figure


def forest_figure(rows: Sequence[Interval], axis: Axis) -> Figure:
    """A row for each interval, from the top down, in black so that it prints anywhere."""
    names = [it.name for it in rows]
    figure, fonts = _blank(_FOREST_WIDTH, _FOREST_ROW * len(rows) + 2 * _HEADING), _Fonts(names)
    figure.set_layout_engine("constrained")
    axes, look, heights = figure.add_subplot(), fonts.options("black"), range(len(rows))
    axes.axvline(0, color="0.4", linewidth=0.7)
    lows, highs = [it.lower for it in rows], [it.upper for it in rows]
    axes.hlines(heights, lows, highs, "black", linewidth=1.1, gid="interval")
    axes.plot([it.effect for it in rows], heights, "o", color="black", markersize=4, gid="point")
    axes.set_yticks(heights, list(map(fonts.drawable, names)), **look)
    axes.set_xticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks], **look)
    axes.set_xlabel(axis.title, **look)
    axes.set(xlim=(axis.low, axis.high), ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
    axes.grid(axis="y", color="0.92")
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)
    return figure


def _blank(width: int, height: int) -> Figure:
    size = (width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH)
    figure = ChartFigure(figsize=size, facecolor="white")
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


class _Fonts:
    """matplotlib's own font, then installed ones that have the characters it lacks."""

    def __init__(self, shown: list[str]) -> None:
        lacking = set(map(ord, "".join(shown)))
        lacking -= font_manager.get_font(font_manager.findfont(_FONT)).get_charmap().keys()
        self._names = [_FONT]
        for font in sorted(
            font_manager.fontManager.ttflist, key=lambda it: ("Sans" not in it.name, it.name)
        ):
            if not lacking:
                break
            if font.style != "normal" or font.weight != 400 or font.name.startswith("Last Resort"):
                continue
            # The list of fonts is cached, and may name files that are gone.
            with suppress(OSError, RuntimeError):
                if found := lacking & font_manager.get_font(font.fname).get_charmap().keys():
                    self._names.append(font.name)
                    lacking -= found
        # matplotlib would draw boxes too, but with a warning for each.
        self._boxes = dict.fromkeys(lacking, "□")

    def drawable(self, text: str) -> str:
        return text.translate(self._boxes)

    def options(self, colour: str, scale: float = 1) -> dict[str, Any]:
        """Users' words must not be read as maths or TeX."""
        font = {"fontfamily": self._names, "fontsize": scale * FONT_SIZE * _POINTS}
        return font | {"color": colour, "parse_math": False, "usetex": False}


def _draw(axes: Axes, chart: Chart, fonts: _Fonts) -> None:
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.set_frame_on(False)
    left, _, right, _ = chart.frame
    title = fonts.drawable(shorten(chart.title, (WIDTH - 8) / 1.2))
    place: dict[str, Any] = {"x": (8 - left) / (right - left), "y": 1, "pad": 22 * _POINTS}
    axes.set_title(title, ha="left", **place, **fonts.options(TEXT_COLOUR, 1.2))
    subtitle = fonts.drawable(chart.subtitle)
    axes.text(*chart.from_pixels(8, TOP - 7), subtitle, **fonts.options(MUTED_COLOUR))

    _write(axes, list(texts(chart)), fonts)
    for style, x, y in strokes(chart):
        shape, colour, size = STYLES[style]
        paint: dict[str, Any] = {"color": colour, "gid": style, "zorder": 1}
        if shape == "area":
            axes.fill(x, y, linewidth=0, **paint)
        elif shape == "dots":
            axes.plot(x, y, "o", markersize=size * _POINTS, markeredgewidth=0, **paint)
        else:
            # The grid's ticks stand outside the axes.
            paint |= {"linewidth": size * _POINTS, "clip_on": style != "grid"}
            axes.plot(x, y, "--" if shape == "dashes" else "-", solid_capstyle="butt", **paint)


def _write(axes: Axes, drawn: list[Text], fonts: _Fonts) -> None:
    """The axes' own texts become matplotlib's ticks and titles, which users know how to change."""
    axes.tick_params(length=0, pad=5 * _POINTS, grid_alpha=0)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        ticks = [it for it in drawn if it.style == f"{name}-tick"]
        names = [fonts.drawable(it.text) for it in ticks]
        look = fonts.options(TEXT_STYLES[f"{name}-tick"].colour)
        axis.set_ticks([getattr(it, name) for it in ticks], names, **look)
    for style, text, x, y in drawn:
        look = fonts.options(TEXT_STYLES[style].colour) | {"ha": "center", "va": "center"}
        if style.endswith("-title"):
            axis = axes.xaxis if style == "x-title" else axes.yaxis
            axis.set_label_text(fonts.drawable(text), **look)
            axis.set_label_coords(*axes.transLimits.transform((x, y)))
        elif not style.endswith("-tick"):
            axes.text(x, y, fonts.drawable(text), gid="label", **look)
