"""The options that all jobs share. The docstring of `lexigam.batch` explains them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from lexigam import _checks
from lexigam.errors import InputError
from lexigam.tables.file import READ_FORMATS
from lexigam.tables.source import TableOptions
from lexigam.tables.writer import WRITTEN_FORMATS


class JobOptions(TypedDict, total=False):
    keep: str | Sequence[str] | None
    on_error: Literal["fail", "null"]
    overwrite: bool
    prune: bool
    format: Literal["parquet", "csv", "tsv", "jsonl"] | None
    shard_rows: int | None
    client: Any
    storage_options: Mapping[str, Any] | None
    progress: bool | None
    input_format: str | None
    encoding: str
    separator: str | None
    decimal: str | None
    date_order: str | None
    sheet: str | None
    label_prefix: str
    weighted: bool


@dataclass(frozen=True, repr=False)
class JobSettings(TableOptions):
    """`JobOptions`, checked and with the defaults filled in."""

    every_row: bool = field(default=True, init=False)
    keep: str | Sequence[str] | None = None
    on_error: str = "fail"
    overwrite: bool = False
    prune: bool = False
    format: str | None = None
    shard_rows: int | None = None
    client: Any = None
    storage_options: Mapping[str, Any] | None = None
    progress: bool | None = None
    input_format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shard_rows is not None:
            _checks.whole_number("shard_rows", self.shard_rows, 1)
        _checks.one_of("on_error", self.on_error, ("fail", "null"))
        _checks.one_of("format", self.format or "parquet", WRITTEN_FORMATS)
        _checks.one_of("input_format", self.input_format or "csv", READ_FORMATS)
        if not (isinstance(self.overwrite, bool) and isinstance(self.prune, bool)):
            raise InputError("overwrite and prune must be True or False")
