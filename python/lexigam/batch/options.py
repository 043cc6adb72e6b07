"""The options that `embed`, `similarity` and `predict` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypedDict

from lexigam import _checks
from lexigam.errors import InputError
from lexigam.tables.file import READ_FORMATS
from lexigam.tables.source import TableOptions
from lexigam.tables.writer import WRITTEN_FORMATS


class JobOptions(TypedDict, total=False):
    """The keyword arguments of every job. The docstring of `lexigam.batch` explains them."""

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
    sheet: str | None
    label_prefix: str
    weighted: bool


@dataclass(frozen=True)
class Options:
    """`JobOptions`, checked and with the defaults filled in."""

    reading: TableOptions
    keep: list[str] | None = None
    on_error: str = "fail"
    overwrite: bool = False
    prune: bool = False
    format: str | None = None
    shard_rows: int | None = None
    client: Any = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    progress: bool | None = None
    input_format: str | None = None

    @classmethod
    def check(cls, given: JobOptions) -> Self:
        values: dict[str, Any] = dict(given)
        for name in values.keys() - JobOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        reading = {it.name: values.pop(it.name) for it in fields(TableOptions) if it.name in values}
        if values.get("keep") is not None:
            values["keep"] = column_names("keep", values["keep"])
        if values.get("shard_rows") is not None:
            values["shard_rows"] = _checks.whole_number("shard_rows", values["shard_rows"], 1)
        options = cls(TableOptions(**reading), **values)
        _checks.one_of("on_error", options.on_error, ("fail", "null"))
        _checks.one_of("format", options.format or "parquet", WRITTEN_FORMATS)
        _checks.one_of("input_format", options.input_format or "csv", READ_FORMATS)
        for name in ("overwrite", "prune"):
            if not isinstance(values.get(name, False), bool):
                raise InputError(f"{name} must be True or False, not {values[name]!r}")
        return options


def column_names(argument: str, names: str | Sequence[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else _checks.word_list(argument, names)
    return list(dict.fromkeys(listed))
