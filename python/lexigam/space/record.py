"""All that a space knows besides its rows."""

import json
from dataclasses import dataclass, field
from typing import Any

from lexigam._annotations import check_fields

NATIVE_OPTIONS = ("similarity", "p", "ngrams", "buckets", "share_embeddings", "scale")


@dataclass(frozen=True)
class Record:
    """Saved as JSON in the header of a model file."""

    task: str
    input: str
    options: dict[str, Any]
    columns: dict[str, str] = field(default_factory=dict)
    """The name that each role had in training."""
    label_type: str | list[str] = "String"
    history: list[dict[str, Any]] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    temperature: float = 1.0
    offset: float | None = None
    """Added to each label's logit where labels are judged one by one; None for a softmax."""

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def is_ova(self) -> bool:
        return self.offset is not None

    def native_settings(self) -> str:
        settings = {name: self.options[name] for name in NATIVE_OPTIONS}
        settings |= {"sublinear": self.options.get("sublinear", False), "input": self.input}
        return json.dumps(settings | {"temperature": self.temperature, "offset": self.offset})
