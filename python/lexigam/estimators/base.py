"""What `ThreeStageGAM` and `TextGAM` share. They differ only in how they read the user's data."""

import os
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from lexigam import _checks, _native, storage
from lexigam._arrays import Floats, Indices
from lexigam._files import FilePath
from lexigam._row_names import among, rows_named
from lexigam._warn import warn
from lexigam.cells.notation import Notation
from lexigam.errors import InputError, LexigamWarning
from lexigam.estimators.calls import spelt_call
from lexigam.estimators.results import Results, check_width
from lexigam.gam.data.families import (
    CLASS_FAMILIES,
    Gaussian,
    NegativeBinomial,
    Ordinal,
    family_type,
)
from lexigam.gam.data.frames import as_series, check_indexes, get_columns, is_frame, refuse_rows
from lexigam.gam.data.outcome import LogAmount, Outcome, TwoClasses, outcome_of_labels
from lexigam.gam.data.rows import Rows
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import Folds, no_splits
from lexigam.gam.fitting.selection import PathPlan, Search, informative_splits
from lexigam.gam.fitting.stages import Plan
from lexigam.gam.fitting.training import Training
from lexigam.gam.fitting.trials import in_pieces
from lexigam.gam.model.fitted import Fitted, Provenance
from lexigam.gam.reading.digest import digest
from lexigam.gam.reading.drift import drift
from lexigam.gam.reading.explain import explain
from lexigam.gam.reading.scores import Scored
from lexigam.gam.terms.kinds import Covariate
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import Smoothing
from lexigam.roles.target import outcomes_for_model


def _is_classifier(model: Any) -> bool:
    if model.__sklearn_is_fitted__():
        return model._fitted.outcome.classes is not None
    return _asks_for_classes(model)


def _asks_for_classes(model: Any) -> bool:
    return isinstance(model.family, str) and model.family in CLASS_FAMILIES


@dataclass(kw_only=True, eq=False, repr=False)
class _SharedParameters:
    """The parameters whose defaults are the same for both estimators."""

    power: float = 1.5
    theta: float | None = None
    cap: float | Literal["auto"] | None = "auto"
    monotone: Mapping[Any, str] | None = None
    cv: Any = 5
    n_penalties: int = 120
    penalty_ratio: float = 0.89
    penalties: Sequence[float] | None = None
    adaptive_penalties: Sequence[float] | None = None
    select: bool = True
    shrink: bool = True
    random_state: Any = 0
    progress: bool | None = None


class StagedGAM(_SharedParameters, Results, BaseEstimator, storage.Storable):  # type: ignore[misc]
    """The base of both estimators; `ThreeStageGAM` documents the shared parameters."""

    _kind: ClassVar[str]
    _facts: ClassVar[tuple[str, ...]]
    """The subclass's own attributes that are saved."""
    family: str
    n_splines: int
    roughness: float
    ridge: float
    max_selected: int | None

    @abstractmethod
    def _read(self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any) -> Rows:
        """Read the user's data as the rows that the fitted model takes."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        if _asks_for_classes(self):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=self.family != "binomial")
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.positive_only = self.family != Gaussian.name
        return tags

    def _smoothing(self) -> Smoothing:
        n_splines = _checks.whole_number("n_splines", self.n_splines, 2, 64)
        return Smoothing(n_splines, _checks.number("roughness", self.roughness, 0, 1e6))

    def _penalty_plan(self, name: str) -> PathPlan:
        given = getattr(self, name)
        if given is None:
            ratio = _checks.number("penalty_ratio", self.penalty_ratio, 0.01, 0.999)
            return ratio, _checks.whole_number("n_penalties", self.n_penalties, 1, 1000)
        values = {_checks.number(name, value) for value in np.ravel(given).tolist()}
        if not values or min(values) <= 0:
            raise InputError(f"{name} must hold one or more positive numbers")
        return sorted(values, reverse=True)

    def _plan(self, training: Training, folds: Folds, firsts: Indices) -> Plan:
        shrink, most = bool(self.shrink), self.max_selected
        clusters = folds.clusters(training.row_count, training.rows, firsts)
        if not self.select:
            return Plan(
                no_splits(len(training.weights)), None, shrink, self.progress, firsts, clusters
            )
        search = Search(
            self._penalty_plan("penalties"),
            self._penalty_plan("adaptive_penalties"),
            _checks.number("ridge", self.ridge, 0, 1000),
            None if most is None else _checks.whole_number("max_selected", most, 1),
            may_follow_stage1=shrink,
        )
        folds = replace(folds, random_state=_checks.seed(self.random_state))
        splits = folds.split(training.row_count, training.rows, training.strata, firsts)
        if not training.outcome.has_component_per_class:
            splits, _ = informative_splits(splits, training.targets[0])
        return Plan(splits, search, shrink, self.progress, firsts, clusters)

    def _training(self, rows: Rows, log_target: bool = False) -> Training:
        family = family_type(self.family).asked(self.power, self.theta)
        if rows.y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        if len(rows.inputs) == 0:
            raise InputError("there are no rows to fit")
        if log_target and not isinstance(family, Gaussian):
            raise InputError(f"log_target goes with the gaussian family, not with {self.family}")
        if isinstance(family, Gaussian) and as_series("the target", rows.y).dtype == pl.Boolean:
            raise InputError(
                'the target is true or false; fit with `family="binomial"`, or cast it to numbers '
                "for a gaussian model"
            )
        outcome = (
            outcome_of_labels(rows.y, self.family, rows.weights is not None)
            if _asks_for_classes(self)
            else (LogAmount if log_target else Outcome)()
        )
        if (is_ordinal := isinstance(family, Ordinal)) and not self._has_lexicon():
            raise InputError("the ordinal family needs a TextGAM that does not fit curves alone")
        estimates_theta = is_ordinal or (
            isinstance(family, NegativeBinomial) and self.theta is None
        )
        training = Training.of(rows, outcome, family, estimates_theta)
        cap = self.cap
        if isinstance(cap, str):
            _checks.one_of("cap", cap, ("auto",))
        elif cap is not None and not (cap := _checks.number("cap", cap, 0)):
            raise InputError("cap must be above 0")
        if isinstance(cap, float) and not outcome.is_multiplicative(family):
            raise InputError("cap is for amounts and counts: a log link, or log_target")
        if outcome.classes is not None:
            return (
                training if outcome.has_component_per_class or is_ordinal else in_pieces(training)
            )
        is_plain = not self.shrink and not isinstance(cap, float)
        return training if is_plain and not self._has_lexicon() else training.protected(cap)

    def _has_lexicon(self) -> bool:
        return False

    def _directions(self, training: Training, covariates: list[Covariate]) -> dict[str, int]:
        if not isinstance(wishes := {} if self.monotone is None else self.monotone, Mapping):
            raise InputError('monotone must be a dict, such as {"age": "increasing"}')
        if wishes and training.outcome.has_component_per_class:
            raise InputError("monotone needs one outcome or two classes, as the others share it")
        numbers = {
            key: it.name
            for it in covariates
            if isinstance(it, Number)
            for key in (it.name, it.source, str(it.source))
        }
        if strangers := [name for name in wishes if name not in numbers]:
            raise InputError(f"monotone: {strangers[0]!r} is not a numeric covariate")
        signs = {"increasing": 1, "decreasing": -1}
        return {
            numbers[name]: signs[_checks.one_of("monotone", it, tuple(signs))]
            for name, it in wishes.items()
        }

    def _adopt(self, fitted: Fitted, candidates: Candidates, rows: Rows, folds: Folds) -> None:
        """Keep `fitted` as this estimator's fit, and warn if it found nothing."""
        kept = candidates.terms.subset(candidates.kept)
        may_add = len(kept) < len(candidates.terms) or bool(candidates.batch.texts)
        adds = fitted.lexicon is not None or not {it.name for it in fitted.chosen} <= {
            it.name for it in kept
        }
        if not adds and not fitted.chosen:
            warn(
                "nothing predicts better than the mean, so the model has only an intercept",
                stacklevel=3,
            )
        elif not adds and may_add:
            warn("nothing adds to the kept columns, so the model has only those", stacklevel=3)
        responses = fitted.outcome.responses(rows.y, len(rows.inputs), fitted.family)
        origin = _native.__version__, _described(folds), digest(rows.inputs, responses)
        self._fit = replace(fitted, provenance=Provenance(*origin))
        self.has_weights_ = rows.weights is not None

    def _predicted_eta(self, X: Any, offset: Any, exposure: Any, weights: Any) -> Floats:
        check_indexes(X, offset=offset, exposure=exposure)
        return self._fitted.checked_eta(self._read(X, None, offset, exposure, weights).inputs)

    def predict(
        self, X: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> NDArray[Any]:
        """The expected outcome of each row, or its likeliest class."""
        fitted, eta = self._fitted, self._predicted_eta(X, offset, exposure, sample_weight)
        return fitted.outcome.predictions(eta, fitted.family)

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(
        self, X: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> Floats:
        """The probability of each of `classes_`."""
        outcome, eta = self._fitted.outcome, self._predicted_eta(X, offset, exposure, sample_weight)
        assert isinstance(outcome, TwoClasses)
        return np.exp(outcome.log_probabilities(eta))

    def confidence_intervals(
        self,
        X: Any,
        width: float = 0.95,
        *,
        offset: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
    ) -> Floats:
        """Lower and upper limits for each row's expected outcome, or second class's probability.

        With a lexicon, all texts share one standard error, taken from the ridge's mean leverage.
        The limits do not allow for the selection of curves, or for an interaction's own error.
        """
        fitted, rows = self._fitted, self._read(X, None, offset, exposure, sample_weight)
        eta, errors = fitted.eta_with_errors(rows.inputs, beyond_scale=False)
        margin = ndtri(0.5 + check_width(width) / 2) * errors
        return fitted.mean_limits(eta, margin, rows.inputs.offset)

    def prediction_intervals(
        self,
        X: Any,
        width: float = 0.95,
        *,
        offset: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
    ) -> Floats:
        """Lower and upper limits for each row's outcome itself, at its `sample_weight`.

        With a lexicon, those of a continuous outcome are quantiles of the held-out residuals, in up
        to 20 bands of the predictions. The others come from the family, as do gamma's with weights
        and Tweedie's with an exposure or weights. For a gaussian outcome of at most 21 values, such
        as stars, both kinds of interval stay within their range.
        """
        fitted, rows = self._fitted, self._read(X, None, offset, exposure, sample_weight)
        if self.has_weights_ and rows.weights is None:
            raise InputError(
                "the model was fitted with weights, so an interval needs the row's weight"
            )
        eta, errors = fitted.eta_with_errors(rows.inputs, beyond_scale=True)
        weights, tail = rows.checked_weights(), (1 - check_width(width)) / 2
        refuse_rows(weights == 0, "the weight is zero", "such a row has no interval")
        known = rows.inputs.offset
        eta = fitted.limited(eta, known)
        limits = [fitted.quantile(it, eta, known, errors, weights) for it in (tail, 1 - tail)]
        return fitted.outcome.within_range(fitted.outcome.actual(np.column_stack(limits)))

    def explain(
        self, X: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> pl.DataFrame:
        """Each row's `contribution` per `term`, which add up to its prediction on the link scale.

        `value` is the term's input, and `match` the word of the text, or the level, that gave it.
        """
        return explain(self._fitted, self._read(X, None, offset, exposure, sample_weight).inputs)

    def _scored(self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any) -> Scored:
        check_indexes(X, y=y, offset=offset, exposure=exposure, sample_weight=weights)
        return self._scored_rows(self._fitted, self._read(X, y, offset, exposure, weights))

    @staticmethod
    def _scored_rows(fitted: Fitted, rows: Rows) -> Scored:
        if rows.y is None:
            raise InputError("scoring rows needs their outcome, y")
        outcome, family, inputs = fitted.outcome, fitted.family, rows.inputs
        if len(inputs) == 0:
            raise InputError("there are no rows to score")
        responses = outcome.responses(rows.y, len(inputs), family)
        return Scored(
            outcome, family, responses, fitted.eta(inputs), inputs.offset, rows.checked_weights()
        )

    def evaluate(
        self, X: Any, y: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> dict[str, float]:
        """Scores of the delivered model on these rows, beside those of the training mean.

        `gini` is 1 for a perfect ranking and 0 for a random one, and `lift` is the actual rate in
        the top tenth over that of all. Classes also get `auc` and `average_precision`, for three or
        more the mean of each against the rest, and the `baseline_accuracy` of always naming the
        commonest class of training.

        An ordinal model also compares the expected class with the actual one. Classes that are not
        numbers then count as 1, 2, 3 and so on.

        >>> claims = pl.read_csv("examples/claims.csv")
        >>> model = lx.TextGAM("description", log_target=True).fit(claims[:1500], "loss")
        >>> round(model.evaluate(claims[1500:], "loss")["deviance_explained"], 1)
        0.7
        """
        scored = self._scored(X, y, offset, exposure, sample_weight)
        return scored.summary(self._fitted.null_eta(scored.offset))

    def calibration(
        self,
        X: Any,
        y: Any,
        *,
        by: Any = None,
        offset: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
    ) -> pl.DataFrame:
        """The mean `actual` and `expected` outcome in each `decile` of the predictions.

        With `by`, a column or its name, they are for each of its values. A number with over 25 is
        cut into tenths, each named by its lowest value.
        """
        if isinstance(X, pl.LazyFrame):
            X = X.collect()
        scored = self._scored(X, y, offset, exposure, sample_weight)
        if by is None:
            return scored.deciles()
        name, values = (
            (by, get_columns(X, [by])[by])
            if isinstance(by, str)
            else (getattr(by, "name", None), by)
        )
        column = as_series("by", values, len(scored.weights))
        if column.dtype.is_nested() or column.dtype == pl.Object:
            raise InputError(f"by has type {column.dtype}, which is no number or category")
        return scored.by(column.alias(str(name or "by")))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """Accuracy for classes; else the share of these rows' deviance explained (gaussian: R2)."""
        scored = self._scored(X, y, offset, exposure, sample_weight)
        constant = scored.family.best_constant(scored.responses[0], scored.weights, scored.offset)
        found = scored.summary(np.tile(constant + scored.offset, (len(scored.eta), 1)))
        return found["accuracy" if _is_classifier(self) else "deviance_explained"]

    def drift(self, X: Any, *, offset: Any = None, exposure: Any = None) -> pl.DataFrame:
        """How far each `column` of new rows has moved since training. It needs no outcome.

        A column `has_drifted` if a change is both large and beyond chance, and `reason` says which.
        `shift` is the change in its mean contribution, on the scale of the link, and `psi` the
        population stability index of its values. `unseen` is the share of its words or levels that
        are new, `usual_unseen` that share in held-out rows, and `examples` are the commonest.

        Each test has a chance of 1 in 10,000 of a false alarm. The index is over a number's deciles
        or a small factor's levels, with one more bin for missing values; for a text it is over
        empty and not. It must also be twice that of any fold. A word is known if two distinct
        training texts held it and it is among the 50,000 commonest. With several classes, `shift`
        is for the one that moves most. Dates that have moved later are judged only by how many are
        missing, since time passes.

        >>> claims = pl.read_csv("examples/claims.csv")
        >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
        >>> model.drift(["daños por granizo"] * 50).select("column", "reason").rows()
        [('description', 'unseen words')]
        """
        self._summaries("drift")
        # Unseen levels are the result here, and no cause for a warning.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*unseen in training", LexigamWarning)
            inputs = self._read(X, None, offset, exposure, None).inputs
        return drift(self._fitted, inputs)

    def report(
        self,
        path: FilePath,
        X: Any = None,
        y: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
    ) -> None:
        """Write one self-contained HTML page about the model.

        With held-out rows `X` and `y`, its scores and deciles are of the delivered model on those,
        and three of them are explained. Without, or if they are the training rows, the scores come
        from its cross-validation.

        Rows without an outcome are left out, with a warning. The page draws at most 600 curves, of
        about 6 KB each, and lists at most 1,000 words. Where the training rows times the classes
        pass a million, the cross-validated tables come from a random sample. A model first saved in
        format 1 has only the scores of its selection stages, and the sizes of its words' own
        curves.
        """
        from lexigam.report.page import write_report

        fitted, settings = self._fitted, self._settings()
        if X is None:
            return write_report(fitted, path, settings)
        check_indexes(X, y=y, offset=offset, exposure=exposure, sample_weight=sample_weight)
        with self._with_outcomes(X, y, offset, exposure, sample_weight) as usable:
            rows = self._read(*usable)
            scored = self._scored_rows(fitted, rows)
        if fitted.provenance and fitted.provenance.digest == digest(rows.inputs, scored.responses):
            return write_report(fitted, path, settings, None, rows.inputs)
        validation = scored.added_to(fitted.validation, fitted.null_eta(scored.offset))
        validation = replace(validation, deciles=scored.deciles())
        scores = scored.summary(fitted.null_eta(scored.offset))
        write_report(replace(fitted, validation=validation), path, settings, scores, rows.inputs)

    @contextmanager
    def _with_outcomes(self, X: Any, y: Any, *others: Any) -> Iterator[list[Any]]:
        """These arguments without the rows that lack an outcome, as `lexigam.fit` leaves them out.

        Within the context, messages name the rows as the user's table has them.
        """
        X = X.collect() if isinstance(X, pl.LazyFrame) else X
        if y is None or (isinstance(y, str) and not is_frame(X)):
            yield [X, y, *others]
            return
        name, values = (y, get_columns(X, [y])[y]) if isinstance(y, str) else ("y", y)
        cells, classes = as_series("the target", values).alias(name), self._fitted.outcome.classes
        spelt = getattr(self, "notations_", {}).get(name)
        usable = outcomes_for_model(cells, classes, spelt and Notation.parse(spelt))[0]
        kept = usable.is_not_null().arg_true().to_numpy()
        with rows_named(among(kept.__getitem__)):
            yield [_taken(it, kept, len(cells)) for it in (X, y, *others)]

    def _settings(self) -> dict[str, Any]:
        """The arguments that differ from their defaults, for the methods paragraph of a report.

        Those that can hold a name or a path are left out, as are those that the paragraph states in
        other words.
        """
        defaults = type(self)().get_params(deep=False)
        private = ("vectors", "tokenizer", "encoder", "words", "exclude_words")
        told = ("cv", "lexicon", "text", "covariates", "notations", "progress")
        plain = {
            name: _plain(name, it)
            for name, it in self.get_params(deep=False).items()
            if name not in private + told
        }
        return {name: it for name, it in plain.items() if it != defaults[name]}

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super().__repr__())
        ranked = self.terms_.sort("importance", descending=True)["term"].unique(maintain_order=True)
        shown = ", ".join(ranked.head(5)) + (", ..." if len(ranked) > 5 else "")
        parts = [f"{len(ranked)} terms ({shown})"] if len(ranked) else []
        parts += [] if self._fitted.lexicon is None else ["a lexicon"]
        makeup = " ".join(" and ".join(parts).split()) or "intercept only"
        return f"{spelt_call(type(self), self._arguments())}  # fitted: {makeup}"

    def _arguments(self) -> dict[str, Any]:
        """The arguments of a call that makes this model again."""
        return dict(self.get_params(deep=False))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return dict(super()._repr_mimebundle_(**options))
        from lexigam.report.page import notebook_summary

        return {"text/plain": repr(self), "text/html": notebook_summary(self._fitted)}

    def _contents(self) -> storage.Contents:
        fitted = self._fitted
        parameters = {
            name: _plain(name, value)
            for name, value in self.get_params(deep=False).items()
            if name not in ("vectors", "tokenizer")
        }
        state = {name: getattr(self, name) for name in self._facts}
        return fitted.contents(self._kind, parameters, state)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        self = cls(**model["parameters"])
        self._fit = Fitted.from_json(model["fitted"], file)
        for name in self._facts:
            setattr(self, name, model["state"][name])
        return self


def _taken(values: Any, rows: Indices, count: int) -> Any:
    """Some of the `count` rows of a table or a column. A name or a single value stays as it is."""
    if len(rows) == count or isinstance(values, str) or not isinstance(values, Sized):
        return values
    if issparse(values):
        values = values.tocsr()  # type: ignore[attr-defined]
    elif isinstance(values, Mapping):
        return {name: _taken(it, rows, count) for name, it in values.items()}
    if (length := np.shape(values)[0] if hasattr(values, "shape") else len(values)) != count:
        raise InputError(f"the target has {count:,} values, but there are {length:,} rows")
    indexed: Any = getattr(values, "iloc", values)
    return indexed[rows] if hasattr(values, "shape") else [indexed[row] for row in rows]


def _described(folds: Folds) -> str:
    if not isinstance(folds.cv, int | np.integer):
        return "cross-validation on folds that the analyst supplied"
    if folds.time is not None:
        return f"forward validation over {folds.cv} periods, each predicted from those before it"
    grouped = " that keeps each group in one fold" * (folds.groups is not None)
    seed = f" (seed {folds.random_state})" * isinstance(folds.random_state, int | np.integer)
    return f"{folds.cv}-fold cross-validation{seed}{grouped}"


def _plain(name: str, value: Any) -> Any:
    """A setting as JSON. Folds given row by row describe the training rows, and are not kept."""
    if isinstance(value, Mapping):
        return {str(key): it for key, it in value.items()}
    if name == "encoder" and value is not None:
        return os.fspath(value) if isinstance(value, str | os.PathLike) else value.name
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if name == "cv" and not isinstance(value, int | np.integer):
        return 5
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain("", item) for item in (sorted(value) if isinstance(value, Set) else value)]
    return value.item() if isinstance(value, np.generic) else value
