"""The model files that commands take."""

from pathlib import Path
from typing import Any

import lexigam as lx
from lexigam._files import file_start


def open_model_file(path: Path) -> Any:
    """A model of ours, one of StarSpace (binary, or named `.tsv`), or else word vectors."""
    from lexigam.space.original import is_ours

    start = file_start(path)
    if is_ours(start) or path.suffix == ".lexigam":
        return lx.load(path)
    if start.startswith(b"STARSPACE-") or path.suffix.lower() == ".tsv":
        return lx.Space.from_starspace(path)
    return lx.WordVectors.load(path)
