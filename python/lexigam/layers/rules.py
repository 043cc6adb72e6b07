"""The rules of aggregation, shared by stored states and by an encoder's batches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from lexigam import _checks, _native
from lexigam._arrays import Indices, Singles
from lexigam.errors import InputError

Layers: TypeAlias = Literal["all"] | int | Iterable[int]
AcrossLayers: TypeAlias = Literal["concatenate", "mean", "min", "max"]
AcrossTokens: TypeAlias = Literal["mean", "min", "max", "concatenate", "normalize"] | None
TokenNames: TypeAlias = str | Iterable[str] | None

_COMBINATIONS = ("concatenate", "mean", "min", "max")


class TokenStates(NamedTuple):
    """The hidden states of some tokens."""

    parts: list[Singles]
    """Matrices whose rows are numbered straight through."""
    rows: Indices
    """For each token, its row in each chosen layer."""
    tokens: Indices
    """For each token, its position among all the tokens at hand."""


@dataclass(frozen=True)
class Aggregation:
    """Which layers and tokens count, and how they are combined."""

    layers: tuple[int, ...]
    dim: int
    across_layers: str
    across_tokens: str | None = "mean"
    select: list[str] | None = None
    deselect: list[str] | None = None

    @classmethod
    def check(
        cls,
        existing_layers: Sequence[int],
        dim: int,
        layers: Layers,
        across_layers: AcrossLayers = "concatenate",
        across_tokens: AcrossTokens = "mean",
        tokens_select: TokenNames = None,
        tokens_deselect: TokenNames = None,
        *,
        last_layer: int,
    ) -> Aggregation:
        """Build one from a user's arguments, refusing bad ones. Layer -1 is `last_layer`."""
        _checks.one_of("across_layers", across_layers, _COMBINATIONS)
        if across_tokens is not None:
            _checks.one_of("across_tokens", across_tokens, (*_COMBINATIONS, "normalize"))
        select = _token_names("tokens_select", tokens_select)
        deselect = _token_names("tokens_deselect", tokens_deselect)
        if select is not None and not set(select).difference(deselect or ()):
            raise InputError("tokens_select leaves no token; pass None to keep them all")
        chosen = choose_layers(layers, existing_layers, last_layer)
        return cls(chosen, dim, across_layers, across_tokens, select, deselect)

    @property
    def named_tokens(self) -> dict[str, list[str]]:
        """The tokens that each argument names, if it names any."""
        named = {"tokens_select": self.select, "tokens_deselect": self.deselect}
        return {argument: tokens for argument, tokens in named.items() if tokens}

    @property
    def width(self) -> int:
        """The length of one token's vector, after its layers are combined."""
        return self.dim * (len(self.layers) if self.across_layers == "concatenate" else 1)

    @property
    def dtype(self) -> pl.DataType:
        """The Polars type of one text's result."""
        vector = pl.Array(pl.Float32, self.width)
        if self.across_tokens is None:
            return pl.List(
                pl.Struct({"token_id": pl.Int64, "token": pl.String, "embedding": vector})
            )
        return pl.List(pl.Float32) if self.across_tokens == "concatenate" else vector

    def apply(
        self, tokens: pl.DataFrame, n_texts: int, batches: Iterable[TokenStates]
    ) -> pl.Series:
        """A result for each text; null for one that is left with no token.

        Args:
            tokens: `text` (a position), `token_id` and `token`, in the order of the first two.
            n_texts: The number of texts, with or without tokens.
            batches: The states of each token, once, in any order.
        """
        kept = self._kept(tokens["token"])
        texts = tokens["text"].to_numpy()[kept]
        if self.across_tokens not in (None, "concatenate"):
            return self.pool(kept, texts, n_texts, batches)
        vectors = self.pool(kept, np.arange(len(kept)), len(kept), batches)
        lengths = np.bincount(texts, minlength=n_texts).astype(np.uintp)
        if self.across_tokens is None:
            rows = tokens.select("token_id", "token")[kept].with_columns(embedding=vectors)
            return _native.split_into_lists(rows.to_struct(), lengths)
        values = pl.Series(vectors.to_numpy().ravel())
        return _native.split_into_lists(values, lengths * np.uintp(self.width))

    def pool(
        self, tokens: Indices, groups: Indices, n_groups: int, batches: Iterable[TokenStates]
    ) -> pl.Series:
        """A vector for each group, to which `tokens[i]` belongs if it is `groups[i]`."""
        pool = self.start_pool(n_groups)
        for batch in batches:
            add_to_pool(pool, batch, tokens, groups)
        return pool.finish()

    def start_pool(self, n_groups: int) -> _native.Pool:
        # A token that is kept apart is the mean of a group of one.
        how = "mean" if self.across_tokens in (None, "concatenate") else str(self.across_tokens)
        return _native.Pool(n_groups, len(self.layers), self.dim, self.across_layers, how)

    def _kept(self, tokens: pl.Series) -> Indices:
        is_kept = np.ones(len(tokens), dtype=bool)
        if self.select is not None:
            is_kept &= tokens.is_in(self.select).fill_null(False).to_numpy()
        if self.deselect:
            is_kept &= ~tokens.is_in(self.deselect).fill_null(False).to_numpy()
        return np.flatnonzero(is_kept)


def add_to_pool(pool: _native.Pool, batch: TokenStates, tokens: Indices, groups: Indices) -> None:
    """Add each of `tokens` that the batch has to its group. A token may be in several groups."""
    place = np.full(max(tokens.max(initial=0), batch.tokens.max(initial=0)) + 1, -1)
    place[batch.tokens] = np.arange(len(batch.tokens))
    places = place[tokens]
    if not (is_present := places >= 0).all():
        places, groups = places[is_present], groups[is_present]
    if (groups[1:] < groups[:-1]).any():
        order = np.argsort(groups, kind="stable")
        places, groups = places[order], groups[order]
    pool.add(batch.parts, batch.rows.take(places, axis=0).view(np.uintp), groups.view(np.uintp))


def rows_in_layers(rows: Indices, layer_size: int, n_layers: int) -> Indices:
    """`TokenStates.rows` for parts that are one layer each."""
    return rows[:, np.newaxis] + layer_size * np.arange(n_layers)


def distinct_values(values: pl.Series) -> tuple[pl.Series, Indices]:
    """The distinct values in the order of their first rows, and each row's position among them."""
    distinct = values.unique(maintain_order=True)
    if len(distinct) == len(values):
        return distinct, np.arange(len(values))
    first_row = pl.col("row").min().over("value").rank("dense").cast(pl.Int64) - 1
    positions = values.to_frame("value").with_row_index("row").select(first_row)
    return distinct, positions.to_series().to_numpy()


def token_rows(text_ids: pl.Series, lists: pl.Series) -> pl.DataFrame:
    """A row for each item of the texts' lists of structs, and one of nulls for a null list."""
    frame = pl.DataFrame({"text_id": text_ids, "items": lists})
    return frame.explode("items", empty_as_null=True).unnest("items")


def choose_layers(layers: Layers, existing: Sequence[int], last: int) -> tuple[int, ...]:
    """The numbers of the layers asked for, in the order asked. `existing` is in rising order."""
    backwards = _listing([layer - last - 1 for layer in existing])
    what_exists = f"the layers are {_listing(existing)}, or {backwards} counting from the last"
    if isinstance(layers, str) and layers == "all":
        chosen = [layer for layer in existing if layer != 0]
    else:
        is_several = isinstance(layers, Iterable) and not isinstance(layers, str)
        asked: list[object] = list(layers) if is_several else [layers]  # type: ignore[arg-type]
        chosen = [_layer_number(layer, existing, last, what_exists) for layer in asked]
    if not chosen:
        raise InputError(f"layers={layers!r} chooses no layer; {what_exists}")
    for layer in chosen:
        if chosen.count(layer) > 1:
            raise InputError(f"layers names layer {layer} twice")
    return tuple(chosen)


def _listing(layers: Sequence[int]) -> str:
    is_run = len(layers) > 2 and layers[-1] - layers[0] == len(layers) - 1
    return f"{layers[0]} to {layers[-1]}" if is_run else ", ".join(map(str, layers))


def _layer_number(layer: object, existing: Sequence[int], last: int, what_exists: str) -> int:
    if not isinstance(layer, Integral) or isinstance(layer, bool):
        raise InputError(f"layers must be 'all', a whole number or a list of them, not {layer!r}")
    number = int(layer) + (last + 1 if int(layer) < 0 else 0)
    if number not in existing:
        raise InputError(f"there is no layer {layer}; {what_exists}")
    return number


def _token_names(argument: str, tokens: TokenNames) -> list[str] | None:
    if tokens is None:
        return None
    return [tokens] if isinstance(tokens, str) else _checks.word_list(argument, tokens)
