"""All that a fit leaves behind. It holds words and summaries, but no training row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam import profiles, scores
from lexigam.gam.additive import Shape
from lexigam.gam.families import Family, Target
from lexigam.gam.frames import frame_to_json
from lexigam.gam.outcome import Outcome
from lexigam.gam.profiles import Profile
from lexigam.gam.selection import Selection
from lexigam.gam.stages import Component
from lexigam.gam.variables import Inputs, Variable, Variables
from lexigam.vectors.word_vectors import WordVectors

_SAMPLE_VALUES = 1 << 23
"""Profiles and importances are taken from evenly spaced rows that hold at most this many values."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model, apart from the estimator that reads the user's data.

    Attributes:
        variables: Every candidate.
        components: One, or one for each of three or more classes.
        profiles: One for each of `selected`.
        terms: A row for each component's each term.
        cv_error, null_error, calibration: From the held-out rows of the selection stages.
    """

    variables: Variables
    outcome: Outcome
    components: list[Component]
    profiles: list[Profile]
    terms: pl.DataFrame
    cv_error: float | None = None
    null_error: float | None = None
    calibration: pl.DataFrame | None = None

    @property
    def family(self) -> Family:
        return self.components[0].stage3.family

    @cached_property
    def selected(self) -> Indices:
        """The variables that any component uses."""
        return np.unique(np.concatenate([it.columns for it in self.components]))

    @cached_property
    def chosen(self) -> Variables:
        return self.variables.subset(self.selected)

    @cached_property
    def shapes(self) -> list[Shape]:
        """Of each of `selected`."""
        found = {
            column: smooth.shape
            for it in self.components
            for column, smooth in zip(it.columns, it.stage3.smooths, strict=True)
        }
        return [found[column] for column in self.selected]

    def positions(self, component: Component) -> Indices:
        """Where a component's variables are among `selected`."""
        return np.searchsorted(self.selected, component.columns)

    def parts(self, x: NDArray[Any]) -> Iterator[tuple[Component, NDArray[Any]]]:
        """Each component with its own columns of the chosen variables' values."""
        for component in self.components:
            yield component, x if len(self.components) == 1 else x[:, self.positions(component)]

    def eta(self, inputs: Inputs) -> Floats:
        """A row of linear predictors for each component."""
        eta = np.empty((len(self.components), len(inputs)))
        for rows, x in self.chosen.blocks(inputs):
            eta[:, rows] = [component.stage3.predict(own) for component, own in self.parts(x)]
        return eta + inputs.offset

    def eta_with_errors(self, inputs: Inputs) -> tuple[Floats, Floats]:
        if len(self.components) > 1:
            raise InputError("a model of three or more classes has no intervals")
        model, eta, errors = self.components[0].stage3, inputs.offset.copy(), np.empty(len(inputs))
        for rows, x in self.chosen.blocks(inputs):
            eta[rows] += model.predict(x)
            errors[rows] = model.standard_errors(x)
        return eta, errors

    @classmethod
    def summarize(
        cls,
        variables: Variables,
        outcome: Outcome,
        inputs: Inputs,
        targets: list[Target],
        components: list[Component],
        selections: list[Selection],
    ) -> Self:
        """Gather, while the training rows are at hand, what is later said about them."""
        bare = cls(variables, outcome, components, [], pl.DataFrame())
        step = len(inputs) * len(bare.selected) // _SAMPLE_VALUES + 1
        sample = bare.chosen.values(inputs[::step])
        terms = [
            scores.with_class(
                profiles.describe_terms(variables.subset(it.columns).all, it.stage3, own),
                label,
                len(components),
            )
            for (it, own), label in zip(
                bare.parts(sample), outcome.component_classes(), strict=True
            )
        ]
        found: dict[str, Any] = {
            "terms": pl.concat(terms),
            "profiles": profiles.profile(bare.chosen, bare.shapes, sample, inputs.texts),
        }
        weights = targets[0].weights
        if outcome.is_logged:
            # Duan's smearing assumes equal noise everywhere, and can miss a third of the total.
            factor = (weights * np.exp(targets[0].y)).sum() / (
                weights * np.exp(bare.eta(inputs)[0])
            ).sum()
            found["outcome"] = outcome = replace(outcome, amount_factor=float(factor))
        tested = ~np.isnan([it.held_out for it in selections]).any(axis=0)
        if selections and tested.any():
            responses = np.array([it.y[tested] for it in targets])
            eta = np.array([it.held_out[tested] for it in selections])
            found["calibration"] = scores.deciles(
                outcome, bare.family, responses, eta, inputs.offset[tested], weights[tested]
            )
            found["cv_error"], found["null_error"] = (
                selections[0].cv_error,
                selections[0].null_error,
            )
            if len(components) > 1:
                null_eta = np.array([it.constant + inputs.offset[tested] for it in components])
                found["cv_error"], found["null_error"] = (
                    scores.mean_deviance(outcome, bare.family, responses, it, weights[tested])
                    for it in (eta, null_eta)
                )
        return replace(bare, **found)

    def to_json(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        components = [it.to_json(f"component{index}.") for index, it in enumerate(self.components)]
        saved = {
            "variables": [
                {key: value for key, value in vars(it).items() if value is not None}
                for it in self.variables.all
            ],
            "outcome": vars(self.outcome),
            "components": [settings for settings, _ in components],
            "profiles": [vars(it) for it in self.profiles],
            "terms": frame_to_json(self.terms),
            "cv_error": self.cv_error,
            "null_error": self.null_error,
            "calibration": None if self.calibration is None else frame_to_json(self.calibration),
        }
        return saved, {name: array for _, arrays in components for name, array in arrays.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: _native.ModelFile) -> Self:
        table = file.vectors()
        types = {"term": pl.String, "kind": pl.String} | dict.fromkeys(
            ("effect", "importance", "edf"), pl.Float64
        )
        fitted = cls(
            variables=Variables(
                [Variable(**it) for it in saved["variables"]],
                None if table is None else WordVectors._wrap(table),
            ),
            outcome=Outcome(**saved["outcome"]),
            components=[
                Component.from_json(it, file, f"component{index}.")
                for index, it in enumerate(saved["components"])
            ],
            profiles=[
                Profile(**it | {"landmarks": list(map(tuple, it["landmarks"]))})
                for it in saved["profiles"]
            ],
            terms=pl.DataFrame(dict(saved["terms"]), schema_overrides=types),
            cv_error=saved["cv_error"],
            null_error=saved["null_error"],
            calibration=None
            if saved["calibration"] is None
            else pl.DataFrame(dict(saved["calibration"])),
        )
        if len(fitted.shapes) != len(fitted.profiles) or (
            table is None and any(it.is_text for it in fitted.chosen.all)
        ):
            raise InputError("its parts do not match")
        return fitted
