"""Running a model on padded batches, no further than the last layer needed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from lexigam._arrays import Indices, Singles
from lexigam.errors import FormatError, InputError, TooLargeError
from lexigam.layers.attention import NativeAttention
from lexigam.layers.linear import can_pack, failure_to_pack, pack_linear_layers
from lexigam.layers.loading import is_out_of_memory
from lexigam.layers.threads import R, T, side_by_side


class _DeepEnough(Exception):
    """Raised by a hook to leave the model."""


class Network:
    """A loaded model. Layer 0 is its input, and layer `n_layers` its output."""

    def __init__(self, model: Any, device: Any, name: str, precision: str) -> None:
        self._model, self._device, self._name = model, device, name
        self._blocks: str | None = None
        self._is_on_cpu = device.type == "cpu"
        self._is_sparse = getattr(model, "attention_type", None) == "block_sparse"
        may_pack = can_pack(device, precision)
        if may_pack and (failure := failure_to_pack(precision)):
            if precision == "int8":
                raise InputError(
                    f"precision='int8' needs an operator that torch {torch.__version__} lacks "
                    f"({failure}); use another precision, or another release of torch"
                )
            may_pack = False
        try:
            self._probe()
            # Padding would move a text's last block, which all its tokens attend to.
            self.mixes_padding = self._is_sparse or self._probe_padding()
            is_packed = may_pack and pack_linear_layers(model, precision, self._sample)
        except (TypeError, ValueError, AttributeError, LookupError, RuntimeError) as error:
            raise FormatError(f"{name} does not give a vector for each token: {error}") from error
        if precision == "int8" and not is_packed:
            raise InputError(
                f"precision='int8' does not suit the architecture of {name}"
                if may_pack
                else "precision='int8' needs device='cpu', and an x86 processor"
            )
        # However many threads call, as those of Polars do, no more batches than this run at once.
        self._turns = threading.Semaphore(self.threads)
        self._idle: list[Any] = []

    def map(self, run: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        return side_by_side(run, batches, self.threads)

    @property
    def threads(self) -> int:
        """How many batches run at once."""
        # To report its states, transformers may change classes that all copies share.
        return torch.get_num_threads() if self._is_on_cpu and self._blocks is not None else 1

    @property
    def config(self) -> dict[str, Any]:
        """The model's configuration, less what depends on where and by which release it loaded."""
        settings = self._model.config.to_dict().items()
        return {key: it for key, it in settings if not key.startswith(("_", "transformers_"))}

    @property
    def max_positions(self) -> int | None:
        positions = getattr(self._model.config, "max_position_embeddings", None)
        table = getattr(getattr(self._model, "embeddings", None), "position_embeddings", None)
        # RoBERTa and its relatives number their positions from after the padding id.
        unused = getattr(table, "padding_idx", None)
        if not isinstance(positions, int) or positions <= 0:
            return None
        return positions if unused is None else positions - int(unused) - 1

    def run(self, ids: Indices, mask: NDArray[np.bool_], layers: Sequence[int]) -> list[Singles]:
        """A matrix for each of `layers`, with a row for each cell of `ids`."""
        if ids.max() >= self._n_pieces:
            raise FormatError(f"the tokenizer of {self._name} has tokens that its model lacks")
        try:
            attention = NativeAttention() if self._is_on_cpu else nullcontext()
            with self._own_copy() as model, torch.inference_mode(), attention:
                states = self._states(model, self._inputs(ids, mask), layers)
                # BigBird pads a text to whole blocks.
                states = [it[:, : ids.shape[1]] for it in states]
                return [
                    it.float().contiguous().cpu().numpy().reshape(-1, self.dim) for it in states
                ]
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise TooLargeError(
                f"{len(ids)} x {ids.shape[1]} tokens do not fit in the memory of {self._device}; "
                "lower batch_tokens or max_length"
            ) from error

    @contextmanager
    def _own_copy(self) -> Iterator[Any]:
        """A copy of the model for one thread. It shares the weights, but not hooks or state."""
        with self._turns:
            try:
                model = self._idle.pop()
            except IndexError:
                tensors = (*self._model.parameters(), *self._model.buffers())
                model = deepcopy(self._model, {id(it): it for it in tensors})
            try:
                yield model
            finally:
                self._idle.append(model)

    def _inputs(self, ids: Indices, mask: NDArray[np.bool_]) -> dict[str, Any]:
        arrays = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        return {name: torch.from_numpy(array).to(self._device) for name, array in arrays.items()}

    def _suit_attention(self, model: Any, inputs: dict[str, Any]) -> None:
        """BigBird turns to full attention for a short text, and would not turn back by itself."""
        if self._is_sparse:
            longest_full = (5 + 2 * model.config.num_random_blocks) * model.config.block_size
            is_long = inputs["input_ids"].shape[1] > longest_full
            model.set_attention_type("block_sparse" if is_long else "original_full")

    def _states(self, model: Any, inputs: dict[str, Any], layers: Sequence[int]) -> list[Any]:
        self._suit_attention(model, inputs)
        if self._blocks is None:
            every = model(**inputs, output_hidden_states=True).hidden_states
            return [every[layer] for layer in layers]
        # Layer k is what enters block k. The last is the model's output, which may follow a norm.
        found = {}

        def keep(layer: int, block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            found[layer] = args[0] if args else kwargs["hidden_states"]
            if layer == max(layers):
                raise _DeepEnough

        with ExitStack() as hooks, suppress(_DeepEnough):
            for layer in set(layers) - {self.n_layers}:
                block, hook = model.get_submodule(self._blocks)[layer], partial(keep, layer)
                hooks.enter_context(block.register_forward_pre_hook(hook, with_kwargs=True))
            found[self.n_layers] = model(**inputs).last_hidden_state
        return [found[layer] for layer in layers]

    def _probe_padding(self) -> bool:
        """Whether padding changes the tokens beside it, as in FNet and ConvBERT."""
        ids = np.arange(self._n_pieces - 6, self._n_pieces)[np.newaxis]
        mask = np.arange(6)[np.newaxis] < 3
        inputs = [(ids[:, :3], mask[:, :3]), (ids, mask), (np.where(mask, ids, 0), mask)]
        with torch.inference_mode():
            alone, padded, repadded = (
                self._states(self._model, self._inputs(*it), [self.n_layers])[0][:, :3]
                for it in inputs
            )
        # Only a batch of another shape is rounded differently.
        rounding = torch.finfo(alone.dtype).eps ** 0.5 * alone.abs().max()
        return not torch.equal(padded, repadded) or bool((padded - alone).abs().max() > rounding)

    def _sample_inputs(self) -> dict[str, Any]:
        ids = np.arange(self._n_pieces - 6, self._n_pieces).reshape(2, 3)
        return self._inputs(ids, np.ones(ids.shape, dtype=bool))

    def _sample(self) -> Any:
        with torch.inference_mode():
            return self._states(self._model, self._sample_inputs(), [self.n_layers])[0]

    def _probe(self) -> None:
        """Measure the model, and use hooks only if they see what transformers itself reports."""
        self._n_pieces: int = self._model.get_input_embeddings().weight.shape[0]
        inputs = self._sample_inputs()
        shape = tuple(inputs["input_ids"].shape)
        self._suit_attention(self._model, inputs)
        with torch.inference_mode():
            reported = self._model(**inputs, output_hidden_states=True).hidden_states
            self.n_layers, self.dim = len(reported) - 1, int(reported[0].shape[-1])
            if (shapes := {tuple(it.shape) for it in reported}) != {(*shape, self.dim)}:
                raise ValueError(f"for {shape} tokens its layers have shapes {sorted(shapes)}")
            for name, blocks in self._model.named_modules():
                if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == self.n_layers:
                    self._blocks = name
                    with suppress(KeyError, AttributeError, TypeError):
                        hooked = self._states(self._model, inputs, range(len(reported)))
                        if all(map(torch.equal, hooked, reported)):
                            return
            self._blocks = None
