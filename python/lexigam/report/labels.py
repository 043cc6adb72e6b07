"""Names for points on a curve, placed where they cover nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexigam._arrays import Floats
from lexigam.report.chart import Chart, Label
from lexigam.report.lettering import FONT_SIZE, shorten, text_width

_LINE = FONT_SIZE + 2
_RISES = [sign * (11 + step * 7) for step in range(9) for sign in (-1, 1)]


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "_Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


def label_points(
    chart: Chart, points: Sequence[Label], curve: tuple[Floats, Floats], floor: float
) -> None:
    """Mark and name points on a curve, in order of priority. One with no room is left out.

    No label goes below `floor`, a value of y.
    """
    left, top, right, _ = chart.frame
    limits = _Box(left + 2, top, right + 8, float(chart.to_pixels(0, floor)[1]))
    pixels = chart.to_pixels(*curve)
    across = np.arange(left, right, 2.0)
    heights = np.interp(across, *pixels)
    texts: list[_Box] = []
    leaders: list[_Box] = []
    for interval in (it for it in chart.marks if it.style == "present-interval"):
        (at, _), ends = chart.to_pixels(interval.x, interval.y)
        leaders.append(_Box(at - 2, ends.min(), at + 2, ends.max()))

    def is_free(box: _Box, leader: _Box) -> bool:
        if box.top < limits.top or box.bottom > limits.bottom:
            return False
        if any(box.meets(it) or leader.meets(it) for it in texts) or any(map(box.meets, leaders)):
            return False
        near = heights[(box.left - 3 < across) & (across < box.right + 3)]
        return not len(near) or bool(near.max() < box.top - 3 or near.min() > box.bottom + 3)

    for point in points:
        text = shorten(point.text, 110)
        x, y = map(float, chart.to_pixels(point.x, point.y))
        half = text_width(text) / 2 + 2
        shifted = (x, x - half - 3) if point.is_highlighted else (x, x - half + 3, x + half - 3)
        centres = [max(limits.left + half, min(it, limits.right - half)) for it in shifted]
        for centre, middle in ((centre, y + rise) for rise in _RISES for centre in centres):
            box = _Box(centre - half, middle - _LINE / 2, centre + half, middle + _LINE / 2)
            end = box.bottom if middle < y else box.top
            leader = _Box(x - 1, min(y, end), x + 1, max(y, end))
            if is_free(box, leader):
                texts.append(box)
                leaders.append(leader)
                if box.left < x < box.right:
                    chart.add("leader", [point.x] * 2, [point.y, chart.from_pixels(x, end)[1]])
                chart.add("highlight" if point.is_highlighted else "point", point.x, point.y)
                chart.labels.append(
                    Label(text, *chart.from_pixels(centre, middle), point.is_highlighted)
                )
                break
