"""The models that jobs and commands take, and how a worker gets the very same one."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lexigam as lx
from lexigam import _native
from lexigam._files import as_path, file_digest, file_start
from lexigam.errors import FormatError, InputError
from lexigam.storage import Storable


def open_model_file(path: Path) -> Any:
    """A model of ours, one of StarSpace (binary, or named `.tsv`), or else word vectors."""
    start = file_start(path)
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
    kind = kind_of(model)
    if kind == "ThreeStageGAM":
        raise InputError("the model holds ThreeStageGAM, which reads numbers and not texts")
    if kind == "Scorecard":
        raise InputError("the model is a scorecard, which holds no word vectors")
    if kind == "WordVectors":
        return model
    return model.vectors_ if kind == "TextGAM" else model.word_vectors()


@dataclass(frozen=True)
class Snapshot:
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
            return cls(_encoder_digest(model), pickle.dumps(model))
        model.save(file)
        return cls(file_digest(file), file)

    def load(self) -> Any:
        if isinstance(self.content, Path):
            return lx.load(self.content, memory_map=True)
        encoder = pickle.loads(self.content)
        if _encoder_digest(encoder) != self.digest:
            raise FormatError(f"a worker has another {encoder.name}; pin it with --revision")
        return encoder


def _encoder_digest(encoder: lx.Encoder) -> str:
    """Of the weights themselves: a folder can be trained further, and a branch can move."""
    network = encoder._reader.network._model
    config = {name: it for name, it in network.config.to_dict().items() if name[0] != "_"}
    config.pop("transformers_version", None)
    settings = [config, encoder._reader.tokenizer.definition(), encoder.max_length]
    settings += [encoder.digest, *encoder._files.digests]
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()
