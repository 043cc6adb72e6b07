"""Choosing a few entries by least squares: LARS screens them, and the weakest are pruned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import lars_path_gram

from lexigam._arrays import Floats, Indices
from lexigam.gam.data.target import Target

_SCREENED_PER_ENTRY = 3
_ROUNDS, _JOINING_PER_ROUND = 3, 200
_RIDGE, _SLIGHT_RIDGE = 10.0, 1e-3
"""Each weighs as much as so many rows. The first keeps rare entries from winning by luck."""
_LEAST_EVIDENCE, _LEAST_OWN_EVIDENCE = 2.0, 0.5
"""The standard errors that an entry must be worth, with the ridge and without."""


class ChosenEntries(NamedTuple):
    """Some columns of the candidate matrix, and their coefficients."""

    entries: Indices
    coefficients: Floats


class _Moments:
    """Centred sums of squares and products, without ever making the matrix dense."""

    def __init__(self, matrix: sparse.csc_array, target: Target) -> None:
        self.matrix = matrix
        self.weights = target.weights / target.weights[target.weights > 0].mean()
        self.total = self.weights.sum()
        self.y = target.y - self.weights @ target.y / self.total
        self.counts = self.weights @ matrix
        self.squares = np.maximum(self.counts * (1 - self.counts / self.total), 0) + _RIDGE
        self.products = (self.weights * self.y) @ matrix

    def gram(self, entries: Indices, ridge: float) -> Floats:
        part, counts = self.matrix[:, entries], self.counts[entries]
        gram = (part.T @ (sparse.diags(self.weights) @ part)).toarray()
        return gram - np.outer(counts, counts / self.total) + ridge * np.eye(len(entries))

    def residuals(self, choice: ChosenEntries) -> Floats:
        fitted = self.matrix[:, choice.entries] @ choice.coefficients
        return self.y - fitted + self.weights @ fitted / self.total


def choose(
    matrix: sparse.csc_array, is_open: NDArray[np.bool_], target: Target, most: int
) -> ChosenEntries:
    """Choose at most `most` of the open columns, by the rows of positive weight."""
    moments = _Moments(matrix, target)
    screened = _screen(moments, is_open, max(_SCREENED_PER_ENTRY * most, 20))
    if not len(screened.entries):
        return screened
    noise = target.repeats * moments.weights @ moments.residuals(screened) ** 2 / moments.total
    # A ridge likes to share points among entries that say the same, so those go first.
    own_loss, entries = _LEAST_OWN_EVIDENCE**2 * noise, screened.entries
    entries, _ = _prune(moments, entries, _SLIGHT_RIDGE, len(entries), own_loss)
    return _prune(moments, entries, _RIDGE, most, _LEAST_EVIDENCE**2 * noise)


def _screen(moments: _Moments, is_open: NDArray[np.bool_], count: int) -> ChosenEntries:
    """Least angle regression on a working set. Those most like the residuals join each round."""
    choice, scales = ChosenEntries(np.empty(0, np.int64), np.empty(0)), np.sqrt(moments.squares)
    # Of two entries that hold for the same rows, the first must win.
    scales = scales * (1 + np.linspace(0, 1e-3, len(scales)))
    working = choice.entries
    for _ in range(_ROUNDS):
        pull = np.abs((moments.weights * moments.residuals(choice)) @ moments.matrix) / scales
        pull[~is_open] = pull[working] = 0
        joining = np.argsort(-pull, kind="stable")[: max(_JOINING_PER_ROUND, count)]
        if not len(joining := joining[pull[joining] > 1e-9]):
            break
        working = np.union1d(choice.entries, joining)
        own = scales[working]
        _, _, solution = lars_path_gram(
            moments.products[working] / own,
            moments.gram(working, _RIDGE) / np.outer(own, own),
            n_samples=1,
            max_iter=count,
            method="lar",
            return_path=False,
        )
        choice = ChosenEntries(working[solution != 0], (solution / own)[solution != 0])
    return choice


def _prune(
    moments: _Moments, entries: Indices, ridge: float, most: int, least_loss: float
) -> ChosenEntries:
    """Drops the entry that is missed least, until few are left and each would be missed."""
    inverse = np.linalg.inv(moments.gram(entries, ridge))
    while len(entries):
        coefficients = inverse @ moments.products[entries]
        losses = coefficients**2 / inverse.diagonal()
        # Of equals, the last is dropped, as words come before the phrases that hold them.
        weakest = int(np.flatnonzero(losses <= losses.min() * (1 + 1e-3))[-1])
        if len(entries) <= most and losses[weakest] > least_loss:
            return ChosenEntries(entries, coefficients)
        inverse -= np.outer(inverse[weakest], inverse[weakest] / inverse[weakest, weakest])
        inverse = np.delete(np.delete(inverse, weakest, 0), weakest, 1)
        entries = np.delete(entries, weakest)
    return ChosenEntries(entries, np.empty(0))
