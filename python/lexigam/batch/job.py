"""From a job's arguments to its inputs and its kind of output."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from lexigam._files import FilePath, as_path, check_destination, refuse_existing, refuse_input
from lexigam._fork import require_polars_threads
from lexigam._progress import progress_bar
from lexigam._urls import is_url
from lexigam._warn import warn
from lexigam.batch.folder import find_inputs
from lexigam.batch.operations import Operation
from lexigam.batch.options import JobOptions, JobSettings
from lexigam.batch.schemas import widen
from lexigam.batch.sharded import write_shards
from lexigam.batch.summary import Summary
from lexigam.batch.work import Work
from lexigam.errors import InputError
from lexigam.models import is_path
from lexigam.tables import TableFile, output_format, write_table
from lexigam.tables.listing import Data
from lexigam.tables.unnamed import standard_input, table_or_lines


def run(
    model: Any, prepare: Callable[[], Operation], data: Data, out: FilePath, given: JobOptions
) -> Summary:
    """Run a job. `prepare` loads the model, which can be slow, and so follows the quick checks."""
    require_polars_threads()
    options = JobSettings(**given)
    if not is_path(out) or not (name := os.fspath(out)) or is_url(name):
        raise InputError("out must be a file or a folder on a local or a mounted disk")
    path, model_name = as_path(out), str(model) if is_path(model) else None
    is_folder = name != "-" and (name.endswith(("/", os.sep)) or path.is_dir() or not path.suffix)
    with ExitStack() as stack:
        if not (isinstance(data, str | list) and data in ("-", ["-"])):
            files = find_inputs(data, options.storage_options, path if is_folder else None)
        elif is_folder:
            raise InputError("a job on standard input cannot resume, so `out` must be a file, or -")
        else:
            files = [stack.enter_context(standard_input())]
        inputs = [it.path for it in files] + ([as_path(model_name)] if model_name else [])
        format = options.format or "parquet" if is_folder else _check_file(path, inputs, options)
        work = Work(prepare(), replace(options, format=format))
        if options.input_format:
            files = [replace(it, given_format=options.input_format) for it in files]
        elif work.operation.takes_lines:
            files = [table_or_lines(it, work.operation.inputs[0].name, options) for it in files]
        if is_folder:
            summary = write_shards(work, files, path, model_name)
        else:
            summary = _write_file(work, files, path)
    if summary.escaped:
        warn(f"{summary.escaped:,} cells gained an apostrophe, as a spreadsheet would run them", 3)
    if summary.bad:
        count = f"{summary.bad:,} of {summary.rows:,}"
        warn(f"{count} rows have a null result; the first is {summary.bad_rows[0]}", 3)
    return summary


def _check_file(out: Path, inputs: list[Path], options: JobSettings) -> str:
    """Check that a single output file can be written with these options, and return its format."""
    format = output_format(out)
    if options.client is not None or options.shard_rows or options.prune:
        raise InputError("`client`, `shard_rows` and `prune` need a folder as `out`, as in out/")
    if options.format not in (None, format):
        raise InputError(f"`format` is {options.format}, but {out} is {format}")
    if out != Path("-"):
        check_destination(out)
        refuse_input(out, inputs)
        if not options.overwrite:
            refuse_existing(out)
    return format


def _write_file(work: Work, files: list[TableFile], out: Path) -> Summary:
    surveys, schema, show = [], pl.Schema(), work.options.progress
    with progress_bar("Checking", " files", len(files), show=show) as advance:
        for file in files:
            surveys.append(work.survey(file, file.stamp()))
            schema = widen(schema, surveys[-1].schema, file)
            advance(1)
    summary = Summary(shards=1, written=1)
    total = sum(part.rows for survey in surveys for part in survey.parts)
    with progress_bar(work.operation.name, " rows", total, show=show) as advance:
        batches = chain.from_iterable(work.batches(it, schema, summary, advance) for it in surveys)
        summary.escaped = write_table(batches, out, work.style(surveys), work.options.overwrite)
    return summary
