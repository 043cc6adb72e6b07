"""What batch jobs and commands ask of a model, beyond the methods that users call."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import polars as pl

Role: TypeAlias = Literal[
    "text", "category", "number", "date", "number or date", "offset", "exposure"
]


class Input(NamedTuple):
    """A column that a model reads, under its name in training.

    Attributes:
        levels: A category's levels. A large factor lists only some, if any.
        notation: How its strings were written in training, if the model knows.
    """

    name: str
    role: Role
    levels: Sequence[str] = ()
    notation: str | None = None


class Predictor(Protocol):
    """A model of named columns: `TextGAM`, `ThreeStageGAM` and `Scorecard`."""

    @property
    def inputs_(self) -> list[Input]:
        """The columns that the model reads, with the texts first."""

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Any: ...


class Vocabulary(Protocol):
    """A model that knows only some words: `WordVectors` and `Space`."""

    def count_unmatched(self, texts: pl.Series) -> int: ...
