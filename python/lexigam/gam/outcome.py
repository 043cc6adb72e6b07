"""Between the user's outcome and the targets that are fitted: labels, logs and probabilities."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import log_expit, softmax

from lexigam._arrays import Floats, Indices
from lexigam.errors import InputError
from lexigam.gam.families import Family, check_range
from lexigam.gam.frames import as_series, complete_numbers, level_indices, level_names, refuse_rows

MAX_CLASSES = 200


@dataclass(frozen=True)
class Outcome:
    """How a model's outcome is coded.

    Attributes:
        classes: The labels in order, if it is a class.
        is_logged: Whether the model is of an amount's log.
        amount_factor: Makes such a model's amounts add up to the training total.
    """

    classes: list[Any] | None = None
    is_logged: bool = False
    amount_factor: float = 1.0

    @classmethod
    def of_labels(cls, y: Any, family: str) -> Self:
        labels = as_series("the target", y).drop_nulls()
        if labels.dtype.is_float() and (labels != labels.round()).any():
            raise InputError(
                f"Unknown label type: the {family} family needs classes, but the target is "
                "continuous"
            )
        if labels.dtype.is_decimal():
            # A model file has no such type.
            labels = labels.cast(pl.Int128 if (labels == labels.floor()).all() else pl.String)
        if not (labels.dtype.is_numeric() or labels.dtype == pl.Boolean):
            labels = labels.cast(pl.String)
        classes = labels.unique().sort().to_list()
        most = 2 if family == "binomial" else MAX_CLASSES
        if not 2 <= len(classes) <= most:
            remedy = "; for more, use the multinomial family" if len(classes) > 2 == most else ""
            count = "one class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise InputError(
                f"the {family} family takes {'2' if most == 2 else f'2 to {most}'} classes, but "
                f"the target has {count}{remedy}"
            )
        return cls(classes)

    def class_indices(self, y: Any, rows: int) -> Indices:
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

    def responses(self, y: Any, rows: int, family: Family) -> Floats:
        """A row for each component: the outcome, its log, or whether it is each class."""
        if self.classes is not None:
            indicators = self.class_indices(y, rows) == np.arange(len(self.classes))[:, np.newaxis]
            return indicators[len(self.classes) == 2 :].astype(np.float64)
        values = complete_numbers("the target", y, rows)
        check_range(family, values)
        if self.is_logged:
            refuse_rows(
                values <= 0,
                "the target is 0 or less, and has no log,",
                "drop those rows, or fit without the log",
            )
            values = np.log(values)
        return values[np.newaxis]

    def log_probabilities(self, eta: Floats) -> Floats:
        """A column for each class, from a row of linear predictors for each component."""
        logs = log_expit(np.vstack([-eta, eta]) if len(eta) == 1 else eta).T
        return np.log(np.maximum(softmax(logs, axis=1), 1e-300))

    def means(self, eta: Floats, family: Family) -> Floats:
        """What each component expects, on the scale of `responses`."""
        if self.classes is not None:
            return np.exp(self.log_probabilities(eta)).T[len(eta) == 1 :]
        return family.native.mean(eta[0])[np.newaxis]

    def predictions(self, eta: Floats, family: Family) -> NDArray[Any]:
        """The likeliest label, or the expected outcome in its own units."""
        if self.classes is not None:
            return np.array(self.classes)[self.log_probabilities(eta).argmax(axis=1)]
        return self.amount_factor * np.exp(eta[0]) if self.is_logged else self.means(eta, family)[0]

    def component_classes(self) -> list[Any]:
        """The class that each component is of; `None` for an outcome that is no class."""
        return [None] if self.classes is None else self.classes[len(self.classes) == 2 :]
