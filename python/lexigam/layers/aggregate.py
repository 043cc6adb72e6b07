"""Embeddings from stored hidden states. No torch is needed."""

import warnings
from collections.abc import Iterable
from typing import Any

import polars as pl

from lexigam.errors import InputError, LexigamWarning
from lexigam.layers.rules import (
    AcrossLayers,
    AcrossTokens,
    Aggregation,
    Layers,
    TokenNames,
    token_rows,
)
from lexigam.layers.stored import ArrayStates, FrameStates


def aggregate_layers(
    states: pl.DataFrame | pl.LazyFrame | Any,
    layers: Layers = "all",
    across_layers: AcrossLayers = "concatenate",
    across_tokens: AcrossTokens = "mean",
    tokens_select: TokenNames = None,
    tokens_deselect: TokenNames = None,
    *,
    mask: Any = None,
    tokens: Iterable[Iterable[str]] | None = None,
) -> pl.DataFrame:
    """Combine each token's layers, and then each text's tokens: `text_id`, `embedding`.

    >>> states = np.arange(8.0).reshape(2, 1, 2, 2)  # layers, texts, tokens, dimensions
    >>> lx.aggregate_layers(states, layers=[0, 1], across_tokens="mean").to_dicts()
    [{'text_id': 0, 'embedding': [1.0, 2.0, 5.0, 6.0]}]

    Texts come in the order of their first rows. One that is left with no token is null. A NaN in a
    state reaches the result. No torch is needed.

    Args:
        states: A frame like that of `Encoder.hidden_states`, in any order. Its text ids may have
            any type, its vectors may be Lists, and it needs `token` only to select by. Or an array
            of shape (layers, texts, tokens, dimensions), or a sequence of its layers, where the
            first is layer 0.
        layers: "all" (which leaves out layer 0, the input), a number or a list. Negative numbers
            count back from the model's last layer: the column `last_layer`, or else the highest
            layer that `states` holds.
        across_layers: "concatenate", in the order of `layers`; "mean", "min" or "max".
        across_tokens: "mean", "min", "max"; "normalize" for the sum at unit length; "concatenate",
            which gives a List; or None for a row per token, with `token_id` and `token`.
        tokens_select: Use only these tokens, as the model spells them: "[CLS]", "##ing". If none of
            them occurs, there is a warning.
        tokens_deselect: Leave these tokens out.
        mask: For an array: (texts, tokens), 1 for a token and 0 for padding.
        tokens: For an array: each text's tokens, with or without the padding.
    """
    source: FrameStates | ArrayStates
    if isinstance(states, pl.DataFrame | pl.LazyFrame):
        if mask is not None or tokens is not None:
            raise InputError("mask and tokens go with an array, but states is a frame")
        source = FrameStates(states.collect() if isinstance(states, pl.LazyFrame) else states)
    else:
        source = ArrayStates(states, mask, tokens)
    if not source.layers:
        raise InputError("states holds no token")
    aggregation = Aggregation.check(
        source.layers,
        source.dim,
        layers,
        across_layers,
        across_tokens,
        tokens_select,
        tokens_deselect,
        last_layer=source.last_layer,
    )
    table, batch = source.read(aggregation.layers)
    _check_named_tokens(aggregation, table["token"])
    result = aggregation.apply(table, len(source.text_ids), [batch])
    if across_tokens is None:
        return token_rows(source.text_ids, result)
    return pl.DataFrame({"text_id": source.text_ids, "embedding": result})


def _check_named_tokens(aggregation: Aggregation, tokens: pl.Series) -> None:
    for argument, named in aggregation.named_tokens.items():
        if len(tokens) and tokens.null_count() == len(tokens):
            raise InputError(
                f"{argument} needs the tokens: a column 'token', or tokens= with an array"
            )
        # Not an error: without the tokenizer, a misspelt token looks like a rare one.
        if not tokens.is_in(named).any():
            commonest = tokens.value_counts(sort=True)["token"].head(5).to_list()
            warnings.warn(
                f"no token of {argument}={named} is in the states; the commonest are {commonest}",
                LexigamWarning,
                stacklevel=3,
            )
