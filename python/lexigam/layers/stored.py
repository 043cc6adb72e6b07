"""Hidden states that were computed earlier: a tidy frame, or an array with a mask."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lexigam import _checks
from lexigam._arrays import Indices, Singles
from lexigam._columns import text_series
from lexigam.errors import InputError
from lexigam.layers.rules import TokenStates, distinct_values, rows_in_layers

_KEYS = ("text_id", "token_id", "layer")
_TOKEN_BITS = 31
_SHAPE = "(layers, texts, tokens, dimensions)"


class FrameStates:
    """Hidden states in a frame, with a row for each token in each layer, in any order."""

    def __init__(self, frame: pl.DataFrame) -> None:
        _check_columns(frame)
        self._frame = frame
        self.text_ids, self._texts = _number_texts(frame["text_id"])
        self._embeddings = _as_arrays(frame["embedding"])
        self.dim: int = self._embeddings.dtype.size  # type: ignore[attr-defined]
        self.layers: list[int] = frame["layer"].unique().drop_nulls().sort().to_list()

    @property
    def last_layer(self) -> int:
        """The number of the model's last layer, which need not be among those kept."""
        stated = self._frame.get_column("last_layer", default=pl.Series()).drop_nulls().unique()
        if len(stated) > 1:
            raise InputError(f"states mixes models whose last_layer is {stated.sort().to_list()}")
        last = stated[0] if len(stated) else self.layers[-1]
        return _checks.whole_number("last_layer", last, self.layers[-1], 2**_TOKEN_BITS - 1)

    def read(self, layers: Sequence[int]) -> tuple[pl.DataFrame, TokenStates]:
        """The tokens, as `Aggregation.apply` takes them, and their states."""
        frame = self._frame
        # One number that sorts by text, and then by token.
        keys = self._texts << _TOKEN_BITS
        keys |= _whole_numbers(frame["token_id"], 0)
        layer_numbers = _whole_numbers(frame["layer"], -1)
        first, first_keys = self._in_order(np.flatnonzero(layer_numbers == layers[0]), keys)
        rows = [first]
        for layer in layers[1:]:
            own, own_keys = self._in_order(np.flatnonzero(layer_numbers == layer), keys)
            if not np.array_equal(own_keys, first_keys):
                pair = frame.select(_KEYS)[np.concatenate([first, own])]
                lone = pair.filter(pl.struct("text_id", "token_id").is_unique())
                raise InputError(
                    f"layers {layers[0]} and {layer} of states hold different tokens; "
                    f"only one has {lone.row(0, named=True)}"
                )
            rows.append(own)
        names = frame["token"].gather(first).cast(pl.String) if "token" in frame else None
        table = _token_table(first_keys >> _TOKEN_BITS, first_keys & (2**_TOKEN_BITS - 1), names)
        parts = [_as_singles(chunk.to_numpy()) for chunk in self._embeddings.get_chunks()]
        return table, TokenStates(parts, np.column_stack(rows), np.arange(len(first)))

    def _in_order(self, rows: Indices, keys: Indices) -> tuple[Indices, Indices]:
        """The rows of one layer and their keys, sorted by key."""
        own = keys[rows]
        if (own[1:] > own[:-1]).all():
            return rows, own
        order = own.argsort()
        rows, own = rows[order], own[order]
        if len(repeated := rows[1:][own[1:] == own[:-1]]):
            key = self._frame.select(_KEYS).row(int(repeated[0]), named=True)
            raise InputError(f"states has more than one row for {key}")
        return rows, own


class ArrayStates:
    """Hidden states as transformers returns them: a padded matrix of tokens for each layer."""

    def __init__(self, states: Any, mask: Any, tokens: Any) -> None:
        is_sequence = isinstance(states, Sequence) and not isinstance(states, str | bytes)
        if hasattr(states, "columns") or not (is_sequence or getattr(states, "ndim", 0) > 0):
            raise InputError(
                f"states must be a Polars frame or an array of shape {_SHAPE}, "
                f"not {type(states).__module__}.{type(states).__name__}"
            )
        self._layers = [
            layer if hasattr(layer, "shape") else _as_singles(layer) for layer in states
        ]
        shapes = sorted({tuple(layer.shape) for layer in self._layers})
        if len(shapes) != 1 or len(shapes[0]) != 3:
            raise InputError(
                f"states must have shape {_SHAPE}, but its layers have shapes {shapes}; "
                "for a single layer, pass [states] and layers=0"
            )
        n_texts, length, self.dim = shapes[0]
        self._mask = np.ones((n_texts, length), bool) if mask is None else _as_singles(mask, "mask")
        if self._mask.shape != (n_texts, length) or not np.isin(self._mask, (0, 1)).all():
            raise InputError(
                f"mask must be 1 for a token and 0 for padding, in shape {(n_texts, length)}; "
                f"its shape is {self._mask.shape}"
            )
        self._names = None if tokens is None else _unpadded_names(tokens, self._mask != 0)
        self.text_ids = pl.Series(np.arange(n_texts, dtype=np.int64))
        self.layers = list(range(len(self._layers)))
        self.last_layer = len(self._layers) - 1

    def read(self, layers: Sequence[int]) -> tuple[pl.DataFrame, TokenStates]:
        """The tokens, as `Aggregation.apply` takes them, and their states."""
        cells = np.flatnonzero(self._mask)
        texts = cells // max(self._mask.shape[1], 1)
        token_ids = self._mask.cumsum(axis=1, dtype=np.int64).ravel()[cells] - 1
        parts = [_as_singles(self._layers[layer]).reshape(-1, self.dim) for layer in layers]
        rows = rows_in_layers(cells, self._mask.size, len(layers))
        return _token_table(texts, token_ids, self._names), TokenStates(
            parts, rows, np.arange(len(cells))
        )


def _token_table(texts: Indices, token_ids: Indices, names: pl.Series | None) -> pl.DataFrame:
    table = pl.DataFrame({"text": texts, "token_id": token_ids})
    return table.with_columns(token=pl.lit(None, pl.String) if names is None else names)


def _check_columns(frame: pl.DataFrame) -> None:
    if missing := [name for name in (*_KEYS, "embedding") if name not in frame]:
        raise InputError(
            f"states has no column {', '.join(map(repr, missing))}; it needs text_id, token_id, "
            "layer and embedding, and token to select tokens"
        )
    for name in ("token_id", "layer"):
        column = frame[name]
        if not column.dtype.is_integer():
            raise InputError(f"column {name!r} must hold whole numbers, not {column.dtype}")
        for extreme in (column.min(), column.max()):
            _checks.whole_number(f"each {name}", extreme or 0, 0, 2**_TOKEN_BITS - 1)
    if any(frame[name].has_nulls() for name in (*_KEYS, "embedding")):
        nulls = pl.sum_horizontal(pl.col("token_id", "layer", "embedding").is_null())
        is_partial = frame.select(pl.col("text_id").is_null() | nulls.is_in([1, 2])).to_series()
        if is_partial.any():
            raise InputError(
                f"row {is_partial.arg_max()} of states has a null text_id, token_id, layer or "
                "embedding; only a text without tokens may have nulls, in all of the last three"
            )


def _whole_numbers(column: pl.Series, for_null: int) -> Indices:
    numbers = column.cast(pl.Int64)
    return (numbers.fill_null(for_null) if numbers.has_nulls() else numbers).to_numpy()


def _number_texts(ids: pl.Series) -> tuple[pl.Series, Indices]:
    """As `distinct_values`, but quick where a text's rows stand together."""
    runs = ids.rle().struct.unnest()
    distinct, positions = distinct_values(runs["value"])
    return distinct, np.repeat(positions, runs["len"].to_numpy())


def _as_arrays(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if not (isinstance(dtype, pl.Array | pl.List) and dtype.inner.is_numeric()):
        raise InputError(f"column 'embedding' must hold an Array or List of numbers, not {dtype}")
    if isinstance(dtype, pl.Array):
        return column
    lengths = column.list.len().drop_nulls().unique().sort().to_list()
    if len(lengths) != 1:
        raise InputError(f"column 'embedding' must have one length, but has lengths {lengths[:10]}")
    return column.list.to_array(lengths[0])


def _as_singles(values: Any, name: str = "states") -> Singles:
    if hasattr(values, "detach"):
        values = values.detach().float().cpu().numpy()
    try:
        with np.errstate(over="ignore"):
            return np.require(values, np.float32, ("C", "A"))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _unpadded_names(tokens: Any, mask: NDArray[np.bool_]) -> pl.Series:
    """The names of the tokens that the mask keeps, from lists with or without the padding."""
    lists = text_series(tokens)
    if lists.dtype != pl.List(pl.String) or len(lists) != len(mask):
        raise InputError(f"tokens must hold a list of strings for each of the {len(mask)} texts")
    names: list[str] = []
    for text, (own, is_token) in enumerate(zip(lists.to_list(), mask, strict=True)):
        own = own or []
        if len(own) not in (len(is_token), is_token.sum()):
            raise InputError(f"tokens[{text}] has {len(own)} items, but the mask {is_token.sum()}")
        names.extend(compress(own, is_token) if len(own) == len(is_token) else own)
    return pl.Series(names, dtype=pl.String)
