"""Output files that are whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from lexigam.errors import FileError, MissingFileError

FilePath: TypeAlias = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    return Path(path).expanduser()


def file_start(path: Path) -> bytes:
    """The first bytes of a file, which tell its format."""
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"cannot read {path}: {error.strerror}") from error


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


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary name to write to. It becomes `path` only if the block succeeds."""
    target = check_destination(path)
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        cause = error.strerror or str(error).removeprefix(f"{temporary}: ")
        raise FileError(f"cannot write {path}: {cause}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
