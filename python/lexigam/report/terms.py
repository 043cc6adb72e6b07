"""Each term of a fit with all that is said about it, in order of importance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from lexigam._arrays import Floats
from lexigam.gam.data.families import has_log_link
from lexigam.gam.model.additive import AdditiveModel
from lexigam.gam.model.fitted import Fitted
from lexigam.gam.model.profile import Profile
from lexigam.gam.terms.shape import Shape
from lexigam.report.numbers import Scale

_BAND_ERRORS = float(ndtri(0.975))


@dataclass(frozen=True, eq=False)
class RankedTerm:
    """One component's curve for one variable.

    Attributes:
        component: Which of the fit's components it is in.
        of_class: That component's class, if there are three or more.
        position: Among the smooths of `model`.
    """

    variable: Any
    profile: Profile
    scale: Scale
    effect: float
    importance: float
    component: int
    of_class: str | None
    model: AdditiveModel
    position: int

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def kind(self) -> str:
        return self.variable.kind

    @property
    def shape(self) -> Shape:
        return self.model.smooths[self.position].shape

    @property
    def size(self) -> str:
        return self.scale.size(self.effect)

    @property
    def contrast(self) -> str:
        """What `effect` compares."""
        return self.variable.contrast

    @property
    def direction(self) -> str:
        if self.kind == "factor" or self.effect == 0:
            return "neither"
        return "up" if self.effect > 0 else "down"

    @property
    def neighbours(self) -> list[str]:
        return [word for word, _ in self.profile.landmarks[:3]]

    def curve(self, values: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """The effect at these values, and the lower and upper edge of its 95% band."""
        effect, error = self.model.curve(self.position, np.array(values, float, ndmin=1))
        return effect, effect - _BAND_ERRORS * error, effect + _BAND_ERRORS * error


def scale_of(fitted: Fitted) -> Scale:
    if fitted.outcome.classes is not None:
        return Scale("odds")
    is_factor = fitted.outcome.is_logged or has_log_link(fitted.family.name)
    return Scale("factor" if is_factor else "added")


def class_names(fitted: Fitted) -> list[str | None]:
    """For each component; a single component needs no name."""
    is_named = fitted.outcome.has_component_per_class
    return [str(label) if is_named else None for label in fitted.outcome.component_classes()]


def ranked_terms(fitted: Fitted) -> list[RankedTerm]:
    scale, terms = scale_of(fitted), []
    sizes = fitted.terms.select("effect", "importance").iter_rows()
    for index, (component, name) in enumerate(
        zip(fitted.components, class_names(fitted), strict=True)
    ):
        for position, chosen in enumerate(fitted.positions(component)):
            effect, importance = next(sizes)
            variable, profile = fitted.chosen[chosen], fitted.profiles[chosen]
            terms.append(
                RankedTerm(
                    variable,
                    profile,
                    scale,
                    effect,
                    importance,
                    index,
                    name,
                    component.stage3,
                    position,
                )
            )
    return sorted(terms, key=lambda it: -it.importance)
