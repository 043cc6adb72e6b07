"""All that a fit leaves behind. It holds words and summaries, but no training row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.data.families import Family
from lexigam.gam.data.frames import frame_to_json
from lexigam.gam.data.outcome import Outcome, outcome_from_json
from lexigam.gam.data.rows import Inputs
from lexigam.gam.model.component import Component, component_from_json
from lexigam.gam.model.layers import LayerWeights
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.model.profile import Profile
from lexigam.gam.model.spread import Spread
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import term_from_json
from lexigam.gam.terms.shape import Shape
from lexigam.vectors.word_vectors import WordVectors

WORD_EFFECTS = pl.Schema(
    {"word": pl.String, "texts": pl.Int64} | dict.fromkeys(("effect", "lower", "upper"), pl.Float64)
)


@dataclass(frozen=True, eq=False)
class Validation:
    """What the held-out rows of the folds showed, if there were any.

    Attributes:
        cv_error, null_error: The mean deviance of the model, and of the mean alone.
        is_of_model: False in files of format 1, whose figures are of the selection stages.
    """

    cv_error: float | None = None
    null_error: float | None = None
    deciles: pl.DataFrame | None = None
    is_of_model: bool = False


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model, apart from the estimator that reads the user's data.

    Attributes:
        profiles: One for each of `selected`.
        terms: A row for each term of each component.
        word_effects: `None` for a model without texts, and in files of format 1.
        spread: What prediction intervals come from, where not from the family.
        target: The outcome's name, if it had one.
    """

    candidates: Terms
    outcome: Outcome
    components: list[Component]
    lexicon: Lexicon | None = None
    validation: Validation = Validation()
    profiles: list[Profile] = field(default_factory=list)
    terms: pl.DataFrame = field(default_factory=pl.DataFrame)
    word_effects: pl.DataFrame | None = None
    spread: Spread | None = None
    target: str | None = None

    @property
    def family(self) -> Family:
        return self.components[0].stage3.family

    @property
    def layers(self) -> LayerWeights | None:
        return None if self.lexicon is None else self.lexicon.layers

    @cached_property
    def selected(self) -> Indices:
        """The terms that any component uses."""
        return np.unique(np.concatenate([it.columns for it in self.components]))

    @cached_property
    def chosen(self) -> Terms:
        return self.candidates.subset(self.selected)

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
    ) -> Iterator[tuple[Component, NDArray[Any], Floats | None]]:
        """Each component with what its methods take. A text that is unknown has no score."""
        parts = self.parts(self.chosen.values(batch) if x is None else x)
        if self.lexicon is None:
            return ((component, x, None) for component, x in parts)
        scores = self.lexicon.scores(batch)
        return ((*part, own) for part, own in zip(parts, scores, strict=True))

    def eta(self, inputs: Inputs) -> Floats:
        """A row of linear predictors for each component."""
        eta = np.empty((len(self.components), len(inputs)))
        for rows, batch in self.batch(inputs).split(len(self.selected) + 16 * len(eta)):
            for own, (component, x, scores) in zip(eta, self.read(batch), strict=True):
                own[rows] = component.eta(x, scores)
        eta += inputs.offset
        return eta

    def features(self, inputs: Inputs) -> NDArray[Any]:
        """The chosen terms' values, and with a lexicon each component's remainder."""
        batch = self.batch(inputs)
        x = self.chosen.values(batch)
        if self.lexicon is None:
            return x
        return np.column_stack(
            [x, *(it.remainder(own, scores) for it, own, scores in self.read(batch, x))]
        )

    def without(self, vectors: WordVectors, words: set[str]) -> Self:
        """With vectors whose tokenizer leaves these words out, and without their effects."""
        profiles = [
            replace(it, landmarks=[mark for mark in it.landmarks if mark[0] not in words])
            for it in self.profiles
        ]
        effects = self.word_effects
        if effects is not None:
            effects = effects.filter(
                pl.Series(
                    [words.isdisjoint(it.split(" ")) for it in effects["word"]], dtype=pl.Boolean
                )
            )
        return replace(
            self,
            candidates=Terms(self.candidates, vectors),
            lexicon=self.lexicon and Lexicon(vectors, self.lexicon.tables, self.lexicon.layers),
            profiles=profiles,
            word_effects=effects,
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

    def to_json(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        components = [it.to_json(f"component{index}.") for index, it in enumerate(self.components)]
        deciles = self.validation.deciles
        saved = {
            "variables": [term.to_json() for term in self.candidates],
            "outcome": self.outcome.to_json(),
            "components": [settings for settings, _ in components],
            "profiles": [vars(it) for it in self.profiles],
            "terms": frame_to_json(self.terms),
            "cv_error": self.validation.cv_error,
            "null_error": self.validation.null_error,
            "calibration": None if deciles is None else frame_to_json(deciles),
            "validates_model": self.validation.is_of_model,
            "word_effects": None if self.word_effects is None else frame_to_json(self.word_effects),
            "spread": None if self.spread is None else vars(self.spread),
            "target": self.target,
        }
        arrays = {name: array for _, arrays in components for name, array in arrays.items()}
        if self.lexicon is None:
            return saved, arrays
        more, more_arrays = self.lexicon.to_json()
        return saved | more, arrays | more_arrays

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: _native.ModelFile) -> Self:
        table, lexicon = file.vectors(), None
        vectors = None if table is None else WordVectors._wrap(table)
        if vectors is not None and "lexicons" in saved:
            lexicon = Lexicon.from_json(saved, file, vectors)
        types = {"term": pl.String, "kind": pl.String} | dict.fromkeys(
            ("effect", "importance", "edf"), pl.Float64
        )
        deciles = None if saved["calibration"] is None else pl.DataFrame(dict(saved["calibration"]))
        words, spread = saved["word_effects"], saved["spread"]
        return cls(
            candidates=Terms(
                map(term_from_json, saved["variables"]),
                vectors,
            ),
            outcome=outcome_from_json(saved["outcome"]),
            components=[
                component_from_json(it, file, f"component{index}.")
                for index, it in enumerate(saved["components"])
            ],
            lexicon=lexicon,
            profiles=[
                Profile(**it | {"landmarks": list(map(tuple, it["landmarks"]))})
                for it in saved["profiles"]
            ],
            terms=pl.DataFrame(dict(saved["terms"]), schema_overrides=types),
            validation=Validation(
                saved["cv_error"], saved["null_error"], deciles, saved["validates_model"]
            ),
            word_effects=words and pl.DataFrame(dict(words), schema_overrides=WORD_EFFECTS),
            spread=spread and Spread(**spread),
            target=saved["target"],
        )
