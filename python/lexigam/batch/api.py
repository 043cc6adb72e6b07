"""The jobs: which model each takes, and with which settings."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Unpack

import lexigam as lx
from lexigam import _checks, models
from lexigam._files import FilePath
from lexigam.batch import job, predictions
from lexigam.batch.operations import CompareWithWords, Embed, Operation
from lexigam.batch.options import JobOptions
from lexigam.batch.summary import Summary
from lexigam.errors import InputError
from lexigam.tables.listing import Data


def embed(
    model: Any,
    data: Data,
    out: FilePath,
    *,
    text: str | Sequence[str],
    layers: int | str | Iterable[int] = "auto",
    across_layers: str = "concatenate",
    across_tokens: str | None = "auto",
    tokens_select: str | Iterable[str] | None = None,
    tokens_deselect: str | Iterable[str] | None = None,
    prompt: str | None = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """Add each text's embedding as `<column>_embedding`. `lexigam.batch` lists the options.

    Args:
        model: `WordVectors`, `Space`, `TextGAM` (its vectors) or `Encoder`; a file of any of the
            first three or of StarSpace; or a transformer's name or folder.
        text: The text column, or several.
        layers, across_layers, across_tokens, tokens_select, tokens_deselect, prompt: For a
            transformer, as in `Encoder.embed`.
    """
    rules = {"layers": layers, "across_layers": across_layers, "across_tokens": across_tokens}
    tokens = {"tokens_select": tokens_select, "tokens_deselect": tokens_deselect, "prompt": prompt}
    defaults = embed.__kwdefaults__ or {}

    def prepare() -> Operation:
        is_named = models.names_a_transformer(model)
        opened = lx.Encoder(model, progress=False) if is_named else models.open_model(model)
        if models.kind_of(opened) == "Encoder":
            return Embed(opened, _texts(text), rules | tokens)
        given = {name: True for name, it in (rules | tokens).items() if it != defaults[name]}
        _refuse("a transformer", **given)
        return Embed(opened, _texts(text), {})

    return job.run(model, prepare, data, out, options)


def similarity(
    model: Any,
    data: Data,
    out: FilePath,
    *,
    text: str | Sequence[str],
    words: Iterable[str] | None = None,
    method: Literal["max", "sum", "mean"] = "max",
    epsilon: float | None = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """Add how close each text comes to each word, as `<column>_similarity`.

    `lexigam.batch` lists the options.

    Args:
        model: Whatever `embed` takes; its word vectors are used. Those of an `Encoder` are its
            `word_vectors()`, and those of a transformer's name or folder its input table.
        text: The text column, or several.
        words: By default, those that a `TextGAM` chose.
        method, epsilon: As in `WordVectors.similarity`.

    >>> vectors = lx.WordVectors(["hail", "fire"], [[1, 0], [0, 1]])
    >>> pl.DataFrame({"note": ["hail"]}).write_csv("notes.csv")
    >>> _ = lx.batch.similarity(vectors, "notes.csv", "close.csv", text="note", words=["fire"])
    >>> pl.read_csv("close.csv").to_dicts()
    [{'note': 'hail', 'note_similarity_fire': 0.0}]
    """

    def prepare() -> Operation:
        is_named = models.names_a_transformer(model)
        opened: Any = (lx.WordVectors.from_pretrained if is_named else models.open_model)(model)
        if words is None and models.kind_of(opened) != "TextGAM":
            raise InputError("name the words with `words`; only a TextGAM has its own")
        listed = _checks.word_list("words", opened.words_ if words is None else words)
        if len(set(listed)) < len(listed):
            raise InputError(f"the word {max(listed, key=listed.count)!r} is listed twice")
        cut = None if epsilon is None else _checks.number("epsilon", epsilon)
        vectors = models.word_vectors_of(opened)
        return CompareWithWords(vectors, _texts(text), words=listed, method=method, epsilon=cut)

    return job.run(model, prepare, data, out, options)


def predict(
    model: Any,
    data: Data,
    out: FilePath,
    *,
    text: str | Sequence[str] | None = None,
    column: str = "prediction",
    k: int | None = None,
    threshold: float | None = None,
    features: str | Sequence[str] | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """Add a model's prediction. `lexigam.batch` lists the options.

    A GAM of classes also adds the probability of each, and a tagspace that of its label.

    Args:
        model: A `TextGAM`, a `ThreeStageGAM`, a `Scorecard` or a tagspace, or its file.
        text: The text column, or several, if not named as in training.
        column: The name of the new column.
        k: For a tagspace. Above 1, the column is a list of the `k` best, as in `Space.predict`.
            By default 1, and for `loss="ova"` a list of all labels that reach the threshold.
        threshold: For a tagspace, the lowest probability of a label; by default 0.5 for that list.
        features: For a `ThreeStageGAM`, its columns in order, or one column of arrays. By default
            those of training.
        offset, exposure: For a `ThreeStageGAM` fitted with one, the column that holds it.

    >>> rows = pl.DataFrame({"text": ["hail damage", "kitchen fire"], "labels": ["hail", "fire"]})
    >>> rows.write_csv("notes.csv")
    >>> lx.batch.predict(lx.train_tagspace(rows), "notes.csv", "sorted.csv").rows
    2
    >>> pl.read_csv("sorted.csv")["prediction"].to_list()
    ['hail', 'fire']
    """

    def prepare() -> Operation:
        opened = models.open_to_predict(model) if models.is_path(model) else model
        kind, texts = models.kind_of(opened), _checks.name_list("text", text)
        if kind in ("WordVectors", "Encoder"):
            raise InputError(f"{kind} predicts nothing; that takes a GAM or a tagspace")
        if kind != "Space":
            _refuse("a tagspace", k=k, threshold=threshold)
        if kind == "ThreeStageGAM":
            known = {role: it for role, it in [("offset", offset), ("exposure", exposure)] if it}
            names = _checks.name_list("features", features)
            return predictions.PredictFromNumbers(opened, texts, column, names, known)
        _refuse("a ThreeStageGAM", features=features, offset=offset, exposure=exposure)
        if kind == "Space":
            return predictions.PredictLabels(opened, texts, column, k, threshold)
        return predictions.Predict(opened, texts, column)

    return job.run(model, prepare, data, out, options)


def explain(
    model: Any,
    data: Data,
    out: FilePath,
    *,
    text: str | Sequence[str] | None = None,
    column: str = "explanation",
    **options: Unpack[JobOptions],
) -> Summary:
    """Add each row's list of words and their contributions, as `TextGAM.explain(by="word")` has it.

    `lexigam.batch` lists the options.

    Args:
        model: A `TextGAM`, or its file.
        text: The text column, or several, if not named as in training.
        column: The name of the new column. In CSV and TSV it holds JSON.
    """

    def prepare() -> Operation:
        opened = models.open_to_predict(model) if models.is_path(model) else model
        opened = models.text_gam(opened, "explaining words")
        return predictions.Explain(opened, _checks.name_list("text", text), column)

    return job.run(model, prepare, data, out, options)


def _texts(text: str | Sequence[str]) -> list[str]:
    if not (names := _checks.name_list("text", text)):
        raise InputError("text must name at least one column")
    return names


def _refuse(owner: str, **arguments: Any) -> None:
    for name in (name for name, value in arguments.items() if value is not None):
        raise InputError(f"`{name}` is for {owner}, which this model is not")
