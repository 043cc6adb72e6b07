"""Between the user's outcome and the targets that are fitted: labels, logs and probabilities.

A model has one component, or one for each of three or more classes. Only the types here know which.
Linear predictors and responses have a row for each component.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _special
from lexigam._arrays import Floats, Indices
from lexigam._columns import TEXT_TYPES
from lexigam.errors import InputError
from lexigam.gam.data.families import Family, Gamma
from lexigam.gam.data.frames import (
    as_series,
    complete_numbers,
    level_indices,
    level_names,
    refuse_rows,
)
from lexigam.gam.data.ordinal import CumulativeLogit

MAX_CLASSES = 200
_MOST_SCALE_VALUES = 21
T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """A number.

    Attributes:
        classes: The labels in order, if the outcome is a class.
        amount_factor: A factor on every prediction.
        bounds: The ends of a scale of a few values, such as stars.
    """

    classes: list[Any] | None = None
    amount_factor: float = 1.0
    bounds: list[float] | None = field(default=None, kw_only=True)
    has_component_per_class: ClassVar[bool] = False
    expects_chances: ClassVar[bool] = False
    """Whether `expected` gives the chances of classes, and not a mean."""
    scale_note: ClassVar[str] = ""
    """What a deviance is of, if not of the outcome itself."""

    def is_multiplicative(self, family: Family) -> bool:
        """Whether effects are factors on the outcome."""
        return family.link == "log"

    def mean_family(self, family: Family) -> Family:
        """The family in which the mean of `actual` is fitted."""
        return family

    def title(self, family: Family) -> str:
        return f"{family.title}, {family.link} link"

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        """The outcome, its log, or whether it is each class."""
        column = as_series("the target", y, rows)
        if column.dtype in TEXT_TYPES:
            raise InputError(
                f"the target must be numeric in the {family.name} family, but is text; for "
                'classes, fit with `family="binomial"` or `family="multinomial"`'
            )
        values = complete_numbers("the target", column, rows)
        family.check_range(values)
        return values[np.newaxis]

    def actual(self, responses: Floats) -> Floats:
        """The responses in the outcome's own units."""
        return responses

    def response_at(self, actual: float) -> float:
        return actual

    def with_bounds(self, responses: Floats, family: Family) -> "Outcome":
        """Counts and amounts have no upper end, however few values they have shown."""
        values = np.unique(responses)
        is_scale = 1 < len(values) <= min(_MOST_SCALE_VALUES, responses.size / 10)
        if not is_scale or family.link != "identity" or self.is_multiplicative(family):
            return self
        return replace(self, bounds=values[[0, -1]].tolist())

    def within_range(self, actual: Floats) -> Floats:
        return actual if self.bounds is None else actual.clip(self.bounds[0], self.bounds[1])

    def expected(self, eta: Floats, family: Family) -> Floats:
        """What `actual` is expected to be."""
        return family.native.mean(eta[0])[np.newaxis]

    def predictions(self, eta: Floats, family: Family) -> NDArray[Any]:
        """The expected outcome, or the likeliest label."""
        return self.expected(eta, family)[0]

    def deviances(self, responses: Floats, eta: Floats, family: Family) -> Floats:
        """Each row's squared error in a gaussian model, and twice its log loss for a class."""
        return family.native.deviance(responses[0], eta[0])

    def null_deviances(self, responses: Floats, eta: Floats, family: Family) -> Floats:
        """The same for a model without terms, whose linear predictors these are."""
        return self.deviances(responses, eta, family)

    def for_deviance(self, eta: Floats, offset: Floats) -> Floats:
        """The linear predictors as the responses are to be compared with them."""
        return eta

    def rates(self, eta: Floats, offset: Floats, family: Family) -> Floats:
        """What ranks the rows by risk, whatever their exposure."""
        return eta - offset

    def strata(self, responses: Floats) -> Indices | None:
        """Each row's class, which the folds spread evenly."""
        return None

    def component_classes(self) -> list[Any]:
        """The class that each component is of."""
        return [None]

    def stack(self, tables: list[pl.DataFrame]) -> pl.DataFrame:
        """A table for each component as one, led by a `class` column if there are several."""
        owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        return self.labelled(pl.concat(tables), owners)

    def labelled(self, table: pl.DataFrame, owners: Indices) -> pl.DataFrame:
        """The same for one table, in which `owners` has each row's component."""
        return table

    def unpack(self, values: list[T]) -> T | list[T]:
        """A value for each component, as users get it."""
        return values[0]

    def to_json(self) -> dict[str, Any]:
        return {"is_logged": False, "expected_logs": None} | vars(self)


@dataclass(frozen=True)
class LogAmount(Outcome):
    """An amount whose log is the response. `amount_factor` makes the amounts add up to the total.

    Attributes:
        expected_logs: If the linear predictor is the log of the mean amount, some of its values and
            the mean log of the amount at each.
    """

    expected_logs: list[list[float]] | None = None
    scale_note: ClassVar[str] = "of the log"

    def is_multiplicative(self, family: Family) -> bool:
        return True

    def mean_family(self, family: Family) -> Family:
        return Gamma()

    def title(self, family: Family) -> str:
        return f"{family.title}, fitted to the log"

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        (amounts,) = super().responses(y, rows, family)
        problem = "the target is 0 or less, and has no log,"
        refuse_rows(amounts <= 0, problem, "drop those rows, or fit without the log")
        return np.log(amounts)[np.newaxis]

    def actual(self, responses: Floats) -> Floats:
        return np.exp(responses)

    def response_at(self, actual: float) -> float:
        return float(np.log(actual))

    def expected(self, eta: Floats, family: Family) -> Floats:
        return self.amount_factor * np.exp(eta)

    def for_deviance(self, eta: Floats, offset: Floats) -> Floats:
        if self.expected_logs is None:
            return eta
        points, logs = np.array(self.expected_logs).T
        return eta + np.interp(eta - offset, points, logs - points)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"is_logged": True}


@dataclass(frozen=True)
class TwoClasses(Outcome):
    """The one component is the log odds of the second class."""

    classes: list[Any]
    expects_chances: ClassVar[bool] = True

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        if self.classes == [0, 1] and are_proportions(as_series("the target", y, rows)):
            return complete_numbers("the target", y, rows)[np.newaxis]
        return self._class_indices(y, rows)[np.newaxis].astype(np.float64)

    def log_probabilities(self, eta: Floats) -> Floats:
        """A column for each class."""
        return _special.log_expit(np.vstack([-eta, eta])).T

    def predictions(self, eta: Floats, family: Family) -> NDArray[Any]:
        return np.array(self.classes)[self.likeliest(eta)]

    def likeliest(self, eta: Floats) -> Indices:
        return (eta[0] > 0).astype(np.int64)

    def hits(self, responses: Floats, eta: Floats) -> Floats:
        """Whether each row is of its likeliest class; for a proportion, how much of it is."""
        return np.where(eta[0] > 0, responses[0], 1 - responses[0])

    def null_hits(self, responses: Floats, eta: Floats) -> Floats:
        """The same for a model without terms, whose linear predictors these are."""
        return self.hits(responses, eta)

    def indicators(self, responses: Floats) -> Floats:
        """A row for each class: how much of each training row is of it."""
        return responses if len(responses) > 1 else np.vstack([1 - responses, responses])

    def strata(self, responses: Floats) -> Indices:
        return responses[0].astype(np.int64)

    def component_classes(self) -> list[Any]:
        return self.classes[1:]

    def _class_indices(self, y: Any, rows: int) -> Indices:
        labels = as_series("the target", y, rows)
        refuse_rows(
            labels.is_null().to_numpy(), "the target is null or NaN", "drop or fill those rows"
        )
        indices = level_indices(labels, level_names(pl.Series(self.classes)).to_list())
        refuse_rows(
            indices.is_null().to_numpy(),
            "the target has a class unseen in training",
            "drop those rows",
        )
        return indices.to_numpy().astype(np.int64)


@dataclass(frozen=True)
class SeveralClasses(TwoClasses):
    """Each component is the log odds of a class against the rest, and the chances are scaled."""

    has_component_per_class: ClassVar[bool] = True

    def title(self, family: Family) -> str:
        return "a binomial model per class, logit link"

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        indices = self._class_indices(y, rows)
        return (indices == np.arange(len(self.classes))[:, np.newaxis]).astype(np.float64)

    def log_probabilities(self, eta: Floats) -> Floats:
        return _special.log_softmax(_special.log_expit(eta), axis=0).T

    def expected(self, eta: Floats, family: Family) -> Floats:
        return np.exp(self.log_probabilities(eta)).T

    def likeliest(self, eta: Floats) -> Indices:
        return eta.argmax(axis=0)

    def hits(self, responses: Floats, eta: Floats) -> Floats:
        return responses[self.likeliest(eta), np.arange(eta.shape[1])]

    def deviances(self, responses: Floats, eta: Floats, family: Family) -> Floats:
        return -2 * (self.log_probabilities(eta).T * responses).sum(axis=0)

    def rates(self, eta: Floats, offset: Floats, family: Family) -> Floats:
        return self.expected(eta, family)

    def strata(self, responses: Floats) -> Indices:
        return responses.argmax(axis=0)

    def component_classes(self) -> list[Any]:
        return self.classes

    def labelled(self, table: pl.DataFrame, owners: Indices) -> pl.DataFrame:
        return table.insert_column(0, pl.Series("class", self.classes).gather(owners))

    def unpack(self, values: list[T]) -> list[T]:
        return values


@dataclass(frozen=True)
class SoftmaxClasses(SeveralClasses):
    """Each component is the log of a class's chance, up to a constant that all of them share."""

    def title(self, family: Family) -> str:
        return "multinomial, one softmax over the classes"

    def log_probabilities(self, eta: Floats) -> Floats:
        return _special.log_softmax(eta, axis=0).T

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"is_softmax": True}


@dataclass(frozen=True)
class OrderedClasses(TwoClasses):
    """The one component is a place on a scale, which thresholds cut into the classes.

    Attributes:
        shares: Each class's share of the training rows, as a model without terms would have it.
    """

    thresholds: list[float] = field(default_factory=list, kw_only=True)
    shares: list[float] = field(default_factory=list, kw_only=True)

    expects_chances: ClassVar[bool] = False

    def fitted(self, family: Family, responses: Floats, weights: Floats) -> "OrderedClasses":
        totals = np.bincount(responses[0].astype(np.int64), weights, len(self.classes))
        shares = np.maximum(totals / totals.sum(), 1e-12)
        return replace(self, thresholds=list(family.native.thresholds), shares=shares.tolist())

    def title(self, family: Family) -> str:
        return "ordinal, cumulative logit"

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        return self._class_indices(y, rows)[np.newaxis].astype(np.float64)

    @property
    def values(self) -> Floats:
        """What each class counts as in a mean: itself, or else its place from 1 up."""
        are_numbers = not isinstance(self.classes[0], str)
        return np.array(self.classes if are_numbers else range(1, len(self.classes) + 1), float)

    def actual(self, responses: Floats) -> Floats:
        return self.values[responses.astype(np.int64)]

    def log_probabilities(self, eta: Floats) -> Floats:
        return CumulativeLogit(tuple(self.thresholds)).log_probabilities(eta[0]).T

    def expected(self, eta: Floats, family: Family) -> Floats:
        return (np.exp(self.log_probabilities(eta)) @ self.values)[np.newaxis]

    def likeliest(self, eta: Floats) -> Indices:
        return self.log_probabilities(eta).argmax(axis=1)

    def hits(self, responses: Floats, eta: Floats) -> Floats:
        return (self.likeliest(eta) == responses[0]).astype(np.float64)

    def null_hits(self, responses: Floats, eta: Floats) -> Floats:
        return (responses[0] == np.argmax(self.shares)).astype(np.float64)

    def indicators(self, responses: Floats) -> Floats:
        return (responses == np.c_[: len(self.classes)]).astype(np.float64)

    def null_deviances(self, responses: Floats, eta: Floats, family: Family) -> Floats:
        return -2 * np.log(self.shares)[responses[0].astype(np.int64)]

    def component_classes(self) -> list[Any]:
        return [None]


def in_own_type(y: Any) -> Any:
    """An ordered pandas categorical of rising numbers as those numbers, and not as their names."""
    dtype: Any = getattr(y, "dtype", None)
    if not getattr(dtype, "ordered", False) or dtype.categories.dtype.kind not in "iuf":
        return y
    return np.asarray(y) if dtype.categories.is_monotonic_increasing else y


def ordered_classes(y: Any) -> OrderedClasses:
    """In the order of the numbers, of an Enum or of an ordered pandas categorical."""
    labels = as_series("the target", y).drop_nulls()
    if not (labels.dtype.is_numeric() or labels.dtype in (pl.Enum, pl.Boolean)):
        raise InputError(
            f"the ordinal family needs an order, but the target has type {labels.dtype}; give it "
            "as numbers, as a Polars Enum or as an ordered pandas categorical"
        )
    classes = labels.cast(pl.Float64) if labels.dtype.is_decimal() else labels
    if not 2 <= (count := classes.n_unique()) <= MAX_CLASSES:
        raise InputError(
            f"the ordinal family takes 2 to {MAX_CLASSES} classes, but the target has {count:,}"
        )
    return OrderedClasses(classes.unique().sort().to_list())


def are_proportions(y: pl.Series) -> bool:
    return y.dtype.is_float() and bool(y.is_between(0, 1).all() and (y != y.round()).any())


def outcome_of_labels(y: Any, family: str, has_weights: bool) -> TwoClasses:
    if family == "ordinal":
        return ordered_classes(y)
    labels = as_series("the target", y).drop_nulls()
    if family == "binomial" and has_weights and are_proportions(labels):
        return TwoClasses([0, 1])
    if labels.dtype.is_float() and (labels != labels.round()).any():
        raise InputError(
            f"Unknown label type: the {family} family needs classes, but the target is continuous"
            + "; proportions need their numbers of trials as weights" * (family == "binomial")
        )
    if labels.dtype.is_decimal():
        # A model file has no such type.
        labels = labels.cast(pl.Int128 if (labels == labels.floor()).all() else pl.String)
    if not (labels.dtype.is_numeric() or labels.dtype == pl.Boolean):
        labels = labels.cast(pl.String)
    classes = labels.unique().sort().to_list()
    most = 2 if family == "binomial" else MAX_CLASSES
    if not 2 <= len(classes) <= most:
        remedies = {
            2: "; for more, use the multinomial family",
            MAX_CLASSES: "; pool the rarest into one class, as with "
            "pl.when(pl.len().over(y) >= 20).then(y).otherwise(pl.lit('other')), or use "
            "train_tagspace, which takes any number",
        }
        remedy = remedies[most] if len(classes) > most else ""
        count = "one class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise InputError(
            f"the {family} family takes {'2' if most == 2 else f'2 to {most}'} classes, but "
            f"the target has {count}{remedy}"
        )
    return (TwoClasses if len(classes) == 2 else SeveralClasses)(classes)


def outcome_from_json(saved: dict[str, Any]) -> Outcome:
    if saved["classes"] is None:
        logged = LogAmount(None, saved["amount_factor"], saved["expected_logs"])
        return logged if saved["is_logged"] else Outcome(bounds=saved["bounds"])
    if "thresholds" in saved:
        return OrderedClasses(
            saved["classes"], thresholds=saved["thresholds"], shares=saved["shares"]
        )
    if len(saved["classes"]) == 2:
        return TwoClasses(saved["classes"])
    return (SoftmaxClasses if saved.get("is_softmax") else SeveralClasses)(saved["classes"])
