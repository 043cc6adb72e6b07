"""The three-stage GAM for text, with or without other columns beside it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Literal, Self, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native
from lexigam._annotations import conforms
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.estimators.arguments import (
    asked_pairs,
    candidate_words,
    resolve_vectors,
    with_pairs_kept,
)
from lexigam.estimators.base import StagedGAM
from lexigam.gam.data.families import family_type
from lexigam.gam.data.frames import as_series, check_indexes
from lexigam.gam.data.outcome import LogAmount, in_own_type
from lexigam.gam.data.rows import Rows
from lexigam.gam.fitting.curves_model import fit_curves
from lexigam.gam.fitting.derived import (
    with_calendar,
    with_design_effects,
    with_gaps,
    with_special_values,
)
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.distinct import find_copies, recurs
from lexigam.gam.fitting.folds import Folds
from lexigam.gam.fitting.joined_model import curves_per_target, fit_joined
from lexigam.gam.fitting.stages import Plan
from lexigam.gam.fitting.training import Training
from lexigam.gam.model.fitted import is_hidden
from lexigam.gam.model.lexicon import Lexicon
from lexigam.gam.reading.explain import explain
from lexigam.gam.reading.words import LINES, explain_words
from lexigam.gam.terms import words as word_choice
from lexigam.gam.terms.batch import Batch, TextColumn
from lexigam.gam.terms.collection import Terms
from lexigam.gam.terms.kinds import Covariate, covariate
from lexigam.gam.terms.layout import Layout
from lexigam.gam.terms.levels import RecurringText
from lexigam.gam.terms.numbers import Number
from lexigam.gam.terms.term import Smoothing
from lexigam.gam.terms.texts import Word
from lexigam.gam.terms.words import FEWEST_TEXTS
from lexigam.layers.encoder import Encoder
from lexigam.layers.rules import Layers
from lexigam.layers.word_states import WordStates
from lexigam.protocol import Input
from lexigam.report.explanation import Explanation
from lexigam.roles.named import (
    ROLES,
    check_columns,
    given_notations,
    named_roles,
    text_names,
)
from lexigam.text import Tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from lexigam.report.worked import Worked
    from lexigam.scorecard.model import Scorecard

_COVARIATE_SMOOTHING = Smoothing(10, 0.001)


@dataclass(eq=False, repr=False)
class TextGAM(StagedGAM):
    """Predicts an outcome from text, by a short list of words with a curve each and a lexicon.

    A word's curve is over the text's highest cosine with that word, so it also speaks for similar
    words, seen in training or not. The lexicon gives a weight to every other word, negated word and
    pair of words. Their sum is calibrated on held-out rows. A text that is null or of which nothing
    is known gets the average effect. It guesses nothing: `lexigam.fit` finds the arguments that
    suit a table.

    >>> claims = pl.read_csv("examples/claims.csv")
    >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
    >>> model.word_effects_["word"].head(2).sort().to_list()
    ['roof', 'tornado']

    Args:
        text: The name of the text column, or of several. Omit it to pass the texts alone, and
            give `[]` for a table without text.
        vectors: `WordVectors`, a vector file, a model folder or a hub name. By default the input
            table of all-MiniLM-L6-v2, downloaded once. "train" learns vectors from the texts
            themselves, with no download; the model then holds every word of them.
        covariates: Other columns. A number or a date gets a curve, and anything else is a factor.
            A column that was dates in training must be dates in prediction, and the reverse.
        family: As for `ThreeStageGAM`, or "ordinal" for classes in an order: that of the numbers,
            of an Enum or of an ordered pandas categorical.
        categorical: Covariates to treat as factors although they are numbers.
        notations: How columns of strings are written, as in `{"price": "0,0 €", "day": "dmy"}`.
            They are read so in training and in new rows. A number's form has its decimal mark and
            any currency or percent sign. A date is "dmy", "mdy" or "ymd", or "date" if no order is
            in doubt. "time" is a time of day, and "list" a text that comes as a list of strings.
            With " or missing" at the end, a cell that is written otherwise is missing.
        interactions: Pairs of numbers, dates, small factors or a text that have an effect together,
            as in `[("latitude", "longitude")]`. "auto" keeps up to five that predict held-out rows
            better. Several texts take part as one. A monotone column can be in no pair.
        select_covariates: Let selection drop covariates too.
        log_target: Fit to the log of the target, and predict amounts that add up to the training
            total.
        exposure: A positive column that the mean is proportional to. Prediction needs it too.
        offset: A column with a known part of the linear predictor. Prediction needs it too.
        weights: A column of row weights. A row of weight 2 has half the variance.
        group: A column whose equal values stay in one fold. A covariate that is much the same
            within each group is then smoothed as befits the number of groups.
        time: A column by which each period is predicted from those before it. The first period is
            not in the score.
        words: The words that may get a curve.
        exclude_words: Words to treat as absent from every text, such as stop words or names.
        min_texts, max_words: Without `words`, the candidates are the `max_words` commonest words of
            those that `min_texts` distinct texts hold. By default 1,000 and 20 (down to 5 on small
            data); without a lexicon, 2,000 and 5.
        max_selected: The most curves, or `None`. Classes share them, and over ten classes get
            none; without a lexicon, it is the most for each class.
        lexicon: `False` fits curves alone. "auto" does so if `words`, `select=False` or
            `shrink=False` is given, and no encoder.
        encoder: An `Encoder`, or its name or folder. The mean of its `layers` over a text's tokens
            then joins the lexicon. It reads the model's own tokens, joined by spaces. A fit encodes
            each distinct text once, and holds 4 bytes for each row and dimension. A saved model
            holds its name or folder, its commit and a hash of its weights.
        layers: The encoder's layers, numbered as in `aggregate_layers`. Several are concatenated.
        tokenizer: By default, that of the vectors.
        n_splines, roughness: As for `ThreeStageGAM`, but only for the words' curves. A numeric
            covariate has ten splines.

    The other parameters, and the attributes, are those of `ThreeStageGAM`.
    """

    _kind = "TextGAM"
    _facts = (
        "n_missing_",
        "columns_",
        "notations_",
        "has_weights_",
        "_found_roles",
        "_has_default_vectors",
    )

    text: str | Sequence[str] | None = None
    vectors: WordVectors | FilePath | None = None
    covariates: Sequence[str] | None = None
    family: str = "gaussian"
    _: KW_ONLY
    categorical: Sequence[str] | None = None
    notations: Mapping[str, str] | None = None
    interactions: Sequence[Sequence[str]] | Literal["auto"] | None = None
    select_covariates: bool = False
    log_target: bool = False
    exposure: str | None = None
    offset: str | None = None
    weights: str | None = None
    group: str | None = None
    time: str | None = None
    words: Iterable[str] | None = None
    exclude_words: Iterable[str] | None = None
    min_texts: int | None = None
    max_words: int | None = None
    max_selected: int | None = 40
    lexicon: bool | Literal["auto"] = "auto"
    encoder: Encoder | FilePath | None = None
    layers: Layers = -2
    tokenizer: Tokenizer | None = None
    n_splines: int = 6
    roughness: float = 0.01
    ridge: float = 12.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to a frame, or to the texts alone. `y` is the outcome, or its column's name.

        A missing outcome or weight is an error. `lexigam.fit` leaves out rows without an outcome.
        """
        categorical = _checks.name_list("categorical", self.categorical)
        names = list(dict.fromkeys(_checks.name_list("covariates", self.covariates) + categorical))
        check_columns(vars(self), X, y)
        check_indexes(X, y=y, sample_weight=sample_weight, groups=groups)
        for name in ("words", "exclude_words", "layers", "interactions"):
            if isinstance(getattr(self, name), Iterator):
                raise InputError(f"{name} must be a list, as an iterator can be read only once")
        is_multiplicative = family_type(self.family).link == "log" or bool(self.log_target)
        known, notations = (self.exposure, self.offset, self.weights), given_notations(vars(self))
        layout = Layout(text_names(self.text), *known, is_multiplicative, notations)
        table = layout.table(X, [*names, y, self.weights, self.group, self.time])
        if isinstance(y, str):
            table[y] = as_series("the target", in_own_type(table[y])).alias(y)
        table |= {name: as_series(f"column {name!r}", table[name]) for name in names}
        covariates = [
            covariate(name, index, table[name], name in categorical, may_be_large=bool(self.select))
            for index, name in enumerate(names)
        ]
        rows = Rows(
            layout.inputs(table, covariates),
            table[y] if isinstance(y, str) else in_own_type(y),
            table.get(self.weights) if sample_weight is None else sample_weight,
        )
        groups = table.get(self.group) if groups is None else groups
        folds = Folds(self.cv, self.random_state, groups, table.get(self.time))

        has_lexicon = self._has_lexicon()
        training = self._training(rows, bool(self.log_target))
        states = self._word_states()
        vectors, seed = None, _checks.seed(self.random_state) or 0
        if texts := training.inputs.texts:
            asked = self.vectors, self.tokenizer, self.exclude_words
            vectors = resolve_vectors(*asked, texts, seed, halve=has_lexicon)
        batch = Batch(training.inputs, vectors)
        training, firsts = find_copies(training, batch.texts)
        plan = self._plan(training, folds, firsts)
        candidates = self._candidates(batch, covariates, plan, training)
        pairs = asked_pairs(self.interactions, training, candidates, has_lexicon=has_lexicon)
        candidates = with_pairs_kept(candidates, pairs)
        if groups is not None:
            candidates = with_design_effects(candidates, training, plan.clusters)
        fitted = (
            fit_joined(training, candidates, replace(plan, interactions=pairs), states)
            if has_lexicon
            else fit_curves(training, candidates, plan)
        )
        self._adopt(fitted, candidates, rows, folds)
        self.n_missing_ = sum(int(np.isnan(column.log_lengths).sum()) for column in batch.texts)
        numbers = [it.name for it in covariates if isinstance(it, Number)]
        self.columns_ = dict(vars(layout.with_plain_notations(table, numbers)))
        self.notations_: dict[str, str] = self.columns_.pop("notations")
        self._found_roles: list[list[str]] | None = None
        self._has_default_vectors = self.vectors is None and self.tokenizer is None
        return self

    @property
    def roles_(self) -> pl.DataFrame:
        """Each `column` with its `role`, and the `reason` for it.

        After `lexigam.fit` these are all the table's columns, also those that were left out.
        Otherwise they are the columns that the arguments name.
        """
        named = named_roles(vars(self), self.inputs_, self._fitted.target)
        return pl.DataFrame(self._found_roles or named, ROLES, orient="row")

    @property
    def words_(self) -> list[str]:
        """The words that have a curve."""
        terms = self._fitted.chosen.of_kind(Word)
        return list(dict.fromkeys(it.word for it in terms if not is_hidden(it)))

    @property
    def word_effects_(self) -> pl.DataFrame:
        """What each common `word`, phrase or "not word" does, the most important first.

        Its `effect` is the mean fall of the linear predictor when it is deleted from training
        texts. `texts` counts the distinct ones that hold it. The held-out rows test it: `lower` and
        `upper` are their 95% band, and `q` is the false discovery rate at which it is a finding. It
        `is_clear` if `q` is under 0.1 and they agree with its sign. The clear words come first.

        A word is listed if 5 distinct texts hold it, or `min_texts` if that is more. A phrase is
        listed only if it is clear, and clearly differs from the sum of its two words. The list has
        at most 4,000 words of a column and 8,000 rows. It is found in at most 20,000 texts and a
        million tokens, each effect is measured on about 200 texts, and the tests use at most
        250,000 rows.

        A `log_target` model is tested on the logs, except for a corrected word. A text that adds
        nothing on held-out rows has no clear words but its corrected ones. With `select=False`
        nothing is tested, so no word is clear. A model first saved before format 3 has no `q`. With
        an encoder, what a word does to the states of its neighbours counts as theirs.
        """
        if (effects := self._fitted.word_effects) is None:
            raise AttributeError(
                "a model first saved in format 1 has no word_effects_; fit it again"
            )
        return effects

    @property
    def interactions_(self) -> pl.DataFrame:
        """Each pair of columns, `first` and `second`, that has an effect together.

        `importance` is the standard deviation of that effect, on the scale of the link. `gain` is
        how far it lowers the mean deviance on held-out rows, and `z` the same in standard errors.
        """
        pairs = self._fitted.components[0].pairs
        rows = [(*it.columns, it.importance, it.edf, it.gain, it.evidence) for it in pairs]
        schema = dict.fromkeys(("first", "second"), pl.String)
        numbers = dict.fromkeys(("importance", "edf", "gain", "z"), pl.Float64)
        return pl.DataFrame(rows, pl.Schema([*schema.items(), *numbers.items()]), orient="row")

    @property
    def candidates_(self) -> list[str]:
        """The columns that `selected_` and the stages index: words, word count, covariates."""
        return [term.name for term in self._fitted.candidates]

    @property
    def vectors_(self) -> WordVectors:
        """The word vectors, which are saved with the model."""
        if (vectors := self._fitted.candidates.vectors) is None:
            raise AttributeError("a model without text has no vectors_")
        return vectors

    @property
    def amount_factor_(self) -> float:
        """With `log_target`, a prediction is this times the exponential of the linear predictor."""
        return self._fitted.outcome.amount_factor

    @property
    def input_columns_(self) -> list[str]:
        """The columns that prediction reads, the texts first."""
        return [it.name for it in self.inputs_]

    @property
    def inputs_(self) -> list[Input]:
        """The columns that prediction reads: `name`, `role`, and any `levels` and `notation`."""
        return self._layout.described([it.input for it in self._covariates()])

    def features(self, X: Any) -> NDArray[Any]:
        """The matrix that `gam_` takes: a column for each of `selected_`, NaN where missing.

        With a lexicon, a last column (one for each of three or more classes) holds what the lexicon
        and the calibration add to the curves.
        """
        return self._fitted.features(self._read(X, None, None, None, None).inputs)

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

        For a frame, texts, a dict that is one record or a list of such dicts, this is an array.
        Without an argument it is an expression over the columns of training, named `prediction`; a
        name or an expression replaces the text column.

        A level matches in other spellings, such as `South.` for `south`. Warnings count the rows
        with an unseen level, or with a number far outside the training range. New levels are usual
        in a large factor, so it warns only of clearly more than the folds saw.

        >>> claims = pl.read_csv("examples/claims.csv")
        >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
        >>> model.predict({"description": "blaze in the basement"}).round(-3)
        array([11000.])
        >>> claims.select(model.predict()).columns
        ['prediction']
        """
        if X is not None and not isinstance(X, str | pl.Expr):
            return super().predict(X, offset=offset, exposure=exposure, sample_weight=sample_weight)
        if offset is not None or exposure is not None:
            raise InputError("an expression reads the offset and the exposure from their columns")
        classes = self._fitted.outcome.classes
        dtype = pl.Float64 if classes is None else pl.Series(classes).dtype
        return self._expression(X, dtype, StagedGAM.predict).alias("prediction")

    def explain(
        self,
        X: Any = None,
        by: Literal["term", "word"] = "term",
        *,
        offset: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        """Each row's `contribution`s, which add up to its prediction on the link scale.

        By "term" there is one for each curve and covariate, with the curve's input as `value` and
        the word or level that gave it as `match`, and one for the "(lexicon)".

        By "word" there is a starting value, and one for each distinct `word` of the text and each
        other column, with its `value`; `kind` tells which. Without `X`, or with the text column's
        name, this is an expression named `explanation`: a list of those for each row.

        A pair has a line of its own, but by word, what a text changes in a pair goes to its words.
        A "(limit)" line shows where a prediction was cut to the largest amount of training.

        >>> claims = pl.read_csv("examples/claims.csv")
        >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
        >>> parts = model.explain(["tornado roof"], by="word")
        >>> parts.filter(kind="word").select("word", pl.col("contribution").round(1)).rows()
        [('tornado', 2.1), ('roof', 1.6)]
        """
        by_word = _checks.one_of("by", by, ("term", "word")) == "word"
        if X is not None and not isinstance(X, str | pl.Expr):
            inputs = self._read(X, None, offset, exposure, sample_weight).inputs
            if not by_word:
                return explain(self._fitted, inputs)
            return Explanation.of(explain_words(self._fitted, inputs), self._fitted, inputs)
        if not by_word or offset is not None or exposure is not None:
            raise InputError('an expression explains by="word", and reads its columns by name')
        schema = self._fitted.outcome.stack([pl.DataFrame(schema=LINES)]).schema
        return self._expression(X, pl.List(pl.Struct(schema)), _listed_words).alias("explanation")

    def work_out(self, X: Any) -> "list[Worked]":
        """A few rows' predictions for a reader: each one's `texts`, `steps` and `prediction`."""
        from lexigam.report.worked import work_out

        return work_out(self._fitted, self._read(X, None, None, None, None).inputs)

    def without(self, words: Iterable[str]) -> Self:
        """A copy that reads every text as if it lacked these words. Nothing is fitted again.

        Their possessives go too. A curve that is named after one loses its name but stays, for the
        sake of similar words. The words remain in the model's file, and in `exclude_words`.

        >>> claims = pl.read_csv("examples/claims.csv")
        >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
        >>> first, second = model.without(["hail"]).predict(["hail on the roof", "on the roof"])
        >>> print(first == second)
        True
        """
        if not self._layout.texts:
            raise InputError("the model reads no text, so it has no words to leave out")
        tokenizer, leads = self.vectors_.tokenizer, [f"{name}: " for name in self._layout.texts]
        listed = [reduce(str.removeprefix, leads, it) for it in _checks.word_list("words", words)]
        split = tokenize(listed, tokenizer=replace(tokenizer, stopwords=()))
        tokens = {token for own in split.to_list() for token in own}
        if negators := sorted(it for it in tokens if word_choice.is_negator(it, tokenizer)):
            raise InputError(
                f"{negators[0]!r} negates other words and cannot be left out; name a word alone, "
                "which leaves out its negated form too"
            )
        vectors = self.vectors_.with_tokenizer(word_choice.without_words(tokenizer, listed))
        other = copy(self)
        hidden = {*word_choice.with_possessives(tokens), *tokenizer.normalize(listed)}
        other._fit = self._fitted.without(vectors, hidden)
        other.exclude_words = [*(self.exclude_words or []), *listed]
        return other

    def with_encoder(self, encoder: Encoder | FilePath) -> Self:
        """A copy that runs this encoder, which must have the weights of the one it was fitted with.

        It may lie in another folder, run on another device or in another precision, or be trusted
        to run its own code.

        A model file never grants `trust_remote_code`, so this is the way to give it. A batch job
        passes a model on as a file, so it cannot run an encoder that needs that trust.
        """
        lexicon = self._fitted.lexicon
        if lexicon is None or lexicon.layers is None:
            raise InputError("the model uses no encoder")
        other = copy(self)
        other.encoder = self._as_encoder(encoder)
        layers = replace(lexicon.layers, states=lexicon.layers.states.through(other.encoder))
        other._fit = replace(self._fitted, lexicon=Lexicon(lexicon.vectors, lexicon.tables, layers))
        return other

    def _as_encoder(self, encoder: Encoder | FilePath) -> Encoder:
        return encoder if isinstance(encoder, Encoder) else Encoder(encoder, progress=self.progress)

    def _word_states(self) -> WordStates | None:
        if self.encoder is None:
            if not np.array_equal(cast(Any, self.layers), -2):
                raise InputError("layers are those of a transformer, so they need `encoder`")
            return None
        if not self._has_lexicon():
            raise InputError("an encoder's layers join the lexicon, so the model needs one")
        return WordStates.of(self._as_encoder(self.encoder), self.layers)

    def _expression(
        self, X: str | pl.Expr | None, dtype: Any, apply: Callable[[Any, pl.DataFrame], Any]
    ) -> pl.Expr:
        """An expression that applies this model to its columns, with any `X` as the text."""
        # A copy, so that refitting this model does not change a query already built.
        return self._layout.expression(self.input_columns_, X, dtype, partial(apply, copy(self)))

    def scorecard(
        self, X: Any, y: Any, max_terms: int = 50, *, sample_weight: Any = None, groups: Any = None
    ) -> "Scorecard":
        """A model of at most `max_terms` words, phrases, bands and levels, fitted to these rows.

        It has this model's columns, family, offset, exposure, weights, folds, `cap`, `monotone`,
        `min_texts` and excluded words. Pass the training rows, so that the two held-out scores
        compare. Rows without an outcome are left out, with a warning. `max_terms` is at most 500.
        For three or more classes, fit a binomial model of one class against the rest.
        """
        from lexigam.scorecard.candidates import WordRules
        from lexigam.scorecard.derive import MAX_TERMS, derive

        fitted, layout, covariates = self._fitted, self._layout, self._covariates()
        names = [it.name for it in covariates]
        max_terms = _checks.whole_number("max_terms", max_terms, 1, MAX_TERMS)
        if isinstance(y, str) and y in (*layout.texts, *names):
            raise InputError(f"the target {y!r} is also among the inputs")
        if self.has_weights_ and layout.weights is None and sample_weight is None:
            raise InputError("the model was fitted with sample_weight, so pass it here too")
        check_indexes(X, y=y, sample_weight=sample_weight, groups=groups)
        weights = layout.weights if sample_weight is None else None
        group = self.group if groups is None else None
        with self._with_outcomes(X, y, sample_weight, groups) as (X, y, sample_weight, groups):
            table = layout.table(X, [*names, y, weights, group, self.time])
            rows = self._read(table, y, None, None, sample_weight)
            training = self._training(rows, isinstance(fitted.outcome, LogAmount))
        seed = _checks.seed(self.random_state)
        folds = Folds(self.cv, seed, table.get(group, groups), table.get(self.time))
        # Without a lexicon, a model's `words` are all that it may read.
        is_limited = self.words is not None and not self._has_lexicon()
        rules = WordRules(
            min_texts=max(FEWEST_TEXTS, self.min_texts or 0),
            excluded=list(self.vectors_.tokenizer.stopwords) if layout.texts else [],
            allowed=_checks.word_list("words", self.words) if is_limited else None,
        )
        directions = self._directions(training, covariates)
        return derive(
            fitted, layout, table, training, folds, directions, rules, max_terms, self.progress
        )

    @property
    def _layout(self) -> Layout:
        return Layout(**self.columns_, notations=self.notations_)

    def _arguments(self) -> dict[str, Any]:
        # A saved model holds its vectors, but a call need not name the default ones.
        is_default = self._has_default_vectors and self.vectors is self._fitted.candidates.vectors
        return super()._arguments() | ({"vectors": None} if is_default else {})

    def _covariates(self) -> list[Covariate]:
        return self._fitted.candidates.covariates

    def _read(self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any) -> Rows:
        return self._layout.rows(X, self._covariates(), y, offset, exposure, weights)

    def _has_lexicon(self) -> bool:
        if isinstance(self.lexicon, str):
            _checks.one_of("lexicon", self.lexicon, ("auto",))
            is_plain = self.words is not None or not self.shrink
            return bool(self.select) and (self.encoder is not None or not is_plain)
        if self.lexicon and not self.select:
            raise InputError("the lexicon is fitted by cross-validation, so it needs select=True")
        return bool(self.lexicon)

    def _candidates(
        self, batch: Batch, covariates: list[Covariate], plan: Plan, training: Training
    ) -> Candidates:
        names, taken, found = text_names(self.text), [it.name for it in covariates], []
        most = None if plan.search is None else plan.search.max_selected
        has_curves = (
            not self._has_lexicon() or curves_per_target(most, len(training.responses)) != 0
        )
        for source, column in enumerate(batch.texts):
            word_choice.check_coverage(column, names[source])
            if has_curves:
                words = self._candidate_words(column)
                found += word_choice.text_terms(words, source, names[source], len(names) > 1, taken)
        whole_texts = [
            RecurringText.of(names[source], source)
            for source, column in enumerate(batch.texts)
            if self._has_lexicon() and recurs(column, training)
        ]
        terms = Terms([*found, *covariates, *whole_texts], batch.vectors)
        kept = [] if self.select_covariates else [len(found) + at for at in range(len(covariates))]
        listed = max(_checks.whole_number("min_texts", self.min_texts or 1, 1), FEWEST_TEXTS)
        smoothing, directions = self._smoothing(), self._directions(training, covariates)
        settings = directions, True, min(listed, 2**31)
        candidates = Candidates(terms, batch, kept, _COVARIATE_SMOOTHING, smoothing, *settings)
        return with_calendar(with_special_values(with_gaps(candidates, training)), training)

    def _candidate_words(self, column: TextColumn) -> list[str]:
        if self.words is not None:
            return word_choice.given_words(column.vectors, self.words)
        limits = self.min_texts, self.max_words
        return candidate_words(column, *limits, has_lexicon=self._has_lexicon())

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        self = super()._restore(model, file)
        self.vectors = self._fitted.candidates.vectors
        return self

    def _check_restored(self) -> None:
        super()._check_restored()
        _checks.require("notations", conforms(self._layout.notations, dict[str, str]))
        _checks.require("roles", conforms(self._found_roles, list[list[str]] | None))
        _checks.require("roles", all(len(it) == len(ROLES) for it in self._found_roles or []))


def _listed_words(model: TextGAM, rows: pl.DataFrame) -> pl.Series:
    lines = explain_words(model._fitted, model._read(rows, None, None, None, None).inputs)
    listed = lines.group_by("row", maintain_order=True).agg(lines=pl.struct(pl.exclude("row")))
    return listed["lines"]
