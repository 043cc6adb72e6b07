"""Helpers for paths, locks and atomic writes, so that no output file is ever half written."""

import glob
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from lexigam.errors import FileError, InputError, LexigamError, MissingFileError

FilePath: TypeAlias = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    # `Path.expanduser` raises for a file named like `~draft.csv`.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def file_start(path: Path) -> bytes:
    """The first bytes of a file, which tell its format."""
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"cannot read {path}: {error.strerror}") from error


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_destination(path: FilePath) -> Path:
    """The file that writing to `path` would replace, if it can be written at all."""
    target = as_path(path).resolve()
    if not target.parent.is_dir():
        raise MissingFileError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise FileError(f"cannot write {path}: it is a folder or a device, not a file")
    if not os.access(target.parent, os.W_OK):
        raise FileError(f"cannot write {path}: the folder is read-only")
    return target


def refuse_input(path: FilePath, inputs: Iterable[Path]) -> None:
    target = as_path(path)
    if target.exists() and any(it.exists() and target.samefile(it) for it in inputs):
        raise InputError(f"the output {path} is also an input; choose another name")


def refuse_existing(path: FilePath) -> None:
    """Raise if `path` exists, unless it is an empty file, such as `mktemp` makes."""
    if as_path(path).exists() and as_path(path).stat().st_size:
        raise FileError(f"{path} exists already; pass `overwrite=True` to replace it")


def temporary_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def try_lock(file: BinaryIO) -> bool:
    """Lock a file until it is closed or the process dies. False if another holds the lock."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error is from a file system without locks.
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


def remove_abandoned(path: FilePath) -> None:
    """Delete the temporary files of killed writers of `path`. A live one locks its own."""
    target = as_path(path).resolve()
    for temporary in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError):
            with temporary.open("r+b") as file:
                is_abandoned = try_lock(file)
            # Windows cannot delete a file that is open.
            if is_abandoned:
                temporary.unlink()


@contextmanager
def replacing(path: FilePath, *, overwrite: bool = True) -> Iterator[Path]:
    """A temporary name to write to. It becomes `path` only if the block succeeds."""
    target = check_destination(path)
    temporary = temporary_name(target)
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        sync(temporary)
        if not overwrite:
            refuse_existing(path)
        temporary.replace(target)
    except OSError as error:
        # Such as a failure to read what is being written. Native writers name the temporary file.
        if isinstance(error, LexigamError) and temporary.name not in str(error):
            raise
        cause = error.strerror or str(error).removeprefix(f"{temporary}: ")
        raise FileError(f"cannot write {path}: {cause}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
