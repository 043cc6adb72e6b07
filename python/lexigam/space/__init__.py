"""StarSpace: texts, labels and items embedded in one space, trained on your own rows."""

from lexigam.space.model import Space
from lexigam.space.options import Options
from lexigam.space.train import (
    train_articlespace,
    train_docspace,
    train_graphspace,
    train_pagespace,
    train_pairspace,
    train_sentencespace,
    train_tagspace,
    train_wordspace,
    vectors_for_texts,
)
from lexigam.space.training_files import scan_starspace

__all__ = [
    "Options",
    "Space",
    "scan_starspace",
    "train_articlespace",
    "train_docspace",
    "train_graphspace",
    "train_pagespace",
    "train_pairspace",
    "train_sentencespace",
    "train_tagspace",
    "train_wordspace",
    "vectors_for_texts",
]
