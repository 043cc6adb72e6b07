"""A fitted model in words, for the terminal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from lexigam.estimators.text_gam import TextGAM


def describe(model: Any, target: str) -> str:
    """Of either kind of GAM."""
    of_text = hasattr(model, "words_")
    if not of_text:
        lines = [f"{len(model.selected_)} of {model.n_features_in_} columns chosen."]
    elif model.words_:
        lines = [f"{len(model.words_)} word{'s' * (len(model.words_) > 1)} chosen."]
    else:
        lines = ["No word improves the predictions."]
    if len(model.terms_):
        on = "the odds of each class" if model.family == "multinomial" else target
        if model.family == "binomial":
            on = f"the odds that {target} is {model.classes_[1]}"
        if of_text:
            lines.append(
                f"A word's effect on {on} compares texts that hold it with texts that do not, "
                "with the other terms held still.\nIn a real text, a word also moves the curves of "
                "similar words."
            )
        if (model.terms_["kind"] != "word").any():
            lines.append(
                f"A number's effect {'' if of_text else f'on {on} '}compares high values with low, "
                "and a category's the top level with the bottom."
            )
        lines += ["", *_table(model)]
    if model._fitted.validation.cv_error is not None:
        lines += [
            "",
            f"Cross-validated {_error_name(model, target)}, in the selection stages: "
            f"{model.cv_error_:.4g}",
            f"The same for the mean alone: {model.null_error_:.4g}",
        ]
    if of_text and model.n_missing_:
        lines.append(f"Texts with no known word, given the average effect: {model.n_missing_:,}")
    return "\n".join(lines)


def describe_scores(model: TextGAM, target: str, scores: dict[str, float]) -> str:
    lines = [
        "",
        f"The final model's {_error_name(model, target)} on {scores['n_rows']:,} validation rows: "
        f"{scores['deviance']:.4g}",
        f"The same for the training mean: {scores['null_deviance']:.4g}",
    ]
    if "accuracy" in scores:
        return "\n".join([*lines, f"Accuracy: {scores['accuracy']:.1%}"])
    return "\n".join(
        [
            *lines,
            f"Mean {target}: {scores['mean_actual']:,.6g} actual, {scores['mean_expected']:,.6g} "
            "expected",
        ]
    )


def describe_balance(target: str, scores: dict[str, float]) -> str:
    """A gamma or Tweedie fit need not reproduce the training total, and pricing depends on it."""
    actual, expected = scores["mean_actual"], scores["mean_expected"]
    return f"Mean {target} in the training rows: {actual:,.6g} actual, {expected:,.6g} expected"


def _error_name(model: TextGAM, target: str) -> str:
    if model.family != "gaussian":
        return "mean deviance"
    return (
        f"squared error of log({target})"
        if model._fitted.outcome.is_logged
        else f"squared error of {target}"
    )


def _table(model: TextGAM) -> list[str]:
    """The terms in order of importance, within each class if there are several."""
    by_class = ["class"] * ("class" in model.terms_.columns)
    is_ratio = model._fitted.outcome.is_logged or model.family != "gaussian"
    rows = [[*by_class, "term", "direction", "effect", "importance"]]
    for term in model.terms_.sort(*by_class, -pl.col("importance")).iter_rows(named=True):
        effect = term["effect"]
        direction = "varies" if term["kind"] == "factor" else "raises" if effect > 0 else "lowers"
        size = _ratio(effect) if is_ratio else f"{effect:+,.4g}"
        names = ["".join(filter(str.isprintable, str(term[key]))) for key in (*by_class, "term")]
        rows.append([*names, direction, size, f"{term['importance']:.3g}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust] * (len(widths) - 2) + [str.rjust] * 2
    return [
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        )
        for row in rows
    ]


def _ratio(log: float) -> str:
    return f"{math.expm1(log):+.0%}" if log < math.log(10) else f"x{math.exp(min(log, 700)):.3g}"
