"""The three-stage GAM for text, with or without other columns beside it."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._columns import as_expression, as_strings
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.estimators.base import StagedGAM
from lexigam.estimators.layout import BARE_TEXT, Layout
from lexigam.gam.data.families import has_log_link
from lexigam.gam.data.frames import as_series, column_names, is_frame
from lexigam.gam.data.rows import Rows
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.folds import Folds
from lexigam.gam.fitting.stages import fit_curves
from lexigam.gam.terms import words as word_choice
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import Covariate, Smoothing, Term, Word, covariate
from lexigam.text import Tokenizer, as_tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors, as_word_vectors, common_words

_COVARIATE_SMOOTHING = Smoothing(10, 0.001)


@dataclass(eq=False, repr=False)
class TextGAM(StagedGAM):
    """Predicts an outcome from text, as a short list of words with a curve each.

    A word's curve is over the text's highest cosine with that word, so it also speaks for similar
    words, seen in training or not. Word order and negation are ignored. A text that is null or has
    no known word gets the average effect of each of its terms.

    Args:
        text: The name of the text column, or of several. Omit it to pass the texts alone.
        vectors: `WordVectors`, a vector file, a model folder or a hub name. By default the input
            table of all-MiniLM-L6-v2, downloaded once. "train" learns vectors from the texts
            themselves, with no download; the model then holds every word of them.
        covariates: Other columns: numbers get a smooth, and anything else a factor.
        family: As for `ThreeStageGAM`.
        categorical: Covariates to treat as factors although they are numbers.
        select_covariates: Let selection drop covariates too.
        log_target: Fit to the log of the target, and predict amounts that add up to the training
            total.
        exposure: A positive column that the mean is proportional to. Prediction needs it too.
        offset: A column with a known part of the linear predictor. Prediction needs it too.
        weights: A column of row weights.
        group: A column whose equal values stay in one fold.
        time: A column by which each period is predicted from those before it.
        words: The candidate words. By default, the `max_words` commonest of those that at least
            `min_texts` texts hold.
        exclude_words: Words to treat as absent from every text, such as stop words or names.
        max_selected: The most words to choose, for each class if there are several.
        tokenizer: By default, that of the vectors.
        n_splines, roughness: Of the words' curves. A numeric covariate has ten splines.

    The other parameters, and the attributes, are those of `ThreeStageGAM`.
    """

    _kind = "TextGAM"
    _facts = ("n_missing_", "columns_", "has_weights_")

    text: str | Sequence[str] | None = None
    vectors: WordVectors | FilePath | None = None
    covariates: Sequence[str] | None = None
    family: str = "gaussian"
    _: KW_ONLY
    power: float = 1.5
    theta: float | None = None
    categorical: Sequence[str] | None = None
    select_covariates: bool = False
    log_target: bool = False
    exposure: str | None = None
    offset: str | None = None
    weights: str | None = None
    group: str | None = None
    time: str | None = None
    words: Iterable[str] | None = None
    exclude_words: Iterable[str] | None = None
    min_texts: int = 5
    max_words: int = 2000
    max_selected: int | None = None
    tokenizer: Tokenizer | None = None
    n_splines: int = 6
    roughness: float = 0.01
    ridge: float = 12.0
    cv: Any = 5
    n_penalties: int = 120
    penalty_ratio: float = 0.89
    penalties: Sequence[float] | None = None
    adaptive_penalties: Sequence[float] | None = None
    select: bool = True
    shrink: bool = True
    random_state: int | None = 0
    progress: bool | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to a frame, or to the texts alone. `y` is the outcome, or its column's name."""
        categorical = _names("categorical", self.categorical)
        names = list(dict.fromkeys(_names("covariates", self.covariates) + categorical))
        if isinstance(y, str) and y in (*names, *self._text_names()):
            raise InputError(f"the target {y!r} is also among the inputs")
        for name in ("words", "exclude_words"):
            if isinstance(getattr(self, name), Iterator):
                raise InputError(f"{name} must be a list, as an iterator can be read only once")
        for name in ("exposure", "offset", "weights", "group", "time"):
            if not isinstance(column := getattr(self, name), str | None):
                raise InputError(f"{name} must be a column's name, not {type(column).__name__}")
        is_multiplicative = has_log_link(self.family) or bool(self.log_target)
        layout = Layout(
            self._text_names(), self.exposure, self.offset, self.weights, is_multiplicative
        )
        table = layout.table(X, [*names, y, self.weights, self.group, self.time])
        table |= {name: as_series(f"column {name!r}", table[name]) for name in names}
        covariates = [
            covariate(name, index, table[name], name in categorical)
            for index, name in enumerate(names)
        ]
        rows = Rows(
            layout.inputs(table, covariates),
            table[y] if isinstance(y, str) else y,
            table.get(self.weights) if sample_weight is None else sample_weight,
        )
        groups = table.get(self.group) if groups is None else groups
        folds = Folds(self.cv, self.random_state, groups, table.get(self.time))

        training = self._training(rows, bool(self.log_target))
        batch = Batch(training.inputs, self._resolve_vectors(training.inputs.texts))
        candidates = self._candidates(batch, covariates)
        plan = self._plan(folds.split(training.is_used, training.strata) if self.select else None)
        self._adopt(fit_curves(training, candidates, plan), candidates, rows)
        self.n_missing_ = sum(int(np.isnan(column.log_lengths).sum()) for column in batch.texts)
        self.columns_ = vars(layout)
        return self

    @property
    def words_(self) -> list[str]:
        """The chosen words."""
        return list(dict.fromkeys(it.word for it in self._fitted.chosen.of_kind(Word)))

    @property
    def candidates_(self) -> list[str]:
        """The columns that `selected_` and the stages index: words, word count, covariates."""
        return [term.name for term in self._fitted.candidates]

    @property
    def vectors_(self) -> WordVectors:
        """The word vectors, which are saved with the model."""
        vectors = self._fitted.candidates.vectors
        assert vectors is not None
        return vectors

    @property
    def amount_factor_(self) -> float:
        """With `log_target`, a prediction is this times the exponential of the linear predictor."""
        return self._fitted.outcome.amount_factor

    @property
    def input_columns_(self) -> list[str]:
        """The columns that prediction reads, the texts first."""
        names = [
            *self._layout.texts,
            *(it.name for it in self._covariates()),
            self._layout.exposure,
            self._layout.offset,
        ]
        return [name for name in dict.fromkeys(names) if name is not None]

    def features(self, X: Any) -> NDArray[Any]:
        """The matrix that `gam_` takes: a column for each of `selected_`, NaN where missing."""
        fitted = self._fitted
        return fitted.chosen.values(fitted.batch(self._read(X, None, None, None, None).inputs))

    @overload
    def predict(self, X: str | pl.Expr | None = None) -> pl.Expr: ...
    @overload
    def predict(
        self, X: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> NDArray[Any]: ...
    def predict(
        self, X: Any = None, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> pl.Expr | NDArray[Any]:
        """The expected outcome of each row, or its likeliest class.

        For a frame or texts this is an array. Without an argument it is an expression over the
        columns of training, named `prediction`; a name or an expression replaces the text column.
        """
        if X is not None and not isinstance(X, str | pl.Expr):
            return super().predict(X, offset=offset, exposure=exposure, sample_weight=sample_weight)
        if offset is not None or exposure is not None:
            raise InputError("an expression reads the offset and the exposure from their columns")
        classes, names = self._fitted.outcome.classes, self.input_columns_
        columns = [as_expression(name) for name in names]
        if X is not None:
            if len(self._layout.texts) > 1:
                raise InputError(
                    "a model of several text columns reads them by name; call predict()"
                )
            columns[0] = cast(pl.Expr, as_strings(X)).alias(names[0])
        dtype = pl.Float64 if classes is None else pl.Series(classes).dtype
        # A copy, so that refitting this model does not change a query already built.
        frozen = copy(self)

        def run(rows: pl.Series) -> pl.Series:
            return pl.Series(StagedGAM.predict(frozen, rows.struct.unnest()), dtype=dtype)

        return pl.struct(columns).map_batches(run, dtype, is_elementwise=True).alias("prediction")

    @property
    def _layout(self) -> Layout:
        return Layout(**self.columns_)

    def _text_names(self) -> list[str]:
        return _names("text", self.text) or [BARE_TEXT]

    def _covariates(self) -> list[Covariate]:
        return self._fitted.candidates.covariates

    def _read(self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any) -> Rows:
        layout, covariates = self._layout.less(offset, exposure), self._covariates()
        has_weights = is_frame(X) and layout.weights in column_names(X)
        table = layout.table(
            X, [*(it.name for it in covariates), y, layout.weights if has_weights else None]
        )
        return Rows(
            layout.inputs(table, covariates, offset, exposure),
            table[y] if isinstance(y, str) else y,
            table.get(layout.weights) if weights is None else weights,
        )

    def _candidates(self, batch: Batch, covariates: list[Covariate]) -> Candidates:
        taken = [it.name for it in covariates]
        found = [term for it in enumerate(batch.texts) for term in self._text_terms(*it, taken)]
        terms = Terms([*found, *covariates], batch.vectors)
        kept = [] if self.select_covariates else list(range(len(found), len(terms)))
        return Candidates(terms, batch, kept, _COVARIATE_SMOOTHING, self._smoothing())

    def _text_terms(self, source: int, column: TextColumn, taken: list[str]) -> list[Term]:
        names, vectors = self._text_names(), column.vectors
        word_choice.check_coverage(vectors, column.affirmed, names[source])
        if self.words is None:
            words = common_words(vectors, column.affirmed, self.min_texts, self.max_words)
        else:
            words = word_choice.given_words(vectors, self.words)
        return word_choice.text_terms(words, source, names[source], len(names) > 1, taken)

    def _resolve_vectors(self, texts: list[pl.Series]) -> WordVectors:
        vectors = None if self.vectors == "train" else as_word_vectors(self.vectors)
        tokenizer = as_tokenizer(self.tokenizer or (None if vectors is None else vectors.tokenizer))
        if self.exclude_words is not None:
            tokenizer = word_choice.without_words(tokenizer, self.exclude_words)
        if vectors is None:
            from lexigam.space import vectors_for_texts

            tokens = pl.concat(
                tokenize(column, tokenizer=tokenizer).alias("text") for column in texts
            )
            return vectors_for_texts(tokens, tokenizer, self.random_state or 0)
        return vectors if tokenizer == vectors.tokenizer else vectors.with_tokenizer(tokenizer)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        self = super()._restore(model, file)
        self.vectors = self.vectors_
        for name in ("exposure", "offset", "weights"):
            # Release 0.1.0 took a number here, ignored it and saved it.
            if isinstance(getattr(self, name), int | float):
                self.columns_[name] = None
        return self


def _names(argument: str, names: str | Sequence[str] | None) -> list[str]:
    if names is None:
        return []
    return (
        [names]
        if isinstance(names, str)
        else list(dict.fromkeys(_checks.word_list(argument, names)))
    )
