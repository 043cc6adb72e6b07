"""Whether the parts of a loaded GAM fit together. Damage must show now, not in a prediction."""

import math
from typing import Any

import numpy as np
import polars as pl

from lexigam._annotations import check_fields, conforms
from lexigam.errors import InputError
from lexigam.gam.additive import Smooth
from lexigam.gam.fitted import Fitted
from lexigam.gam.profiles import BINS, Profile
from lexigam.gam.stages import Component
from lexigam.gam.variables import Variable

_TERMS = ["term", "kind", "effect", "importance", "edf"]
_PATH = pl.Schema({"penalty": pl.Float64, "cv_error": pl.Float64, "n_terms": pl.Int64})


def check_fit(fitted: Fitted, state: dict[str, Any]) -> None:
    """`state` holds the estimator's own attributes."""
    check_fields(fitted)
    variables = fitted.variables.all
    _require("variables", conforms(variables, list[Variable]))
    _check_sources(variables, state)
    _check_outcome(fitted)
    for component in fitted.components:
        _check_component(component, variables)
    _require("profiles", all(map(_is_profile_of, fitted.profiles, fitted.chosen.all)))
    _check_tables(fitted)
    vectors = fitted.variables.vectors
    words = [it.word for it in fitted.chosen.all if it.kind == "word"]
    _require("words", all(vectors is not None and word in vectors for word in words))


def _require(part: str, is_sound: object) -> None:
    if not is_sound:
        raise InputError(f"its {part} do not match the rest")


def _check_sources(variables: list[Variable], state: dict[str, Any]) -> None:
    covariates = [it.source for it in variables if not it.is_text]
    texts = []
    if "columns_" in state:
        names = dict(state["columns_"])
        texts, is_multiplicative = names.pop("texts"), names.pop("is_multiplicative")
        _require("columns", texts and conforms(texts, list[str]))
        _require("columns", names.keys() == {"exposure", "offset", "weights"})
        _require("columns", conforms(names, dict[str, str | None]))
        _require(
            "columns", conforms(is_multiplicative, bool) and conforms(state["n_missing_"], int)
        )
    else:
        _require("variables", state["n_features_in_"] == len(variables))
    _require("variables", covariates == list(range(len(covariates))))
    _require("variables", all(0 <= it.source < len(texts) for it in variables if it.is_text))
    _require("levels", all(len(set(it.levels)) == len(it.levels) for it in variables))


def _check_outcome(fitted: Fitted) -> None:
    classes, count = fitted.outcome.classes, len(fitted.components)
    _require("classes", (classes is not None) == (fitted.family.name == "binomial"))
    if classes is not None:
        kind = type(classes[0])
        _require("classes", kind in (str, int, float, bool))
        _require("classes", all(type(label) is kind for label in classes))
        _require("classes", len(set(classes)) == len(classes) > 1)
    _require("classes", count == (len(classes) if classes and len(classes) > 2 else 1))
    _require("amounts", fitted.outcome.amount_factor > 0)


def _check_component(component: Component, variables: list[Variable]) -> None:
    model, columns = component.stage3, component.columns
    _require("families", model.family.native)
    _require("scales", model.scale >= 0 and math.isfinite(model.scale * model.scale))
    for stage in filter(None, (component.stage1, component.stage2)):
        _require("stages", len(stage.path) and stage.path.schema == _PATH)
        _require("stages", not stage.path["n_terms"].has_nulls())
        _require("stages", stage.selected.ndim == 1 and stage.selected.shape == stage.norms.shape)
    _require("columns", columns.ndim == 1 and (columns >= 0).all() and (np.diff(columns) > 0).all())
    for column, smooth in zip(columns, model.smooths, strict=True):
        _require("smooths", _is_smooth_of(smooth, variables[column]))


def _is_smooth_of(smooth: Smooth, variable: Variable) -> bool:
    shape = smooth.shape
    if variable.kind == "factor":
        has_basis = shape.is_factor and shape.size == len(variable.levels) > 0
    else:
        has_basis = not shape.is_factor and not variable.levels
    return has_basis and len(smooth.means) == shape.size and len(shape.anchors) > 1


def _is_profile_of(profile: Profile, variable: Variable) -> bool:
    shares = [*profile.shares, profile.present, profile.missing]
    bins = len(variable.levels) or BINS
    return len(profile.shares) == bins and all(0 <= share <= 1 for share in shares)


def _check_tables(fitted: Fitted) -> None:
    """Without a query, as those can hang in a forked child."""
    classes = fitted.outcome.component_classes()
    lead = ["class"] if len(classes) > 1 else []
    _require("terms", fitted.terms.columns == lead + _TERMS)
    expected = [
        (*[label] * len(lead), variable.name, variable.kind)
        for component, label in zip(fitted.components, classes, strict=True)
        for variable in fitted.variables.subset(component.columns).all
    ]
    _require("terms", [row[: len(lead) + 2] for row in fitted.terms.rows()] == expected)
    _require("terms", not any(column.has_nulls() for column in fitted.terms))
    if (table := fitted.calibration) is not None:
        numbers = map(table.get_column, ("decile", "n_rows", "expected", "actual"))
        _require("deciles", len(table) and all(map(_is_complete_number, numbers)))
        _require("deciles", not lead or set(table["class"]) == set(classes))


def _is_complete_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and not column.has_nulls()
