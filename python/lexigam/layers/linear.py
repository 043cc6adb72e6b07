"""A model's linear layers on an x86 CPU, with weights that are laid out once for oneDNN.

These are the operators that torch's own compiler emits. Its default, MKL, is half as fast on AMD.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.activations import GELUActivation
from transformers.pytorch_utils import Conv1D

from lexigam import _native
from lexigam.errors import first_line

_USUAL_ROWS = 512
Product = Callable[[Any], Any]


def can_pack(device: Any, precision: str) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()):
        return False
    has_bfloat16 = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)
    return precision != "bfloat16" or bool(has_bfloat16())


def failure_to_pack(precision: str) -> str | None:
    """Try to pack one small layer, and return any error. torch's private parts may change."""
    weight = torch.ones(8, 8, dtype=torch.bfloat16 if precision == "bfloat16" else torch.float32)
    plain = SimpleNamespace(weight=weight, bias=None)
    try:
        _Linear(plain, _packer(precision)(weight, weight[0], True))(weight)
    except (AttributeError, RuntimeError, TypeError) as error:
        return first_line(error)
    return None


def _packer(precision: str) -> Callable[[Any, Any, bool], Product]:
    return _in_bytes if precision == "int8" else _packed


def pack_linear_layers(model: Any, precision: str, probe: Callable[[], Any]) -> bool:
    """Replace the model's linear layers with packed ones, and return whether that was possible.

    A model that reads those weights anywhere else is left as it was.
    """
    expected, pack = probe(), _packer(precision)
    for finds_gelus in (True, False):
        places = list(_places(model, finds_gelus))
        # A trial with the model's own arithmetic, which must give the very same result.
        for it in places:
            steps = torch.nn.Sequential(it.linear, it.gelu or torch.nn.Identity())
            it.fill(_Linear(it.linear, steps.forward))
        with suppress(AttributeError, RuntimeError):
            if places and torch.equal(probe(), expected):
                break
        for it in places:
            it.fill(None)
    else:
        return False
    # One at a time, so that memory never holds the model twice.
    while places:
        it = places.pop()
        weight = it.linear.weight.detach()
        weight = weight.T.contiguous() if isinstance(it.linear, Conv1D) else weight
        it.fill(_Linear(it.linear, pack(weight, it.linear.bias, it.gelu is not None)))
    return True


class _Place(NamedTuple):
    """A linear layer, and the GELU that seems to follow it."""

    parent: Any
    name: str
    linear: Any
    gelu_name: str | None = None
    gelu: Any = None

    def fill(self, both: Any) -> None:
        """Puts one module in place of the two; None puts them back."""
        setattr(self.parent, self.name, both or self.linear)
        if self.gelu_name:
            setattr(self.parent, self.gelu_name, torch.nn.Identity() if both else self.gelu)


def _places(model: Any, finds_gelus: bool) -> Iterator[_Place]:
    for parent in model.modules():
        children = list(parent.named_children())
        gelus = [it for it in children if finds_gelus and type(it[1]) is GELUActivation]
        for name, child in children:
            if type(child) in (torch.nn.Linear, Conv1D):
                yield _Place(parent, name, child, *(gelus[0] if gelus else ()))
                gelus = []


class _Linear(torch.nn.Module):  # type: ignore[misc]
    """A packed linear layer. Its `weight` is a stand-in, for models that ask its shape or type."""

    def __init__(self, original: Any, product: Product) -> None:
        super().__init__()
        weight = original.weight
        self.register_buffer("weight", weight.new_tensor(torch.nan).expand(weight.shape))
        self.bias, self._product = original.bias, product

    def forward(self, x: Any) -> Any:
        # Or every step would pass through `NativeAttention`, in Python.
        with torch._C.DisableTorchFunction():
            return self._product(x)


def _packed(weight: Any, bias: Any, has_gelu: bool) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    then: Any = ("gelu", [], "none") if has_gelu else ("none", [], "")
    return lambda x: multiply(x, packed, bias, *then)


def _in_bytes(weight: Any, bias: Any, has_gelu: bool) -> Product:
    """A linear layer in int8. Each output's weights have their own scale, and each token a range.

    The GELU that may follow is a polynomial, within 0.0003.
    """
    scales = weight.abs().amax(dim=1).clamp(min=1e-30) / _largest_weight()
    whole = (weight / scales[:, None]).round_()
    multiply = _product_of_bytes(whole.to(torch.int8), scales)
    totals = (whole.sum(dim=1) * scales).numpy()
    # Weights are mapped from their file, where those of RoBERTa and GPT-2 are not aligned.
    offsets = np.zeros_like(totals) if bias is None else bias.detach().numpy().copy()

    def product(x: Any) -> Any:
        values = x.contiguous().numpy()
        rounded = np.empty(values.shape, np.uint8)
        ranges = _native.to_bytes(values, rounded)
        out = multiply(torch.from_numpy(rounded))
        _native.restore_products(out.numpy(), ranges, totals, offsets, has_gelu)
        return out

    return product


def _product_of_bytes(weight: Any, scales: Any) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])
    zeros = torch.zeros(len(weight), dtype=torch.int64)
    multiply = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: multiply(
        x, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def _largest_weight() -> int:
    """The largest int8 weight that is safe. Without VNNI, products add in 16 bits and overflow."""
    multiply = _product_of_bytes(torch.full((64, 64), 127, dtype=torch.int8), torch.ones(64))
    found = multiply(torch.full((64, 64), 255, dtype=torch.uint8))
    return 127 if (found == 64 * 127 * 255).all() else 63
