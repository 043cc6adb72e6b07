"""How a worker, or a later run, is sure to have the very same model."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any, NamedTuple

from lexigam._files import file_digest
from lexigam.errors import FormatError
from lexigam.models import open_to_predict
from lexigam.storage import Storable


class Snapshot(NamedTuple):
    """A model as it was when a job started.

    Attributes:
        digest: A hash of its content, the same for an object and for its file.
        content: A file that the workers of a machine map into shared memory, or a pickled
            `Encoder`, which is no more than its name and settings.
    """

    digest: str
    content: Path | bytes

    @classmethod
    def take(cls, model: Any, file: Path) -> Snapshot:
        if not isinstance(model, Storable):
            return cls(model.digest(), pickle.dumps(model))
        model.save(file)
        return cls(file_digest(file), file)

    def load(self) -> Any:
        if isinstance(self.content, Path):
            return open_to_predict(self.content, memory_map=True)
        encoder = pickle.loads(self.content)
        if encoder.digest() != self.digest:
            raise FormatError(f"a worker has another {encoder.name}; pin it with `revision`")
        return encoder
