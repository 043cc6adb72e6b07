"""From a job's arguments to its inputs and its kind of output."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lexigam._files import FilePath, as_path, check_destination, refuse_existing, refuse_input
from lexigam.batch.models import is_path
from lexigam.batch.operations import Operation
from lexigam.batch.options import JobOptions, Options
from lexigam.batch.sharded import write_shards
from lexigam.batch.single import write_file
from lexigam.batch.summary import Summary
from lexigam.batch.work import Settings, Work
from lexigam.errors import FileError, InputError, LexigamWarning
from lexigam.tables import TableFile, find_tables, output_format
from lexigam.tables.file import is_url
from lexigam.tables.listing import Data
from lexigam.tables.unnamed import standard_input, table_or_lines


def run(
    model: Any, prepare: Callable[[], Operation], data: Data, out: FilePath, given: JobOptions
) -> Summary:
    """`prepare` loads the model, which can be slow, and so comes after the quick checks."""
    options = Options.check(given)
    if not is_path(out) or not os.fspath(out) or is_url(os.fspath(out)):
        raise InputError("out must be a file or a folder on a local or a mounted disk")
    path = as_path(out)
    is_folder = os.fspath(out) != "-" and (
        os.fspath(out).endswith(("/", os.sep)) or path.is_dir() or not path.suffix
    )
    with _inputs(data, options, path if is_folder else None) as files:
        if is_folder:
            if path.exists() and not path.is_dir():
                raise FileError(f"cannot write shards to {out}: it is not a folder")
            format = options.format or "parquet"
        else:
            inputs = [it.path for it in files if not it.is_remote]
            inputs += [as_path(model)] if is_path(model) else []
            format = _check_file(path, inputs, options)
        reading, operation = options.reading, prepare()
        work = Work(
            operation, Settings(reading, options.keep, options.on_error, format, options.shard_rows)
        )
        if options.input_format:
            files = [replace(it, given_format=options.input_format) for it in files]
        elif operation.takes_lines:
            files = [table_or_lines(it, operation.inputs[0][0], reading) for it in files]
        if is_folder:
            if options.client is not None:
                # A worker's working folder is not ours.
                files = [it if it.is_remote else replace(it, address=it.identity) for it in files]
            name = str(model) if is_path(model) else None
            summary = write_shards(work, files, path, options, name)
        else:
            summary = write_file(work, files, path, options)
    if summary.bad:
        warnings.warn(
            f"{summary.bad:,} of {summary.rows:,} rows have a null result; the first is "
            f"{summary.bad_rows[0]}",
            LexigamWarning,
            stacklevel=3,
        )
    return summary


@contextmanager
def _inputs(data: Data, options: Options, folder: Path | None) -> Iterator[list[TableFile]]:
    if not (isinstance(data, str | list) and data in ("-", ["-"])):
        yield find_tables(data, options.storage_options, folder)
        return
    if folder is not None:
        raise InputError("a job on standard input cannot resume, so --out must be a file, or -")
    with standard_input() as file:
        yield [file]


def _check_file(out: Path, inputs: list[Path], options: Options) -> str:
    """Returns its format."""
    format = output_format(out)
    if options.client is not None or options.shard_rows or options.prune:
        raise InputError("--scheduler, --shard-rows and --prune need a folder as --out, as in out/")
    if options.format not in (None, format):
        raise InputError(f"--format is {options.format}, but {out} is {format}")
    if out != Path("-"):
        check_destination(out)
        refuse_input(out, inputs)
        if not options.overwrite:
            refuse_existing(out)
    return format
