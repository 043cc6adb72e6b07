"""A drawing as inline SVG. Text stays text, so the reader's own fonts draw any script."""

from itertools import groupby

from markupsafe import Markup, escape

from lexigam.report.chart import HEIGHT, WIDTH, Chart, Mark
from lexigam.report.drawing import STYLES, TEXT_STYLES, Text, strokes, texts
from lexigam.report.lettering import FONT_SIZE


def stylesheet() -> Markup:
    """The rules that every chart on a page shares."""
    rules = [f"svg text{{font-size:{FONT_SIZE}px}}", "svg .highlighted{font-weight:600}"]
    for name, (colour, align, _) in TEXT_STYLES.items():
        anchor = {"center": "middle", "right": "end"}[align]
        rules.append(f"svg .{name}{{fill:{colour};text-anchor:{anchor}}}")
    for name, (shape, colour, size) in STYLES.items():
        stroke = f"fill:none;stroke:{colour};stroke-width:{size};stroke-linejoin:round"
        paint = {
            "area": f"fill:{colour}",
            "line": stroke,
            "dashes": f"{stroke};stroke-dasharray:4 3",
            "dots": f"{stroke};stroke-linecap:round",
        }
        rules.append(f"svg .{name}{{{paint[shape]}}}")
    return Markup("\n".join(rules))


def svg(chart: Chart) -> Markup:
    parts = [
        f'<path class="{style}" d="{"".join(_outline(chart, it) for it in marks)}"/>'
        for style, marks in groupby(strokes(chart), lambda it: it.style)
    ]
    parts += (_text(chart, it) for it in texts(chart))
    name = escape(f"{chart.title}: {chart.subtitle}")
    return Markup(
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{name}">{"".join(parts)}</svg>'
    )


def _outline(chart: Chart, mark: Mark) -> str:
    points = [f"{x:.1f} {y:.1f}" for x, y in zip(*chart.to_pixels(mark.x, mark.y), strict=True)]
    if STYLES[mark.style].shape == "dots":
        # A line of no length with round ends.
        return "".join(f"M{point}h0" for point in points)
    return "M" + " ".join(points)


def _text(chart: Chart, text: Text) -> str:
    (x, y), degrees = chart.to_pixels(text.x, text.y), TEXT_STYLES[text.style].degrees
    place = f'x="{x:.1f}" y="{y + 0.35 * FONT_SIZE:.1f}"'
    place += f' transform="rotate({-degrees} {x:.1f} {y:.1f})"' if degrees else ""
    return f'<text class="{text.style}" {place}>{escape(text.text)}</text>'
