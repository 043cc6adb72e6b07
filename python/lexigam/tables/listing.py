"""From the files, globs and folders that a user names to table files in order."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, TypeAlias
from urllib.parse import unquote

import polars as pl

from lexigam._files import FilePath, as_path
from lexigam._urls import is_url, without_credentials
from lexigam._warn import warn
from lexigam.errors import InputError, MissingFileError
from lexigam.tables.file import TableFile
from lexigam.tables.header import listing

Data: TypeAlias = FilePath | Sequence[FilePath]
"""A file, a glob, a folder or a URL, or a list of them."""
Gate: TypeAlias = Callable[[Path, bool], bool]
"""Whether to read a local folder, given whether the user named it."""

_HIDDEN = (".", "_", "~$")
_WILDCARD = re.compile(r"[*?[]")
_DELTA = (
    "is a Delta table, whose files also hold deleted rows; export it first, "
    "with pl.scan_delta(...).sink_parquet(...)"
)


def find_tables(
    data: Data,
    storage_options: Mapping[str, Any] | None = None,
    gate: Gate = lambda folder, is_named: True,
    *,
    may_grow: bool = False,
) -> list[TableFile]:
    """Each file once. A lone file gets its folders' columns only if the list `may_grow` later."""
    given = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    names = [os.fspath(it) for it in given if isinstance(it, str | os.PathLike)]
    if len(names) < len(given) or "" in names:
        raise InputError(
            "data must be the name of a file, a glob or a folder, or a list of them, not "
            f"{'empty' if '' in names else type(data).__name__}; a model's methods take frames"
        )
    names = [name.removeprefix("file://") for name in names]
    names = [name if is_url(name) else str(as_path(name)) for name in names]
    if len(names) > 1:
        # A shell expands `folder/*` to `_SUCCESS` too.
        names = [it for it in names if TableFile(it).format or not Path(it).name.startswith("_")]
    found: dict[str, TableFile] = {}
    for address in (it for name in names for it in _expand(TableFile(name, storage_options), gate)):
        is_alone = [address] == names and not may_grow
        file = TableFile(address, storage_options, {} if is_alone else _partitions(address))
        if found.setdefault(file.identity, file).address != address and file.is_remote:
            raise InputError(f"two URLs of {file} differ only in their query or password")
    if not found:
        shown = ", ".join(str(TableFile(name)) for name in names[:5]) or "an empty list"
        raise MissingFileError(f"there is no table in {shown}")
    # Spark and others write an empty file for a partition with no rows.
    files = [it for it in found.values() if it.is_text and not it.is_remote and it.path.is_file()]
    empty = {it.address for it in files if not it.path.stat().st_size}
    if not 0 < len(empty) < len(found):
        return list(found.values())
    warn(f"left out, as they are empty: {listing(sorted(empty))}")
    return [it for it in found.values() if it.address not in empty]


def _expand(source: TableFile, gate: Gate) -> list[str]:
    name, is_pattern = source.address, _WILDCARD.search(source.address)
    if source.is_remote:
        if name.startswith("http") or (source.format and not is_pattern):
            return [name]
        pattern = name if is_pattern else f"{name.rstrip('/')}/**/*"
        return _tables(source, _visible(source, _list_objects(source, pattern), pattern))
    if source.path.exists() and not source.path.is_dir():
        return [name]
    matches = [name]
    if not source.path.is_dir():
        # `Path.glob` takes no absolute pattern.
        found = glob.glob(name, recursive=True) if is_pattern else []  # noqa: PTH207
        if not (matches := found and _visible(source, found, name)):
            absence = "no file matches" if is_pattern else "there is no file"
            raise MissingFileError(f"{absence} {name}")
    # As when a shell expands the pattern, a folder that matches is read whole.
    with source.reading():
        found = [it for top in matches for it in _walk(Path(top), gate, set())]
        folders = {Path(it).parent for it in found if it.endswith(".parquet")}
        for top in sorted(folders.union(*(it.parents for it in folders)), reverse=True):
            if (top / "_delta_log").exists():
                raise InputError(f"{top} {_DELTA}")
    return _tables(source, found)


def _list_objects(source: TableFile, pattern: str) -> list[str]:
    """The addresses of the objects that match a pattern in an object store.

    Polars has no call for this. It shows their paths to a filter, and from release 2 opens none
    that the filter rejects.
    """
    found: set[str] = set()

    def reject(paths: pl.Series) -> pl.Series:
        found.update(paths.unique())
        return paths.is_null()

    with source.reading():
        options = dict(source.storage_options or {}) or None
        paths = pl.scan_lines(pattern, storage_options=options, include_file_paths="path")
        wanted = pl.col("path").map_batches(reject, pl.Boolean, is_elementwise=True)
        paths.filter(wanted).select("path").collect(engine="streaming")
    return list(found)


def _visible(source: TableFile, addresses: list[str], pattern: str) -> list[str]:
    """The addresses, less those in which a wildcard stands for a hidden name like `_temporary`."""
    parts = PurePath(pattern).parts
    fixed = next(index for index, part in enumerate(parts) if _WILDCARD.search(part))
    if any(part.startswith(_HIDDEN) for part in parts[fixed:]):
        return addresses
    below = {address: PurePath(address).parts[fixed:] for address in addresses}
    if any("_delta_log" in names for names in below.values()):
        raise InputError(f"{source} {_DELTA}")
    return [it for it, names in below.items() if not any(n.startswith(_HIDDEN) for n in names)]


def _walk(path: Path, gate: Gate, seen: set[Path]) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
    elif path.resolve() not in seen and gate(path, not seen):
        seen.add(path.resolve())
        for entry in sorted(path.iterdir()):
            yield from [] if entry.name.startswith(_HIDDEN) else _walk(entry, gate, seen)


def _tables(source: TableFile, addresses: list[str]) -> list[str]:
    """The addresses that are named like tables, sorted. A `.txt` file counts only if asked for."""
    others = {it for it in addresses if ".txt" in it[-7:] and ".txt" not in source.address}
    if others := others | {it for it in addresses if TableFile(it).format is None}:
        names = sorted(PurePath(it).name for it in others)
        warn(f"{source}: left out, as not named like a table: {listing(names)}")
    return sorted(set(addresses) - others)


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
