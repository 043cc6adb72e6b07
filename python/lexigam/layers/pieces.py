"""A model's own tokenizer."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from lexigam._arrays import Indices
from lexigam.errors import FormatError, InputError
from lexigam.layers.batches import positions_within


class Sequences(NamedTuple):
    """Texts as the ids of their tokens, end to end. Each has the same special tokens around it."""

    ids: Indices
    lengths: Indices
    """Of each text, special tokens included; 0 for a null text."""
    leading: int
    trailing: int

    @property
    def starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def texts(self) -> Indices:
        """For each token, its text."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def own_tokens(self) -> Indices:
        """The positions of the tokens that were not added around a text."""
        within = positions_within(self.lengths)
        ends = np.repeat(self.lengths - self.trailing, self.lengths)
        return np.flatnonzero((within >= self.leading) & (within < ends))


class PieceTokenizer:
    """Wraps a transformers tokenizer. It never truncates or pads, and threads can share it."""

    def __init__(self, tokenizer: Any, name: str) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise FormatError(f"the tokenizer of {name} cannot be converted to a tokenizer.json")
        self._name = name
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._vocabulary: dict[str, int] = self._backend.get_vocab(with_added_tokens=True)
        self._start_id: int | None = tokenizer.bos_token_id
        self.special_tokens: list[str] = list(tokenizer.all_special_tokens)
        self.padding_id: int = tokenizer.pad_token_id or 0
        self.max_length = int(tokenizer.model_max_length)
        # transformers makes up an empty tokenizer for a folder that has none.
        if len(self._vocabulary) <= len(self.special_tokens):
            raise FormatError(f"{name} has no tokenizer files")
        self.size = max(self._vocabulary.values()) + 1
        probe = self._backend.encode("a")
        own = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self._prefix: list[int] = probe.ids[: own[0]]
        self._suffix: list[int] = probe.ids[own[-1] + 1 :]
        self._own_in_probe = len(own)
        self.added_tokens = len(self._prefix) + len(self._suffix)

    def in_case(self, lowercase: bool) -> Self:
        """With `lowercase`, a copy that lower-cases a text, but not a token such as [SEP] in it."""
        return self._lowercasing if lowercase else self

    @cached_property
    def _lowercasing(self) -> Self:
        from tokenizers import normalizers

        own = self._backend.normalizer
        is_sequence = isinstance(own, normalizers.Sequence)
        steps = list(own) if is_sequence else [own] * (own is not None)
        if any(isinstance(it, normalizers.Lowercase) for it in steps):
            return self
        other = copy(self)
        other._backend = self._backend.from_str(self.definition())
        other._backend.encode_special_tokens = self._backend.encode_special_tokens
        other._backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
        return other

    def texts(self, texts: Sequence[str | None], prompt: str = "") -> Sequences:
        """The prompt is tokenised with each text, and then leads it as a special token does."""
        encodings = self._encode([prompt + (text or "") for text in texts])
        own_ids = [
            None if text is None else it.ids for text, it in zip(texts, encodings, strict=True)
        ]
        # A space at the prompt's end may belong to the text's first piece.
        return self._enclose(own_ids, self._prefix)._replace(leading=self.leading(prompt.rstrip()))

    def leading(self, prompt: str) -> int:
        """The number of tokens up to the end of `prompt`, when nothing follows it."""
        return len(self._prefix) + len(self._encode([prompt])[0].ids)

    def texts_with_spans(self, texts: Sequence[str]) -> tuple[Sequences, Indices]:
        """The texts' tokens, and where each of `own_tokens` starts and ends in its text."""
        encodings = self._encode(texts)
        spans = np.array([span for it in encodings for span in it.offsets], dtype=np.int64)
        return self._enclose([it.ids for it in encodings], self._prefix), spans.reshape(-1, 2)

    def words(self, words: Sequence[str]) -> Sequences:
        """Each word alone, in the pieces that it has inside a sentence."""
        # Behind another word, as tokenizers differ in whether they add a leading space.
        encodings = self._encode([f"a {word}" for word in words])
        return self._alone([it.ids[self._own_in_probe :] for it in encodings])

    def single_pieces(self, ids: range) -> Sequences:
        return self._alone([[piece] for piece in ids])

    def table(self, sequences: Sequences) -> pl.DataFrame:
        """The tokens as `Aggregation.apply` takes them."""
        token_ids, names = positions_within(sequences.lengths), self._names.gather(sequences.ids)
        return pl.DataFrame({"text": sequences.texts, "token_id": token_ids, "token": names})

    def definition(self) -> str:
        """The content of its `tokenizer.json`."""
        return str(self._backend.to_str())

    def check_tokens(self, argument: str, tokens: Sequence[str]) -> None:
        for token in tokens:
            if token not in self._vocabulary:
                pieces = self._backend.encode(token, add_special_tokens=False).tokens
                raise InputError(
                    f"{argument}: {self._name} has no token {token!r}, and reads that as {pieces}. "
                    f"Its special tokens are {', '.join(map(repr, self.special_tokens[:10]))}"
                )

    @cached_property
    def _names(self) -> pl.Series:
        by_id = {piece: name for name, piece in self._vocabulary.items()}
        return pl.Series([by_id.get(piece) for piece in range(self.size)], dtype=pl.String)

    def _encode(self, texts: Sequence[str | None]) -> list[Any]:
        strings = [text or "" for text in texts]
        return list(self._backend.encode_batch(strings, add_special_tokens=False))

    def _alone(self, own_ids: Sequence[list[int]]) -> Sequences:
        # A causal model gives its first position a huge vector that is the same for every word.
        start = [] if self._start_id is None else [self._start_id]
        return self._enclose(own_ids, self._prefix or start)

    def _enclose(self, own_ids: Sequence[list[int] | None], prefix: list[int]) -> Sequences:
        whole = [[] if ids is None else prefix + ids + self._suffix for ids in own_ids]
        lengths = np.fromiter(map(len, whole), np.int64)
        ids = np.fromiter(chain.from_iterable(whole), np.int64)
        return Sequences(ids, lengths, len(prefix), len(self._suffix))
