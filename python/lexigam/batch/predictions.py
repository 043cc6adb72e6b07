"""Prediction and explanation as operations."""

from typing import Any

import polars as pl

from lexigam import _checks
from lexigam.batch.operations import Operation
from lexigam.errors import InputError
from lexigam.models import text_space
from lexigam.protocol import Input, Predictor


class Predict(Operation):
    """Prediction by any `Predictor`. For classes it also gives the probability of each."""

    name = "predict"

    def __init__(self, model: Predictor, text: list[str], column: str, **more: Any) -> None:
        trained_on = [it.name for it in model.inputs_ if it.role == "text"]
        if len(text) > len(trained_on):
            raise InputError(f"the model reads {len(trained_on)} text columns, not {len(text)}")
        super().__init__(model, text=text + trained_on[len(text) :], column=column, **more)
        self.inputs += model.inputs_[len(trained_on) :]
        self.vocabulary = getattr(model, "vectors_", None)
        self._names = [it.name for it in model.inputs_]

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return self._predictions(self.named(rows))

    def named(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        return dict(zip(self._names, rows, strict=False))

    def _predictions(self, X: Any, **known: pl.Series) -> list[pl.Series]:
        name = self.settings["column"]
        if not hasattr(self.model, "classes_"):
            return [pl.Series(name, self.model.predict(X, **known))]
        chances, classes = self.model.predict_proba(X, **known), self.model.classes_.tolist()
        each = [pl.Series(f"{name}_{label}", chances[:, at]) for at, label in enumerate(classes)]
        return [pl.Series(name, classes).gather(chances.argmax(axis=1)), *each]


class PredictFromNumbers(Predict):
    """Prediction by a `ThreeStageGAM`. `known` names the columns of its offset or exposure."""

    def __init__(
        self, model: Any, text: list[str], column: str, features: list[str], known: dict[Any, str]
    ) -> None:
        super().__init__(model, text, column, features=features, known=known)
        if len(features) not in (1, len(self.inputs)) and (features or not model.has_names_):
            raise InputError(f"`features` must name {len(self.inputs)} columns, or one of arrays")
        if model.has_offset_ != bool(known):
            raise InputError("give `offset` or `exposure` just if the model was fitted with one")
        self._is_array = len(features) == 1 < len(self.inputs)
        for at, name in enumerate(features):
            self.inputs[at] = self.inputs[at]._replace(name=name)
        self.inputs = [Input(features[0], "category")] if self._is_array else self.inputs
        self.inputs += [Input(name, role) for role, name in known.items()]

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        known = {it.role: values for it, values in zip(self.inputs, rows, strict=True)}
        first = rows.to_series()
        if self._is_array and first.dtype != pl.Array:
            raise InputError(f"column {first.name!r} holds {first.dtype}, not arrays of numbers")
        X = first if self._is_array else self.named(rows)
        return self._predictions(X, **{role: known[role] for role in self.settings["known"]})


class Explain(Predict):
    name = "explain"

    def __init__(self, model: Any, text: list[str], column: str) -> None:
        super().__init__(model, text, column)
        classes = len(model.classes_) if model.family == "multinomial" else 1
        # A word takes about six bytes of text, and sixty of result for each class.
        self.bytes_per_text_byte = 10 * classes
        self.batch_rows //= classes
        self.shard_rows //= 4 * classes

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        lines = self.model.explain(self.named(rows), by="word").group_by("row", maintain_order=True)
        return [lines.agg(it=pl.struct(pl.exclude("row")))["it"].alias(self.settings["column"])]


class PredictLabels(Operation):
    """Prediction by a tagspace: the best label and its probability, or a list if `k` is not 1."""

    name = "predict"

    def __init__(
        self, model: Any, text: list[str], column: str, k: int | None, threshold: float | None
    ) -> None:
        if model.task != "tag":
            raise InputError(f"only a tagspace predicts from a table, not a {model.task}space")
        if len(text) > 1:
            raise InputError(f"a tagspace reads one text column, not {len(text)}")
        if threshold is not None:
            threshold = _checks.number("threshold", threshold, 0, 1)
        if k is not None or model.options.get("loss") != "ova":
            k = _checks.whole_number("k", 1 if k is None else k, 1)
        elif threshold is None:
            threshold = 0.5
        self.vocabulary, self.takes_lines = text_space(model), not text
        text = text or [model.columns.get("text", "text")]
        super().__init__(model, text=text, column=column, k=k, threshold=threshold)
        self.batch_rows = max(1, self.batch_rows // (k or (8 if threshold else len(model.labels))))

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        name, k, threshold = (self.settings[it] for it in ("column", "k", "threshold"))
        ranked = self.model.predict(rows.to_series(), k, threshold=threshold)
        if k != 1:
            return [ranked.alias(name)]
        best = ranked.list.first().struct
        return [best["label"].alias(name), best["probability"].alias(f"{name}_probability")]
