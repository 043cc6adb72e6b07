"""What training can be told."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Literal, TypedDict

from lexigam._columns import Column
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.space.model import Space
from lexigam.space.rows import Data
from lexigam.text import Tokenizer
from lexigam.vectors.word_vectors import WordVectors


class Options(TypedDict, total=False):
    """What every `train_*` function takes. `None` asks for the default; see docs/training.md."""

    dim: int | None
    epochs: int | None
    learning_rate: float | None
    loss: Literal["softmax", "ova", "hinge"] | None
    calibrate: bool | None
    margin: float | None
    similarity: Literal["cosine", "dot"] | None
    p: float | None
    scale: float | None
    negatives: int | None
    max_negatives: int | None
    adagrad: bool | None
    adagrad_epsilon: float | None
    idf: bool | None
    sublinear: bool | None
    batch_size: int | None
    window: int | None
    subsample: float | None
    max_context: int | None
    min_count: int | None
    min_count_label: int | None
    ngrams: int | None
    buckets: int | None
    char_ngrams: tuple[int, int] | bool | None
    max_char_ngrams: int | None
    dropout_lhs: float | None
    dropout_rhs: float | None
    share_embeddings: bool | None
    init_sd: float | None
    max_norm: float | None
    word_weight: float | None
    patience: int | None
    max_time: float | None
    seed: int | None
    threads: int | None
    max_memory: int | None
    tokenizer: Tokenizer | None
    weight: Column | None
    feature_weights: Column | None
    validation: Data | float | None
    init: Space | WordVectors | None
    checkpoint: FilePath | None
    progress: bool | None


def refuse_unknown(names: Iterable[str]) -> None:
    for name in set(names) - Options.__annotations__.keys():
        close = difflib.get_close_matches(name, Options.__annotations__, n=1)
        raise InputError(f"there is no option {name!r}" + (f"; try {close[0]!r}" if close else ""))
