"""The files beside a model's weights, in a folder or on the hub."""

import hashlib
import json
from pathlib import Path, PurePath
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from lexigam._hub import http_status
from lexigam.errors import FormatError


class ModelFiles:
    """The files of one model.

    Attributes:
        digests: A hash of each file that was found, for a job to know the model by.
        unanswered: The files that were taken as absent because the hub could not be asked.
    """

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision
        self.digests: list[str] = []
        self.unanswered: list[str] = []
        self.is_local = Path(name).is_dir()
        if not self.is_local and isinstance(config := self._cached("config.json"), str):
            # The commit that the weights came from, as a branch can move.
            self.revision = Path(config).parent.name

    def find(self, *parts: str) -> Path | None:
        file = "/".join(filter(None, parts))
        if PurePath(file).anchor or ".." in PurePath(file).parts:
            raise FormatError(f"{file} lies outside the model")
        path = Path(self.name, file) if self.is_local else self._download(file)
        if path is None or not path.is_file():
            return None
        self.digests.append(hashlib.sha256(path.read_bytes()).hexdigest())
        return path

    def read_json(self, *parts: str) -> Any:
        """The content of a JSON file, or None if there is no such file."""
        if (path := self.find(*parts)) is None:
            return None
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise FormatError(f"{path} is not JSON: {error}") from error

    def _download(self, file: str) -> Path | None:
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:
            if http_status(error) != 404 and self._cached(file) is None:
                self.unanswered.append(file)
            return None

    def _cached(self, file: str) -> object:
        """A path, a mark that the hub has no such file, or None if the cache does not know."""
        return try_to_load_from_cache(self.name, file, revision=self.revision)
