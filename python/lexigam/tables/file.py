"""A table file, on a disk or in an object store."""

import codecs
import gzip
import hashlib
import re
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TextIO

import polars as pl

from lexigam import errors
from lexigam._files import file_digest
from lexigam._urls import is_url, safe_cause, without_credentials
from lexigam.errors import FileError, FormatError, InputError, first_line

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".csv", ".txt"], "csv"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}
READ_FORMATS = (*dict.fromkeys(FORMATS.values()), "fasttext")
_TEXT_FORMATS = ("csv", "tsv", "jsonl", "fasttext")
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, repr=False)
class TableFile:
    """A path or a URL. As a string it holds no credential.

    Attributes:
        partitions: The columns that the names of its folders give, as `year=2024` does.
        given_format: One of `READ_FORMATS`, whatever its name says.
        shown_as: What messages call it, in place of its address.
    """

    address: str
    storage_options: Mapping[str, Any] | None = None
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    given_format: str | None = None
    shown_as: str | None = None

    def __repr__(self) -> str:
        public = without_credentials(self.address) if self.is_remote else self.address
        return self.shown_as or public

    @property
    def is_remote(self) -> bool:
        return is_url(self.address)

    @property
    def path(self) -> Path:
        return Path(self.address)

    @property
    def identity(self) -> str:
        """The file's absolute path or public URL, which is the same from any working folder."""
        return str(self) if self.is_remote else str(self.path.parent.resolve() / self.path.name)

    @property
    def format(self) -> str | None:
        if self.given_format:
            return self.given_format
        name = (str(self) if self.is_remote else self.address).lower()
        found = FORMATS.get(PurePosixPath(name.removesuffix(".gz")).suffix)
        return found if found in _TEXT_FORMATS or not name.endswith(".gz") else None

    @property
    def is_text(self) -> bool:
        return self.format in _TEXT_FORMATS

    def check_readable(self) -> None:
        if not self.is_remote and not self.path.exists():
            raise errors.MissingFileError(f"there is no file {self}")
        if not self.is_remote and not self.path.is_file():
            raise FileError(f"cannot read {self}: it is a folder or a device, not a file")
        if self.format is None:
            endings = ".parquet, .csv, .tsv, .jsonl or .xlsx"
            raise FormatError(f"cannot read {self}: the name must end in {endings}")

    def scan(self) -> pl.LazyFrame:
        """A Parquet or Arrow file's rows, or any other file's lines."""
        stored = dict(self.storage_options) if self.is_remote and self.storage_options else None
        if self.is_text:
            return pl.scan_lines(self.address, glob=False, storage_options=stored)
        if _SURROGATE.search(self.address):
            raise FileError(f"cannot read {self}: its name is not UTF-8; rename it")
        scan = pl.scan_parquet if self.format == "parquet" else pl.scan_ipc
        return scan(self.address, glob=False, hive_partitioning=False, storage_options=stored)

    def stamp(self) -> list[int] | None:
        """A local file's size and times, which change whenever it is written to."""
        if self.is_remote:
            return None
        with self.reading():
            status = self.path.stat()
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def digest(self) -> str:
        """A hash of the content. Polars tells nothing else of an object, not even its size."""
        with self.reading():
            if not self.is_remote:
                return file_digest(self.path)
            scan = self.scan()
            digest = hashlib.sha256(str(scan.collect_schema()).encode())
            for frame in scan.collect_batches():
                digest.update(frame.hash_rows().to_numpy().tobytes())
            return digest.hexdigest()

    def is_divisible(self, encoding: str) -> bool:
        """Whether a later row costs no more to reach than the first."""
        if not self.is_text:
            return self.format != "xlsx"
        return _is_utf8(encoding) and not self.is_remote and self.path.suffix.lower() != ".gz"

    @contextmanager
    def open_utf8(self, encoding: str, lines: int | None = None) -> Iterator[BinaryIO]:
        """The text as UTF-8, placed after any byte-order mark; at least its first `lines`.

        Polars reads an object store's text by lines, so there CRLF inside a cell becomes LF.
        """
        is_plain = self.is_divisible(encoding)
        with self.path.open("rb") if is_plain else tempfile.TemporaryFile() as file:
            if not is_plain:
                file.writelines(text.encode() for text in self._texts(encoding, lines))
                file.seek(0)
            file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
            yield file

    def _open_text(self, encoding: str, on_error: str = "strict") -> TextIO:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return opener(self.path, "rt", encoding=encoding, errors=on_error, newline="")

    def _texts(self, encoding: str, lines: int | None) -> Iterator[str]:
        if not self.is_remote:
            with self._open_text(encoding) as file:
                yield from islice(file, lines) if lines else iter(lambda: file.read(1 << 20), "")
        elif _is_utf8(encoding):
            for frame in self.scan().slice(0, lines).collect_batches():
                yield from frame.select((pl.first() + "\n").str.join("")).to_series()
        else:
            raise InputError(f"cannot read {self}: text in an object store must be UTF-8")

    @contextmanager
    def reading(self, encoding: str = "utf-8") -> Iterator[None]:
        """Turns whatever goes wrong in reading into an error of ours that names the file."""
        try:
            yield
        except errors.LexigamError:
            raise
        except UnicodeError as error:
            usual = ", such as windows-1252 or utf-16" if _is_utf8(encoding) else ""
            raise FormatError(
                f"{self}{self._undecodable_line(encoding)} is not {encoding} text; correct it, or "
                f"name the file's encoding with `encoding`{usual}"
            ) from error
        except (OSError, EOFError, zlib.error, *POLARS_ERRORS) as error:
            kind = FileError if isinstance(error, OSError) else FormatError
            if self.is_remote:
                cause = safe_cause(error, self.address, self.storage_options)
                # A traceback would show the other error as it is, credentials included.
                raise kind(f"cannot read {self}: {cause}") from None
            cause = getattr(error, "strerror", None) or first_line(error)
            raise kind(f"cannot read {self}: {cause}") from error

    def _undecodable_line(self, encoding: str) -> str:
        failures = suppress(StopIteration, UnicodeError, OSError, EOFError)
        with failures, self._open_text(encoding, "surrogateescape") as file:
            return next(f", line {at}" for at, it in enumerate(file, 1) if _SURROGATE.search(it))
        return ""


def _is_utf8(encoding: str) -> bool:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    except LookupError:
        raise InputError(f"`encoding` {encoding!r} is unknown; try windows-1252") from None
