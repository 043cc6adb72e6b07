"""The two tasks of a sharded job, and running them in this process."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import polars as pl

from lexigam.batch.folder import scratch_file
from lexigam.batch.summary import Counts
from lexigam.batch.work import Advance, Survey, Work
from lexigam.errors import LexigamError
from lexigam.tables import TableFile
from lexigam.tables.source import Part
from lexigam.tables.table import check_readable
from lexigam.tables.writer import ParquetStyle, write_batches, writing

Task = TypeVar("Task", bound="Inspection | Writing")
Outcome: TypeAlias = Any
"""A task's result, or the `LexigamError` that stopped it."""
Outcomes: TypeAlias = Generator[tuple[int, Outcome], None, None]
"""With the index of each task, in any order."""


class Inspected(NamedTuple):
    """`survey` is `None` for a file that needs no work, and the error for one that is unusable."""

    stamp: list[int] | None
    digest: str
    survey: Survey | LexigamError | None


class Inspection(NamedTuple):
    """Finding out whether a file is as the manifest has it, and what there is to do."""

    file: TableFile
    stamp: list[int] | None
    digest: str | None
    is_finished: bool

    @property
    def steps(self) -> int:
        return 1

    def run(self, work: Work, advance: Advance) -> Inspected:
        check_readable(self.file)
        stamp = self.file.stamp()
        is_untouched = stamp is not None and stamp == self.stamp
        digest = self.digest if is_untouched and self.digest else self.file.digest()
        if self.is_finished and digest == self.digest:
            return Inspected(stamp, digest, None)
        try:
            # The stamp from before the digest, so that a change since then shows.
            return Inspected(stamp, digest, work.survey(self.file)._replace(stamp=stamp))
        except LexigamError as error:
            return Inspected(stamp, digest, error)


class Writing(NamedTuple):
    """Writing a shard under a temporary name.

    Only the holder of the folder's lock renames it, so a worker that outlives its job, or that was
    wrongly given up for lost, cannot spoil the output.
    """

    survey: Survey
    part: Part
    schema: pl.Schema
    path: Path

    @property
    def steps(self) -> int:
        return self.part.rows

    def run(self, work: Work, advance: Advance) -> tuple[Path, Counts]:
        temporary, counts = scratch_file(self.path.parent, self.path.stem), Counts()
        batches = work.batches(self.survey, [self.part], self.schema, counts, advance)
        style = ParquetStyle(work.group_rows(self.survey, self.part), work.operation.compression)
        try:
            with writing(self.path), temporary.open("xb") as file:
                write_batches(batches, file, work.settings.format, style)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        return temporary, counts


class Runner(Protocol):
    def __call__(self, tasks: Sequence[Task], advance: Advance) -> Outcomes:
        """`advance` is told of the tasks' `steps` as they are made."""


def attempt(task: Task, work: Work, advance: Advance) -> Outcome:
    try:
        return task.run(work, advance)
    except LexigamError as error:
        # Without its traceback, which would keep the batches alive.
        return type(error)(str(error))


def run_here(work: Work, tasks: Sequence[Task], advance: Advance) -> Outcomes:
    for index, task in enumerate(tasks):
        made: list[int] = []

        def count(steps: int, made: list[int] = made) -> None:
            made.append(steps)
            advance(steps)

        yield index, attempt(task, work, count)
        advance(task.steps - sum(made))
