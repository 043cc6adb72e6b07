"""Finding a transformer's input table, in a local folder or on the Hugging Face Hub."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lexigam import _native
from lexigam._files import FilePath, as_path
from lexigam.errors import FileError, FormatError, MissingFileError, first_line

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def read_input_table(model: FilePath, revision: str | None) -> _native.Vectors:
    fetch: Callable[[str], Path | None]
    if as_path(model).is_dir():
        fetch = partial(_local_file, as_path(model))
    else:
        pinned = DEFAULT_REVISION if model == DEFAULT_MODEL and revision is None else revision
        fetch = partial(_hub_file, str(model), pinned)
    tokenizer = fetch("tokenizer.json")
    if tokenizer is None:
        raise MissingFileError(f"{model} has no tokenizer.json")
    weights = fetch("model.safetensors") or _shard_with_table(fetch)
    if weights is None:
        raise MissingFileError(f"{model} has no input table in safetensors format")
    return _native.Vectors.read_input_table(weights, tokenizer)


def _shard_with_table(fetch: Callable[[str], Path | None]) -> Path | None:
    index = fetch("model.safetensors.index.json")
    if index is None:
        return None
    try:
        shards = json.loads(index.read_bytes())["weight_map"]
    except (ValueError, KeyError) as error:
        raise FormatError(f"{index}: not an index of safetensors shards") from error
    name = _native.input_table_name(list(shards))
    return None if name is None else fetch(Path(shards[name]).name)


def _local_file(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _hub_file(model: str, revision: str | None, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return None
        raise FileError(
            f"{model} is not a local folder, and could not be downloaded from the Hugging Face "
            f"Hub: {first_line(error)}"
        ) from error
