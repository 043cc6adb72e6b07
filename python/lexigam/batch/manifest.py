"""`_manifest.json`: the record of a folder's job, inputs and shards, by which a job resumes."""

import json
from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl
from polars.exceptions import PolarsError

from lexigam._files import replacing
from lexigam.batch.summary import Counts, Summary
from lexigam.errors import FormatError, first_line

NAME = "_manifest.json"
_FORMAT = 1


@dataclass
class Shard:
    """One output file, for some rows of an input. It is finished once it has its file's `size`."""

    name: str
    first_row: int
    rows: int
    size: int | None = None
    counts: Counts | None = None
    error: str | None = None


@dataclass
class InputFile:
    """An input file and its shards. Its `number`, given when it is first seen, orders them."""

    number: int
    stamp: list[int] | None = None
    digest: str | None = None
    error: str | None = None
    shards: list[Shard] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return 0 < len(self.finished()) == len(self.shards)

    def finished(self) -> list[Shard]:
        return [shard for shard in self.shards if shard.size is not None]


@dataclass
class Manifest:
    """What a folder of shards holds.

    Attributes:
        job: All that decides a row's result: the model's hash, the release and the settings.
        model: The model's name, for messages.
    """

    job: dict[str, Any]
    model: str
    schema: pl.Schema = field(default_factory=pl.Schema)
    inputs: dict[str, InputFile] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return all(it.is_finished and not it.error for it in self.inputs.values())

    def finished(self) -> list[Shard]:
        return [it for file in self.inputs.values() for it in file.finished()]

    def summary(self) -> Summary:
        summary = Summary(shards=len(self.finished()))
        for shard in self.finished():
            summary += shard.counts or Counts()
        errors = [it.error for it in self.inputs.values()]
        errors += [shard.error for it in self.inputs.values() for shard in it.shards]
        summary.failures = list(dict.fromkeys(filter(None, errors)))
        return summary

    def save(self, folder: Path) -> None:
        summary = self.summary()
        # An Arrow stream with no rows, which any later Polars reads.
        stream = pl.DataFrame(schema=self.schema).write_ipc_stream(None).getvalue()
        content = {
            "format": _FORMAT,
            "complete": self.is_complete,
            "counts": {name: getattr(summary, name) for name in asdict(Counts())},
            "failures": summary.failures,
            "model": self.model,
            "job": self.job,
            "columns": {name: str(dtype) for name, dtype in self.schema.items()},
            "schema": b64encode(stream).decode(),
            "inputs": {name: asdict(it) for name, it in self.inputs.items()},
        }
        with replacing(folder / NAME) as temporary:
            temporary.write_text(json.dumps(content, indent=1) + "\n", "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            content = json.loads((folder / NAME).read_bytes())
            if content["format"] != _FORMAT:
                raise ValueError(f"its format is {content['format']}")
            inputs = {
                name: InputFile(**it | {"shards": list(map(_shard, it["shards"]))})
                for name, it in content["inputs"].items()
            }
            schema = pl.read_ipc_stream(b64decode(content["schema"])).schema
            return cls(dict(content["job"]), content["model"], schema, inputs)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, PolarsError) as error:
            raise FormatError(
                f"{folder / NAME} is not a manifest that this release can read "
                f"({first_line(error)}); start again with `overwrite=True`"
            ) from error


def _shard(saved: dict[str, Any]) -> Shard:
    counts = saved.pop("counts")
    return Shard(**saved, counts=counts and Counts(**counts))
