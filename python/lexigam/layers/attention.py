"""Sends torch's attention to our own kernel, for the calling thread alone."""

from typing import Any

import torch

from lexigam import _native

# On a longer text, torch's several threads beat our one.
_LONGEST_ON_ONE_THREAD = 512
_ATTENTION = torch.nn.functional.scaled_dot_product_attention


class NativeAttention(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is _ATTENTION and (found := _attend(*args, **kwargs or {})) is not None:
            return found
        return function(*args, **kwargs or {})


def _attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Attention by our kernel, or None for a call that it does not cover.

    It covers neither causal attention nor a bias for each head.
    """
    if is_causal or query.ndim != 4 or not query.shape == key.shape == value.shape:
        return None
    texts, _, tokens, dim = query.shape
    if tokens > _LONGEST_ON_ONE_THREAD and torch.get_num_threads() > 1:
        return None
    bias = attn_mask
    if bias is not None:
        if bias.ndim != 4 or bias.shape[1] > 1:
            return None
        bias = torch.where(bias, 0.0, -torch.inf) if bias.dtype == torch.bool else bias
        bias = _array(bias[:, 0].expand(texts, tokens, tokens))
    arrays = [_array(it.transpose(1, 2)) for it in (query, key, value)]
    out = torch.empty(arrays[0].shape, dtype=torch.float32)
    _native.attend(arrays, bias, dim**-0.5 if scale is None else scale, out.numpy())
    return out.to(query.dtype).transpose(1, 2)


def _array(tensor: Any) -> Any:
    return tensor.float().contiguous().numpy()
