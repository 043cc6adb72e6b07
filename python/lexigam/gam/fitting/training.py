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
        is_used: For each of the user's rows, whether it is one of these.
        responses: A row for each component.
        repeats: See `Target`.
    """

    outcome: Outcome
    family: Family
    estimates_theta: bool
    inputs: Inputs
    responses: Floats
    weights: Floats
    is_used: np.ndarray
    repeats: float = 1.0

    @classmethod
    def of(cls, rows: Rows, outcome: Outcome, family: Family, estimates_theta: bool) -> Self:
        inputs = rows.inputs
        responses, weights = outcome.responses(rows.y, len(inputs), family), rows.checked_weights()
        is_used = weights > 0
        if not is_used.all():
            used = np.flatnonzero(is_used)
            inputs, responses, weights = inputs[used], responses.take(used, axis=1), weights[used]
        check_not_all_zero(family, responses)
        return cls(outcome, family, estimates_theta, inputs, responses, weights, is_used)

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
