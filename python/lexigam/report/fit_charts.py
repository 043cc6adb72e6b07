"""Charts of the fit as a whole: actual against expected, and the selection paths."""

import numpy as np
import polars as pl

from lexigam.gam.data.outcome import Outcome
from lexigam.gam.model.component import Component
from lexigam.report.chart import Axis, Chart, Label, padded
from lexigam.report.labels import label_points
from lexigam.report.numbers import counted, linear_ticks, number
from lexigam.report.terms import titled


def decile_chart(deciles: pl.DataFrame, outcome: Outcome, title: str) -> Chart:
    decile, expected, actual = deciles.select("decile", "expected", "actual").to_numpy().T
    values = np.append(expected, actual)
    low, high = padded(values[np.isfinite(values)], 0.08)
    if outcome.expects_chances:
        ticks = [(it / 100, f"{text}%") for it, text in linear_ticks(100 * low, 100 * high, 6)]
        y_axis = Axis(low, high, [it for it in ticks if 0 <= it[0] <= 1], "share of rows")
    else:
        y_axis = Axis(low, high, linear_ticks(low, high, 6), "mean outcome")
    x_axis = Axis(
        0.5, 10.5, [(it, str(it)) for it in range(1, 11)], "tenth of the rows, by prediction"
    )
    chart = Chart(title, "Dots are actual; the line is expected", x_axis, y_axis)
    chart.add("curve", decile, expected.clip(low, high))
    chart.add("highlight", decile, actual)
    return chart


def path_charts(component: Component, of_class: str | None) -> list[Chart]:
    """A chart of the cross-validated error along each lasso stage's path, on one scale."""
    named = {"Stage 1: screening": component.stage1, "Stage 2: thinning": component.stage2}
    stages = {name: stage for name, stage in named.items() if stage is not None}
    paths = [it.path.filter(pl.col("cv_error").is_finite()) for it in stages.values()]
    if not paths or any(it.is_empty() for it in paths):
        return []
    low, high = padded(pl.concat(paths)["cv_error"].to_numpy(), 0.16)
    y_axis = Axis(low, high, linear_ticks(low, high, 6), "cross-validated deviance")
    charts = []
    for (name, stage), path in zip(stages.items(), paths, strict=True):
        steps, errors = np.arange(float(len(path))), path["cv_error"].to_numpy()
        marked = np.unique(np.linspace(0, len(path) - 1, 6).round().astype(int)).tolist()
        ticks = [(float(it), f"{path['n_terms'][it]:,}") for it in marked]
        chart = Chart(
            titled(name, of_class),
            f"Lowest deviance {number(stage.cv_error, 4)}, at penalty {number(stage.penalty, 2)}",
            Axis(*padded(steps, 0.04), ticks, "terms in the model as the penalty falls"),
            y_axis,
        )
        chart.add("curve", steps, errors)
        best = int(np.abs(path["penalty"].to_numpy() - stage.penalty).argmin())
        chosen = Label(counted(len(stage.selected), "term"), best, errors[best], True)
        label_points(chart, [chosen], (steps, errors), low)
        charts.append(chart)
    return charts
