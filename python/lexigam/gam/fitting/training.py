"""The training rows, checked and coded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.families import Family, Gaussian
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.data.rows import Inputs, Rows
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.amounts import Protection, without_outliers


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of positive weight.

    Attributes:
        responses: A row for each component.
        rows, row_count: Which of the user's rows each is, and how many those are.
        name: The outcome's, if it has one.
        repeats: See `Target`.
        protection: For amounts and counts, unless TAGAM's plain fit is asked for.
    """

    outcome: Outcome
    family: Family
    estimates_theta: bool
    inputs: Inputs
    responses: Floats
    weights: Floats
    rows: Indices
    row_count: int
    name: str | None
    repeats: float = 1.0
    protection: Protection | None = None

    @classmethod
    def of(cls, rows: Rows, outcome: Outcome, family: Family, estimates_theta: bool) -> Self:
        inputs, name = rows.inputs, getattr(rows.y, "name", None)
        responses, weights = outcome.responses(rows.y, len(inputs), family), rows.checked_weights()
        used, count = np.flatnonzero(weights), len(weights)
        if len(used) < count:
            inputs, responses, weights = inputs[used], responses.take(used, axis=1), weights[used]
        if not responses.any() and not family.has_events(responses):
            raise InputError(
                f"the target is 0 in every row, so a {family.name} model has no finite fit"
            )
        name = name if name and isinstance(name, str) else None
        return cls(outcome, family, estimates_theta, inputs, responses, weights, used, count, name)

    def protected(self, cap: float | str | None) -> Self:
        """With a stated cap applied, or else with outliers drawn in and a heavy tail capped."""
        (amounts,), offset = self.outcome.actual(self.responses), self.inputs.offset
        are_amounts = self.outcome.is_multiplicative(self.family)
        if cap == "auto":
            amounts = without_outliers(
                amounts, self.weights, offset, self.rows, are_amounts=are_amounts
            )
        if not are_amounts:
            return replace(self, responses=amounts[np.newaxis])
        limit = cap if isinstance(cap, float) else amounts.max()
        responses = np.minimum(self.responses, self.outcome.response_at(limit))
        amounts = self.outcome.actual(responses)[0]
        protection = Protection.of(amounts, self.weights, offset, caps_tail=cap == "auto")
        return replace(self, responses=responses, protection=protection)

    @property
    def strata(self) -> Indices | None:
        return self.outcome.strata(self.responses)

    @cached_property
    def targets(self) -> list[Target]:
        """One for each component, in the real family."""
        offset = self.inputs.offset
        targets = (
            Target(self.family, y, self.weights, offset, self.estimates_theta, self.repeats)
            for y in self.responses
        )
        return [it.with_best_theta(it.starting_eta()) for it in targets]

    @cached_property
    def working_targets(self) -> list[Target]:
        """What least squares fits for each component, whatever the family. None has an offset."""
        responses, weights = 2 * self.responses - 1, self.weights
        if not self.outcome.has_component_per_class:
            (y,), offset = self.responses, self.inputs.offset
            capped = y if self.protection is None else self.protection.capped
            y, weights = self.family.working_response(y, capped, weights, offset)
            y = y - np.average(y, weights=weights)
            responses = y[np.newaxis] / (np.average(y**2, weights=weights) ** 0.5 or 1.0)
        no_offset = np.zeros(len(weights))
        return [Target(Gaussian(), y, weights, no_offset, repeats=self.repeats) for y in responses]
