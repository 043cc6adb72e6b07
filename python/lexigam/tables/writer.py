"""Writing batches to Parquet, CSV, TSV or JSON Lines."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore
from typing import Any, BinaryIO, Literal, NamedTuple

import polars as pl
from polars.io.plugins import register_io_source

from lexigam._columns import TEXT_TYPES
from lexigam._files import remove_abandoned, replacing, try_lock
from lexigam.errors import FileError, InputError, LexigamError, first_line
from lexigam.tables.file import FORMATS, POLARS_ERRORS
from lexigam.tables.formulas import protect

WRITTEN_FORMATS = ("parquet", "csv", "tsv", "jsonl")


class ParquetStyle(NamedTuple):
    """How to write Parquet. The writer holds several row groups in memory at once."""

    row_group_size: int | None = None
    compression: Literal["zstd", "snappy"] = "zstd"


def output_format(out: Path) -> str:
    found = "csv" if str(out) == "-" else FORMATS.get(out.suffix.lower(), "")
    if found not in WRITTEN_FORMATS or out.suffix.lower() == ".txt":
        raise InputError(f"cannot write {out}: end the name in .parquet, .csv, .tsv or .jsonl")
    return found


def write_table(
    batches: Iterable[pl.DataFrame],
    out: Path,
    style: ParquetStyle | None = None,
    overwrite: bool = True,
) -> int:
    """Write batches of one schema as they come. A file is written whole or not at all.

    Returns how many cells were escaped, so that a spreadsheet does not run them.
    """
    format = output_format(out)
    with writing("to standard output" if str(out) == "-" else out):
        if str(out) == "-":
            sys.stdout.flush()
            return write_batches(batches, sys.stdout.buffer, format)
        remove_abandoned(out)
        with replacing(out, overwrite=overwrite) as temporary, temporary.open("wb") as file:
            try_lock(file)
            return write_batches(batches, file, format, style)


def write_batches(
    batches: Iterable[pl.DataFrame], file: BinaryIO, format: str, style: ParquetStyle | None = None
) -> int:
    batches, escaped, mark = _writing_back(batches, file), 0, "\t" if format == "tsv" else ","
    if format == "parquet":
        _write_parquet(batches, file, style or ParquetStyle())
    elif format == "jsonl":
        for batch in batches:
            _writable(batch).write_ndjson(file)
    else:
        for index, (flat, count) in enumerate(map(_flat, batches)):
            if file is getattr(sys.stdout, "buffer", None):
                # Written by Python, so that a closed pipe raises BrokenPipeError.
                file.write(flat.write_csv(include_header=index == 0).encode())
                file.flush()
            else:
                flat.write_csv(file, include_header=index == 0, separator=mark)
            escaped += count
    return escaped


@contextmanager
def writing(out: Path | str) -> Iterator[None]:
    """Turns whatever goes wrong in writing into an error of ours that names the file."""
    try:
        yield
    except (LexigamError, BrokenPipeError):
        raise
    except (OSError, *POLARS_ERRORS) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise FileError(f"cannot write {out}: {cause}") from error


def _write_parquet(batches: Iterator[pl.DataFrame], file: BinaryIO, style: ParquetStyle) -> None:
    """Stream batches to Parquet. Polars writes on another thread, so that this one hears Ctrl-C."""
    first = next(batches, pl.DataFrame())
    for name, dtype in first.schema.items():
        if "Struct({})" in str(dtype):
            raise InputError(
                f"column {name!r} holds objects with no key, which Parquet cannot store; leave it "
                "out with `keep`, or write JSON Lines"
            )
    queue, room = SimpleQueue[pl.DataFrame | None](), Semaphore()

    def source(*_: object) -> Iterator[pl.DataFrame]:
        while (batch := queue.get()) is not None:
            room.release()
            yield batch

    write: Any = register_io_source(source, schema=first.schema).sink_parquet
    with ThreadPoolExecutor(1) as thread:
        sink = thread.submit(write, file, **style._asdict())
        sink.add_done_callback(lambda _: room.release())
        try:
            for batch in chain([first], batches):
                if room.acquire() and sink.done():
                    break
                queue.put(batch)
        finally:
            queue.put(None)
        sink.result()


def _writing_back(batches: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[pl.DataFrame]:
    """Has the disk take each batch while the next is made, so the final sync has little to do."""
    for batch in batches:
        # Neither another system nor a pipe takes such advice.
        with suppress(AttributeError, OSError):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        yield batch


def _writable(batch: pl.DataFrame) -> pl.DataFrame:
    """The batch with bytes as hexadecimal and durations as ISO 8601, for the text formats."""
    types = [it for it in enumerate(batch.dtypes) if re.search("Binary|Duration", str(it[1]))]
    return batch.with_columns(_spelt(pl.nth(index), dtype) for index, dtype in types)


def _spelt(values: pl.Expr, dtype: Any) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        return values.struct.with_fields(_spelt(pl.field(it.name), it.dtype) for it in dtype.fields)
    if isinstance(dtype, pl.Array):
        return _spelt(values.arr.to_list(), pl.List(dtype.inner)).list.to_array(dtype.size)
    if isinstance(dtype, pl.List):
        return values.list.eval(_spelt(pl.element(), dtype.inner))
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    return values.dt.to_string("iso") if dtype == pl.Duration else values


def _flat(batch: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The batch as CSV can hold it, and the number of cells that were escaped as formulas."""
    columns = [flat for column in _writable(batch) for flat in _flat_columns(column)]
    names, escaped = protect(pl.Series([column.name for column in columns], dtype=pl.String))
    if len(twins := names.filter(names.is_duplicated())):
        raise InputError(f"two columns would be named {twins[0]!r}; rename one, or write Parquet")
    safe = [protect(it.cast(pl.String)) if it.dtype in TEXT_TYPES else (it, 0) for it in columns]
    frame = pl.DataFrame({name: it for name, (it, _) in zip(names, safe, strict=True)})
    return frame, escaped + sum(count for _, count in safe)


def _flat_columns(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Array):
        for index in range(column.dtype.size):
            yield from _flat_columns(column.arr.get(index).alias(f"{column.name}_{index}"))
    elif column.dtype.is_nested():
        # Polars encodes only structs, so wrap the value in one and cut that off again.
        wrapped = pl.struct("v").struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        encoded = column.to_frame("v").select(pl.when(pl.col("v").is_not_null()).then(wrapped))
        yield encoded.to_series().alias(column.name)
    else:
        yield column
