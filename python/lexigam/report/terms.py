"""Each term of a fit with all that is said about it, in order of importance."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from lexigam._arrays import Floats
from lexigam.gam.data.outcome import SoftmaxClasses
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import Profile
from lexigam.gam.terms.shape import Shape
from lexigam.gam.terms.texts import Word
from lexigam.report.numbers import Scale, direction
from lexigam.report.words import word_lists

_BAND_ERRORS = float(ndtri(0.975))
_WHOLE = "whole effect"
_NEGLIGIBLE = 1e-4
"""An effect below this share of the greatest importance is told as 0, in any unit of outcome."""


class LevelEffect(NamedTuple):
    """A level with its share of the rows, its effect and its 95% band."""

    name: str
    share: float
    effect: float
    lower: float
    upper: float
    is_clear: bool


@dataclass(frozen=True, eq=False)
class RankedTerm:
    """One component's curve for one variable.

    Attributes:
        effect: Its size. For a word that is the word's whole effect, if the model knows it, and
            else that of its curve; `None` if the curve's band holds zero throughout.
        tested_levels: For a large factor, the band and the verdict of the held-out rows.
        contrast: What `effect` compares.
        component: Which of the fit's components it is in.
        of_class: That component's class, if there are three or more.
        position: Among the smooths of `model`.
    """

    variable: Any
    profile: Profile
    scale: Scale
    effect: float | None
    contrast: str
    importance: float
    component: int
    of_class: str | None
    model: AdditiveModel
    position: int
    tested_levels: dict[str, tuple[float, float, bool]]

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def is_word(self) -> bool:
        return isinstance(self.variable, Word)

    @property
    def is_finding(self) -> bool:
        """Whether it is the curve of a clear word."""
        return self.contrast == _WHOLE

    @property
    def is_factor(self) -> bool:
        return self.variable.has_levels

    @property
    def shape(self) -> Shape:
        return self.model.smooths[self.position].shape

    @property
    def size(self) -> str:
        return "no clear effect" if self.effect is None else self.scale.size(self.effect)

    @property
    def direction(self) -> str:
        is_flat = self.size == self.scale.size(0)
        return "neither" if self.is_factor or is_flat else direction(self.effect or 0)

    @property
    def neighbours(self) -> list[str]:
        return [word for word, _ in self.profile.landmarks[:3]]

    def levels(self) -> list[LevelEffect]:
        """A factor's levels with their effects, the commonest first."""
        curve, shares = (
            partial(self.model.curve, self.position),
            self.variable.level_shares(self.profile.shares),
        )
        _, names, effects, errors = self.variable.tabulated(curve, self.shape, 0)
        found = []
        for name, share, effect, error in zip(
            names, shares, effects.tolist(), errors, strict=False
        ):
            margin = _BAND_ERRORS * float(error)
            is_clear = abs(effect) > margin and self.shape.is_factor
            band = self.tested_levels.get(name, (effect - margin, effect + margin, is_clear))
            found.append(LevelEffect(name, share, effect, *band))
        return sorted(found, key=lambda it: -it.share)

    def curve(self, values: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """The effect at these values, and the lower and upper edge of its 95% band."""
        effect, error = self.model.curve(self.position, np.array(values, float, ndmin=1))
        return effect, effect - _BAND_ERRORS * error, effect + _BAND_ERRORS * error


def scale_of(fitted: Fitted) -> Scale:
    if isinstance(fitted.outcome, SoftmaxClasses):
        return Scale("weight")
    if fitted.outcome.classes is not None:
        return Scale("odds" if fitted.outcome.expects_chances else "order")
    if fitted.outcome.is_multiplicative(fitted.family):
        return Scale("factor")
    largest = max((it.importance for it in fitted.columns or []), default=0)
    return Scale("added", _NEGLIGIBLE * largest)


def class_names(fitted: Fitted) -> list[str | None]:
    """The name of each component's class, or `None` if there is only one component."""
    is_named = fitted.outcome.has_component_per_class
    return [str(label) if is_named else None for label in fitted.outcome.component_classes()]


def titled(title: str, of_class: str | None) -> str:
    return title if of_class is None else f"{title} → {of_class}"


def ranked_terms(fitted: Fitted) -> list[RankedTerm]:
    scale, words, terms = scale_of(fitted), word_lists(fitted), []
    levels = _tested_levels(fitted)
    sizes = fitted.terms.select("effect", "importance").iter_rows()
    for index, (component, name) in enumerate(
        zip(fitted.components, class_names(fitted), strict=True)
    ):
        for position, chosen in enumerate(fitted.positions(component)):
            variable, (effect, importance) = fitted.chosen[chosen], next(sizes)
            contrast = variable.contrast
            if words and isinstance(variable, Word):
                # One curve can fall where the word, through all the others, raises the prediction.
                whole = words[index].finding(variable.name, variable.word)
                own = effect if _leaves_zero(component.stage3, position) else None
                effect, contrast = (whole.effect, _WHOLE) if whole else (own, "curve alone")
            terms.append(
                RankedTerm(
                    variable=variable,
                    profile=fitted.profiles[chosen],
                    scale=scale,
                    effect=effect,
                    contrast=contrast,
                    importance=importance,
                    component=index,
                    of_class=name,
                    model=component.stage3,
                    position=position,
                    tested_levels=levels.get((name, variable.name), {}),
                )
            )
    return sorted(terms, key=lambda it: -it.importance)


def _leaves_zero(model: AdditiveModel, position: int) -> bool:
    effects, errors = model.curve(position, model.smooths[position].shape.grid(81))
    return bool((np.abs(effects) > _BAND_ERRORS * errors).any())


def _tested_levels(fitted: Fitted) -> dict[tuple[str | None, str], dict[str, Any]]:
    """The band and the verdict of each tested level, by class and column."""
    found: dict[tuple[str | None, str], dict[str, Any]] = {}
    for it in [] if fitted.level_effects is None else fitted.level_effects.rows(named=True):
        own = found.setdefault((str(it["class"]) if "class" in it else None, it["column"]), {})
        own[it["level"]] = it["lower"], it["upper"], it["is_clear"]
    return found
