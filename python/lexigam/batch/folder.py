"""The folder of a sharded job: which of its files are the job's own, and which are no input."""

import os
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lexigam._files import try_lock
from lexigam._warn import warn
from lexigam.batch.manifest import NAME, Manifest
from lexigam.errors import FileError, InputError
from lexigam.tables import TableFile, find_tables
from lexigam.tables.listing import Data
from lexigam.tables.writer import writing

LOCK, SUCCESS = "_lexigam.lock", "_SUCCESS"
SHARD = re.compile(r"part-\d{6}-\d{6}\.(?:parquet|csv|tsv|jsonl)")
_TEMPORARY = re.compile(rf"\.+(?:lexigam-.*|{NAME})\.[0-9a-f]{{8}}\.tmp")


def find_inputs(
    data: Data, storage_options: Mapping[str, Any] | None = None, output: Path | None = None
) -> list[TableFile]:
    """The tables, without the shards in the folder `output` or those of other jobs among them."""

    def is_output(path: Path) -> bool:
        # `Path.resolve` raises for a loop of links.
        return output is not None and Path(os.path.realpath(path)).is_relative_to(output.resolve())

    def gate(folder: Path, is_named: bool) -> bool:
        is_foreign = (folder / LOCK).exists() and not is_output(folder)
        if is_foreign and not is_named:
            warn(f"{folder} is left out, as it is another job's output; name it to read it")
        elif is_foreign and not (folder / SUCCESS).exists():
            raise InputError(
                f"{folder} is the output of an unfinished job, and lacks rows; finish that job, or "
                f"read what there is as '{folder / 'part-*'}'"
            )
        return is_named or not is_foreign

    files = find_tables(data, storage_options, gate, may_grow=output is not None)
    outside = [it for it in files if it.is_remote or not is_output(it.path)]
    for file in (it for it in files if not it.is_remote and is_output(it.path)):
        if not outside or not SHARD.fullmatch(file.path.name):
            raise InputError(f"the input {file} must be outside the output folder {output}")
    return outside


def scratch_file(folder: Path, purpose: str) -> Path:
    """A new name, whose file is deleted when the job ends, or else when it next starts."""
    return folder.absolute() / f".lexigam-{purpose}.{secrets.token_hex(4)}.tmp"


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[None]:
    """Make the folder and lock it, so that no other job writes to it meanwhile."""
    is_new = not folder.exists()
    with writing(folder):
        if not (is_new or overwrite or (folder / NAME).exists()):
            for name in sorted(it.name for it in folder.iterdir() if it.name[0] != "."):
                if name != LOCK:
                    raise FileError(
                        f"{folder} holds {name}, but no manifest of a job; choose an empty folder, "
                        "or pass `overwrite=True` to write beside what is there"
                    )
        elif not (is_new or overwrite or (folder / LOCK).exists()):
            # The lock would mark another program's folder as ours.
            Manifest.load(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOCK).open("ab") as lock:
            if not try_lock(lock):
                raise FileError(f"another job is writing to {folder}; wait for it, or stop it")
            try:
                remove(folder, _TEMPORARY)
                yield
            finally:
                with suppress(OSError):
                    remove(folder, _TEMPORARY)
                    # Windows cannot delete a file that is open.
                    lock.close()
                    if not (folder / NAME).exists():
                        (folder / LOCK).unlink()
                        if is_new:
                            folder.rmdir()


def remove(folder: Path, pattern: re.Pattern[str], kept: Collection[str] = ()) -> None:
    for path in folder.iterdir():
        if pattern.fullmatch(path.name) and path.name not in kept:
            path.unlink(missing_ok=True)
