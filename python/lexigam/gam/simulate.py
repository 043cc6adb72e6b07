"""Additive data whose truth is known, for trying out selection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from lexigam import _checks
from lexigam._arrays import Floats

_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda x: x,
    "quadratic": lambda x: (x - 0.4) ** 2,
    "cubic": lambda x: (x - 0.15) * (x - 0.5) * (x - 0.85),
    "sine": lambda x: np.sin(2 * np.pi * x),
    "exponential": lambda x: np.exp(3 * x),
    "logarithm": lambda x: np.log(x + 0.1),
}


@dataclass(frozen=True)
class AdditiveData:
    """Simulated rows, and what made them.

    Attributes:
        X: Columns `x0`, `x1`, ..., uniform on 0 to 1.
        y: `mean` plus Gaussian noise.
        mean: The sum of the true curves.
        truth: Each column's `shape` ("zero" if it has no effect) and `weight`, the signed standard
            deviation of its curve.
    """

    X: pl.DataFrame
    y: Floats
    mean: Floats
    truth: pl.DataFrame

    @property
    def active(self) -> list[int]:
        """The indices of the columns that have an effect."""
        return (self.truth["shape"] != "zero").arg_true().to_list()


def simulate_additive(
    n_rows: int = 1000,
    n_columns: int = 200,
    n_active: int = 20,
    *,
    noise: float = 0.1,
    seed: int = 0,
) -> AdditiveData:
    """Simulate `y = f0(x0) + f1(x1) + ... + noise`, in which only `n_active` curves are not zero.

    The curves depend on the seed and the columns but not on `n_rows`. For a test set, ask for more
    rows and split them.
    """
    n_rows = _checks.whole_number("n_rows", n_rows, 1)
    n_columns = _checks.whole_number("n_columns", n_columns, 1)
    n_active = _checks.whole_number("n_active", n_active, 0, n_columns)
    generator = np.random.default_rng(_checks.whole_number("seed", seed, 0))
    shapes, weights = ["zero"] * n_columns, np.zeros(n_columns)
    for column in generator.choice(n_columns, n_active, replace=False):
        shapes[column] = str(generator.choice(list(_SHAPES)))
        weights[column] = generator.choice([-1, 1]) * generator.uniform(0.2, 0.6)

    x, mean = generator.random((n_rows, n_columns)), np.zeros(n_rows)
    grid = np.linspace(0, 1, 1001)
    for column in np.flatnonzero(weights):
        shape = _SHAPES[shapes[column]]
        mean += weights[column] * (shape(x[:, column]) - shape(grid).mean()) / shape(grid).std()
    y = mean + generator.normal(0, _checks.number("noise", noise, 0), n_rows)
    names = [f"x{column}" for column in range(n_columns)]
    truth = pl.DataFrame({"column": names, "shape": shapes, "weight": weights})
    return AdditiveData(pl.DataFrame(x, schema=names, orient="row"), y, mean, truth)
