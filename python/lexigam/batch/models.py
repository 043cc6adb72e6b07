"""The models that jobs and commands take, and how a worker gets the very same one."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import lexigam as lx
from lexigam import _native
from lexigam._files import as_path, file_digest, file_start
from lexigam.errors import FormatError, InputError
from lexigam.storage import Storable


def open_model(model: Any) -> Any:
    """Itself, or from its file: ours, StarSpace's (binary, or named `.tsv`), or word vectors."""
    if not is_path(model):
        return model
    start = file_start(path := as_path(model))
    if _native.ModelFile.is_start_of_one(start) or path.suffix == ".lexigam":
        return lx.load(path)
    if start.startswith(b"STARSPACE-") or path.suffix.lower() == ".tsv":
        return lx.Space.from_starspace(path)
    return lx.WordVectors.load(path)


def is_path(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def names_a_transformer(model: Any) -> bool:
    from lexigam.vectors.word_vectors import names_a_file

    return is_path(model) and not names_a_file(as_path(model))


def kind_of(model: object) -> str:
    """By name, as `isinstance` would import every kind."""
    kinds = ("WordVectors", "Space", "TextGAM", "ThreeStageGAM", "Scorecard", "Encoder")
    for base in type(model).__mro__:
        if base.__name__ in kinds and base.__module__.startswith("lexigam."):
            return base.__name__
    raise InputError(f"model must be a path or one of {', '.join(kinds)}, not {model!r:.60}")


def word_vectors_of(model: Any) -> lx.WordVectors:
    if (kind := kind_of(model)) in ("ThreeStageGAM", "Scorecard"):
        raise InputError(f"the model holds {kind}, which has no word vectors")
    if kind == "WordVectors":
        return model
    return model.vectors_ if kind == "TextGAM" else model.word_vectors()


def text_gam(model: Any, use: str) -> lx.TextGAM:
    if (kind := kind_of(model := lx.load(model) if is_path(model) else model)) != "TextGAM":
        raise InputError(f"{use} takes a TextGAM, but this model is a {kind}")
    return model


def text_model(space: lx.Space) -> lx.Space:
    if not space.takes_text:
        raise InputError("this is a model of items, not of texts; use its methods in Python")
    return space


class Snapshot(NamedTuple):
    """A model as it was when a job started.

    Attributes:
        digest: A hash of its content, the same for an object and for its file.
        content: A file that the workers of a machine map into shared memory, or a pickled
            `Encoder`, which is no more than its name and settings.
    """

    digest: str
    content: Path | bytes

    @classmethod
    def take(cls, model: Any, file: Path) -> Snapshot:
        if not isinstance(model, Storable):
            return cls(model.digest(), pickle.dumps(model))
        model.save(file)
        return cls(file_digest(file), file)

    def load(self) -> Any:
        if isinstance(self.content, Path):
            return lx.load(self.content, memory_map=True)
        encoder = pickle.loads(self.content)
        if encoder.digest() != self.digest:
            raise FormatError(f"a worker has another {encoder.name}; pin it with `revision`")
        return encoder
