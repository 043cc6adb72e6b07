"""A space's settings, training history and calibration: all that it holds besides its vectors."""

import json
from dataclasses import dataclass, field
from typing import Any

from lexigam._annotations import check_fields

NATIVE_OPTIONS = ("similarity", "p", "ngrams", "buckets", "share_embeddings", "scale")


@dataclass(frozen=True)
class Record:
    """The metadata of a space, which is saved as JSON in the header of its file.

    Attributes:
        task: A key of `TASKS`.
        input: How a query is read: "text" by the tokenizer, "verbatim" between ASCII spaces,
            "items" as labels, or "link" as an entity and a relation.
        options: Those of training. Prediction reads `NATIVE_OPTIONS`, and `sublinear` if it is
            there.
        label_type: The name of the labels' Polars type, or an Enum's categories.
    """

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
