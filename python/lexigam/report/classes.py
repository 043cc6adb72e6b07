"""The tables by which a reader judges a model of classes. Each is its headings and its rows."""

from collections import defaultdict
from typing import Any, NamedTuple

from lexigam.gam.model.fitted import Fitted
from lexigam.report.numbers import number, percent

_MOST_CROSSED = 10
"""More classes get a row each, and no table of every class against every other."""


class PrintedTable(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def threshold_table(fitted: Fitted) -> PrintedTable | None:
    if (table := fitted.validation.thresholds) is None:
        return None
    rows = [[f"{first:.0%}", *map(percent, others)] for first, *others in table.rows()]
    return PrintedTable(["Flag from", "Rows flagged", "Precision", "Recall"], rows)


def confusion_table(fitted: Fitted) -> PrintedTable | None:
    cells, classes = _cells(fitted), fitted.outcome.classes or []
    if not cells or len(classes) > _MOST_CROSSED:
        return None
    rows = [[str(own), *(_count(cells[own, it]) for it in classes)] for own in classes]
    return PrintedTable(["Actual", *(f"Predicted {it}" for it in classes)], rows)


def class_table(fitted: Fitted) -> PrintedTable | None:
    """Each of three or more classes with its precision and recall, the least well found first."""
    cells, classes, found = _cells(fitted), fitted.outcome.classes or [], []
    for own in classes if cells and len(classes) > 2 else []:
        actual, predicted = (
            sum(cells[own, it] for it in classes),
            sum(cells[it, own] for it in classes),
        )
        if actual:
            wrong = max((it for it in classes if it != own), key=lambda it: cells[own, it])
            mistake = f"{wrong} ({percent(cells[own, wrong] / actual)})" * bool(cells[own, wrong])
            precision = percent(cells[own, own] / predicted) if predicted else "n/a"
            recall = cells[own, own] / actual
            found.append((recall, [str(own), _count(actual), precision, percent(recall), mistake]))
    headings = ["Actual class", "Rows", "Precision", "Recall", "Most often taken for"]
    return PrintedTable(headings, [row for _, row in sorted(found)]) if found else None


def event_share(fitted: Fitted) -> float | None:
    """The share of the second of two classes in the rows that were scored."""
    cells, classes = _cells(fitted), fitted.outcome.classes or []
    if not cells or len(classes) != 2 or not fitted.outcome.expects_chances:
        return None
    return sum(cells[classes[1], it] for it in classes) / sum(cells.values())


def _cells(fitted: Fitted) -> dict[tuple[Any, Any], float]:
    table = fitted.validation.confusion
    rows = [] if table is None else table.rows()
    return defaultdict(float, {(actual, predicted): it for actual, predicted, it in rows})


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight == round(weight) else number(weight)
