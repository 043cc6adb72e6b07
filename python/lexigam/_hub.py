"""Errors from the Hugging Face Hub, put in words that tell the user what to do."""

from collections.abc import Iterator

from huggingface_hub import errors

from lexigam.errors import FileError, MissingFileError, first_line


def hub_failure(name: str, revision: str | None, error: Exception) -> FileError:
    """Our error for a failed download. The hub's 401 may mean a mistyped name or a private one."""
    kinds = [type(it) for it in _chain(error)]
    log_in = "run `hf auth login` or set HF_TOKEN"
    if errors.GatedRepoError in kinds:
        return FileError(f"{name} is gated: accept its terms on its page of the hub, then {log_in}")
    if errors.RevisionNotFoundError in kinds:
        return MissingFileError(f"{name} has no revision {revision!r} on the Hugging Face Hub")
    if errors.HFValidationError in kinds or http_status(error) in (401, 404):
        return MissingFileError(
            f"{name} is neither a local folder nor a model on the Hugging Face Hub. "
            f"Check the spelling; if the model is private, {log_in}"
        )
    if status := http_status(error):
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


def http_status(error: Exception) -> int | None:
    answers = (it.response for it in _chain(error) if isinstance(it, errors.HfHubHTTPError))
    return next((int(it.status_code) for it in answers), None)
