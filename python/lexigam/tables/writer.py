"""Writing batches to Parquet, CSV, TSV or JSON Lines."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from lexigam._files import remove_abandoned, replacing, try_lock
from lexigam.errors import FileError, InputError, LexigamError, first_line
from lexigam.tables.file import FORMATS
from lexigam.tables.formulas import protect

WRITTEN_FORMATS = ("parquet", "csv", "tsv", "jsonl")


def output_format(out: Path) -> str:
    found = "csv" if str(out) == "-" else FORMATS.get(out.suffix.lower(), "")
    if found not in WRITTEN_FORMATS or out.suffix.lower() == ".txt":
        raise InputError(
            f"cannot write {out}: end the name in .parquet, .csv, .tsv or .jsonl, "
            "or in / for a folder of shards, or give - for CSV on standard output"
        )
    return found


def write_table(
    batches: Iterable[pl.DataFrame],
    out: Path,
    group_rows: int | None = None,
    *,
    overwrite: bool = True,
) -> None:
    """Write batches of one schema as they come. A file is written whole or not at all."""
    format = output_format(out)
    with writing(out):
        if str(out) == "-":
            _print_csv(batches)
            return
        remove_abandoned(out)
        with replacing(out, overwrite=overwrite) as temporary, temporary.open("wb") as file:
            try_lock(file)
            write_batches(batches, file, format, group_rows)


def write_batches(
    batches: Iterable[pl.DataFrame], file: BinaryIO, format: str, group_rows: int | None
) -> None:
    """`group_rows` is the height of a Parquet row group, several of which are held in memory."""
    if format == "parquet":
        _write_parquet(iter(batches), file, group_rows)
    elif format == "jsonl":
        for batch in batches:
            _writable(batch).write_ndjson(file)
    else:
        for index, batch in enumerate(batches):
            separator = "\t" if format == "tsv" else ","
            _flat(batch).write_csv(file, separator=separator, include_header=index == 0)


@contextmanager
def writing(out: Path) -> Iterator[None]:
    """Turns whatever goes wrong in writing into an error of ours that names the file."""
    try:
        yield
    except (LexigamError, BrokenPipeError):
        raise
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise FileError(f"cannot write {out}: {cause}") from error


def _print_csv(batches: Iterable[pl.DataFrame]) -> None:
    try:
        sys.stdout.flush()
        for index, batch in enumerate(batches):
            # Written by Python, so that a closed pipe raises BrokenPipeError.
            sys.stdout.buffer.write(_flat(batch).write_csv(include_header=index == 0).encode())
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write to standard output: {first_line(error)}") from error


def _write_parquet(batches: Iterator[pl.DataFrame], file: BinaryIO, group_rows: int | None) -> None:
    first = next(batches, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        # Polars would wrap an exception in one of its own.
        try:
            yield from chain([first], batches)
        except BaseException as error:
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(file, row_group_size=group_rows)
    if failures:
        raise failures[0]


def _writable(batch: pl.DataFrame) -> pl.DataFrame:
    """With bytes as hexadecimal and durations as ISO 8601, which text formats have no type for."""
    return batch.with_columns(
        pl.col(pl.Binary).bin.encode("hex"), pl.col(pl.Duration).dt.to_string("iso")
    )


def _flat(batch: pl.DataFrame) -> pl.DataFrame:
    columns = [flat for column in _writable(batch) for flat in _flat_columns(column)]
    names = protect(pl.Series([column.name for column in columns], dtype=pl.String))
    if names.is_duplicated().any():
        name = names.filter(names.is_duplicated())[0]
        raise InputError(f"two columns would be named {name!r}; rename one, or write Parquet")
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _flat_columns(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Array):
        for index in range(column.dtype.size):
            yield from _flat_columns(column.arr.get(index).alias(f"{column.name}_{index}"))
    elif column.dtype.is_nested():
        # Polars encodes only structs, so wrap the value in one and cut that off again.
        wrapped = pl.struct("v").struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        encoded = column.to_frame("v").select(pl.when(pl.col("v").is_not_null()).then(wrapped))
        yield encoded.to_series().alias(column.name)
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        yield protect(column.cast(pl.String))
    else:
        yield column
