"""The fit to one target: the whole of most models, or one class's part."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _native
from lexigam._arrays import Floats, Indices
from lexigam.gam.data.frames import frame_to_json
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.pair import Pair


@dataclass(frozen=True, eq=False)
class SelectionStage:
    """What one lasso stage tried and chose. An error is a held-out mean deviance.

    Attributes:
        path: `penalty`, `cv_error` and `n_terms` at each step.
        penalty: The one with the lowest cross-validated error.
        cv_error: That error.
        selected: The columns in the fit at that penalty.
        norms: The size of each one's curve.
    """

    path: pl.DataFrame
    penalty: float
    cv_error: float
    selected: Indices
    norms: Floats

    def to_json(self) -> dict[str, Any]:
        lists = {"selected": self.selected.tolist(), "norms": self.norms.tolist()}
        return vars(self) | lists | {"path": frame_to_json(self.path)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        path, selected = pl.DataFrame(dict(saved["path"])), np.array(saved["selected"], np.int64)
        return cls(path, saved["penalty"], saved["cv_error"], selected, np.array(saved["norms"]))


class Correction(NamedTuple):
    """What a word adds to the linear predictor beside its part of the text score.

    Attributes:
        source: Which of the texts it is in.
        share: The share of the training texts that held it.
    """

    source: int
    word: str
    is_negated: bool
    effect: float
    share: float


class TextScores(NamedTuple):
    """For each row, the lexicon's score (NaN if nothing is known of its texts) and the sum of the
    corrections of its words."""

    lexicon: Floats
    corrections: Floats | float


@dataclass(frozen=True, eq=False)
class Component:
    """One target's fit: a sum of curves.

    The methods take the values `x` of its columns, and the lexicon's scores if the model has one.

    Attributes:
        columns: The terms of `stage3`'s smooths.
        constant: The linear predictor, less the offset, of a model with no terms.
        ceiling: The highest linear predictor, less the offset, in a model of amounts or counts.
        blank: The sum of the words' `curves` for a word that says nothing.
        pairs: The interactions.
    """

    stage1: SelectionStage | None
    stage2: SelectionStage | None
    curves: AdditiveModel
    columns: Indices
    constant: float
    ceiling: float | None
    blank: float = field(default=0.0, kw_only=True)
    pairs: list[Pair] = field(default_factory=list, kw_only=True)

    @property
    def stage3(self) -> AdditiveModel:
        """The curve of each column, on the scale of the link."""
        return self.curves

    @property
    def blank_effect(self) -> float:
        """What a text whose words say nothing adds to `stage3`'s intercept."""
        return self.blank

    def eta(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        """The linear predictor, less the offset."""
        return self.limited(self.unlimited_eta(x, scores))

    def limited(self, eta: Floats) -> Floats:
        return eta if self.ceiling is None else np.minimum(eta, self.ceiling)

    def unlimited_eta(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        return sum(self.pair_effects(x, scores), self.curves.predict(x))

    def pair_effects(self, x: NDArray[Any], scores: TextScores | None) -> list[Floats]:
        return [pair.effects(x, None) for pair in self.pairs]

    def remainder(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        """What the lexicon, the calibration, the pairs and the ceiling add to `stage3`'s curves."""
        return self.eta(x, scores) - self.stage3.predict(x)

    def standard_errors(
        self, x: NDArray[Any], scores: TextScores | None, *, beyond_scale: bool
    ) -> Floats:
        """The standard errors of `eta`. `beyond_scale` leaves out what the `scale` holds."""
        return self.curves.standard_errors(x)

    def to_json(self, prefix: str) -> tuple[dict[str, Any], dict[str, Floats]]:
        curves, arrays = self.curves.to_json(prefix)
        stages = [None if it is None else it.to_json() for it in (self.stage1, self.stage2)]
        saved = {"stages": [*stages, curves], "columns": self.columns.tolist()}
        return saved | {
            "constant": self.constant,
            "ceiling": self.ceiling,
            "blank": self.blank,
            "pairs": [it.to_json() for it in self.pairs],
        }, arrays


@dataclass(frozen=True, eq=False)
class JoinedComponent(Component):
    """The texts' `curves` and the lexicon add up to a text score, which `calibration` takes.

    Attributes:
        calibration: A monotone curve of the text score, and then the covariates' curves.
        slope: The average slope of the text score's curve.
        text_error: The standard error of a text's effect.
        corrections: The corrections of the words that the score alone would get wrong.
    """

    calibration: AdditiveModel
    slope: float
    text_error: float
    corrections: list[Correction]

    @cached_property
    def stage3(self) -> AdditiveModel:
        """The texts' curves at the calibration's average slope, and the covariates' curves."""
        return self.curves.scaled(self.slope).beside(self._covariates)

    @property
    def blank_effect(self) -> float:
        score = np.array([self.curves.intercept + self.blank])
        return float(self.calibration.effect(0, score)[0]) - self.mean_correction

    @cached_property
    def mean_correction(self) -> float:
        return sum(it.effect * it.share for it in self.corrections)

    @cached_property
    def _covariates(self) -> AdditiveModel:
        return self.calibration.part(np.arange(1, len(self.calibration.smooths)))

    @cached_property
    def _text_curve(self) -> AdditiveModel:
        return self.calibration.part(np.arange(1)).shifted(-self.calibration.intercept)

    @cached_property
    def neutral_score(self) -> float:
        """The text score that has the average effect, as no text at all does."""
        points = self.calibration.smooths[0].shape.grid(257)
        return float(
            np.interp(0, np.maximum.accumulate(self.calibration.effect(0, points)), points)
        )

    def unlimited_eta(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        eta, words = self.text_effects(x, scores), len(self.curves.smooths)
        if self.corrections and scores is not None:
            eta += (scores.corrections - self.mean_correction) * ~np.isnan(scores.lexicon)
        has_covariates = x.shape[1] > words
        eta += (
            self._covariates.predict(x[:, words:]) if has_covariates else self._covariates.intercept
        )
        return sum(self.pair_effects(x, scores), eta)

    def blank_pair_effects(self, x: NDArray[Any], scores: TextScores) -> list[Floats]:
        """The pairs' effects if each text's words said nothing."""
        blanks = self.curves.intercept + self.blank + 0 * scores.lexicon
        return [pair.effects(x, blanks) for pair in self.pairs]

    def pair_effects(self, x: NDArray[Any], scores: TextScores | None) -> list[Floats]:
        text_scores = (
            self._text_scores(x, scores) if any(it.reads_text for it in self.pairs) else None
        )
        return [pair.effects(x, text_scores) for pair in self.pairs]

    def standard_errors(
        self, x: NDArray[Any], scores: TextScores | None, *, beyond_scale: bool
    ) -> Floats:
        inputs = np.column_stack([self._text_scores(x, scores), x[:, len(self.curves.smooths) :]])
        errors = self.calibration.standard_errors(inputs)
        return errors if beyond_scale else np.hypot(errors, self.text_error)

    def text_effects(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        """The calibrated text scores, before corrections. A text without one gets zero."""
        text_scores = self._text_scores(x, scores)
        if self.calibration.smooths[0].shape.size > 2:
            return self._text_curve.predict(text_scores[:, np.newaxis])
        # A class's is a straight line, and with many classes a spline for each would be slow.
        text_scores -= self.neutral_score
        text_scores *= self.slope
        text_scores[np.isnan(text_scores)] = 0
        return text_scores

    def _text_scores(self, x: NDArray[Any], scores: TextScores | None) -> Floats:
        assert scores is not None
        words = len(self.curves.smooths)
        return scores.lexicon + (
            self.curves.predict(x[:, :words]) if words else self.curves.intercept
        )

    def to_json(self, prefix: str) -> tuple[dict[str, Any], dict[str, Floats]]:
        saved, arrays = super().to_json(prefix)
        calibration, more = self.calibration.to_json(prefix + "calibration.")
        joint = {"calibration": calibration, "slope": self.slope, "doubt": self.text_error}
        joint["corrections"] = self.corrections
        return saved | {"joint": joint}, arrays | more


def component_from_json(saved: dict[str, Any], file: _native.ModelFile, prefix: str) -> Component:
    *lassos, stage3 = saved["stages"]
    stage1, stage2 = (None if it is None else SelectionStage.from_json(it) for it in lassos)
    curves, columns = (
        AdditiveModel.from_json(stage3, file, prefix),
        np.array(saved["columns"], np.int64),
    )
    shared = stage1, stage2, curves, columns, saved["constant"], saved["ceiling"]
    own = {"blank": saved["blank"], "pairs": list(map(Pair.from_json, saved["pairs"]))}
    if (joint := saved.get("joint")) is None:
        return Component(*shared, **own)
    calibration = AdditiveModel.from_json(joint["calibration"], file, prefix + "calibration.")
    text = joint["slope"], joint["doubt"], [Correction(*it) for it in joint["corrections"]]
    return JoinedComponent(*shared, calibration, *text, **own)
