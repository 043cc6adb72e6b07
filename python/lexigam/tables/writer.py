"""Writing batches to Parquet, CSV, TSV or JSON Lines."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from lexigam._files import replacing
from lexigam.errors import FileError, InputError, first_line
from lexigam.tables.formulas import protect

_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".jsonl", ".ndjson")


def check_output_format(out: Path) -> None:
    if str(out) != "-" and out.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"cannot write {out}: end the name in .parquet, .csv, .tsv or .jsonl, "
            "or give - for CSV on standard output"
        )


def write_table(batches: Iterable[pl.DataFrame], out: Path) -> None:
    """Write batches of one schema as they come. A file is written whole or not at all."""
    check_output_format(out)
    suffix = out.suffix.lower()
    try:
        if str(out) == "-":
            _print_csv(batches)
            return
        with replacing(out) as temporary, temporary.open("wb") as file:
            if suffix in (".parquet", ".pq"):
                _write_parquet(iter(batches), file)
            elif suffix in (".jsonl", ".ndjson"):
                for batch in batches:
                    _writable(batch).write_ndjson(file)
            else:
                for index, batch in enumerate(batches):
                    separator = "\t" if suffix == ".tsv" else ","
                    _flat(batch).write_csv(file, separator=separator, include_header=index == 0)
    except pl.exceptions.PolarsError as error:
        raise FileError(f"cannot write {out}: {first_line(error)}") from error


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


def _write_parquet(batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    first = next(batches, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        # Polars would wrap an exception in one of its own.
        try:
            yield from chain([first], batches)
        except BaseException as error:
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(file)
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
