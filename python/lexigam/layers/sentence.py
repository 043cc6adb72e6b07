"""What a sentence-transformers model does around its transformer, read from its files."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import safetensors.torch
import torch

from lexigam._arrays import Singles
from lexigam.errors import FormatError, first_line
from lexigam.layers.files import ModelFiles
from lexigam.layers.pooling import MODES, Pooling

_PACKAGE = "sentence_transformers."
# With any of these, that library would load or call the transformer in another way than we do.
_UNFOLLOWED = (
    *("model_args", "tokenizer_args", "config_args", "tokenizer_name_or_path"),
    *("model_kwargs", "processor_kwargs", "config_kwargs", "processing_kwargs"),
)
# That library reads the first of these that has any setting.
_READING_FILES = [
    f"sentence_{it}_config.json"
    for it in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]


@dataclass(frozen=True)
class SentenceModel:
    """The steps of a model's own embedding.

    Attributes:
        pools_prompt: Whether the prompt's tokens count in the pooling.
        modules: Those that follow the pooling.
    """

    pooling: Pooling
    pools_prompt: bool
    modules: Any
    prompts: dict[str, str]
    default_prompt: str
    max_length: int | None
    lowercase: bool


def read_sentence_model(files: ModelFiles, last_layer: int, dim: int) -> SentenceModel | None:
    """The steps of a sentence-transformers model, or None if the model is of another kind."""
    try:
        listed = files.read_json("modules.json")
        return None if listed is None else _read(files, listed, last_layer, dim)
    # The files are anyone's, and torch and safetensors have errors of their own.
    except Exception as error:
        cause = error if isinstance(error, FormatError) else repr(first_line(error))
        raise FormatError(
            f"the sentence-transformers embedding of {files.name} cannot be computed: {cause}. "
            "To pool a layer instead, pass `layers=-1`"
        ) from error


def _read(files: ModelFiles, listed: Any, last_layer: int, dim: int) -> SentenceModel:
    kinds = [
        it["type"].rpartition(".")[2] if it["type"].startswith(_PACKAGE) else it["type"]
        for it in listed
    ]
    folders = [it["path"] for it in listed]
    if kinds[:2] != ["Transformer", "Pooling"] or folders[0]:
        raise FormatError(f"its modules are {kinds}, not a transformer and then its pooling")
    reading: dict[str, Any] = next(filter(None, map(files.read_json, _READING_FILES)), {})
    _check_reading(reading)
    settings = files.read_json("config_sentence_transformers.json") or {}
    prompts = {name: text for name, text in (settings.get("prompts") or {}).items() if text}
    pooling = _config(files, folders[1])
    modes = _modes(pooling)
    for it, kind in zip(listed, kinds, strict=True):
        # Under its older name it was saved without settings, so the hub need not be asked.
        if kind == "Normalize" and (files.is_local or it["type"] != f"{_PACKAGE}models.{kind}"):
            _check_pooled(files.read_json(it["path"], "config.json") or {}, kind)
    modules = torch.nn.Sequential(*map(partial(_module, files), kinds[2:], folders[2:])).eval()
    finish = partial(_run, modules, settings.get("truncate_dim"))
    width = finish(np.ones((1, dim * len(modes)), np.float32)).shape[1]
    return SentenceModel(
        Pooling((last_layer,), dim, modes, finish, width),
        pooling.get("include_prompt", True),
        modules,
        prompts,
        prompts.get(settings.get("default_prompt_name"), ""),
        int(reading.get("max_seq_length") or 0) or None,
        reading.get("do_lower_case", False),
    )


def _check_reading(reading: dict[str, Any]) -> None:
    if found := [key for key in _UNFOLLOWED if reading.get(key)]:
        raise FormatError(f"it sets {found[0]}")
    if "message" in reading.get("modality_config", ()):
        raise FormatError("it reads a text through a chat template")
    of_text = reading.get("modality_config", {}).get("text", {})
    _check_usual(of_text, "it", method="forward", method_output_name="last_hidden_state")
    usual = {"transformer_task": "feature-extraction", "module_output_name": "token_embeddings"}
    _check_usual(reading, "it", **usual)


def _check_usual(config: dict[str, Any], owner: str, **usual: str) -> None:
    for key, value in usual.items():
        if config.get(key) not in (None, value):
            raise FormatError(f"{owner} has {key} {config[key]!r}")


def _check_pooled(config: dict[str, Any], kind: str) -> None:
    """Refuse a module that is set to work on the tokens' vectors, and not on the pooled one."""
    keys = dict.fromkeys(("module_input_name", "module_output_name"), "sentence_embedding")
    _check_usual(config, f"a {kind} module", **keys)


def _config(files: ModelFiles, folder: str) -> dict[str, Any]:
    if (config := files.read_json(folder, "config.json")) is None:
        raise FormatError(f"{folder}/config.json could not be found")
    return dict(config)


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    named = config.get("pooling_mode") or [mode for mode, key in MODES.items() if config.get(key)]
    modes = (named,) if isinstance(named, str) else tuple(named) or ("mean",)
    if unknown := [mode for mode in modes if mode not in MODES]:
        raise FormatError(f"it pools by {unknown[0]!r}")
    return modes


def _module(files: ModelFiles, kind: str, folder: str) -> Any:
    if kind == "Normalize":
        return _Normalize()
    if kind == "Dropout":
        return torch.nn.Identity()
    if kind not in ("Dense", "LayerNorm"):
        raise FormatError(f"it has a module {kind}")
    config = _config(files, folder)
    module = _Dense(config) if kind == "Dense" else _LayerNorm(config["dimension"])
    if path := files.find(folder, "model.safetensors"):
        module.load_state_dict(safetensors.torch.load_file(path))
    elif path := files.find(folder, "pytorch_model.bin"):
        module.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    else:
        raise FormatError(f"the weights of {folder} could not be found")
    return module


def _run(modules: Any, width: int | None, pooled: Singles) -> Singles:
    with torch.inference_mode():
        return np.ascontiguousarray(modules(torch.tensor(pooled))[:, :width].numpy())


class _Normalize(torch.nn.Module):  # type: ignore[misc]
    def forward(self, vectors: Any) -> Any:
        return torch.nn.functional.normalize(vectors)


class _LayerNorm(torch.nn.Sequential):  # type: ignore[misc]
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(dim)


class _Dense(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        _check_pooled(config, "dense")
        activation = config.get("activation_function", "torch.nn.Tanh")
        if not activation.startswith("torch.nn."):
            raise FormatError(f"its activation {activation} is not one of torch")
        inputs, outputs = config["in_features"], config["out_features"]
        self.linear = torch.nn.Linear(inputs, outputs, bias=config.get("bias", True))
        self.activation_function = getattr(torch.nn, activation.rpartition(".")[2])()
        self.residual = None
        if config.get("use_residual"):
            projection = torch.nn.Linear(inputs, outputs, bias=False)
            self.residual = torch.nn.Identity() if inputs == outputs else projection

    def forward(self, vectors: Any) -> Any:
        result = self.activation_function(self.linear(vectors))
        return result if self.residual is None else result + self.residual(vectors)
