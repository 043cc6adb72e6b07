"""A text's mean state as a sum over its words, by an encoder that a saved model can name."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from lexigam import _native
from lexigam._arrays import Indices, Singles
from lexigam._progress import progress_bar
from lexigam.errors import FileError, LexigamError, MissingExtraError
from lexigam.layers.encoder import Encoder
from lexigam.layers.rules import Layers, choose_layers

_loading = threading.Lock()


class Pieces(NamedTuple):
    """Some of the encoder's tokens.

    Attributes:
        words: Where each one's word is among those of all texts; -1 for one such as [CLS].
        parts: Its states and a one, over its text's number of pieces. These add up to the mean.
    """

    texts: Indices
    words: Indices
    parts: Singles


@dataclass(frozen=True)
class EncoderSource:
    """What a model file records of its encoder. `trust_remote_code` is never saved."""

    name: str
    revision: str | None
    precision: Any
    max_length: int
    digest: str
    layers: list[int]
    dim: int


class WordStates:
    """Gives each word's share of a text's mean hidden state.

    The encoder is loaded when it is first needed, so a model can be read without it.
    """

    def __init__(self, source: EncoderSource, encoder: Encoder | None = None) -> None:
        self.source, self._encoder = source, encoder

    @classmethod
    def of(cls, encoder: Encoder, layers: Layers) -> Self:
        chosen = list(choose_layers(layers, range(encoder.n_layers + 1), encoder.n_layers))
        named = (encoder.name, encoder.revision, encoder.precision, encoder.max_length)
        return cls(EncoderSource(*named, encoder.weights_digest, chosen, encoder.dim), encoder)

    @property
    def width(self) -> int:
        """The number of columns of `Pieces.parts`."""
        return self.source.dim * len(self.source.layers) + 1

    def through(self, encoder: Encoder) -> Self:
        """The same states, from another copy of the weights."""
        self._check(encoder)
        moved = replace(self.source, name=encoder.name, revision=encoder.revision)
        return type(self)(replace(moved, precision=encoder.precision), encoder)

    def encoder(self) -> Encoder:
        with _loading:
            self._encoder = self._encoder or self._load()
        self._check(self._encoder)
        return self._encoder

    def _load(self) -> Encoder:
        source = self.source
        options: dict[str, Any] = {"revision": source.revision, "max_length": source.max_length}
        try:
            return Encoder(source.name, source.precision, progress=False, **options)
        except MissingExtraError:
            raise
        except LexigamError as error:
            # Never an InputError, which a batch job would put down to a row.
            raise FileError(
                f"the model's encoder cannot be loaded: {error}. "
                "To give it another copy, call with_encoder(lx.Encoder(...))"
            ) from error

    def _check(self, encoder: Encoder) -> None:
        source = self.source
        is_same = (encoder.weights_digest, encoder.dim) == (source.digest, source.dim)
        if not is_same or max(source.layers) > encoder.n_layers:
            raise FileError(
                f"{encoder.name} does not have the weights and vocabulary that the model was "
                "fitted with; restore those, or fit it again"
            )

    def read(self, words: pl.Series, lengths: Indices) -> Iterator[Pieces]:
        """The pieces of texts that are runs of `lengths` words, none empty, joined by spaces."""
        encoder, layers = self.encoder(), self.source.layers
        reader = replace(encoder._reader, max_length=self.source.max_length)
        texts = _native.split_into_lists(words, lengths.astype(np.uintp)).list.join(" ")
        # As if all the texts were joined too. A word starts at the space before it.
        sizes = words.str.len_chars().to_numpy().astype(np.int64) + 1
        starts, ends = np.cumsum(sizes) - sizes, np.cumsum(lengths)
        with progress_bar("Encoding", "text", len(texts), show=encoder.progress) as advance:
            for block in reader.blocks(texts):
                sequences, spans = reader.tokenizer.texts_with_spans(texts[block].to_list())
                own, owners = sequences.own_tokens, block.start + sequences.texts
                first, last = (ends - lengths)[owners[own]], ends[owners[own]] - 1
                places = np.full(len(owners), -1)
                last_letters = starts[first] + np.maximum(spans[:, 1], spans[:, 0] + 1)
                places[own] = np.minimum(np.searchsorted(starts, last_letters, "right") - 1, last)
                shares = 1 / np.repeat(sequences.lengths, sequences.lengths).astype(np.float32)
                for batch in reader.read(sequences, layers, advance):
                    states = np.vstack(batch.parts)[batch.rows].reshape(-1, self.width - 1)
                    parts = np.column_stack([states, np.ones(len(states), np.float32)])
                    parts *= shares[batch.tokens, np.newaxis]
                    yield Pieces(owners[batch.tokens], places[batch.tokens], parts)
