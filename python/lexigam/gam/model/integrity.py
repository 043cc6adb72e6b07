"""Whether the parts of a loaded GAM fit together. Damage must show now, not in a prediction."""

import math
from typing import Any

import numpy as np
import polars as pl

from lexigam._annotations import check_fields, conforms
from lexigam._checks import require
from lexigam.gam.data.families import Ordinal
from lexigam.gam.data.outcome import OrderedClasses
from lexigam.gam.model.component import Component, JoinedComponent
from lexigam.gam.model.fitted import LEVEL_EFFECTS, WORD_EFFECTS, Fitted
from lexigam.gam.model.profile import Profile
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.factors import Factor
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import Term

_TERMS = ["term", "kind", "effect", "importance", "edf"]
_PATH = pl.Schema({"penalty": pl.Float64, "cv_error": pl.Float64, "n_terms": pl.Int64})


def check_fit(fitted: Fitted, state: dict[str, Any]) -> None:
    """Refuse a loaded fit that is damaged. `state` holds the estimator's own attributes."""
    check_fields(fitted)
    require("terms", conforms(list(fitted.candidates), list[Term]))
    _check_sources(fitted.candidates, state)
    _check_outcome(fitted)
    _check_lexicon(fitted, state)
    for component in fitted.components:
        _check_component(component, fitted.candidates)
    require("profiles", len(fitted.profiles) == len(fitted.chosen))
    require("profiles", all(map(_is_profile_of, fitted.profiles, fitted.chosen)))
    _check_tables(fitted)
    _check_columns(fitted, state)
    _check_scores(fitted)


def _check_sources(terms: Terms, state: dict[str, Any]) -> None:
    covariates = [it.source for it in terms.covariates]
    texts = []
    if "columns_" in state:
        names = dict(state["columns_"])
        texts, is_multiplicative = names.pop("texts"), names.pop("is_multiplicative")
        require("columns", conforms(texts, list[str]))
        require("columns", names.keys() == {"exposure", "offset", "weights"})
        require("columns", conforms(names, dict[str, str | None]))
        require("columns", conforms(is_multiplicative, bool) and conforms(state["n_missing_"], int))
    else:
        require("terms", state["n_features_in_"] == len(covariates))
    require("terms", covariates == list(range(len(covariates))))
    require("terms", all(0 <= it.source < len(texts if it.of_text else covariates) for it in terms))
    require("limits", all(it.limits is None or len(it.limits) == 2 for it in terms.of_kind(Number)))
    require("levels", all(len(set(it.levels)) == len(it.levels) for it in terms.of_kind(Factor)))


def _check_outcome(fitted: Fitted) -> None:
    classes, count = fitted.outcome.classes, len(fitted.components)
    require("classes", (classes is not None) == (fitted.family.link == "logit"))
    if classes is not None:
        kind = type(classes[0])
        require("classes", kind in (str, int, float, bool))
        require("classes", all(type(label) is kind for label in classes))
        require("classes", len(set(classes)) == len(classes) > 1)
    require("classes", count == len(fitted.outcome.component_classes()))
    require("amounts", fitted.outcome.amount_factor > 0)
    logs = getattr(fitted.outcome, "expected_logs", None)
    require("amounts", logs is None or {len(pair) for pair in logs} == {2})
    if isinstance(outcome := fitted.outcome, OrderedClasses):
        require("thresholds", outcome.thresholds == list(fitted.family.native.thresholds))
        require(
            "thresholds", len(outcome.shares) == len(outcome.thresholds) + 1 == len(outcome.classes)
        )
        require("thresholds", (np.diff(outcome.thresholds) > 0).all() and min(outcome.shares) > 0)
    require("families", isinstance(outcome, OrderedClasses) == isinstance(fitted.family, Ordinal))
    require("bounds", fitted.outcome.bounds is None or len(fitted.outcome.bounds) == 2)
    require("intervals", fitted.spread is None or fitted.spread.is_sound)


def _check_lexicon(fitted: Fitted, state: dict[str, Any]) -> None:
    lexicon = fitted.lexicon
    joined = [it for it in fitted.components if isinstance(it, JoinedComponent)]
    require("components", len(joined) == (0 if lexicon is None else len(fitted.components)))
    for it in joined:
        reads_text = [term.reads_text for term in fitted.candidates.subset(it.columns)]
        words, others = len(it.curves.smooths), len(it.calibration.smooths) - 1
        require("calibrations", others >= 0 and reads_text == [True] * words + [False] * others)
        require("calibrations", abs(it.slope) < 1e150 and it.text_error >= 0)
        require(
            "corrections",
            all(0 <= own.source < len(state["columns_"]["texts"]) for own in it.corrections),
        )
    if lexicon is not None:
        widths = [it.width for it in lexicon.native]
        require("lexicons", widths == [len(joined)] * len(state["columns_"]["texts"]))
    if (layers := fitted.layers) is not None:
        source = layers.states.source
        check_fields(source)
        require("layers", source.layers and min(source.layers) >= 0 and source.max_length > 0)
        require("layers", layers.weights.shape[1] == len(joined))


def _check_component(component: Component, candidates: Terms) -> None:
    model, columns = component.stage3, component.columns
    require("families", model.family.native)
    require("scales", model.scale >= 0 and math.isfinite(model.scale * model.scale))
    for stage in filter(None, (component.stage1, component.stage2)):
        require("stages", len(stage.path) and stage.path.schema == _PATH)
        require("stages", not stage.path["n_terms"].has_nulls())
        require("stages", stage.selected.ndim == 1 and stage.selected.shape == stage.norms.shape)
    shapes, has_text = [it.shape for it in model.smooths], isinstance(component, JoinedComponent)
    require("pairs", all(it.suits(shapes, has_text_score=has_text) for it in component.pairs))
    require("columns", columns.ndim == 1 and (columns >= 0).all() and (np.diff(columns) > 0).all())
    for term, smooth in zip(candidates.subset(columns), model.smooths, strict=True):
        require("smooths", term.suits(smooth.shape, candidates.vectors))
        require("smooths", len(smooth.means) == smooth.shape.size and len(smooth.shape.anchors) > 1)


def _is_profile_of(profile: Profile, term: Term) -> bool:
    shares = [*profile.shares, profile.present, profile.missing]
    return len(profile.shares) == term.profile_bins and all(0 <= share <= 1 for share in shares)


def _check_tables(fitted: Fitted) -> None:
    """Check the stored tables without a Polars query, which can hang in a forked child."""
    classes = fitted.outcome.component_classes()
    lead = ["class"] if fitted.outcome.has_component_per_class else []
    require("terms", fitted.terms.columns == lead + _TERMS)
    expected = [
        (*[label] * len(lead), term.name, term.kind)
        for component, label in zip(fitted.components, classes, strict=True)
        for term in fitted.candidates.subset(component.columns)
    ]
    require("terms", [row[: len(lead) + 2] for row in fitted.terms.rows()] == expected)
    require("terms", not any(column.has_nulls() for column in fitted.terms))
    findings = {
        "word effects": (fitted.word_effects, WORD_EFFECTS),
        "level effects": (fitted.level_effects, LEVEL_EFFECTS),
    }
    for name, (effects, schema) in findings.items():
        if effects is not None:
            require(name, effects.columns == lead + list(schema))
            complete = set(effects.columns) - {"lower", "upper", "q"}
            require(name, not any(effects[it].has_nulls() for it in complete))
            require(name, effects["lower"].is_null().equals(effects["upper"].is_null()))
            require(name, not lead or set(effects["class"]) <= set(classes))
    if (table := fitted.validation.deciles) is not None:
        numbers = map(table.get_column, ("decile", "n_rows", "expected", "actual"))
        require("deciles", len(table) and all(map(_is_complete_number, numbers)))
        require("deciles", not lead or set(table["class"]) == set(classes))


def _check_columns(fitted: Fitted, state: dict[str, Any]) -> None:
    if fitted.columns is None:
        return
    texts = state["columns_"]["texts"] if "columns_" in state else []
    names = [*texts, *(it.name for it in fitted.candidates.covariates)]
    require("columns", [it.name for it in fitted.columns] == names)
    for it in fitted.columns:
        require("columns", 0 <= it.importance < 1e150 and 0 <= it.spread < 1e150)
        require("columns", len(it.means) == len(fitted.components) and 0 <= it.unseen_share <= 1)
        require("columns", not it.counts or len(it.counts) == len(it.edges) + 2)
        require("columns", not it.counts or (min(it.counts) >= 0 and sum(it.counts) > 0))


def _check_scores(fitted: Fitted) -> None:
    for pair in (("accuracy", "baseline_accuracy"), ("mae", "mean_actual")):
        require("scores", len({it in fitted.validation.scores for it in pair}) == 1)
    if (table := fitted.validation.confusion) is not None:
        require("scores", table.columns == ["actual", "predicted", "weight"] and len(table))
        require("scores", _is_complete_number(table["weight"]) and (table["weight"] > 0).all())
        require(
            "scores", {*table["actual"], *table["predicted"]} <= set(fitted.outcome.classes or [])
        )
    if (table := fitted.validation.thresholds) is not None:
        require("scores", table.columns == ["threshold", "flagged", "precision", "recall"])
        require("scores", all(map(_is_complete_number, table)))


def _is_complete_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and not column.has_nulls()
