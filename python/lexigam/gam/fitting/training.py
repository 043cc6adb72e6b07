"""The training rows, checked and coded."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Family, Target, check_not_all_zero
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.data.rows import Inputs, Rows


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of positive weight.

    Attributes:
        rows, row_count: Which of the user's rows each is, and how many those are.
        is_protected, caps_tail: Whether `amounts` has made them safe, and may cap them further.
        responses: A row for each component.
        repeats: See `Target`.
    """

    outcome: Outcome
    family: Family
    estimates_theta: bool
    inputs: Inputs
    responses: Floats
    weights: Floats
    rows: Indices
    row_count: int
    repeats: float = 1.0
    is_protected: bool = False
    caps_tail: bool = False

    @classmethod
    def of(cls, rows: Rows, outcome: Outcome, family: Family, estimates_theta: bool) -> Self:
        inputs = rows.inputs
        responses, weights = outcome.responses(rows.y, len(inputs), family), rows.checked_weights()
        used, count = np.flatnonzero(weights), len(weights)
        if len(used) < count:
            inputs, responses, weights = inputs[used], responses.take(used, axis=1), weights[used]
        check_not_all_zero(family, responses)
        return cls(outcome, family, estimates_theta, inputs, responses, weights, used, count)

    @property
    def strata(self) -> Indices | None:
        return self.outcome.strata(self.responses)

    def targets(self) -> list[Target]:
        """One for each component, in the real family."""
        offset = self.inputs.offset
        targets = (
            Target(self.family, y, self.weights, offset, self.estimates_theta, self.repeats)
            for y in self.responses
        )
        return [target.with_best_theta(target.starting_eta()) for target in targets]
