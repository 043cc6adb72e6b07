"""An encoder's embeddings as features for scikit-learn: a full row for every text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import polars as pl

from lexigam._columns import as_strings
from lexigam.errors import InputError
from lexigam.layers.encoder import Encoder

_DEFAULTS = {
    "layers": "auto",
    "across_layers": "concatenate",
    "across_tokens": "auto",
    "tokens_select": None,
    "tokens_deselect": None,
    "prompt": None,
}


def with_layer_rules(model: Any, parameters: Mapping[str, Any]) -> Any:
    """Bind an `Encoder` to its layer arguments. Any other model must be given none."""
    rules = {name: parameters[name] for name in _DEFAULTS}
    if isinstance(model, Encoder):
        return EncoderFeatures(model, **rules)
    for name, value in rules.items():
        if not isinstance(value, str | None) or value != _DEFAULTS[name]:
            raise InputError(f"{name} is for a transformer; pass model=lx.Encoder(name)")
    return model


class EncoderFeatures:
    """An encoder with fixed arguments. A blank text, or one left with no token, gets zeros."""

    def __init__(self, encoder: Encoder, **rules: Any) -> None:
        recipe = encoder._recipe(**rules)
        if not isinstance(recipe.pooling.dtype, pl.Array):
            raise InputError(
                f"across_tokens={rules['across_tokens']!r} gives texts results of different "
                "lengths; use 'mean', 'min', 'max' or 'normalize'"
            )
        self.encoder, self._recipe = encoder, recipe

    def embed(self, texts: Any) -> pl.Series:
        strings = cast(pl.Series, as_strings(texts)).fill_null("")
        found = self.encoder._embed(self._recipe, strings)
        has_row = found.is_not_null() & (strings.str.strip_chars() != "")
        matrix = np.zeros((len(found), self._recipe.pooling.width), np.float32)
        matrix[has_row.to_numpy()] = found.filter(has_row).to_numpy()
        return pl.Series(found.name, matrix, found.dtype)
