"""The counts that a job returns, and the error for a job that is left incomplete."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from lexigam.errors import LexigamError

MAX_NAMED_ROWS = 100


@dataclass
class Counts:
    """Counts of a job's rows and of their texts.

    Attributes:
        rows: All rows.
        null: Texts that are null, as an empty CSV cell is.
        empty: Texts with nothing but white space.
        unmatched: Other texts with no word that the model knows.
        bad: Rows that `on_error="null"` gave a null result. Their texts are not counted.
        bad_rows: The file, row and fault of the first hundred of those.
    """

    rows: int = 0
    null: int = 0
    empty: int = 0
    unmatched: int = 0
    bad: int = 0
    bad_rows: list[str] = field(default_factory=list)

    def __iadd__(self, other: "Counts") -> Self:
        for name in (it.name for it in fields(Counts)):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        del self.bad_rows[MAX_NAMED_ROWS:]
        return self


@dataclass
class Summary(Counts):
    """The counts of the whole output, earlier runs included.

    Attributes:
        shards: The finished files of the output.
        written: How many of them this run wrote.
        escaped: How many cells this run gave an apostrophe, so that no spreadsheet runs them.
        failures: Why each unfinished input or shard is so.
    """

    shards: int = 0
    written: int = 0
    escaped: int = 0
    failures: list[str] = field(default_factory=list)


class IncompleteError(LexigamError, RuntimeError):
    """Some inputs or shards failed. The others are finished, and `summary` tells of both."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.summary)
