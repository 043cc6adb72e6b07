"""A trained space: its embeddings, its predictions and its contents."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

import numpy as np
import polars as pl

from lexigam import _checks, _native, storage
from lexigam._arrays import Singles
from lexigam._columns import Column, Texts, map_texts
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.space import evaluation, inspection, original, symbols
from lexigam.space.ranking import AnswerSet
from lexigam.space.record import Record
from lexigam.space.rows import Data
from lexigam.space.tasks import TASKS
from lexigam.text import Tokenizer
from lexigam.vectors.matrices import Metric
from lexigam.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Side: TypeAlias = Literal["query", "answer"]
Rows: TypeAlias = Texts | Iterable[Any]
"""Texts in hand, or for a model without text, lists of items or `[entity, relation]` pairs."""
Count: TypeAlias = int | Literal["auto"] | None

_HISTORY = pl.Schema({"epoch": pl.Int64(), "loss": pl.Float64(), "validation_loss": pl.Float64()})


class Space(storage.Storable):
    """Words, labels and ngrams in one vector space. Immutable.

    Get one from a `train_*` function, from `lexigam.load` or from `Space.from_starspace`.
    """

    def __init__(self, space: _native.Space, record: Record, counts: Any) -> None:
        self._space = space
        self._record = record
        self._counts = np.asarray(counts, dtype=np.float64)

    @classmethod
    def from_starspace(
        cls,
        path: FilePath,
        p: float = 0.5,
        *,
        similarity: Metric | None = None,
        label_prefix: str = original.LABEL_PREFIX,
    ) -> Self:
        """Import a StarSpace or ruimtehol model, binary or TSV.

        An imported model splits texts at ASCII spaces and keeps their case, as the originals do.

        Args:
            path: The file. Its content tells the format.
            p: As in training; neither format stores it. It matters only for dot similarity.
            similarity: By default that of a binary file, or cosine for TSV.
            label_prefix: What the labels start with. It is taken off.
        """
        return cls(*original.read(path, p, similarity, label_prefix))

    def save_tsv(self, path: FilePath, *, label_prefix: str = original.LABEL_PREFIX) -> None:
        """Write the words and the labels as the TSV that StarSpace and ruimtehol read.

        A space in a term becomes `_`. TSV holds no ngram buckets, character ngrams, calibration or
        tokenizer, so give the originals text that `lexigam.tokenize` has prepared.
        """
        original.write_tsv(self._space, self._record, path, label_prefix)

    @property
    def task(self) -> str:
        """What it was trained for, such as "tag" or "word"."""
        return self._record.task

    @property
    def options(self) -> dict[str, Any]:
        """The options of training, with their defaults filled in."""
        options = self._record.options.items()
        return {name: tuple(it) if isinstance(it, list) else it for name, it in options}

    @property
    def temperature(self) -> float:
        """What calibration divides the logits by; 1 if there was none."""
        return self._record.temperature

    @property
    def skipped(self) -> dict[str, int]:
        """How many training rows gave no pair, by reason."""
        return dict(self._record.skipped)

    @property
    def history(self) -> pl.DataFrame:
        """A row for each epoch: `epoch`, `loss`, `validation_loss`."""
        return pl.DataFrame(self._record.history, schema=_HISTORY)

    @property
    def dim(self) -> int:
        """The length of an embedding."""
        return self._space.table().dim

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that was used in training."""
        return Tokenizer(**json.loads(self._space.table().tokenizer()))

    @property
    def words(self) -> list[str]:
        """The known words, commonest first. In a graph these are the relations."""
        return self._space.table().words()

    @property
    def labels(self) -> pl.Series:
        """The labels, items or entities in their own type, commonest first."""
        dtype = symbols.type_from_json(self._record.label_type)
        return symbols.from_strings(self._space.labels(), dtype)

    @property
    def word_matrix(self) -> Singles:
        """A read-only view with a row for each of `words`."""
        return self._space.table().matrix()

    @property
    def label_matrix(self) -> Singles:
        """A row for each of `labels`: the rows that `predict` ranks."""
        return self._space.label_matrix("answer")

    @property
    def dictionary(self) -> pl.DataFrame:
        """The words, then the labels: `term`, `kind` and `count` in the training rows."""
        return inspection.dictionary(self.words, self._space.labels(), self._counts)

    def __repr__(self) -> str:
        words, labels = len(self._space.table()), len(self._counts) - len(self._space.table())
        return f"Space({self.task}, {words:,} words, {labels:,} labels, dim={self.dim})"

    def word_vectors(self) -> WordVectors:
        """The words' rows with this model's tokenizer, for `similarity` and `TextGAM`.

        With `char_ngrams`, an unseen word has a vector too, if it has any ngram of training.
        """
        if not len(self._space.table()):
            raise InputError(f"a {self.task}space has no words; its items are in label_matrix")
        return WordVectors._wrap(self._space.word_vectors())

    @overload
    def embed(self, texts: Column, *, side: Side = "query") -> pl.Expr: ...  # type: ignore[overload-overlap]
    @overload
    def embed(self, texts: Rows, *, side: Side = "query") -> pl.Series: ...
    def embed(self, texts: Column | Rows, *, side: Side = "query") -> pl.Expr | pl.Series:
        """The sum of each text's known words and ngrams, normalised: `<column>_embedding`.

        For cosine similarity the sum is divided by its length. For dot it is divided by `size**p`,
        where `size` counts those features, repeats included. A text with no known feature gets
        zeros. `side` matters only if embeddings are not shared.
        """
        return map_texts(self._input(texts), "_embedding", self._space.embedding(side))

    @overload
    def embed_ngram(self, terms: Column) -> pl.Expr: ...  # type: ignore[overload-overlap]
    @overload
    def embed_ngram(self, terms: Rows) -> pl.Series: ...
    def embed_ngram(self, terms: Column | Rows) -> pl.Expr | pl.Series:
        """A word's own row, or the bucket row of a phrase: `<column>_embedding`.

        An unknown word gives null. A phrase longer than the model's `ngrams` is an error.
        """
        return map_texts(self._input(terms), "_embedding", self._space.ngram_embedding())

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        texts: Column,
        k: Count = "auto",
        *,
        threshold: float | None = None,
        candidates: Texts | None = None,
        ids: Iterable[Any] | None = None,
        exclude: Column | None = None,
    ) -> pl.Expr: ...
    @overload
    def predict(
        self,
        texts: Rows,
        k: Count = "auto",
        *,
        threshold: float | None = None,
        candidates: Texts | None = None,
        ids: Iterable[Any] | None = None,
        exclude: Rows | None = None,
    ) -> pl.Series: ...
    def predict(
        self,
        texts: Column | Rows,
        k: Count = "auto",
        *,
        threshold: float | None = None,
        candidates: Texts | None = None,
        ids: Iterable[Any] | None = None,
        exclude: Column | Rows | None = None,
    ) -> pl.Expr | pl.Series:
        """Each row's best `k` answers, as a `List(Struct{label, score, probability})` column.

        The column is named `<column>_prediction`. A probability is the softmax of `scale /
        temperature` times the similarities, over the candidates that are not excluded; for
        `loss="ova"` it is a logistic. A text with no known word gets equal probabilities, with the
        commonest label first. Only a tagspace is calibrated.

        Args:
            texts: A column name, an expression, or rows in hand. A pagespace takes lists of items.
                A graph takes `[head, relation]` to find tails, or `[tail, relation + "^-1"]` to
                find heads.
            k: The most to give for each row. `None` is no limit, and "auto" is 1 without a
                `threshold` and no limit with one. Ties go to the earlier candidate.
            threshold: The lowest probability to give. A row may then get an empty list.
            candidates: Documents to rank in place of the labels.
            ids: What to call the candidates; by default, their positions.
            exclude: For each row, the labels or ids to leave out, such as the items already seen.
        """
        if isinstance(k, str) and k == "auto":
            k = 1 if threshold is None else None
        most = sys.maxsize if k is None else _checks.whole_number("k", k, 1)
        lowest = 0 if threshold is None else _checks.number("threshold", threshold, 0, 1)
        return self._candidates(candidates, ids).best(self._input(texts), most, lowest, exclude)

    @overload
    def scores(  # type: ignore[overload-overlap]
        self, texts: Column, *, candidates: Texts | None = None, probabilities: bool = False
    ) -> pl.Expr: ...
    @overload
    def scores(
        self, texts: Rows, *, candidates: Texts | None = None, probabilities: bool = False
    ) -> pl.Series: ...
    def scores(
        self, texts: Column | Rows, *, candidates: Texts | None = None, probabilities: bool = False
    ) -> pl.Expr | pl.Series:
        """The similarity to each of `labels` or `candidates`, in order: `<column>_scores`."""
        ranked = self._candidates(candidates)
        return ranked.scores(self._input(texts), probabilities=bool(probabilities))

    def evaluate(
        self,
        data: Data,
        k: int | Iterable[int] = (1, 10),
        *,
        known: Data | None = None,
        threshold: float | None = None,
        **columns: Column,
    ) -> dict[str, float]:
        """Score how high the right answers rank: `hit@k` for each `k`, `mrr` and `queries`.

        An answer that the model does not know is a miss. Each task is asked its own question:

        - tag: for each text, the best-placed of its labels, among all labels.
        - pair: for each query, its document, among those in `data`.
        - page: from a user's items in `known`, each item in `data`. Without `known`, the user's
          last item from the others. The query's own items are left out of the ranking.
        - doc: from all but a user's last document, the last, among all users' last.
        - article, sentence: from a group's first sentence, the rest or the second, among those of
          all groups.
        - graph: from a head and a relation, the tail, among all entities.

        A tagspace gives four more scores. For `loss="ova"` they also count rows with no label.

        - `log_loss` is the mean over rows; for ova, over every label of every row. A probability
          counts as at least 1e-7.
        - `calibration_error` is the mean gap between the best label's probability and how often
          that label is right, in 15 equal bins.
        - `micro_f1` and `macro_f1` judge the labels that reach `threshold`. The macro mean covers
          the labels that are true or predicted.

        Args:
            data: Rows like those of training.
            k: The places to count hits within.
            known: For a pagespace, the users' earlier items; for a graph, all true triples. They
                are left out of the ranking.
            threshold: For F1, the probability from which a label counts as predicted. By default
                0.5 for `loss="ova"`; with other losses, the best label is the one predicted.
            columns: Columns that have other names than in training, such as `text="body"`.
        """
        return evaluation.evaluate(
            self._record, self._candidates, data, k, known, threshold, columns
        )

    def nearest(
        self, query: Any, k: int = 10, *, among: Literal["words", "labels"] | None = None
    ) -> pl.DataFrame:
        """The words or labels with the highest cosine to a word, a text, a label or a vector.

        Returns `word` or `label`, and `similarity`. The query itself is left out. By default the
        search is among the words, or among the labels of a model without text.
        """
        k = _checks.whole_number("k", k, 1)
        among = among or ("words" if self.takes_text else "labels")
        return inspection.nearest(self._space, self.labels, self.embed, query, k, among)

    def similarity_distribution(
        self, quantiles: Iterable[float] | None = None, *, sample: int = 1000, seed: int = 0
    ) -> pl.DataFrame:
        """Quantiles of the similarity among `words`, among `labels`, and from `words_to_labels`.

        They tell what counts as high in this space. At most `sample` of each kind are compared.
        """
        metric = self.options["similarity"]
        return inspection.similarity_distribution(self._space, metric, quantiles, sample, seed)

    def plot_history(self, ax: Axes | None = None) -> Axes:
        """Draw the loss of each epoch."""
        return inspection.plot_history(self.history, ax)

    def count_unmatched(self, texts: pl.Series) -> int:
        """How many of the texts have no word that the model knows."""
        return WordVectors._wrap(self._space.table()).count_unmatched(texts)

    @property
    def columns(self) -> dict[str, str]:
        """The name that each role, such as "text", had in training."""
        return dict(self._record.columns)

    @property
    def takes_text(self) -> bool:
        """Whether its queries are texts. Otherwise they are lists of items."""
        return self._record.input in ("text", "verbatim")

    def _input(self, rows: Any) -> Any:
        return rows if self.takes_text else symbols.string_lists("items", rows)

    def _candidates(self, documents: Any, ids: Any = None) -> AnswerSet:
        if documents is not None:
            if isinstance(documents, str | pl.Expr):
                raise InputError('candidates must be the texts themselves, such as df["text"]')
            return AnswerSet.of_documents(self._space, self._input(documents), ids)
        if ids is not None:
            raise InputError("ids name the candidates, but no candidates were given")
        return self._label_candidates

    @cached_property
    def _label_candidates(self) -> AnswerSet:
        labels = self.labels
        if labels.is_empty():
            raise InputError(f"a {self.task}space has no labels; pass the candidates to rank")
        return AnswerSet(self._space, labels)

    def _contents(self) -> storage.Contents:
        model = {"record": asdict(self._record), "labels": self._space.labels()}
        return storage.contents("Space", model, {"counts": self._counts}, self._space.table())

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        record, table, counts = Record(**model["record"]), file.vectors(), file.array("counts")
        if table is None or counts.shape != (len(table) + len(model["labels"]),):
            raise InputError("its dictionary is incomplete")
        space = cls(_native.Space(table, model["labels"], record.native_settings()), record, counts)
        try:
            # Whatever is wrong with these must show now, not at some later call.
            _ = TASKS[record.task], space.labels, space.history, space.skipped
        except pl.exceptions.PolarsError as error:
            raise InputError(str(error)) from error
        return space

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.from_bytes, (_native.model_bytes(self._contents()),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
