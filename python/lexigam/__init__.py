"""Turn a column of raw text into embeddings, and into a model people can read."""

from importlib import import_module
from typing import TYPE_CHECKING

from lexigam import _fork  # noqa: F401 (it must see this process before any fork)
from lexigam._native import __version__
from lexigam.errors import LexigamError, LexigamWarning
from lexigam.namespace import LexNamespace
from lexigam.storage import load
from lexigam.text import Tokenizer, ngram_hashes, tokenize

if TYPE_CHECKING:
    from lexigam import batch
    from lexigam.estimators.any_table import fit
    from lexigam.estimators.text_gam import TextGAM
    from lexigam.estimators.three_stage import ThreeStageGAM
    from lexigam.gam.simulate import simulate_additive
    from lexigam.layers.aggregate import aggregate_layers
    from lexigam.layers.encoder import Encoder
    from lexigam.scorecard.model import Scorecard
    from lexigam.space import (
        Space,
        scan_starspace,
        train_articlespace,
        train_docspace,
        train_graphspace,
        train_pagespace,
        train_pairspace,
        train_sentencespace,
        train_tagspace,
        train_wordspace,
    )
    from lexigam.space.classifier import TagSpaceClassifier
    from lexigam.vectors.matrices import pairwise_similarity, top_k
    from lexigam.vectors.search import neighbours, similarity_join
    from lexigam.vectors.transformers import (
        EmbeddingTransformer,
        HashingTransformer,
        SimilarityTransformer,
    )
    from lexigam.vectors.word_vectors import WordVectors

# Imported on first use, as NumPy, SciPy and scikit-learn take a second to load.
_LAZY = {
    "EmbeddingTransformer": "vectors.transformers",
    "HashingTransformer": "vectors.transformers",
    "SimilarityTransformer": "vectors.transformers",
    "Encoder": "layers.encoder",
    "Scorecard": "scorecard.model",
    "TextGAM": "estimators.text_gam",
    "ThreeStageGAM": "estimators.three_stage",
    "WordVectors": "vectors.word_vectors",
    "aggregate_layers": "layers.aggregate",
    "fit": "estimators.any_table",
    "pairwise_similarity": "vectors.matrices",
    "simulate_additive": "gam.simulate",
    "top_k": "vectors.matrices",
    "neighbours": "vectors.search",
    "similarity_join": "vectors.search",
    "TagSpaceClassifier": "space.classifier",
    "Space": "space",
    "scan_starspace": "space",
    "train_articlespace": "space",
    "train_docspace": "space",
    "train_graphspace": "space",
    "train_pagespace": "space",
    "train_pairspace": "space",
    "train_sentencespace": "space",
    "train_tagspace": "space",
    "train_wordspace": "space",
}

__all__ = [
    "EmbeddingTransformer",
    "Encoder",
    "HashingTransformer",
    "LexNamespace",
    "LexigamError",
    "LexigamWarning",
    "Scorecard",
    "SimilarityTransformer",
    "Space",
    "TagSpaceClassifier",
    "TextGAM",
    "ThreeStageGAM",
    "Tokenizer",
    "WordVectors",
    "__version__",
    "aggregate_layers",
    "batch",
    "fit",
    "load",
    "neighbours",
    "ngram_hashes",
    "pairwise_similarity",
    "scan_starspace",
    "similarity_join",
    "simulate_additive",
    "tokenize",
    "top_k",
    "train_articlespace",
    "train_docspace",
    "train_graphspace",
    "train_pagespace",
    "train_pairspace",
    "train_sentencespace",
    "train_tagspace",
    "train_wordspace",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "batch":
            return import_module("lexigam.batch")
        if name not in _LAZY:
            raise AttributeError(f"module 'lexigam' has no attribute {name!r}")
        return getattr(import_module(f"lexigam.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
