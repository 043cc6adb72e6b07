"""The folder of a sharded job, and which of its files are the job's own."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lexigam._files import try_lock
from lexigam.batch import manifest
from lexigam.errors import FileError
from lexigam.tables.listing import JOB_LOCK, JOB_SHARD
from lexigam.tables.writer import writing

_TEMPORARY = re.compile(rf"\.+(?:lexigam-.*|{manifest.NAME})\.[0-9a-f]{{8}}\.tmp")


def shard_name(number: int, index: int, format: str) -> str:
    return f"part-{number:06}-{index:06}.{format}"


def scratch_file(folder: Path, purpose: str) -> Path:
    """A new name, whose file is deleted when the job ends, or else when it next starts."""
    return folder.absolute() / f".lexigam-{purpose}.{secrets.token_hex(4)}.tmp"


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[None]:
    """Makes the folder, and keeps other jobs out of it."""
    is_new = not folder.exists()
    with writing(folder):
        if not (is_new or overwrite):
            if not (folder / manifest.NAME).exists():
                _refuse_others(folder)
            elif not (folder / JOB_LOCK).exists():
                # The lock would mark another program's folder as ours.
                manifest.Manifest.load(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / JOB_LOCK).open("ab") as lock:
            if not try_lock(lock):
                raise FileError(f"another job is writing to {folder}; wait for it, or stop it")
            try:
                _remove(folder, _TEMPORARY, set())
                yield
            finally:
                with suppress(OSError):
                    _remove(folder, _TEMPORARY, set())
                    if not (folder / manifest.NAME).exists():
                        (folder / JOB_LOCK).unlink()
                        if is_new:
                            folder.rmdir()


def remove_other_shards(folder: Path, kept: set[str]) -> None:
    _remove(folder, JOB_SHARD, kept)


def _remove(folder: Path, pattern: re.Pattern[str], kept: set[str]) -> None:
    for path in folder.iterdir():
        if pattern.fullmatch(path.name) and path.name not in kept:
            path.unlink(missing_ok=True)


def _refuse_others(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name != JOB_LOCK:
            raise FileError(
                f"{folder} holds {path.name}, but no manifest of a job; choose an empty folder, or "
                "pass --overwrite to write beside what is there"
            )
