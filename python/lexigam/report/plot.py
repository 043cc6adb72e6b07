"""The curves of a fitted model as a matplotlib figure."""

from collections.abc import Iterable
from difflib import get_close_matches

from matplotlib.figure import Figure

from lexigam import _checks
from lexigam.errors import InputError
from lexigam.gam.model.fitted import Fitted
from lexigam.report.figure import chart_figure, message_figure
from lexigam.report.term_charts import term_chart
from lexigam.report.terms import RankedTerm, ranked_terms


def plot_terms(fitted: Fitted, terms: int | list[str]) -> Figure:
    """The most important `terms` curves, or those named: one for each class that uses the term."""
    ranked = ranked_terms(fitted)
    if isinstance(terms, Iterable):
        names = dict.fromkeys(_checks.word_list("terms", terms))
        if not names:
            raise InputError("terms is empty; name at least one, or pass how many to draw")
        chosen = [term for name in names for term in _named(name, ranked, fitted)]
    else:
        chosen = ranked[: _checks.whole_number("terms", terms, 1)]
    if not chosen:
        return message_figure("The model has only an intercept, so there is no curve to draw.")
    return chart_figure([term_chart(term) for term in chosen])


def _named(name: str, ranked: list[RankedTerm], fitted: Fitted) -> list[RankedTerm]:
    if found := [term for term in ranked if term.name == name]:
        return found
    was_candidate = any(variable.name == name for variable in fitted.candidates)
    problem = (
        f"{name!r} was a candidate, but was not chosen"
        if was_candidate
        else f"the model has no term {name!r}"
    )
    names = list(dict.fromkeys(term.name for term in ranked))
    if not names:
        raise InputError(f"{problem}; it has only an intercept")
    if close := get_close_matches(name.lower(), names, cutoff=0.75):
        raise InputError(f"{problem}; did you mean {' or '.join(map(repr, close))}?")
    raise InputError(
        f"{problem}; terms_ lists the terms, such as {', '.join(map(repr, names[:5]))}"
    )
