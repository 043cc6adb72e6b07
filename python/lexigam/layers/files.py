"""The files beside a model's weights, in a folder or on the hub, and why the hub refused."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

from lexigam.errors import FileError, FormatError, MissingFileError, first_line


class ModelFiles:
    """The files of one model.

    Attributes:
        digests: Of each file that was found, for a job to know the model by.
        unanswered: The files that were taken as absent because the hub could not be asked.
    """

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision
        self.digests: list[str] = []
        self.unanswered: list[str] = []
        self._is_local = Path(name).is_dir()
        if not self._is_local and isinstance(config := self._cached("config.json"), str):
            # The commit that the weights came from, as a branch can move.
            self.revision = Path(config).parent.name

    def find(self, *parts: str) -> Path | None:
        file = "/".join(filter(None, parts))
        if PurePath(file).anchor or ".." in PurePath(file).parts:
            raise FormatError(f"{file} lies outside the model")
        path = Path(self.name, file) if self._is_local else self._download(file)
        if path is None or not path.is_file():
            return None
        self.digests.append(hashlib.sha256(path.read_bytes()).hexdigest())
        return path

    def read_json(self, *parts: str) -> Any:
        """None if there is no such file."""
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
            if _status(error) != 404 and self._cached(file) is None:
                self.unanswered.append(file)
            return None

    def _cached(self, file: str) -> object:
        """A path, a mark that the hub has no such file, or None if the cache does not know."""
        return try_to_load_from_cache(self.name, file, revision=self.revision)


def hub_failure(name: str, revision: str | None, error: Exception) -> FileError:
    """The cause in plain words. The hub answers 401 to a mistyped name, as to a private one."""
    kinds = [type(it) for it in _chain(error)]
    log_in = "run `hf auth login` or set HF_TOKEN"
    if errors.GatedRepoError in kinds:
        return FileError(f"{name} is gated: accept its terms on its page of the hub, then {log_in}")
    if errors.RevisionNotFoundError in kinds:
        return MissingFileError(f"{name} has no revision {revision!r} on the Hugging Face Hub")
    if errors.HFValidationError in kinds or _status(error) in (401, 404):
        return MissingFileError(
            f"{name} is neither a local folder nor a model on the Hugging Face Hub. "
            f"Check the spelling; if the model is private, {log_in}"
        )
    if status := _status(error):
        cause = f"the Hugging Face Hub answered with HTTP status {status}"
    elif errors.LocalEntryNotFoundError in kinds:
        cause = "the Hugging Face Hub cannot be reached; check the connection and HF_HUB_OFFLINE"
    else:
        cause = f"could not be loaded from the Hugging Face Hub: {first_line(error)}"
    return FileError(f"{name} is not a local folder or in the cache, and {cause}")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: Exception) -> int | None:
    answers = (it.response for it in _chain(error) if isinstance(it, errors.HfHubHTTPError))
    return next((int(it.status_code) for it in answers), None)
