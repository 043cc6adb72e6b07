"""An interaction: what two columns do together, beyond what each does alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.gam.data.rows import row_blocks
from lexigam.gam.terms.shape import Shape

TEXT_SCORE = -1
"""In place of a term's position."""
CELLS = 12


@dataclass(frozen=True, eq=False)
class Pair:
    """A tensor product of two bases.

    Attributes:
        columns: The names of the two. Several texts share one score, and so one name.
        positions: Where each is among its component's terms. Only the first can be `TEXT_SCORE`.
        special: Each one's values that have effects of their own, and count as missing here.
        coefficients: A row for each function of the first basis, and a column for the second's.
        support: For each level or each of the `CELLS` of the first column, and of the second,
            whether five or more training rows lay there.
        importance: The standard deviation of its effect in the training rows.
        gain: The fall of the mean deviance on held-out rows, and `evidence` the same in standard
            errors.
    """

    columns: list[str]
    positions: list[int]
    shapes: list[Shape]
    special: list[list[float]]
    coefficients: Floats
    support: list[list[bool]]
    importance: float
    edf: float
    gain: float
    evidence: float

    @property
    def name(self) -> str:
        return " × ".join(self.columns)

    @property
    def reads_text(self) -> bool:
        return self.positions[0] == TEXT_SCORE

    def at(self, first: NDArray[Any], second: NDArray[Any]) -> Floats:
        """The effect at pairs of values. It is zero, the average, where either is missing."""
        effects = np.empty(len(first))
        first, second = map(without_special, (first, second), self.special)
        for rows in row_blocks(len(first), 4 * sum(self.coefficients.shape)):
            left, right = map(basis_at, self.shapes, (first[rows], second[rows]))
            effects[rows] = np.einsum(
                "ij,ij->i", np.einsum("ij,jk->ik", left, self.coefficients), right
            )
        return effects

    def effects(self, x: NDArray[Any], text_scores: Floats | None) -> Floats:
        """The pair's effect in each row. `x` has the values of the component's terms."""
        first, second = self.positions
        return self.at(
            x[:, first] if text_scores is None or first >= 0 else text_scores, x[:, second]
        )

    def suits(self, shapes: list[Shape], *, has_text_score: bool) -> bool:
        """Whether it can be of a component whose terms have these bases."""
        kinds = {at: (it.is_factor, it.size * it.is_factor) for at, it in enumerate(shapes)}
        kinds |= {TEXT_SCORE: (False, 0)} if has_text_score else {}
        return (
            len(self.columns) == len(self.special) == 2
            and [kinds.get(it) for it in self.positions]
            == [(it.is_factor, it.size * it.is_factor) for it in self.shapes]
            and self.positions[1] != TEXT_SCORE
            and self.coefficients.shape == tuple(it.size for it in self.shapes)
            and np.shape(self.support) == tuple(map(cell_count, self.shapes))
            and bool(np.isfinite(self.at(np.zeros(1), np.zeros(1)) + self.coefficients).all())
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"coefficients": self.coefficients.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "shapes": [Shape(*it) for it in saved["shapes"]],
            "coefficients": np.array(saved["coefficients"], np.float64),
        }
        return cls(**saved | parts)


def without_special(values: NDArray[Any], special: list[float]) -> NDArray[Any]:
    return np.where(np.isin(values, special), np.nan, values) if special else values


def cell_count(shape: Shape) -> int:
    return shape.size if shape.is_factor else CELLS


def basis_at(shape: Shape, values: NDArray[Any]) -> Floats:
    """A row for each value, of zeros if it is missing."""
    column = np.ascontiguousarray(values, np.float64)[:, np.newaxis]
    return _native.Bases([shape]).design(column, np.ones(len(values)))[:, :-1]
