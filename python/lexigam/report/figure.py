"""Charts as a matplotlib figure, made without pyplot and so without a GUI or global state."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lexigam.report.chart import (
    BOTTOM,
    GRID_COLOUR,
    HEIGHT,
    MUTED_COLOUR,
    STYLES,
    TEXT_COLOUR,
    WIDTH,
    Chart,
)
from lexigam.report.lettering import FONT_SIZE, shorten

_COLUMNS = 3
_HEADING, _GAP = 44, 10
_PIXELS_PER_INCH = 90
_POINTS = 72 / _PIXELS_PER_INCH
_FONT = "DejaVu Sans"


@contextmanager
def _any_script() -> Iterator[None]:
    """A character that no installed font has is drawn as a box, which says as much as a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support"
        )
        yield


class ChartFigure(Figure):
    """Shows itself in a notebook even if pyplot was never imported."""

    def draw(self, renderer: Any) -> None:
        with _any_script():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _any_script():
            super().savefig(*args, **options)

    def get_tightbbox(self, *args: Any, **options: Any) -> Any:
        with _any_script():
            return super().get_tightbbox(*args, **options)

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
    figure, fonts = _blank(width, height), _fonts_for(charts)
    for index, chart in enumerate(charts):
        row, column = divmod(index, columns)
        left, top, right, bottom = chart.frame
        x, y = _GAP + column * cell_width + left, height - (row + 1) * cell_height + BOTTOM
        place = (x / width, y / height, (right - left) / width, (bottom - top) / height)
        _draw(figure.add_axes(place, label=chart.title, facecolor="white"), chart, fonts)
    return figure


def _blank(width: int, height: int) -> Figure:
    size = (width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH)
    figure = ChartFigure(figsize=size, facecolor="white")
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


def _draw(axes: Axes, chart: Chart, fonts: list[str]) -> None:
    # Users' words must not be read as maths or TeX.
    plain: dict[str, Any] = {"parse_math": False, "usetex": False, "fontfamily": fonts}
    small: dict[str, Any] = plain | {"fontsize": FONT_SIZE * _POINTS, "color": MUTED_COLOUR}
    for axis, spec in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        axis.set_ticks([at for at, _ in spec.ticks], [text for _, text in spec.ticks], **small)
        axis.set_label_text(spec.title, **small)
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high), axisbelow=True)
    axes.tick_params(length=2, pad=2, color=GRID_COLOUR)
    axes.grid(axis="y", color=GRID_COLOUR)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.spines["bottom"].set_color(GRID_COLOUR)

    left, _, right, _ = chart.frame
    start = (8 - left) / (right - left)
    title = shorten(chart.title, (WIDTH - 8) / 1.2)
    axes.set_title(
        title,
        x=start,
        y=1,
        ha="left",
        pad=22 * _POINTS,
        color=TEXT_COLOUR,
        fontsize=1.2 * FONT_SIZE * _POINTS,
        **plain,
    )
    axes.text(start, 1.035, chart.subtitle, transform=axes.transAxes, **small)

    for mark in chart.marks:
        shape, colour, size = STYLES[mark.style]
        common: dict[str, Any] = {
            "color": colour,
            "gid": mark.style,
            "zorder": 1 + list(STYLES).index(mark.style) / len(STYLES),
        }
        if shape == "area":
            axes.fill(mark.x, mark.y, linewidth=0, **common)
        elif shape == "dots":
            axes.plot(mark.x, mark.y, "o", markersize=size * _POINTS, markeredgewidth=0, **common)
        else:
            line = "--" if shape == "dashes" else "-"
            axes.plot(
                mark.x, mark.y, line, linewidth=size * _POINTS, solid_capstyle="butt", **common
            )
    for label in chart.labels:
        small["color"] = STYLES["highlight"].colour if label.is_highlighted else TEXT_COLOUR
        axes.text(label.x, label.y, label.text, ha="center", va="center", gid="label", **small)


def _fonts_for(charts: Sequence[Chart]) -> list[str]:
    """matplotlib's own font, then installed ones that have the characters it lacks."""
    texts = [it.title for it in charts] + [label.text for it in charts for label in it.labels]
    texts += [text for it in charts for _, text in it.y.ticks]
    lacking = {ord(it) for it in "".join(texts) if it.isprintable()}
    lacking -= font_manager.get_font(font_manager.findfont(_FONT)).get_charmap().keys()
    fonts = [_FONT]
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
                fonts.append(font.name)
                lacking -= found
    return fonts
