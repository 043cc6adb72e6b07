"""Charts as inline SVG. Text stays text, so the reader's own fonts draw any script."""

from markupsafe import Markup, escape

from lexigam.report.chart import (
    GRID_COLOUR,
    HEIGHT,
    MUTED_COLOUR,
    STYLES,
    TEXT_COLOUR,
    WIDTH,
    Chart,
    Mark,
)
from lexigam.report.lettering import FONT_SIZE


def stylesheet() -> Markup:
    """The rules that every chart on a page shares."""
    rules = [
        f"svg text{{font-size:{FONT_SIZE}px;fill:{MUTED_COLOUR};text-anchor:middle}}",
        "svg .y-tick{text-anchor:end}",
        f"svg .label{{fill:{TEXT_COLOUR}}}",
        f"svg .highlighted{{fill:{STYLES['highlight'].colour};font-weight:600}}",
        f"svg .grid{{stroke:{GRID_COLOUR};fill:none}}",
    ]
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
    left, top, right, bottom = chart.frame
    across, down = chart.to_pixels([at for at, _ in chart.x.ticks], [at for at, _ in chart.y.ticks])
    grid = [f"M{left} {y:.1f}H{right}" for y in down] + [f"M{x:.1f} {bottom}v4" for x in across]
    parts = [f'<path class="grid" d="{"".join(grid)}M{left} {bottom}H{right}"/>']
    for style in STYLES:
        if outline := "".join(_outline(chart, it) for it in chart.marks if it.style == style):
            parts.append(f'<path class="{style}" d="{outline}"/>')
    parts += [
        _text(text, x, bottom + 11) for x, (_, text) in zip(across, chart.x.ticks, strict=True)
    ]
    parts += [
        _text(text, left - 5, y, "y-tick") for y, (_, text) in zip(down, chart.y.ticks, strict=True)
    ]
    parts.append(_text(chart.x.title, (left + right) / 2, bottom + 27))
    parts.append(f'<g transform="rotate(-90)">{_text(chart.y.title, -(top + bottom) / 2, 7)}</g>')
    for label in chart.labels:
        x, y = map(float, chart.to_pixels(label.x, label.y))
        parts.append(_text(label.text, x, y, "highlighted" if label.is_highlighted else "label"))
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


def _text(text: str, x: float, y: float, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f'<text x="{x:.1f}" y="{y + 0.35 * FONT_SIZE:.1f}"{attribute}>{escape(text)}</text>'
