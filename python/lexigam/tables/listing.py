"""From the files, globs and folders that a user names to table files in order."""

import glob
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias
from urllib.parse import unquote

from lexigam._files import FilePath, as_path
from lexigam.errors import FileError, InputError, LexigamWarning, MissingFileError
from lexigam.tables.file import TableFile, is_url, without_credentials
from lexigam.tables.header import listing

Data: TypeAlias = FilePath | Sequence[FilePath]
"""A file, a glob, a folder or a URL, or a list of them."""

JOB_LOCK = "_lexigam.lock"
"""The file that marks a folder as a batch job's output."""
JOB_SUCCESS = "_SUCCESS"
JOB_SHARD = re.compile(r"part-\d{6}-\d{6}\.(?:parquet|csv|tsv|jsonl)")

_HIDDEN = (".", "_", "~$")
_WILDCARD = re.compile(r"[*?[]")


def find_tables(
    data: Data, storage_options: Mapping[str, Any] | None = None, output: Path | None = None
) -> list[TableFile]:
    """Each file once, leaving out the shards in the folder `output`."""
    given = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(given, Sequence) or not all(
        isinstance(it, str | os.PathLike) for it in given
    ):
        raise InputError(
            f"data must be a file, a glob or a folder, or a list of them, not {type(data).__name__}"
            "; for a frame, use the model's own methods"
        )
    names = [os.fspath(it).removeprefix("file://") for it in given]
    names = [name if is_url(name) or not name else str(as_path(name)) for name in names]
    if len(names) > 1:
        # A shell expands `folder/*` to `_SUCCESS` too.
        names = [it for it in names if TableFile(it).format or not Path(it).name.startswith("_")]
    found: dict[str, TableFile] = {}
    for name in names:
        if not name:
            raise InputError("the name of an input is empty")
        for address in _expand(TableFile(name, storage_options), output):
            # A sharded job may get more files later, and must then have the same columns.
            is_alone = [address] == names and output is None
            file = TableFile(address, storage_options, {} if is_alone else _partitions(address))
            if file.is_remote or not _is_in(file.path, output):
                first = found.setdefault(file.identity, file)
                if file.is_remote and first.address != address:
                    raise InputError(f"two URLs of {file} differ only in their query or password")
            elif not JOB_SHARD.fullmatch(file.path.name):
                raise InputError(f"the input {file} must be outside the output folder {output}")
    if not found:
        outside = "" if output is None else f" outside the output folder {output}"
        shown = ", ".join(str(TableFile(name)) for name in names[:5]) or "an empty list"
        raise MissingFileError(f"there is no table{outside} in {shown}")
    return _without_empty(list(found.values()))


def _without_empty(files: list[TableFile]) -> list[TableFile]:
    """Spark and others write an empty file for a partition with no rows."""
    empty = {
        it.address
        for it in files
        if it.is_text and not it.is_remote and it.path.is_file() and not it.path.stat().st_size
    }
    if not 0 < len(empty) < len(files):
        return files
    _warn(f"left out, as they are empty: {listing(sorted(empty))}")
    return [it for it in files if it.address not in empty]


def _expand(source: TableFile, output: Path | None) -> list[str]:
    name = source.address
    if source.is_remote:
        is_folder = source.format is None and not _WILDCARD.search(name)
        if name.startswith("http") or not (is_folder or _WILDCARD.search(name)):
            return [name]
        pattern = f"{name.rstrip('/')}/**/*" if is_folder else name
        return _tables(source, _visible(source, _list_objects(source, pattern), pattern))
    if source.path.is_dir():
        return _tables(source, list(_walk(source.path, output, set())))
    if source.path.exists():
        return [name]
    if not _WILDCARD.search(name):
        raise MissingFileError(f"there is no file {name}")
    # `Path.glob` takes no absolute pattern.
    matches = _visible(source, glob.glob(name, recursive=True), name)  # noqa: PTH207
    if not matches:
        raise MissingFileError(f"no file matches {name}")
    # As when a shell expands the pattern, a folder that matches is read whole.
    inside = (_walk(Path(it), output, set()) if Path(it).is_dir() else [it] for it in matches)
    return _tables(source, list({address for addresses in inside for address in addresses}))


def _list_objects(source: TableFile, pattern: str) -> list[str]:
    # Polars has no public way to list objects without reading them.
    from polars.io._expand_paths import _expand_paths

    with source.reading():
        paths = _expand_paths(pattern, storage_options=dict(source.storage_options or {}) or None)
        return paths.collect().to_series().to_list()


def _visible(source: TableFile, addresses: list[str], pattern: str) -> list[str]:
    """Without those in which a wildcard stands for a hidden name, such as `_temporary`."""
    parts = PurePosixPath(pattern).parts
    fixed = next(index for index, part in enumerate(parts) if _WILDCARD.search(part))
    if any(part.startswith(_HIDDEN) for part in parts[fixed:]):
        return addresses
    below = {address: PurePosixPath(address).parts[fixed:] for address in addresses}
    _refuse_delta(source, [names[0] for names in below.values() if names])
    return [it for it, names in below.items() if not any(n.startswith(_HIDDEN) for n in names)]


def _walk(folder: Path, output: Path | None, seen: set[Path]) -> Iterator[str]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}") from error
    names = [entry.name for entry in entries]
    _refuse_delta(folder, names)
    if JOB_LOCK in names and JOB_SUCCESS not in names and not _is_in(folder, output):
        raise InputError(
            f"{folder} is the output of an unfinished job, and lacks rows; finish that job, or "
            f"read what there is as '{folder / 'part-*'}'"
        )
    for entry in entries:
        if entry.name.startswith(_HIDDEN):
            continue
        if not entry.is_dir():
            yield str(entry)
        elif (entry / JOB_LOCK).exists() and not _is_in(entry, output):
            _warn(f"{entry} is left out, as it is another job's output; name it to read it")
        else:
            yield from _walk(entry, output, seen)


def _refuse_delta(folder: object, names: list[str]) -> None:
    if "_delta_log" in names:
        raise InputError(
            f"{folder} is a Delta table, whose files also hold deleted rows; export it first, "
            "with pl.scan_delta(...).sink_parquet(...)"
        )


def _tables(source: TableFile, addresses: list[str]) -> list[str]:
    """Sorted, and without what is no table. A `.txt` file is one only if it is asked for."""
    others = {
        it
        for it in addresses
        if TableFile(it).format is None or (".txt" in it[-7:] and ".txt" not in source.address)
    }
    if others:
        names = sorted(PurePosixPath(it).name for it in others)
        _warn(f"{source}: left out, as not named like a table: {listing(names)}")
    return sorted(set(addresses) - others)


def _is_in(path: Path, folder: Path | None) -> bool:
    # `Path.resolve` raises for a loop of links.
    return folder is not None and Path(os.path.realpath(path)).is_relative_to(folder.resolve())


def _partitions(address: str) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    name = without_credentials(address) if is_url(address) else os.path.abspath(address)  # noqa: PTH100
    for folder in reversed(Path(name).parent.parts):
        key, equals, value = folder.partition("=")
        if not (key and equals):
            break
        is_null = value == "__HIVE_DEFAULT_PARTITION__"
        found = {unquote(key): None if is_null else unquote(value)} | found
    return found


def _warn(message: str) -> None:
    warnings.warn(message, LexigamWarning, stacklevel=2)
