"""The two tasks of a sharded job, which run in this process or on a worker."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from lexigam.batch.folder import scratch_file
from lexigam.batch.manifest import InputFile
from lexigam.batch.summary import Counts
from lexigam.batch.work import Advance, Survey, Work
from lexigam.errors import LexigamError
from lexigam.tables import TableFile
from lexigam.tables.writer import write_batches, writing


class JobTask(NamedTuple):
    """One unit of a sharded job. `run` reports its progress, which adds up to `steps`."""

    run: Callable[[Work, Advance], Any]
    name: str
    steps: int


Outcomes: TypeAlias = Generator[tuple[int, Any], None, None]
"""In any order: the index of each task, and its result or the `LexigamError` that stopped it."""
Runner: TypeAlias = Callable[[list[JobTask], Advance], Outcomes]


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or the `LexigamError` that it raised."""
    try:
        return function(*arguments)
    except LexigamError as error:
        # Without its traceback, which would keep the batches alive.
        return type(error)(str(error))


def run_here(work: Work, tasks: list[JobTask], advance: Advance) -> Outcomes:
    return ((index, attempt(task.run, work, advance)) for index, task in enumerate(tasks))


def inspect_file(
    file: TableFile, known: InputFile, work: Work, advance: Advance
) -> tuple[list[int] | None, str, Survey | LexigamError | None]:
    """An input's stamp and digest, and its survey unless its shards are finished and current."""
    file.check_readable()
    # Before the digest, so that a change since then shows.
    stamp = file.stamp()
    digest = known.digest if stamp and stamp == known.stamp and known.digest else file.digest()
    is_done = known.is_finished and digest == known.digest
    survey = None if is_done else attempt(work.survey, file, stamp)
    advance(1)
    return stamp, digest, survey


def write_shard(
    survey: Survey, schema: pl.Schema, path: Path, work: Work, advance: Advance
) -> tuple[Path, Counts, int]:
    """Writes the survey's one part under a temporary name, and counts its rows and escaped cells.

    Only the holder of the folder's lock renames it, so a worker that outlives its job, or that was
    wrongly given up for lost, cannot spoil the output.
    """
    temporary, counts = scratch_file(path.parent, path.stem), Counts()
    batches = work.batches(survey, schema, counts, advance)
    try:
        with writing(path), temporary.open("xb") as file:
            escaped = write_batches(batches, file, path.suffix[1:], work.style([survey]))
        return temporary, counts, escaped
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
