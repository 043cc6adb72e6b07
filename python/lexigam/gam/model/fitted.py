"""All that a fit leaves behind. It holds words and summaries, but no training row."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native, storage
from lexigam._arrays import Floats, Indices
from lexigam.gam.data.families import Predictive
from lexigam.gam.data.frames import frame_to_json
from lexigam.gam.data.outcome import outcome_from_json
from lexigam.gam.model.component import component_from_json
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.model.profile import ColumnSummary, Profile
from lexigam.gam.model.spread import Spread
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import term_from_json
from lexigam.gam.terms.levels import LargeFactor, LevelTable
from lexigam.gam.terms.texts import Word
from lexigam.vectors.word_vectors import WordVectors

FALSE_DISCOVERY_RATE = 0.1
_TESTS = {"q": pl.Float64(), "is_clear": pl.Boolean()}
FINDINGS = dict.fromkeys(("effect", "lower", "upper"), pl.Float64()) | _TESTS
WORD_EFFECTS = pl.Schema({"word": pl.String(), "texts": pl.Int64()} | FINDINGS)
LEVEL_EFFECTS = pl.Schema(
    {"column": pl.String(), "level": pl.String(), "n_rows": pl.Int64()} | FINDINGS
)
_HIDDEN = "(hidden word {})"


@dataclass(frozen=True, eq=False)
class Validation:
    """What the held-out rows of the folds showed, if there were any.

    Attributes:
        cv_error, null_error: The mean deviance of the model, and of the mean alone.
        is_of_model: False in files of format 1, whose figures are of the selection stages.
        scores: Those of `evaluate`, less any that is not a number. Files before format 3 have none.
        confusion, thresholds: For classes, the tables of `Scored`.
    """

    cv_error: float | None = None
    null_error: float | None = None
    deciles: pl.DataFrame | None = None
    is_of_model: bool = False
    scores: dict[str, float] = field(default_factory=dict)
    confusion: pl.DataFrame | None = None
    thresholds: pl.DataFrame | None = None


class Provenance(NamedTuple):
    """How a model came about.

    Attributes:
        folds: How rows were held out, as a phrase for a reader.
        digest: Of the training rows.
    """

    version: str
    folds: str
    digest: str


class HeldOut(NamedTuple):
    """The held-out linear predictors, the user's row that each is of, and their number."""

    eta: Floats
    rows: Indices
    row_count: int


@dataclass(frozen=True, eq=False)
class Fitted(LinearPredictor):
    """A fitted model with what is said about it, apart from the estimator that reads the data.

    Attributes:
        profiles: One for each of `selected`.
        terms: A row for each term of each component.
        word_effects: `None` for a model without texts, and in files of format 1.
        spread: What prediction intervals come from, where not from the family.
        target: The outcome's name, if it had one.
        level_effects, columns, provenance: `None` in files before format 3.
        held_out: It is of the training rows, so it is not saved.
    """

    validation: Validation
    profiles: list[Profile]
    terms: pl.DataFrame
    word_effects: pl.DataFrame | None
    spread: Spread | None
    target: str | None
    level_effects: pl.DataFrame | None
    columns: list[ColumnSummary] | None
    provenance: Provenance | None = None
    held_out: HeldOut | None = None

    def quantile(
        self, level: float, eta: Floats, offset: Floats, errors: Floats, weights: Floats
    ) -> Floats:
        """A quantile of each row's response, from the held-out residuals or else the family."""
        if self.spread is not None:
            residuals = self.spread.residuals(eta - offset, level) / np.sqrt(weights)
            return self.family.outcome_at(eta, residuals)
        model = self.components[0].stage3
        noise = model.scale, model.mean_deviance, max(model.n_rows - model.edf, 1)
        return self.family.quantile(level, Predictive(eta, errors, weights, *noise))

    def mean_limits(self, eta: Floats, margin: Floats, offset: Floats) -> Floats:
        """Each row's lower and upper limit for its expected outcome.

        On a scale such as stars, the noise must shrink towards either end, as a proportion's does.
        So this is then Wilson's interval, with the margin holding at the scale's middle.
        """
        if self.outcome.bounds is None:
            limits = self.limited(np.array([eta - margin, eta + margin]), offset)
            return np.vstack(
                [self.outcome.expected(it[np.newaxis], self.family) for it in limits]
            ).T
        low, high = self.outcome.bounds
        middle, half = (low + high) / 2, (high - low) / 2
        place, ratio = (self.outcome.within_range(eta) - middle) / half, (margin / half) ** 2
        reach = np.sqrt(ratio * (1 + ratio - place**2).clip(0))
        limits = middle + half * np.array([place - reach, place + reach]) / (1 + ratio)
        return self.outcome.within_range(limits.T)

    def without(self, vectors: WordVectors, words: set[str]) -> Self:
        """A copy that never mentions these words, with vectors whose tokenizer leaves them out."""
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
        curves = self.candidates.of_kind(Word)
        done = sum(map(is_hidden, curves))
        named = [it.name for it in curves if it.word in words and not is_hidden(it)]
        names = {name: _HIDDEN.format(at) for at, name in enumerate(named, done + 1)}
        terms = (
            replace(it, name=names[it.name]) if it.name in names else it for it in self.candidates
        )
        return replace(
            self,
            candidates=Terms(terms, vectors),
            terms=self.terms.with_columns(self.terms["term"].replace(names))
            if names
            else self.terms,
            lexicon=self.lexicon and Lexicon(vectors, self.lexicon.tables, self.lexicon.layers),
            profiles=profiles,
            word_effects=effects,
        )

    def contents(
        self, kind: str, parameters: dict[str, Any], state: dict[str, Any]
    ) -> storage.Contents:
        """The contents of the file of an estimator with this fit."""
        (fitted, arrays), vectors = self.to_json(), self.candidates.vectors
        model = {"parameters": parameters, "state": state, "fitted": fitted}
        return storage.contents(kind, model, arrays, None if vectors is None else vectors._table)

    def to_json(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        components = [it.to_json(f"component{index}.") for index, it in enumerate(self.components)]
        validation, words = self.validation, self.word_effects
        saved: dict[str, Any] = {
            "variables": [term.to_json() for term in self.candidates],
            "outcome": self.outcome.to_json(),
            "components": [settings for settings, _ in components],
            "profiles": [vars(it) for it in self.profiles],
            "terms": frame_to_json(self.terms),
            "cv_error": validation.cv_error,
            "null_error": validation.null_error,
            "calibration": _frame_to_json(validation.deciles),
            "validates_model": validation.is_of_model,
            "word_effects": _frame_to_json(None if words is None else words.drop(list(_TESTS))),
            "word_tests": _frame_to_json(None if words is None else words[:, list(_TESTS)]),
            "level_effects": _frame_to_json(self.level_effects),
            "scores": validation.scores,
            "confusion": _frame_to_json(validation.confusion),
            "thresholds": _frame_to_json(validation.thresholds),
            "provenance": self.provenance and self.provenance._asdict(),
            "columns": self.columns and [dict(vars(it)) for it in self.columns],
            "spread": None if self.spread is None else vars(self.spread),
            "target": self.target,
        }
        arrays: dict[str, NDArray[Any]] = {
            name: array for _, arrays in components for name, array in arrays.items()
        }
        for index, column in enumerate(saved["columns"] or []):
            if len(keys := column.pop("word_keys")):
                arrays[f"column{index}.word_keys"] = keys
            column["has_words"] = bool(len(keys))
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
        words, spread, provenance = saved["word_effects"], saved["spread"], saved["provenance"]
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
                saved["cv_error"],
                saved["null_error"],
                _frame(saved["calibration"]),
                saved["validates_model"],
                saved["scores"],
                _frame(saved["confusion"]),
                _frame(saved["thresholds"]),
            ),
            word_effects=_frame(words and words + saved["word_tests"], WORD_EFFECTS),
            spread=spread and Spread(**spread),
            target=saved["target"],
            level_effects=_frame(saved["level_effects"], LEVEL_EFFECTS),
            columns=saved["columns"]
            and [_column(dict(it), file, at) for at, it in enumerate(saved["columns"])],
            provenance=provenance and Provenance(**provenance),
        )


def is_hidden(term: Word) -> bool:
    """Whether `without` has taken its name away."""
    return term.name.startswith(_HIDDEN.partition("{")[0])


def _column(saved: dict[str, Any], file: _native.ModelFile, index: int) -> ColumnSummary:
    if saved.pop("has_words"):
        saved["word_keys"] = file.keys(f"column{index}.word_keys")
    return ColumnSummary(**saved)


def _frame_to_json(frame: pl.DataFrame | None) -> Any:
    return None if frame is None else frame_to_json(frame)


def _frame(saved: Any, types: pl.Schema | None = None) -> pl.DataFrame | None:
    return None if saved is None else pl.DataFrame(dict(saved), schema_overrides=types)
