"""A job whose output is a folder of shards: what is left to do, and doing it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import asdict
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl

from lexigam import __version__
from lexigam._files import sync
from lexigam._progress import progress_bar
from lexigam.batch import folder as own
from lexigam.batch import schemas
from lexigam.batch.cluster import on_cluster
from lexigam.batch.manifest import NAME, Input, Manifest, Shard
from lexigam.batch.models import Snapshot, kind_of
from lexigam.batch.options import Options
from lexigam.batch.summary import IncompleteError, Summary
from lexigam.batch.tasks import Inspection, Outcome, Runner, Writing, run_here
from lexigam.batch.work import Survey, Work
from lexigam.errors import InputError, LexigamError
from lexigam.tables import TableFile
from lexigam.tables.listing import JOB_SUCCESS

_NAMED_FAILURES = 3
_place = attrgetter("name", "first_row", "rows")


def write_shards(
    work: Work, files: list[TableFile], folder: Path, options: Options, model_name: str | None
) -> Summary:
    model = work.operation.model
    with own.claim(folder, options.overwrite):
        snapshot = Snapshot.take(model, own.scratch_file(folder, "model"))
        manifest = Manifest(_identity(work, snapshot, options), model_name or kind_of(model))
        if not options.overwrite and (folder / NAME).exists():
            manifest = _resume(manifest, files, folder, options.prune)
        with (
            nullcontext(partial(run_here, work))
            if options.client is None
            else on_cluster(options.client, work, snapshot)
        ) as run:
            job = _Job(work, manifest, folder, run, options.progress)
            written = job.write(job.plan(job.inspect(files)))
    summary = manifest.summary()
    summary.written = written
    if failures := summary.failures:
        more = len(failures) - _NAMED_FAILURES
        rest = f" | and {more:,} more, in {folder / NAME}" if more > 0 else ""
        raise IncompleteError(
            f"{folder} is incomplete, though all other shards are finished; run the job again "
            f"after correcting this: {' | '.join(failures[:_NAMED_FAILURES])}{rest}",
            summary,
        )
    return summary


def _identity(work: Work, snapshot: Snapshot, options: Options) -> dict[str, Any]:
    """Every shard of a folder must have been made with these."""
    identity = {
        "operation": work.operation.name,
        "release": __version__,
        "model": snapshot.digest,
        **work.operation.settings,
        "keep": work.settings.keep,
        "format": work.settings.format,
        "input_format": options.input_format,
        **asdict(work.settings.reading),
    }
    return json.loads(json.dumps(identity))


def _resume(fresh: Manifest, files: list[TableFile], folder: Path, prune: bool) -> Manifest:
    old = Manifest.load(folder)
    sizes = {it.name: it.stat().st_size for it in folder.glob("part-*") if it.is_file()}
    for entry in old.inputs.values():
        entry.error = None
        for shard in entry.shards:
            if shard.size is None or sizes.get(shard.name) != shard.size:
                shard.reset()
    if old.job != fresh.job:
        if not old.finished():
            return fresh
        name = next(it for it in fresh.job | old.job if old.job.get(it) != fresh.job.get(it))
        was = f"another model ({old.model})" if name == "model" else None
        raise InputError(
            f"{folder} was made with {was or f'{name} {old.job.get(name)!r:.200}'}; choose another "
            "folder, or start again with --overwrite"
        )
    present = {file.identity for file in files}
    for name in [name for name in old.inputs if name not in present]:
        if old.inputs.pop(name).has_output and not prune:
            raise InputError(
                f"{folder} holds the results of {name}, which is no longer among the inputs; put "
                "it back, or delete the results of all such files with --prune"
            )
    return old


class _Job:
    def __init__(
        self, work: Work, manifest: Manifest, folder: Path, run: Runner, progress: bool | None
    ) -> None:
        self._work, self._manifest, self._folder = work, manifest, folder
        self._run, self._progress = run, progress
        self._next_save = 0.0

    def inspect(self, files: list[TableFile]) -> list[tuple[Input, Survey]]:
        """Brings the inputs' records up to date, and surveys those with work to do."""
        inputs = self._manifest.inputs
        number = max((it.number + 1 for it in inputs.values()), default=0)
        for file in files:
            if file.identity not in inputs:
                inputs[file.identity], number = Input(number), number + 1
        entries = [inputs[file.identity] for file in files]
        tasks = [
            Inspection(file, it.stamp, it.digest, it.is_finished)
            for file, it in zip(files, entries, strict=True)
        ]
        surveys, errors = [], {}
        is_resumed = any(it.has_output for it in entries)
        with progress_bar("Checking", " files", len(tasks), show=self._progress) as advance:
            for index, outcome in self._run(tasks, advance):
                entry = entries[index]
                if not isinstance(outcome, LexigamError):
                    if outcome.digest != entry.digest:
                        entry.shards = []
                    entry.stamp, entry.digest, outcome = outcome
                if isinstance(outcome, LexigamError):
                    errors[index], entry.error = outcome, str(outcome)
                elif outcome is not None:
                    surveys.append((entry, outcome))
        if len(errors) == len(files) and not is_resumed:
            # Most likely a mistake in the command, which must not cost the shards that are there.
            raise errors[0]
        return sorted(surveys, key=lambda it: it[0].number)

    def plan(self, surveys: list[tuple[Input, Survey]]) -> list[tuple[Shard, Writing]]:
        """Settles the schema, and lists the shards to write."""
        is_settled = bool(self._manifest.finished())
        schema = self._manifest.schema if is_settled else pl.Schema()
        usable = []
        for entry, survey in surveys:
            try:
                if is_settled:
                    schemas.check_fits(schema, survey.schema, survey.file)
                schema = schemas.widen(schema, survey.schema, survey.file)
                usable.append((entry, survey))
            except InputError as error:
                entry.error = str(error)
        # A column of nulls alone must be able to take the values of a later file.
        self._manifest.schema = schema = pl.Schema(
            {name: pl.String() if dtype == pl.Null else dtype for name, dtype in schema.items()}
        )
        planned = []
        for entry, survey in usable:
            shards = [
                Shard(own.shard_name(entry.number, index, self._work.settings.format), *part[:2])
                for index, part in enumerate(survey.parts)
            ]
            # A file that is now divided in other places starts again.
            if list(map(_place, shards)) != list(map(_place, entry.shards)):
                entry.shards = shards
            bare, folder = survey._replace(parts=[]), self._folder.absolute()
            planned += [
                (shard, Writing(bare, part, schema, folder / shard.name))
                for shard, part in zip(entry.shards, survey.parts, strict=True)
                if shard.size is None
            ]
        return planned

    def write(self, planned: list[tuple[Shard, Writing]]) -> int:
        """Returns how many shards it finished."""
        manifest, folder = self._manifest, self._folder
        (folder / JOB_SUCCESS).unlink(missing_ok=True)
        manifest.save(folder)
        own.remove_other_shards(folder, {shard.name for shard in manifest.finished()})
        tasks, name = [task for _, task in planned], self._work.operation.name
        total = sum(task.steps for task in tasks)
        try:
            with (
                progress_bar(name, " rows", total, show=self._progress) as advance,
                closing(self._run(tasks, advance)) as outcomes,
                # The disk takes one shard while the next is computed.
                ThreadPoolExecutor(1) as recorder,
            ):
                recorded = recorder.submit(lambda: None)
                for index, outcome in outcomes:
                    recorded.result()
                    recorded = recorder.submit(self._record, *planned[index], outcome)
                recorded.result()
        finally:
            manifest.save(folder)
        if manifest.is_complete:
            (folder / JOB_SUCCESS).touch()
        return sum(shard.size is not None for shard, _ in planned)

    def _record(self, shard: Shard, task: Writing, outcome: Outcome) -> None:
        if isinstance(outcome, LexigamError):
            shard.error = str(outcome)
        else:
            temporary, counts = outcome
            sync(temporary)
            temporary.replace(task.path)
            shard.counts, shard.size = counts, task.path.stat().st_size
        if (start := time.monotonic()) >= self._next_save:
            self._manifest.save(self._folder)
            # A long manifest is saved less often, so that it costs little.
            self._next_save = start + 20 * (time.monotonic() - start)
