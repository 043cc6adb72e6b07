"""Opening a model of any kind, and checking that it is of the kind that is needed."""

from __future__ import annotations

import os
from typing import Any

import lexigam as lx
from lexigam import _native, storage
from lexigam._files import FilePath, as_path, file_start
from lexigam.errors import InputError


def open_model(model: Any) -> Any:
    """A model object as it is, or the model in a file: ours, StarSpace's, or word vectors."""
    if not is_path(model):
        return model
    start = file_start(path := as_path(model))
    if _native.ModelFile.is_start_of_one(start) or path.suffix == ".lexigam":
        return lx.load(path)
    if start.startswith(b"STARSPACE-") or path.suffix.lower() == ".tsv":
        return lx.Space.from_starspace(path)
    return lx.WordVectors.load(path)


def open_to_predict(path: FilePath, *, memory_map: bool = False) -> Any:
    """As `lexigam.load`, but a `TextGAM` comes without its estimator, which is slow to import."""

    def class_of(kind: str) -> Any:
        if kind != "TextGAM":
            return getattr(lx, kind)
        from lexigam.estimators.saved import SavedTextGAM

        return SavedTextGAM

    return storage.load_as(path, class_of, memory_map=memory_map)


def is_path(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def names_a_transformer(model: Any) -> bool:
    from lexigam.vectors.word_vectors import names_a_file

    return is_path(model) and not names_a_file(as_path(model))


def kind_of(model: object) -> str:
    """The name of a model's public class. `isinstance` would have to import every kind."""
    kinds = ("WordVectors", "Space", "TextGAM", "ThreeStageGAM", "Scorecard", "Encoder")
    for base in type(model).__mro__:
        name = base.__name__.removeprefix("Saved")
        if name in kinds and base.__module__.startswith("lexigam."):
            return name
    raise InputError(f"model must be a path or one of {', '.join(kinds)}, not {model!r:.60}")


def word_vectors_of(model: Any) -> lx.WordVectors:
    if (kind := kind_of(model)) in ("ThreeStageGAM", "Scorecard"):
        raise InputError(f"the model holds {kind}, which has no word vectors")
    if kind == "TextGAM" and not hasattr(model, "vectors_"):
        raise InputError("the model reads no text, so it has no word vectors")
    if kind == "WordVectors":
        return model
    return model.vectors_ if kind == "TextGAM" else model.word_vectors()


def text_gam(model: Any, use: str) -> lx.TextGAM:
    if (kind := kind_of(model := lx.load(model) if is_path(model) else model)) != "TextGAM":
        raise InputError(f"{use} takes a TextGAM, but this model is a {kind}")
    return model


def text_space(space: lx.Space) -> lx.Space:
    if not space.takes_text:
        raise InputError("this is a model of items, not of texts; use its methods in Python")
    return space
