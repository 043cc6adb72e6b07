"""What `fit` and `train` may write over: an earlier model or report, and nothing else."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from lexigam import _native
from lexigam._files import check_destination, refuse_existing, refuse_input
from lexigam.errors import LexigamError


def check_output(
    out: Path, inputs: Iterable[Path], overwrite: bool, is_ours: Callable[[Path], bool]
) -> None:
    """Refuse an output path before the work begins. `is_ours` tells a file that may be replaced."""
    target = check_destination(out)
    refuse_input(out, inputs)
    if not overwrite and target.exists() and not is_ours(target):
        refuse_existing(out)


def is_model(path: Path) -> bool:
    try:
        _native.ModelFile(path, True).header()
    except LexigamError:
        return False
    return True


def is_report(path: Path) -> bool:
    """Whether a file ends in the footer of a report."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 300))
        return b"Made with lexigam" in file.read()
