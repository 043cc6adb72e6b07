"""What the page and the notebook summary say about the model as a whole."""

from typing import NamedTuple

import polars as pl

from lexigam.gam.data.outcome import Outcome
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.terms.kinds import Word
from lexigam.report.numbers import counted, exp, number, percent

_SCORE_NAMES = {
    "deviance": "Mean deviance",
    "null_deviance": "Mean deviance of the training mean",
    "log_loss": "Log loss",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "mean_actual": "Mean actual",
    "mean_expected": "Mean expected",
}


class Fact(NamedTuple):
    name: str
    value: str
    note: str = ""


def subject(fitted: Fitted) -> str:
    """What is predicted."""
    classes = fitted.outcome.classes
    if classes is not None and len(classes) == 2:
        return f"the chance of “{classes[1]}” rather than “{classes[0]}”"
    if classes is not None:
        return f"one of {len(classes)} classes"
    if fitted.outcome.is_logged or fitted.family.name in ("gamma", "tweedie"):
        return "an amount"
    return "a number" if fitted.family.name == "gaussian" else "a count"


def family_name(fitted: Fitted) -> str:
    family = fitted.family
    if fitted.outcome.has_component_per_class:
        return "a binomial model per class, logit link"
    if family.name == "gaussian":
        return (
            "gaussian, fitted to the log of the outcome"
            if fitted.outcome.is_logged
            else "gaussian, identity link"
        )
    return {
        "binomial": "binomial, logit link",
        "poisson": "Poisson, log link",
        "gamma": "gamma, log link",
        "tweedie": f"Tweedie with power {family.parameter:g}, log link",
        "negative_binomial": f"negative binomial with theta {number(family.parameter)}, log link",
    }[family.name]


def headlines(fitted: Fitted, scores: dict[str, float] | None) -> list[Fact]:
    words, candidates = (len(it.of_kind(Word)) for it in (fitted.chosen, fitted.candidates))
    others = len(fitted.selected) - words
    if candidates:
        beside = f", and {counted(others, 'other term')}" if others else ""
        facts = [Fact("Words", f"{words:,}", f"of {candidates:,} tried{beside}")]
    else:
        facts = [Fact("Terms", f"{others:,}", f"of {counted(len(fitted.candidates), 'column')}")]
    facts.append(Fact("Training rows", f"{fitted.components[0].stage3.n_rows:,}"))

    is_gaussian = fitted.family.name == "gaussian"
    explained = "Variance explained" if is_gaussian else "Deviance explained"
    of_log = "of the log, " * fitted.outcome.is_logged
    if scores is not None:
        source = f"on {counted(int(scores['n_rows']), 'held-out row')}"
        facts.append(Fact(explained, percent(scores["deviance_explained"]), of_log + source))
        if "accuracy" in scores:
            facts.append(Fact("Classed correctly", percent(scores["accuracy"]), source))
        elif scores["mean_expected"] > 0 and (fitted.outcome.is_logged or not is_gaussian):
            ratio = scores["mean_actual"] / scores["mean_expected"]
            facts.append(Fact("Actual ÷ expected", f"{ratio:.2f}", f"in total, {source}"))
    elif fitted.validation.cv_error is not None and fitted.validation.null_error:
        share = percent(
            round(1 - fitted.validation.cv_error / fitted.validation.null_error, 3) + 0.0
        )
        facts.append(Fact(explained, share, f"{of_log}in cross-validation of the selection stages"))
    return facts


def score_rows(fitted: Fitted, scores: dict[str, float] | None) -> list[Fact]:
    if scores is None:
        errors = {
            "deviance": fitted.validation.cv_error,
            "null_deviance": fitted.validation.null_error,
        }
        scores = {name: value for name, value in errors.items() if value is not None}
    return [
        Fact(
            name,
            number(scores[key], 4),
            "of the log" * (fitted.outcome.is_logged and "deviance" in key),
        )
        for key, name in _SCORE_NAMES.items()
        if key in scores
    ]


def decile_rows(deciles: pl.DataFrame, outcome: Outcome) -> list[list[str]]:
    """The decile, its rows, the expected and actual outcome, and their ratio."""
    show = number if outcome.classes is None else percent
    rows = []
    for decile, count, expected, actual in deciles.select(
        "decile", "n_rows", "expected", "actual"
    ).rows():
        ratio = f"{actual / expected:.2f}" if expected > 0 and actual >= 0 else "n/a"
        rows.append([str(decile), f"{count:,}", show(expected), show(actual), ratio])
    return rows


def starting_value(fitted: Fitted) -> str | None:
    """The prediction where every curve is at its average and there is no offset."""
    if fitted.outcome.has_component_per_class:
        return None
    intercept = fitted.components[0].stage3.intercept
    if fitted.outcome.classes is not None:
        return percent(1 / (1 + exp(-intercept)))
    if fitted.family.name == "gaussian" and not fitted.outcome.is_logged:
        return number(intercept, 4)
    return number(fitted.outcome.amount_factor * exp(intercept), 4)
