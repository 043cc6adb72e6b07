"""The HTML report, and the summary that a notebook shows."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from lexigam._files import FilePath, replacing
from lexigam._native import __version__
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import LEAST_TEXTS
from lexigam.report import facts, numbers, svg
from lexigam.report.chart import Chart
from lexigam.report.fit_charts import decile_chart, path_charts
from lexigam.report.term_charts import term_chart
from lexigam.report.terms import RankedTerm, class_names, ranked_terms, scale_of

MOST_CURVES = 600
"""Shared among the classes. It bounds the page's size; the tables still list every term."""


@dataclass(frozen=True)
class _Part:
    """What the page shows of one component."""

    name: str | None
    terms: list[RankedTerm]
    curves: dict[RankedTerm, Chart]
    deciles: Chart | None
    decile_rows: list[list[str]]
    paths: list[Chart]


def write_report(fitted: Fitted, path: FilePath, scores: dict[str, float] | None = None) -> None:
    """Write one self-contained page.

    With `scores`, they and `fitted.validation.deciles` are of the delivered model on held-out rows.
    Without, the deciles and errors are of the selection stages' cross-validation.
    """
    with replacing(path) as temporary:
        ranked = ranked_terms(fitted)
        page = _render(
            "report.html",
            fitted,
            ranked,
            scores,
            parts=[_part(fitted, ranked, *it) for it in enumerate(class_names(fitted))],
            is_held_out=scores is not None,
            score_rows=facts.score_rows(fitted, scores),
            starting_value=facts.starting_value(fitted),
        )
        temporary.write_text(page, encoding="utf-8")


def notebook_summary(fitted: Fitted) -> str:
    """A fragment with inline styles only, so that it changes nothing else in the notebook."""
    return _render("summary.html", fitted, ranked_terms(fitted), None)


def _part(fitted: Fitted, ranked: list[RankedTerm], index: int, name: str | None) -> _Part:
    terms = [term for term in ranked if term.component == index]
    curves = {term: term_chart(term) for term in terms[: MOST_CURVES // len(fitted.components)]}
    paths = path_charts(fitted.components[index], name)
    deciles = fitted.validation.deciles
    if deciles is None:
        return _Part(name, terms, curves, None, [], paths)
    if name is not None:
        deciles = deciles.filter(pl.col("class") == fitted.outcome.component_classes()[index])
    # A tenth whose rows all have weight zero has no mean.
    deciles = deciles.filter(pl.col("actual").is_finite())
    chart = decile_chart(
        deciles, fitted.outcome, "Actual against expected" if name is None else name
    )
    return _Part(name, terms, curves, chart, facts.decile_rows(deciles, fitted.outcome), paths)


def _level_rows(term: RankedTerm) -> list[list[str]]:
    """Each level with its share of the rows, its effect and its band, the highest first."""
    levels, shares = term.variable.levels, term.profile.shares
    effects = np.column_stack(term.curve(np.arange(len(levels))))
    return [
        [levels[it], numbers.percent(shares[it]), *map(term.scale.size, effects[it].tolist())]
        for it in np.argsort(-effects[:, 0], kind="stable")
    ]


def _render(
    template: str,
    fitted: Fitted,
    ranked: list[RankedTerm],
    scores: dict[str, float] | None,
    **values: Any,
) -> str:
    return (
        _environment()
        .get_template(template)
        .render(
            fitted=fitted,
            ranked=ranked,
            kinds={term.kind for term in ranked},
            scale=scale_of(fitted),
            subject=facts.subject(fitted),
            family=facts.family_name(fitted),
            headlines=facts.headlines(fitted, scores),
            **values,
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("lexigam.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        svg=svg.svg, percent=numbers.percent, counted=numbers.counted, level_rows=_level_rows
    )
    environment.globals.update(
        chart_styles=svg.stylesheet(), version=__version__, least_texts=LEAST_TEXTS
    )
    return environment
