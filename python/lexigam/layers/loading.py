"""Opening a model with transformers. Importing this is what first needs torch."""

import hashlib
import json
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lexigam._files import as_path
from lexigam._hub import hub_failure
from lexigam.errors import (
    FormatError,
    InputError,
    LexigamWarning,
    MissingExtraError,
    MissingFileError,
    TooLargeError,
    first_line,
)

try:
    import torch
    import transformers
except ImportError as error:
    raise MissingExtraError(
        f"Encoder needs torch and transformers ({error}). "
        'In lexigam\'s folder, run: pip install ".[transformers]"'
    ) from error


def choose_device(device: str | None, precision: str) -> Any:
    if device is None:
        has_one = precision != "int8" and torch.accelerator.is_available()
        return torch.accelerator.current_accelerator() if has_one else torch.device("cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"device {device!r} cannot be used: {first_line(error)}") from error
    return chosen


def has_native_bfloat16(device: Any) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type != "cpu":
        return True
    try:
        if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
            # oneDNN also counts the slow emulation that plain AVX-512 allows.
            return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
        return bool(
            torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    except AttributeError:
        # These are private to torch. Without them there is no ground for a warning.
        return True


def is_out_of_memory(error: Exception) -> bool:
    # On a CPU, torch raises a plain RuntimeError.
    signs = ("DefaultCPUAllocator", "bad_alloc", "Cannot allocate memory", "out of memory")
    is_named = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_named or any(sign in str(error) for sign in signs)


def load_pretrained(
    name: str, revision: str | None, trust_remote_code: bool, precision: str, device: Any
) -> tuple[Any, Any, str]:
    """The tokenizer; the part of the model that reads a text, ready on `device`; their digest."""
    folder = as_path(name)
    if not folder.is_dir() and (folder.is_absolute() or name.startswith(".") or folder.exists()):
        raise MissingFileError(f"{name} is not a folder; a model is a folder or a name on the hub")
    if precision == "bfloat16" and not has_native_bfloat16(device):
        warnings.warn(
            f"this {device.type.upper()} has no bfloat16 instructions, so precision='bfloat16' "
            "halves the model's memory but is several times slower than 'float32'",
            LexigamWarning,
            stacklevel=3,
        )
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    options = {"revision": revision, "trust_remote_code": trust_remote_code}
    with _quietly(), _explaining_failure(name, revision):
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=dtype, output_loading_info=True, **options
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    unused = ("pooler.", "decoder.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise FormatError(
            f"{name} lacks {len(missing)} of its model's weights, such as {missing[0]}, "
            "which would be left random"
        )
    if hasattr(model, "decoder") and hasattr(model, "encoder"):
        model = model.get_encoder()
    # A causal model would keep every layer's keys and values for a next token that never comes.
    model.config.use_cache = False
    with _explaining_failure(name, revision):
        weights = [it for key, it in model.named_parameters() if not key.startswith(unused)]
        digest = _digest(weights, tokenizer.get_vocab())
        return tokenizer, model.to(device).eval(), digest


def _digest(weights: list[Any], vocabulary: dict[str, int]) -> str:
    """A hash of the weights and vocabulary that ignores the weights' precision, names and order."""
    parts = (it.detach().bfloat16().reshape(-1).view(torch.uint8).numpy() for it in weights)
    digests = sorted(hashlib.sha256(it).hexdigest() for it in parts)
    return hashlib.sha256(json.dumps([digests, vocabulary], sort_keys=True).encode()).hexdigest()


@contextmanager
def _explaining_failure(name: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise TooLargeError(f"{name} does not fit in memory: {first_line(error)}") from error
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{name} comes with code of its own. If you have read it and want it run, pass "
                "`trust_remote_code=True`"
            ) from error
        if isinstance(error, OSError) and not as_path(name).is_dir():
            raise hub_failure(name, revision, error) from error
        raise FormatError(f"transformers cannot load {name}: {first_line(error)}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence transformers' report on unused heads, which looks like a fault, and bars in a log."""
    settings = transformers.utils.logging
    verbosity = settings.get_verbosity()
    hide_bars = settings.is_progress_bar_enabled() and not (sys.stderr and sys.stderr.isatty())
    settings.set_verbosity(max(verbosity, logging.ERROR))
    if hide_bars:
        settings.disable_progress_bar()
    try:
        yield
    finally:
        settings.set_verbosity(verbosity)
        if hide_bars:
            settings.enable_progress_bar()
