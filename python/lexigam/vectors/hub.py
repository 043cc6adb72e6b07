"""Finding a transformer's input table, in a local folder or on the Hugging Face Hub."""

import json
from pathlib import Path, PurePath

from lexigam import _native
from lexigam._files import FilePath, as_path
from lexigam.errors import FormatError, LexigamError, MissingFileError

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def read_input_table(model: FilePath, revision: str | None) -> _native.Vectors:
    pinned = DEFAULT_REVISION if model == DEFAULT_MODEL and revision is None else revision
    files, folder = _Files(model, pinned), ""
    if (tokenizer := files.find("tokenizer.json")) is None:
        folder = _first_module(files)
        tokenizer = files.find(folder, "tokenizer.json") if folder else None
    if tokenizer is None:
        raise files.missing("tokenizer.json")
    weights = files.find(folder, "model.safetensors") or _shard_with_table(files, folder)
    if weights is None:
        raise files.missing("input table in safetensors format")
    return _native.Vectors.read_input_table(weights, tokenizer)


class _Files:
    """Finds a model's files, in its folder or on the hub.

    Offline, a file that is not in the cache may not exist at all. So the search goes on, and the
    failed download is reported only if a needed file stays missing.
    """

    def __init__(self, model: FilePath, revision: str | None) -> None:
        self._model, self._revision = model, revision
        self._unanswered: Exception | None = None

    def find(self, *parts: str) -> Path | None:
        name = "/".join(filter(None, parts))
        if PurePath(name).anchor or ".." in PurePath(name).parts:
            raise FormatError(f"{name} lies outside {self._model}")
        if (folder := as_path(self._model)).is_dir():
            return folder / name if (folder / name).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(str(self._model), name, revision=self._revision))
        except errors.RemoteEntryNotFoundError:
            pass
        except errors.LocalEntryNotFoundError as error:
            self._unanswered = error
        except Exception as error:
            raise self._failure(error) from error
        return None

    def missing(self, part: str) -> LexigamError:
        if self._unanswered is not None:
            return self._failure(self._unanswered)
        return MissingFileError(f"{self._model} has no {part}")

    def _failure(self, error: Exception) -> LexigamError:
        from lexigam._hub import hub_failure

        return hub_failure(str(self._model), self._revision, error)


def _first_module(files: _Files) -> str:
    """The subfolder in which sentence-transformers keeps the module that reads the text."""
    if (modules := files.find("modules.json")) is None:
        return ""
    try:
        return str(json.loads(modules.read_bytes())[0]["path"])
    except (ValueError, LookupError, TypeError) as error:
        raise FormatError(f"{modules}: not a list of modules") from error


def _shard_with_table(files: _Files, folder: str) -> Path | None:
    if (index := files.find(folder, "model.safetensors.index.json")) is None:
        return None
    try:
        shards = json.loads(index.read_bytes())["weight_map"]
        name = _native.input_table_name(list(shards))
        shard = None if name is None else Path(shards[name]).name
    except (ValueError, LookupError, TypeError) as error:
        raise FormatError(f"{index}: not an index of safetensors shards") from error
    return None if shard is None else files.find(folder, shard)
