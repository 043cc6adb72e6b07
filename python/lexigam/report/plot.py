"""The curves and the words of a fitted model as a matplotlib figure."""

from collections.abc import Iterable
from difflib import get_close_matches

from matplotlib.figure import Figure

from lexigam import _checks
from lexigam.errors import InputError
from lexigam.gam.model.fitted import Fitted
from lexigam.report.chart import Chart
from lexigam.report.figure import chart_figure, forest_figure, message_figure
from lexigam.report.interval_charts import MOST_ROWS, effect_axis, word_interval, words_chart
from lexigam.report.pair_charts import pair_charts
from lexigam.report.term_charts import term_chart
from lexigam.report.terms import RankedTerm, class_names, ranked_terms, scale_of, titled
from lexigam.report.words import all_words, has_bands, listed_words, word_lists

_CLASSES_PER_WORD = 3


def plot_terms(fitted: Fitted, terms: int | list[str]) -> Figure:
    """The most important `terms` charts, or those of the named terms and words."""
    ranked = ranked_terms(fitted)
    if isinstance(terms, Iterable):
        names = dict.fromkeys(_checks.word_list("terms", terms))
        if not names:
            raise InputError("terms is empty; name at least one, or pass how many to draw")
        return chart_figure([chart for name in names for chart in _named(name, ranked, fitted)])
    most = _checks.whole_number("terms", terms, 1)
    charts = [] if any(term.is_word for term in ranked) else _leading_words(fitted)[:most]
    pairs = pair_charts(fitted, ranked)[: most // 3]
    charts += [*map(term_chart, ranked[: most - len(charts) - len(pairs)]), *pairs]
    if charts:
        return chart_figure(charts)
    if fitted.lexicon is None:
        return message_figure("The model has only an intercept, so there is no curve to draw.")
    return message_figure("The model has no curve, and no single word has a clear effect.")


def plot_words(fitted: Fitted, most: int) -> Figure:
    """The leading clear words on one axis, from the highest effect to the lowest."""
    every = all_words(fitted)
    if not (words := sorted(every.findings(most) if every else [], key=lambda it: -it.effect)):
        return message_figure("No single word has a clear effect.")
    rows, scale = [word_interval(it, 260) for it in words], scale_of(fitted)
    title = scale.title.capitalize() + ", with 95% band" * has_bands(fitted)
    return forest_figure(
        rows, effect_axis(scale, rows, f"{title}\n(in brackets: texts that hold the word)")
    )


def _leading_words(fitted: Fitted) -> list[Chart]:
    return [
        words_chart(titled("Leading words", of_class), scale_of(fitted), words.findings(MOST_ROWS))
        for of_class, words in zip(class_names(fitted), word_lists(fitted), strict=False)
        if words.n_findings
    ]


def _named(name: str, ranked: list[RankedTerm], fitted: Fitted) -> list[Chart]:
    curves = [term_chart(term) for term in ranked if term.name == name]
    curves += [it for it in pair_charts(fitted, ranked) if it.title == name]
    if charts := curves or _word_with_phrases(name, fitted):
        return charts
    was_candidate = any(variable.name == name for variable in fitted.candidates)
    problem = (
        f"{name!r} was a candidate, but was not chosen"
        if was_candidate
        else f"the model has no term {name!r}"
    )
    terms, words = list(dict.fromkeys(term.name for term in ranked)), listed_words(fitted)
    if not terms and fitted.lexicon is None:
        raise InputError(f"{problem}; it has only an intercept")
    if close := get_close_matches(name.lower(), dict.fromkeys(terms + words), cutoff=0.75):
        raise InputError(f"{problem}; did you mean {' or '.join(map(repr, close))}?")
    listing = "terms_ lists the terms" if terms else "word_effects_ lists the words"
    examples = ", ".join(map(repr, (terms or words)[:5]))
    raise InputError(f"{problem}; {listing}" + f", such as {examples}" * bool(examples))


def _word_with_phrases(name: str, fitted: Fitted) -> list[Chart]:
    """Charts of a word's effect and its phrases', for the classes that it moves most."""
    found = [
        (of_class, rows)
        for of_class, words in zip(class_names(fitted), word_lists(fitted), strict=False)
        if (rows := words.around(name))
    ]
    found.sort(key=lambda it: (not it[1][0].is_finding, -abs(it[1][0].effect)))
    return [
        words_chart(titled(name, of_class), scale_of(fitted), rows)
        for of_class, rows in found[:_CLASSES_PER_WORD]
    ]
