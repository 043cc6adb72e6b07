"""Between the scores and the calibration: its columns going in, and components coming out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lexigam._arrays import Floats, Indices
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.calibration import Calibrator
from lexigam.gam.fitting.corrections import Misfit, WordTests
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.final import FinalStage
from lexigam.gam.fitting.interactions import Margin
from lexigam.gam.fitting.levels import LevelFit
from lexigam.gam.fitting.stages import Plan, Staged
from lexigam.gam.fitting.text_score import TextScore, evidence
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.component import Component, Correction
from lexigam.gam.model.pair import TEXT_SCORE, Pair, without_special
from lexigam.gam.terms.factors import Special
from lexigam.gam.terms.levels import LargeFactor


@dataclass(frozen=True, eq=False)
class Joiner:
    """Hands the scores and the covariates to the calibration, and makes components of its result.

    Attributes:
        unscored: The candidates, whose large factors have no scores yet.
        levels: The large factors' fit, once there is one.
        factors: The names of those that take part.
    """

    final: FinalStage
    unscored: Candidates
    staged: list[Staged]
    text: TextScore | None = None
    levels: LevelFit | None = None
    factors: tuple[str, ...] = ()

    @cached_property
    def candidates(self) -> Candidates:
        return self.unscored if self.levels is None else self.levels.into(self.unscored)

    def word_tests(self, plan: Plan) -> WordTests | None:
        if self.text is None:
            return None
        return WordTests(self.final, self.unscored.batch, self.text.words, plan.clusters)

    def with_levels(self, found: LevelFit) -> "Joiner":
        """A factor that selection may drop needs evidence to stay."""
        kept, training = self.unscored.terms.subset(self.unscored.kept), self.final.training
        factors = tuple(
            term.name
            for term, scores in zip(found.terms, found.held_out, strict=True)
            if term in kept or evidence(training, self.staged, scores) >= 1
        )
        return replace(self, levels=found, factors=factors)

    @property
    def calibrator(self) -> Calibrator:
        terms, batch = self.candidates.terms, self.candidates.batch
        # Classes with the same covariates get the same object, by which they share their basis.
        covariates, shared = [], dict[bytes, Columns]()
        for _, (whole, *_) in self.staged:
            words = terms.subset(whole.columns).text_count
            others, smooths = terms.subset(whole.columns[words:]), whole.model.smooths[words:]
            if (key := whole.columns[words:].tobytes()) not in shared:
                effects = self.candidates.design_effects_of(others)
                shared[key] = Columns([it.shape for it in smooths], others.values(batch), effects)
            covariates.append(shared[key])
        return Calibrator(
            self.final,
            None if self.text is None else self.text.held_out,
            [batch.inputs.held_out[name] for name in self.factors],
            covariates,
            self.candidates.directions_of(others),
        )

    def _words(self, k: int) -> int:
        """How many of a component's terms are part of the text score."""
        return self.candidates.terms.subset(self.staged[k].fits[0].columns).text_count

    def _others(self, k: int) -> Indices:
        """Its other terms, in the order of the calibration's smooths."""
        terms = enumerate(self.candidates.terms)
        places = {it.name: at for at, it in terms if isinstance(it, LargeFactor) and it.serves(k)}
        covariates = self.staged[k].fits[0].columns[self._words(k) :]
        return np.array([*(places[it] for it in self.factors), *covariates], np.int64)

    def margins(self, calibration: AdditiveModel) -> list[Margin]:
        """The text score, the numbers and the small factors. A pair could undo a direction."""
        batch, others, margins = self.candidates.batch, self._others(0), []
        has_text, specials = (
            self.text is not None,
            {it.source: it.special for it in self.candidates.terms.of_kind(Special)},
        )
        places = self._words(0) + others.argsort().argsort()

        def margin(
            smooth: int, name: str, place: int, values: Floats, special: list[float]
        ) -> Margin:
            size, shape = (
                calibration.effect(smooth, values).std(),
                calibration.smooths[smooth].shape,
            )
            return Margin(
                name, place, shape, without_special(values, special), special, float(size)
            )

        if self.text is not None:
            margins.append(margin(0, batch.text_name, TEXT_SCORE, self.text.held_out[0], []))
        for at, term in enumerate(self.candidates.terms.subset(others)):
            if term.is_column and term.name not in self.candidates.directions:
                values, special = (
                    batch.inputs.numbers[:, term.source],
                    specials.get(term.source, []),
                )
                margins.append(margin(at + has_text, term.name, int(places[at]), values, special))
        return margins

    def component(
        self, k: int, calibration: AdditiveModel, misfits: list[Misfit], pairs: list[Pair]
    ) -> Component:
        (selection, (whole, *_)), final, others = self.staged[k], self.final, self._others(k)
        words, has_text = self._words(k), self.text is not None
        own = [it for it in misfits if it.component == k]
        corrections = [
            self._correction(it, calibration, at)
            for at, it in enumerate(own, has_text + len(others))
        ]
        calibration = calibration.part(np.append(np.arange(has_text), has_text + others.argsort()))
        # A model of logs keeps its family, though its calibration is to the amounts.
        if final.family != final.training.family:
            calibration = replace(calibration, family=final.training.family)
        component = Component(
            selection.stage1,
            selection.stage2,
            calibration,
            np.append(whole.columns[:words], np.sort(others)),
            final.constants[k],
            final.ceiling(final.training.outcome),
            pairs=pairs,
        )
        return component if self.text is None else self.text.joined(k, component, corrections)

    def _correction(self, misfit: Misfit, calibration: AdditiveModel, term: int) -> Correction:
        assert self.text is not None
        without, holding = calibration.effect(term, np.arange(2.0)).tolist()
        word, share = (
            self.text.words[misfit.source].words[misfit.item],
            calibration.smooths[term].means[1],
        )
        return Correction(misfit.source, *word, holding - without, share)
