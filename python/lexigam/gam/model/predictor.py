"""From rows to linear predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexigam._arrays import Floats, Indices
from lexigam._warn import warn
from lexigam.errors import InputError
from lexigam.gam.data.families import Family
from lexigam.gam.data.outcome import Outcome
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.component import Component, TextScores
from lexigam.gam.model.layers import LayerWeights
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.shape import Shape


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """All that a prediction needs."""

    candidates: Terms
    outcome: Outcome
    components: list[Component]
    lexicon: Lexicon | None

    @property
    def family(self) -> Family:
        return self.components[0].stage3.family

    @property
    def layers(self) -> LayerWeights | None:
        return None if self.lexicon is None else self.lexicon.layers

    @property
    def has_remainder(self) -> bool:
        """Whether a prediction is more than the sum of the terms' curves."""
        return self.lexicon is not None or bool(self.components[0].pairs)

    @cached_property
    def selected(self) -> Indices:
        """The terms that any component uses."""
        return np.unique(np.concatenate([it.columns for it in self.components]))

    @cached_property
    def chosen(self) -> Terms:
        return self.candidates.subset(self.selected)

    @cached_property
    def shapes(self) -> list[Shape]:
        """The basis of each selected term."""
        found = {
            column: smooth.shape
            for it in self.components
            for column, smooth in zip(it.columns, it.stage3.smooths, strict=True)
        }
        return [found[column] for column in self.selected]

    def positions(self, component: Component) -> Indices:
        """Where a component's terms are among `selected`."""
        return np.searchsorted(self.selected, component.columns)

    def parts(self, x: NDArray[Any]) -> Iterator[tuple[Component, NDArray[Any]]]:
        """Each component with its own columns of the chosen terms' values."""
        for component in self.components:
            is_whole = len(component.columns) == x.shape[1]
            yield component, x if is_whole else x.take(self.positions(component), axis=1)

    def batch(self, inputs: Inputs) -> Batch:
        return Batch(inputs, self.candidates.vectors)

    def read(
        self, batch: Batch, x: NDArray[Any] | None = None
    ) -> Iterator[tuple[Component, NDArray[Any], TextScores | None]]:
        """Each component with its terms' values and the text scores, NaN for an unknown text."""
        parts = self.parts(self.chosen.values(batch) if x is None else x)
        if self.lexicon is None:
            return ((component, x, None) for component, x in parts)
        scores = map(TextScores, self.lexicon.scores(batch), self._corrections(batch))
        return ((*part, own) for part, own in zip(parts, scores, strict=True))

    @cached_property
    def _corrected_words(self) -> dict[int, tuple[list[tuple[str, bool]], Floats]]:
        """By text column, the words with a correction, and each one's in each component."""
        effects: dict[int, dict[tuple[str, bool], Floats]] = {}
        for k, component in enumerate(self.components):
            for source, word, is_negated, effect, _ in getattr(component, "corrections", ()):
                own = effects.setdefault(source, {})
                own.setdefault((word, is_negated), np.zeros(len(self.components)))[k] = effect
        return {source: (list(it), np.array(list(it.values()))) for source, it in effects.items()}

    def _corrections(self, batch: Batch) -> Any:
        found = self._corrected_words.items()
        parts = (batch.texts[source].marked.holds(words) @ each for source, (words, each) in found)
        return sum(parts, np.zeros(len(self.components))).T

    def eta(self, inputs: Inputs) -> Floats:
        """A row of linear predictors for each component."""
        eta = np.empty((len(self.components), len(inputs)))
        for rows, batch in self.batch(inputs).split(len(self.selected) + 16 * len(eta)):
            for own, (component, x, scores) in zip(eta, self.read(batch), strict=True):
                own[rows] = component.eta(x, scores)
        eta += inputs.offset
        return eta

    @cached_property
    def _limits(self) -> tuple[list[str], Indices, Floats, Floats]:
        """The names and the columns of the numbers that have limits, and those limits."""
        terms = [it for it in self.chosen.of_kind(Number) if it.limits]
        lows, highs = np.array([it.limits for it in terms], np.float64).reshape(-1, 2).T
        return [it.name for it in terms], np.array([it.source for it in terms], int), lows, highs

    def checked_eta(self, inputs: Inputs) -> Floats:
        """`eta` of new rows, with a warning if some are clearly beyond those of training."""
        names, sources, lows, highs = self._limits
        numbers = inputs.numbers[:, sources]
        if (is_outside := (numbers < lows) | (numbers > highs)).any():
            names = [names[it] for it in np.flatnonzero(is_outside.any(axis=0))]
            warn(
                f"{is_outside.any(axis=1).sum():,} of {len(inputs):,} rows are outside the "
                f"training range of {', '.join(map(repr, names[:5]))}; they get the effect at its "
                "nearest end",
                stacklevel=4,
            )
        return self.eta(inputs)

    def features(self, inputs: Inputs) -> NDArray[Any]:
        """The chosen terms' values, and each component's remainder if it has one."""
        batch = self.batch(inputs)
        x = self.chosen.values(batch)
        if not self.has_remainder:
            return x
        return np.column_stack(
            [x, *(it.remainder(own, scores) for it, own, scores in self.read(batch, x))]
        )

    def null_eta(self, offset: Floats) -> Floats:
        """The linear predictors of a model with no terms."""
        return np.array([component.constant + offset for component in self.components])

    def limited(self, eta: Floats, offset: Floats) -> Floats:
        ceiling = self.components[0].ceiling
        return eta if ceiling is None else np.minimum(eta, ceiling + offset)

    def eta_with_errors(self, inputs: Inputs, *, beyond_scale: bool) -> tuple[Floats, Floats]:
        """The linear predictor before `limited`, and its standard errors."""
        if self.outcome.has_component_per_class:
            raise InputError("a model of three or more classes has no intervals")
        eta, errors = inputs.offset.copy(), np.empty(len(inputs))
        for rows, batch in self.batch(inputs).split(len(self.selected)):
            ((component, x, scores),) = self.read(batch)
            eta[rows] += component.unlimited_eta(x, scores)
            errors[rows] = component.standard_errors(x, scores, beyond_scale=beyond_scale)
        return eta, errors
