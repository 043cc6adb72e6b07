"""The HTML report, and what a notebook shows of a model and of an explanation."""

from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from lexigam._files import FilePath, replacing
from lexigam._fork import require_polars_threads
from lexigam._native import __version__
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import LEAST_TEXTS
from lexigam.report import classes, facts, numbers, svg
from lexigam.report.chart import Chart
from lexigam.report.columns import idle_columns, ranked_columns
from lexigam.report.fit_charts import decile_chart, path_charts
from lexigam.report.methods import methods
from lexigam.report.pair_charts import pair_charts
from lexigam.report.term_charts import term_chart
from lexigam.report.terms import RankedTerm, class_names, ranked_terms, scale_of
from lexigam.report.words import WordList, has_bands, word_lists
from lexigam.report.worked import examples, work_out

MOST_CURVES = 600
"""The classes share these. It bounds the page's size; the tables still list every term."""
MOST_WORDS = 1000
"""The classes share these equally, but each gets at least ten."""


@dataclass(frozen=True)
class _Part:
    """What the page shows of one component."""

    name: str | None
    words: WordList | None
    terms: list[RankedTerm]
    curves: dict[RankedTerm, Chart]
    deciles: Chart | None
    decile_rows: list[list[str]]
    paths: list[Chart]


def write_report(
    fitted: Fitted,
    path: FilePath,
    settings: dict[str, Any],
    scores: facts.Scores | None = None,
    inputs: Inputs | None = None,
) -> None:
    """Write one self-contained page.

    With `scores`, they and the tables of `fitted.validation` are of held-out rows. Without, all are
    of the cross-validation, and any `inputs` are the training rows. A few of those are explained.
    """
    require_polars_threads()
    with replacing(path) as temporary:
        ranked, words = ranked_terms(fitted), word_lists(fitted)
        is_table = bool(inputs and inputs.columns and not inputs.texts)
        names = zip_longest(class_names(fitted), words)
        page = _render(
            "report.html",
            fitted,
            ranked=ranked,
            scores=scores,
            columns=ranked_columns(fitted, ranked),
            pairs=pair_charts(fitted, ranked),
            methods=methods(fitted, settings),
            has_training_rows=inputs is not None and scores is None,
            parts=[_part(fitted, ranked, index, *it) for index, it in enumerate(names)],
            words_per_part=max(MOST_WORDS // len(fitted.components), 10),
            examples=examples(fitted, inputs) if inputs and (words or is_table) else [],
        )
        temporary.write_text(page, encoding="utf-8")


def notebook_summary(fitted: Fitted) -> str:
    """The model as an HTML fragment. Its styles are inline, so they change nothing else."""
    words = list(zip(class_names(fitted), word_lists(fitted), strict=False))
    ranked = ranked_terms(fitted)
    columns = ranked_columns(fitted, ranked)
    return _render("summary.html", fitted, ranked=ranked, words=words, columns=columns)


def notebook_texts(fitted: Fitted, inputs: Inputs) -> str:
    """An HTML fragment with each row's texts, their words coloured by what they add."""
    return _render("texts.html", fitted, rows=work_out(fitted, inputs))


def _part(
    fitted: Fitted, ranked: list[RankedTerm], index: int, name: str | None, words: WordList | None
) -> _Part:
    terms = [term for term in ranked if term.component == index]
    curves = {term: term_chart(term) for term in terms[: MOST_CURVES // len(fitted.components)]}
    paths = path_charts(fitted.components[index], name)
    deciles = fitted.validation.deciles
    if deciles is None:
        return _Part(name, words, terms, curves, None, [], paths)
    if name is not None:
        deciles = deciles.filter(pl.col("class") == fitted.outcome.component_classes()[index])
    # A tenth whose rows all have weight zero has no mean.
    deciles = deciles.filter(pl.col("actual").is_finite())
    chart = decile_chart(
        deciles, fitted.outcome, "Actual against expected" if name is None else name
    )
    rows = facts.comparison_rows(
        deciles.select("decile", "n_rows", "expected", "actual"), fitted.outcome
    )
    return _Part(name, words, terms, curves, chart, rows, paths)


def _level_rows(term: RankedTerm) -> list[list[str]]:
    """Each level with its share of the rows, its effect and its band, the highest first."""
    return [
        [name, numbers.percent(share), *map(term.scale.size, sizes), "yes" * is_clear]
        for name, share, *sizes, is_clear in sorted(term.levels(), key=lambda it: -it.effect)
    ]


def _render(template: str, fitted: Fitted, **values: Any) -> str:
    shared = {"fitted": fitted, "scale": scale_of(fitted), "has_bands": has_bands(fitted)}
    return _environment().get_template(template).render(shared | values)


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
        facts=facts,
        classes=classes,
        idle_columns=idle_columns,
        chart_styles=svg.stylesheet(),
        version=__version__,
        least_texts=LEAST_TEXTS,
    )
    return environment
