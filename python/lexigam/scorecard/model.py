"""The scorecard as users hold it."""

from typing import Any, Literal, Self, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks, _native, storage
from lexigam._annotations import check_fields
from lexigam._arrays import Floats
from lexigam._files import FilePath, as_path, replacing
from lexigam._fork import require_polars_threads
from lexigam.errors import InputError
from lexigam.gam.data.frames import column_names, is_frame
from lexigam.gam.data.outcome import TwoClasses
from lexigam.gam.data.rows import Rows
from lexigam.gam.reading.scores import Scored
from lexigam.protocol import Input
from lexigam.scorecard import sql, wording
from lexigam.scorecard.card import Card, Comparison
from lexigam.scorecard.columns import read_columns
from lexigam.scorecard.dialects import DIALECTS
from lexigam.tables.writer import write_table

EXPORTS = (".csv", ".xlsx", ".sql")


class Scorecard(storage.Storable):
    """Words, phrases, bands and levels with points that add up. `TextGAM.scorecard` makes one.

    >>> claims = pl.read_csv("examples/claims.csv")
    >>> model = lx.TextGAM("description", log_target=True).fit(claims, "loss")
    >>> card = model.scorecard(claims, "loss", max_terms=3)
    >>> card.table.filter(kind="word").select("entry", pl.col("factor").round(1)).rows()
    [('tornado', 3.9), ('minor', 0.4), ('graffiti', 0.2)]

    Attributes:
        cv_error_: The mean deviance on held-out rows. Each fold chose its own entries.
        model_cv_error_: The `cv_error_` of the model that it was made from.
        null_error_: The `cv_error_` of a model that predicts the mean alone.
    """

    def __init__(self, card: Card, validation: Comparison) -> None:
        self._card, self._validation = card, validation
        self.cv_error_, self.null_error_ = validation.cv_error, validation.null_error
        self.model_cv_error_ = validation.model_cv_error

    @property
    def table(self) -> pl.DataFrame:
        """The base, then each entry with its `column`, `kind`, training `rows` and `points`.

        A band has `lower` and `upper`. Where points multiply an amount or odds, `factor` is their
        exponential.

        The kinds are "base", "loading", "word", "phrase", "characters" (a run of one to three, in a
        script without spaces), "band", "level", "missing" and "ceiling". The ceiling is the log of
        the highest amount in training, for an exposure of 1. The points are rounded, and
        predictions use them as listed.
        """
        return self._card.table()

    @property
    def classes_(self) -> NDArray[Any]:
        """The two labels of a binomial model. Points speak for the second."""
        if self._card.classes is None:
            raise AttributeError("only a scorecard of two classes has classes_")
        return np.array(self._card.classes)

    @property
    def input_columns_(self) -> list[str]:
        """The columns that prediction reads, the texts first."""
        return [it.name for it in self.inputs_]

    @property
    def inputs_(self) -> list[Input]:
        """The columns that prediction reads, each with its `name`, its `role` and any `levels`."""
        return self._card.layout.described([it.input for it in self._card.columns])

    @overload
    def predict(self, X: str | pl.Expr | None = None) -> pl.Expr: ...
    @overload
    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> NDArray[Any]: ...
    def predict(
        self, X: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> pl.Expr | NDArray[Any]:
        """The expected outcome of each row, or its likelier class, as in `TextGAM.predict`.

        Whether a text holds a word is decided in these steps, here and in the SQL:

        1. An HTML reference to an apostrophe becomes `'`. Any other reference or tag is a space.
        2. A sentence ends at `.`, `!`, `?`, `;` and their like in other scripts, and at `|`, a
           bullet, a line break or a tag such as `<br>`, `<p>` or `<li>`.
        3. Each capital, ligature or full-width letter becomes its small letters. Accents count, and
           a letter with a combining accent differs from the composed one.
        4. Each run of spaces, punctuation, symbols and emoji becomes one space. An apostrophe
           inside a word stays. A few marks of other scripts count as letters.
        5. A word or phrase must stand whole, within one sentence. Chinese, Japanese, Thai, Lao,
           Khmer and Burmese entries match anywhere.

        A value is the level that it equals. Failing that, it is the only level that differs from it
        in no more than letter case, spaces, underscores, a final full stop, full-width letters,
        combining accents, or how a number, a truth value or an ISO date is written. Durations and
        times with a zone match to the microsecond. A blank or NaN is missing, unless it is a level.
        Store levels such as `04/03/2024` as text, or a database would rewrite them as dates.
        """
        if X is None or isinstance(X, str | pl.Expr):
            if offset is not None or exposure is not None:
                raise InputError(
                    "an expression reads the offset and the exposure from their columns"
                )
            return self._expression(X)
        eta, _ = self._read(X, None, offset, exposure, None)
        return self._card.outcome.predictions(eta, self._card.family)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The probability of each of `classes_`."""
        if not isinstance(outcome := self._card.outcome, TwoClasses):
            raise InputError("only a scorecard of two classes has probabilities; call predict")
        return np.exp(outcome.log_probabilities(self._read(X, None, offset, None, None)[0]))

    def evaluate(
        self, X: Any, y: Any, *, offset: Any = None, exposure: Any = None, sample_weight: Any = None
    ) -> dict[str, float]:
        """Scores on these rows, beside those of the training mean, as in `TextGAM.evaluate`."""
        if y is None:
            raise InputError("scoring rows needs their outcome, y")
        card, (eta, rows) = self._card, self._read(X, y, offset, exposure, sample_weight)
        if len(rows.inputs) == 0:
            raise InputError("there are no rows to score")
        responses = card.outcome.responses(rows.y, len(rows.inputs), card.family)
        known = rows.inputs.offset
        scored = Scored(card.outcome, card.family, responses, eta, known, rows.checked_weights())
        return scored.summary((card.constant + known)[np.newaxis])

    def to_sql(self, dialect: Literal["duckdb", "postgres"] = "duckdb") -> str:
        """One expression over the input columns: the prediction, or the second class's chance.

        It does not depend on the locale or on a column's collation. PostgreSQL's encoding must be
        UTF-8 and its `DateStyle` ISO, which is the default. A null offset or exposure gives null,
        where `predict` gives an error. A text that was a list in training must be an array, and
        each item is a sentence. The SQL may hold `%` or `?`, which a driver that fills in
        parameters may need escaped.
        """
        return sql.expression(self._card, DIALECTS[_checks.one_of("dialect", dialect, DIALECTS)])

    def export(self, path: FilePath, *, dialect: Literal["duckdb", "postgres"] = "duckdb") -> None:
        """Write `table` as .csv or .xlsx, or `to_sql(dialect)` as .sql. It is whole or absent.

        A workbook has a second sheet with the formula and the held-out scores. Text such as `=1+1`
        stays text there, and gets an apostrophe in front in CSV.
        """
        suffix = as_path(path).suffix.lower()
        if suffix not in EXPORTS:
            raise InputError(f"cannot write {path}: end the name in .csv, .xlsx or .sql")
        if suffix == ".csv":
            write_table([self.table], as_path(path))
            return
        content = f"{self.to_sql(dialect)}\n".encode() if suffix == ".sql" else self._workbook()
        with replacing(path) as temporary:
            temporary.write_bytes(content)

    def summary(self) -> str:
        """What it predicts, its held-out score beside the full model's, and its entries."""
        return wording.summary(self._card, self._validation)

    def __repr__(self) -> str:
        return f"Scorecard({self._card.family.name}, {len(self._card.lines)} entries)"

    def _workbook(self) -> bytes:
        from lexigam.scorecard.spreadsheet import workbook

        notes = wording.facts(self._card, self._validation) | wording.rules(self._card)
        about = pl.DataFrame({"topic": list(notes), "note": list(notes.values())})
        return workbook({"Scorecard": self.table, "About": about})

    def _read(
        self, X: Any, y: Any, offset: Any, exposure: Any, weights: Any
    ) -> tuple[Floats, Rows]:
        require_polars_threads()
        card, layout = self._card, self._card.layout.less(offset, exposure)
        has_weights = y is not None and is_frame(X) and layout.weights in column_names(X)
        names = [*(it.name for it in card.columns), y, layout.weights if has_weights else None]
        table = layout.table(X, names)
        rows = Rows(
            layout.inputs(table, [], offset, exposure),
            table[y] if isinstance(y, str) else y,
            table.get(layout.weights) if weights is None else weights,
        )
        return card.eta(read_columns(card.columns, table), rows.inputs.offset), rows

    def _expression(self, text: str | pl.Expr | None) -> pl.Expr:
        classes, layout = self._card.classes, self._card.layout
        dtype = pl.Float64 if classes is None else pl.Series(classes).dtype
        return layout.expression(self.input_columns_, text, dtype, self.predict).alias("prediction")

    def _contents(self) -> storage.Contents:
        model = {"card": self._card.to_json(), "validation": vars(self._validation)}
        return storage.contents("Scorecard", model)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        return cls(Card.from_json(model["card"]), Comparison(**model["validation"]))

    def _check_restored(self) -> None:
        self._card.check()
        check_fields(self._validation)
