"""A job whose output is a folder of shards: what is left to do, and doing it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from lexigam import __version__, _checks
from lexigam._files import sync
from lexigam._progress import progress_bar
from lexigam.batch import folder as own
from lexigam.batch import schemas
from lexigam.batch.cluster import on_cluster
from lexigam.batch.manifest import NAME, InputFile, Manifest, Shard
from lexigam.batch.snapshot import Snapshot
from lexigam.batch.summary import IncompleteError, Summary
from lexigam.batch.tasks import JobTask, Runner, inspect_file, run_here, write_shard
from lexigam.batch.work import Survey, Work
from lexigam.errors import InputError, LexigamError
from lexigam.models import kind_of
from lexigam.tables import TableFile, TableOptions

_NAMED_FAILURES = 3


def write_shards(work: Work, files: list[TableFile], folder: Path, model: str | None) -> Summary:
    """Write the shards that the folder lacks. `model` is the path that the user gave, if any."""
    operation, options = work
    if options.client is not None:
        # A worker's working folder is not ours.
        files = [it if it.is_remote else replace(it, address=it.identity) for it in files]
    with own.claim(folder, options.overwrite):
        snapshot = Snapshot.take(operation.model, own.scratch_file(folder, "model"))
        manifest = Manifest(_identity(work, snapshot), model or kind_of(operation.model))
        if not options.overwrite and (folder / NAME).exists():
            manifest = _resume(manifest, files, folder, options.prune)
        here = nullcontext(partial(run_here, work))
        with here if options.client is None else on_cluster(work, snapshot) as run:
            surveys = _inspect(manifest, files, run, options.progress)
            planned = _plan(manifest, surveys, folder, options.format)
            escaped = _write(manifest, planned, folder, run, work)
    summary = manifest.summary()
    summary.written, summary.escaped = sum(it.size is not None for it, _ in planned), escaped
    if failures := summary.failures:
        more = len(failures) - _NAMED_FAILURES
        rest = f" | and {more:,} more, in {folder / NAME}" if more > 0 else ""
        raise IncompleteError(
            f"{folder} is incomplete, though all other shards are finished; run the job again "
            f"after correcting this: {' | '.join(failures[:_NAMED_FAILURES])}{rest}",
            summary,
        )
    return summary


def _identity(work: Work, snapshot: Snapshot) -> dict[str, Any]:
    """The model and settings that every shard of a folder must have been made with."""
    operation, options = work
    identity = {"operation": operation.name, "release": __version__, "model": snapshot.digest}
    keep = None if options.keep is None else _checks.name_list("keep", options.keep)
    names = ["format", "input_format", *(it.name for it in fields(TableOptions))]
    reading = {name: getattr(options, name) for name in names}
    return json.loads(json.dumps(identity | operation.settings | {"keep": keep} | reading))


def _resume(fresh: Manifest, files: list[TableFile], folder: Path, prune: bool) -> Manifest:
    old = Manifest.load(folder)
    sizes = {it.name: it.stat().st_size for it in folder.glob("part-*") if it.is_file()}
    for entry in old.inputs.values():
        entry.error = None
        for shard in entry.shards:
            if shard.size is None or sizes.get(shard.name) != shard.size:
                shard.size = shard.counts = shard.error = None
    if old.job != fresh.job:
        if not old.finished():
            return fresh
        name = next(it for it in fresh.job | old.job if old.job.get(it) != fresh.job.get(it))
        was = f"another model ({old.model})" if name == "model" else None
        raise InputError(
            f"{folder} was made with {was or f'`{name}` as {old.job.get(name)!r:.200}'}; choose "
            "another folder, or start again with `overwrite=True`"
        )
    for name in sorted(old.inputs.keys() - {file.identity for file in files}):
        if old.inputs.pop(name).finished() and not prune:
            raise InputError(
                f"{folder} holds the results of {name}, which is no longer among the inputs; put "
                "it back, or delete the results of all such files with `prune=True`"
            )
    return old


def _inspect(
    manifest: Manifest, files: list[TableFile], run: Runner, progress: bool | None
) -> list[tuple[InputFile, Survey]]:
    """Brings the inputs' records up to date, and surveys those with work to do."""
    first = max((it.number + 1 for it in manifest.inputs.values()), default=0)
    new = [it.identity for it in files if it.identity not in manifest.inputs]
    manifest.inputs |= {name: InputFile(number) for number, name in enumerate(new, first)}
    entries, is_resumed = [manifest.inputs[it.identity] for it in files], bool(manifest.finished())
    pairs = zip(files, entries, strict=True)
    tasks = [JobTask(partial(inspect_file, file, entry), str(file), 1) for file, entry in pairs]
    surveys, errors = [], {}
    with progress_bar("Checking", " files", len(tasks), show=progress) as advance:
        for index, outcome in run(tasks, advance):
            entry = entries[index]
            if not isinstance(outcome, LexigamError):
                entry.shards = entry.shards if outcome[1] == entry.digest else []
                entry.stamp, entry.digest, outcome = outcome
            if isinstance(outcome, LexigamError):
                errors[index], entry.error = outcome, str(outcome)
            elif outcome is not None:
                surveys.append((entry, outcome))
    if len(errors) == len(files) and not is_resumed:
        # Most likely a mistake in the command, which must not cost the shards that are there.
        raise errors[0]
    return sorted(surveys, key=lambda it: it[0].number)


def _plan(
    manifest: Manifest, surveys: list[tuple[InputFile, Survey]], folder: Path, format: str | None
) -> list[tuple[Shard, JobTask]]:
    """Settles the schema, and lists the shards to write."""
    is_settled = bool(manifest.finished())
    schema = manifest.schema if is_settled else pl.Schema()
    for entry, survey in surveys:
        try:
            schema = schemas.widen(schema, survey.schema, survey.file, is_settled)
        except InputError as error:
            entry.error = str(error)
    # A column of nulls alone must be able to take the values of a later file.
    types = {name: pl.String() if dtype == pl.Null else dtype for name, dtype in schema.items()}
    manifest.schema, planned = pl.Schema(types), []
    for entry, survey in (it for it in surveys if not it[0].error):
        # A file that is now divided in other places starts again.
        if [it[:2] for it in survey.parts] != [(it.first_row, it.rows) for it in entry.shards]:
            name = f"part-{entry.number:06}-%06d.{format}"
            entry.shards = [Shard(name % at, *part[:2]) for at, part in enumerate(survey.parts)]
        for shard, part in zip(entry.shards, survey.parts, strict=True):
            alone, path = survey._replace(parts=[part]), folder.absolute() / shard.name
            write = partial(write_shard, alone, manifest.schema, path)
            task = JobTask(write, f"{survey.file}, from row {part.first_row + 1},", part.rows)
            planned += [(shard, task)] if shard.size is None else []
    return planned


def _write(
    manifest: Manifest, planned: list[tuple[Shard, JobTask]], folder: Path, run: Runner, work: Work
) -> int:
    """Write the planned shards and record them. Returns how many cells were escaped."""
    escaped, next_save, tasks = 0, 0.0, [task for _, task in planned]

    def record(shard: Shard, outcome: Any) -> None:
        nonlocal escaped, next_save
        if isinstance(outcome, LexigamError):
            shard.error = str(outcome)
        else:
            temporary, shard.counts, count = outcome
            sync(temporary)
            shard.size = temporary.replace(folder / shard.name).stat().st_size
            escaped += count
        if (start := time.monotonic()) >= next_save:
            manifest.save(folder)
            # A long manifest is saved less often, so that it costs little.
            next_save = start + 20 * (time.monotonic() - start)

    (folder / own.SUCCESS).unlink(missing_ok=True)
    manifest.save(folder)
    own.remove(folder, own.SHARD, {shard.name for shard in manifest.finished()})
    name, total = work.operation.name, sum(task.steps for task in tasks)
    try:
        with (
            progress_bar(name, " rows", total, show=work.options.progress) as advance,
            closing(run(tasks, advance)) as outcomes,
            # The disk takes one shard while the next is computed.
            ThreadPoolExecutor(1) as recorder,
        ):
            recorded = recorder.submit(lambda: None)
            for index, outcome in outcomes:
                recorded.result()
                recorded = recorder.submit(record, planned[index][0], outcome)
            recorded.result()
    finally:
        manifest.save(folder)
    if manifest.is_complete:
        (folder / own.SUCCESS).touch()
    return escaped
