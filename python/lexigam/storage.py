"""Saving and loading models. The file format is described in docs/files.md."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl

from lexigam import _native
from lexigam._files import FilePath, as_path, replacing
from lexigam._migration import upgraded
from lexigam.errors import FormatError, LexigamError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_KINDS = ("WordVectors", "ThreeStageGAM", "TextGAM", "Scorecard", "Space")
_SIGNS_OF_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    pl.exceptions.PolarsError,
)


class Contents(NamedTuple):
    """What the native writer takes: JSON, arrays of numbers and word vectors."""

    header: str
    arrays: dict[str, NDArray[Any]]
    vectors: _native.Vectors | None


def contents(
    kind: str,
    model: dict[str, Any],
    arrays: dict[str, NDArray[Any]] | None = None,
    vectors: _native.Vectors | None = None,
) -> Contents:
    header = {"kind": kind, "written_by": _native.__version__, "model": model}
    return Contents(json.dumps(header, allow_nan=False), arrays or {}, vectors)


class Storable(ABC):
    """A model that fits in one file."""

    @abstractmethod
    def _contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self: ...

    def _check_restored(self) -> None:  # noqa: B027
        """Raise if the parts that were loaded do not fit together."""

    def save(self, path: FilePath) -> None:
        """Write the model to one file, which `lexigam.load` opens. It is whole or absent."""
        parts = self._contents()
        with replacing(path) as temporary:
            _native.write_model(parts, temporary)


def load(path: FilePath, *, memory_map: bool = False) -> Any:
    """Open a saved model of any kind. No code is run.

    Args:
        path: The file.
        memory_map: Leave the vectors in the file, where processes share them. Nothing may then
            write into the file, as `cp` does, while the model lives: the process could crash.
    """
    return load_as(path, _public_class, memory_map=bool(memory_map))


def load_with_header(path: FilePath) -> tuple[Any, dict[str, Any]]:
    """A mapped model, and what its file says of itself, such as `format` and `written_by`."""
    file = _native.ModelFile(as_path(path), True)
    return _restore(file, str(path)), json.loads(file.header())


def load_as(path: FilePath, class_of: Callable[[str], Any], *, memory_map: bool) -> Any:
    """As `load`, with the class that `class_of` gives for the file's kind."""
    return _restore(_native.ModelFile(as_path(path), memory_map), str(path), class_of)


def from_bytes(content: bytes) -> Any:
    """The inverse of `_native.model_bytes`, for pickling."""
    return _restore(_native.ModelFile.from_bytes(content), "a pickled model")


def _public_class(kind: str) -> Any:
    return getattr(import_module("lexigam"), kind)


def _restore(
    file: _native.ModelFile, name: str, class_of: Callable[[str], Any] = _public_class
) -> Any:
    header = json.loads(file.header())
    if header.get("kind") not in _KINDS:
        raise FormatError(f"{name}: unknown kind of model {header.get('kind')!r}; upgrade lexigam")
    kind = class_of(header["kind"])
    try:
        model = kind._restore(upgraded(header), file)
        model._check_restored()
    except _SIGNS_OF_DAMAGE as error:
        if isinstance(error, FormatError):
            raise
        cause = error if isinstance(error, LexigamError) else repr(error)
        raise FormatError(f"{name}: damaged ({cause})") from error
    return model
