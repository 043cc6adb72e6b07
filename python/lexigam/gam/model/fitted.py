"""All that a fit leaves behind. It holds words and summaries, but no training row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats
from lexigam.gam.data.families import Predictive
from lexigam.gam.data.frames import frame_to_json
from lexigam.gam.data.outcome import outcome_from_json
from lexigam.gam.model.component import component_from_json
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.profile import Profile
from lexigam.gam.model.spread import Spread
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import term_from_json
from lexigam.gam.terms.levels import LargeFactor, LevelTable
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
class Fitted(LinearPredictor):
    """A fitted model with what is said about it, apart from the estimator that reads the data.

    Attributes:
        profiles: One for each of `selected`.
        terms: A row for each term of each component.
        word_effects: `None` for a model without texts, and in files of format 1.
        spread: What prediction intervals come from, where not from the family.
        target: The outcome's name, if it had one.
    """

    validation: Validation
    profiles: list[Profile]
    terms: pl.DataFrame
    word_effects: pl.DataFrame | None
    spread: Spread | None
    target: str | None

    def quantile(
        self, level: float, eta: Floats, offset: Floats, errors: Floats, weights: Floats
    ) -> Floats:
        """Of each row's response: from the held-out residuals, or else from the family."""
        if self.spread is not None:
            residuals = self.spread.residuals(eta - offset, level) / np.sqrt(weights)
            return self.family.outcome_at(eta, residuals)
        model = self.components[0].stage3
        noise = model.scale, model.mean_deviance, max(model.n_rows - model.edf, 1)
        return self.family.quantile(level, Predictive(eta, errors, weights, *noise))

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

    def to_json(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        components = [it.to_json(f"component{index}.") for index, it in enumerate(self.components)]
        deciles = self.validation.deciles
        saved: dict[str, Any] = {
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
        saved["levels"] = []
        for term in self.candidates:
            if isinstance(term, LargeFactor) and term.table is not None and term.serves(0):
                settings, more_arrays = term.table.to_json(f"levels{len(saved['levels'])}.")
                saved["levels"].append([term.name, settings])
                arrays |= more_arrays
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
        tables = {
            name: LevelTable.from_json(it, file, f"levels{index}.", len(saved["components"]))
            for index, (name, it) in enumerate(saved["levels"])
        }
        terms = (
            term_from_json(it | {"table": tables.get(it["name"])}) for it in saved["variables"]
        )
        return cls(
            candidates=Terms(terms, vectors),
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
