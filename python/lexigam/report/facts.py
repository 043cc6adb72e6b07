"""What the page, the notebook and the terminal say about the model as a whole."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from lexigam.gam.data.outcome import Outcome
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.terms.texts import Word
from lexigam.report.classes import event_share
from lexigam.report.numbers import counted, exp, number, percent
from lexigam.report.terms import RankedTerm, scale_of

_SCORE_NAMES = {
    "deviance": "Mean deviance",
    "null_deviance": "Mean deviance of the training mean",
    "log_loss": "Log loss",
    "auc": "Area under the ROC curve",
    "average_precision": "Average precision",
    "gini": "Gini coefficient",
    "lift": "Lift of the top tenth",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "mean_actual": "Mean actual",
    "mean_expected": "Mean expected",
}
_BALANCE_TOLERANCE = 0.15
"""A few large amounts move the total of some hundred rows by a tenth."""

Scores = dict[str, float]
"""What `evaluate` returns. Without any, the figures are those of the fit's cross-validation."""


class Fact(NamedTuple):
    name: str
    value: str
    note: str = ""
    is_alarming: bool = False
    yardstick: tuple[str, str] | None = None
    """What the value is to be compared with, and what that gets."""

    @property
    def phrase(self) -> str:
        label = self.label if self.label.isupper() else self.label.lower()
        against = f" ({' gets '.join(self.yardstick)})" if self.yardstick else ""
        return f"{label} {self.value}{against}"

    @property
    def label(self) -> str:
        return f"{self.name} ({self.note})" if self.note else self.name


def subject(fitted: Fitted) -> str:
    """What the model predicts, as a phrase."""
    classes, target = fitted.outcome.classes, fitted.target
    if classes is not None and not fitted.outcome.expects_chances:
        kind = f"one of {len(classes)} ordered classes, from “{classes[0]}” to “{classes[-1]}”"
        return f"{target} ({kind})" if target else kind
    if classes is not None and len(classes) == 2:
        which = f"that {target} is" if target else "of"
        return f"the chance {which} “{classes[1]}” rather than “{classes[0]}”"
    if classes is not None:
        kind = f"one of {len(classes)} classes"
    else:
        kind = fitted.outcome.mean_family(fitted.family).measures
    return f"{target} ({kind})" if target else kind


def family_name(fitted: Fitted) -> str:
    return fitted.outcome.title(fitted.family)


def makeup(fitted: Fitted) -> str:
    """The parts that the model has, as a phrase."""
    words = len(fitted.chosen.of_kind(Word))
    others = len(fitted.selected) - words
    parts = [counted(words, "word curve")] * (words > 0)
    if fitted.lexicon is not None:
        parts.append(f"a lexicon of {fitted.lexicon.size:,} entries")
    if fitted.layers is not None:
        source = fitted.layers.states.source
        layers = "layer" + "s" * (len(source.layers) > 1)
        parts.append(
            f"{layers} {listed(list(map(str, source.layers)))} of {PurePath(source.name).name}"
        )
    if others:
        parts.append(counted(others, "other term" if parts else "term"))
    if pairs := fitted.components[0].pairs:
        parts.append(counted(len(pairs), "interaction"))
    parts += ["a calibration"] * (fitted.lexicon is not None)
    return listed(parts) or "only an intercept"


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def knows_negation(fitted: Fitted) -> bool:
    vectors = fitted.candidates.vectors
    return vectors is not None and bool(vectors.tokenizer.negators)


def training_rows(fitted: Fitted) -> int:
    return fitted.components[0].stage3.n_rows


def source(fitted: Fitted, scores: Scores | None) -> str:
    """Which rows the scores come from, as a phrase."""
    if scores is not None:
        return f"on {counted(int(scores['n_rows']), 'held-out row')}"
    return "in cross-validation" + " of the selection stages" * (not fitted.validation.is_of_model)


def headlines(fitted: Fitted, scores: Scores | None) -> list[Fact]:
    """How well the model predicts; nothing if that was not measured."""
    validation = fitted.validation
    if scores is not None:
        share = scores["deviance_explained"]
    elif validation.cv_error is not None and validation.null_error:
        share = round(1 - validation.cv_error / validation.null_error, 3) + 0.0
    else:
        return []
    explained = "Variance explained" if fitted.family.link == "identity" else "Deviance explained"
    facts = [Fact(explained, percent(share), fitted.outcome.scale_note)]
    if "accuracy" in (known := scores or validation.scores):
        facts = [*_class_headlines(fitted, known), *facts]
    if (ratio := _balance(fitted, scores)) is not None:
        facts.append(Fact("Actual ÷ expected", f"{ratio:.2f}", "", imbalance(fitted, scores) != ""))
    return facts


def named_curves(terms: list[RankedTerm]) -> list[str]:
    """The words that have a curve and are findings."""
    return list(dict.fromkeys(it.name for it in terms if it.is_finding))


def _class_headlines(fitted: Fitted, scores: Scores) -> list[Fact]:
    """The AUC and the accuracy, each beside what a model that knows nothing gets."""
    baseline = "always the commonest class", percent(scores["baseline_accuracy"])
    hits = Fact("Classed correctly", percent(scores["accuracy"]), yardstick=baseline)
    if not math.isfinite(scores.get("auc", math.nan)):
        return [hits]
    area = Fact("AUC", f"{scores['auc']:.3f}", yardstick=("chance", "0.5"))
    return [hits, area] if fitted.outcome.has_component_per_class else [area, hits]


def verdict(fitted: Fitted, scores: Scores | None) -> str:
    """How far to trust a prediction, in a sentence for someone who knows no statistics."""
    known, share = scores or fitted.validation.scores, event_share(fitted)
    has_names = any(isinstance(it, str) for it in fitted.outcome.classes or [])
    if "mae" in known and not has_names:
        return (
            f"For a row that it has not seen, it is off by {number(known['mae'])} on average, "
            f"where the mean outcome is {number(known['mean_actual'])}."
        )
    if share is None and "accuracy" in known:
        return f"It is right for {percent(known['accuracy'])} of the rows that it has not seen."
    if share is None or (table := fitted.validation.thresholds) is None:
        return ""
    f1 = pl.col("precision") * pl.col("recall") / (pl.col("precision") + pl.col("recall") + 1e-12)
    threshold, flagged, precision, recall = table.sort(f1, maintain_order=True).row(-1)
    return (
        f"Of all rows, {percent(share)} are “{fitted.outcome.component_classes()[0]}”. Flagging "
        f"each row with a chance of {threshold:.0%} or more ({percent(flagged)} of rows) finds "
        f"{percent(recall)} of them, and {percent(precision)} of the flags are right."
    )


def imbalance(fitted: Fitted, scores: Scores | None) -> str:
    """A warning, if the predictions do not add up to about the real total."""
    ratio = _balance(fitted, scores)
    if ratio is None or abs(ratio - 1) <= _BALANCE_TOLERANCE:
        return ""
    return (
        f"Out of balance: the actual total is {percent(abs(ratio - 1))} "
        f"{'above' if ratio > 1 else 'below'} the predicted one."
    )


def _balance(fitted: Fitted, scores: Scores | None) -> float | None:
    """Actual over expected, in total. It means nothing for an outcome that can be negative."""
    deciles = fitted.validation.deciles
    if fitted.outcome.classes is not None:
        return None
    if scores is not None:
        actual, expected = scores["mean_actual"], scores["mean_expected"]
    elif deciles is not None:
        totals = (pl.col("actual", "expected") * pl.col("n_rows")).drop_nans().sum()
        actual, expected = deciles.select(totals).row(0)
    else:
        return None
    is_positive = deciles is not None and bool((deciles["expected"].drop_nans() > 0).all())
    return (
        actual / expected if expected > 0 and (scale_of(fitted).is_factor or is_positive) else None
    )


def score_rows(fitted: Fitted, scores: Scores | None) -> list[Fact]:
    if scores is None:
        errors = {
            "deviance": fitted.validation.cv_error,
            "null_deviance": fitted.validation.null_error,
        }
        scores = fitted.validation.scores | {
            name: it for name, it in errors.items() if it is not None
        }
    return [
        Fact(
            name,
            number(scores[key], 4),
            fitted.outcome.scale_note * ("deviance" in key),
        )
        for key, name in _SCORE_NAMES.items()
        if key in scores
    ]


def comparison_rows(groups: pl.DataFrame, outcome: Outcome) -> list[list[str]]:
    """Each group of a `calibration`: its name, rows, expected and actual mean, and their ratio."""
    show = percent if outcome.expects_chances else number
    rows = []
    for *_, key, count, expected, actual in groups.rows():
        ratio = f"{actual / expected:.2f}" if expected > 0 and actual >= 0 else "n/a"
        rows.append([_group_name(key), f"{count:,}", show(expected), show(actual), ratio])
    return rows


def _group_name(key: object) -> str:
    if isinstance(key, float):
        return f"{key:.10g}"
    if isinstance(key, datetime):
        return f"{key:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
    return "(missing)" if key is None else str(key)


def outcome_at(fitted: Fitted, link: float) -> str | None:
    """The prediction at this linear predictor, or `None` if one value does not settle it."""
    if fitted.outcome.has_component_per_class:
        return None
    if fitted.outcome.classes is not None:
        return percent(1 / (1 + exp(-link))) if fitted.outcome.expects_chances else None
    return number(exp(link) if scale_of(fitted).is_factor else link, 4)


def starting_value(fitted: Fitted) -> str | None:
    """The prediction for average covariates, no offset and a text whose words say nothing."""
    component = fitted.components[0]
    start = component.stage3.intercept + component.blank_effect
    return outcome_at(fitted, start + math.log(fitted.outcome.amount_factor))
