"""The plain options of training: their checks and their defaults."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from lexigam import _checks, _native
from lexigam.errors import InputError
from lexigam.space.tasks import Task


def _flag(name: str, value: object) -> bool:
    if isinstance(value, int | np.bool_) and value in (0, 1):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}")


def _lengths(name: str, value: Any) -> tuple[int, int] | Literal[False]:
    if isinstance(value, int | np.bool_) and value in (0, 1):
        return _CHAR_NGRAMS if value else False
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be two lengths such as (3, 5), or False, not {value!r}")
    shortest = _checks.whole_number(name, value[0], 1, _checks.LIMITS["ngram_order"])
    return shortest, _checks.whole_number(name, value[1], shortest, _checks.LIMITS["ngram_order"])


def _whole(low: int, high: int = 2**62) -> Callable[[str, Any], int]:
    return partial(_checks.whole_number, low=low, high=high)


def _between(low: float, high: float) -> Callable[[str, Any], float]:
    return partial(_checks.number, low=low, high=high)


# The check and the default of each plain option. A default of None depends on the data, or is off.
SETTINGS: dict[str, tuple[Callable[[str, Any], Any], Any]] = {
    "dim": (_whole(1, _checks.LIMITS["trained_dim"]), 100),
    "epochs": (_whole(1), None),
    "learning_rate": (_between(0, 1e30), 0.02),
    "loss": (partial(_checks.one_of, choices=("softmax", "ova", "hinge")), "softmax"),
    "calibrate": (_flag, False),
    "margin": (_between(0, 1e6), 0.05),
    "similarity": (partial(_checks.one_of, choices=("cosine", "dot")), "cosine"),
    "p": (_between(0, 2), 0.5),
    "scale": (_between(1e-3, 1e3), 8.0),
    "negatives": (_whole(1, 2**16), None),
    "max_negatives": (_whole(1), 10),
    "adagrad": (_flag, True),
    "adagrad_epsilon": (_between(1e-30, 1e9), 1e-6),
    "idf": (_flag, None),
    "sublinear": (_flag, None),
    "batch_size": (_whole(1, 2**16), None),
    "window": (_whole(1, 1000), 5),
    "subsample": (_between(0, 1), None),
    "max_context": (_whole(1, 2**16), 32),
    "min_count": (_whole(1), 1),
    "min_count_label": (_whole(1), 1),
    "ngrams": (_whole(1, _checks.LIMITS["ngram_order"]), 1),
    "buckets": (_whole(1, _checks.LIMITS["trained_buckets"]), None),
    "char_ngrams": (_lengths, None),
    "max_char_ngrams": (_whole(1, _checks.LIMITS["trained_buckets"]), None),
    "dropout_lhs": (_between(0, 0.99), None),
    "dropout_rhs": (_between(0, 0.99), None),
    "share_embeddings": (_flag, True),
    "init_sd": (_between(1e-9, 1e3), 0.02),
    "max_norm": (_between(1e-9, 1e9), None),
    "word_weight": (_between(0, 1e3), 0.0),
    "patience": (_whole(1), None),
    "max_time": (_between(0, 1e9), None),
    "seed": (_whole(0, 2**64 - 1), 0),
    "threads": (_whole(1, 64), None),
    "max_memory": (_whole(0), 2**30),
}

_ALL_LABELS = 1024
"""Up to this many labels, every one is a negative."""
_FEWEST_EXAMPLES = 10_000
"""Small data gets more epochs, until it has given this many examples."""
_MOST_EPOCHS = 50
_SHORT_TEXT = 25
_CHAR_NGRAMS = (3, 5)
_LONG_TEXT = 100
_FEW_TOKENS = 1_000_000
"""Character ngrams multiply the work by five or so, which seldom pays on more tokens."""


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The plain options that were given."""
    return {
        name: check(name, options[name])
        for name, (check, _) in SETTINGS.items()
        if options.get(name) is not None
    }


def with_defaults(task: Task, given: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: default for name, (_, default) in SETTINGS.items()} | task.defaults
    chosen = defaults | given
    if chosen["similarity"] == "dot":
        defaults |= {"scale": 1.0, "learning_rate": 0.1}
    elif task.name == "tag" and chosen["loss"] != "hinge":
        # These suit the size of the gradients of these two losses, and no other's.
        defaults |= {"adagrad_epsilon": 0.01, "learning_rate": 0.08, "init_sd": 0.1}
        defaults["scale"] = 14.0 if chosen["loss"] == "ova" else None
    settings = defaults | given
    reads_words = settings["ngrams"] > 1 or settings["char_ngrams"] or settings["word_weight"]
    if task.input != "text" and reads_words:
        raise InputError(
            f"ngrams, char_ngrams and word_weight need text, and {task.name}space has none"
        )
    if task.name != "tag" and (settings["loss"] == "ova" or settings["calibrate"]):
        raise InputError(f'loss="ova" and calibrate are for a tagspace, not a {task.name}space')
    return settings


def fitted_to(data: _native.Dataset, task: Task, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with the defaults that depend on the size of the data."""
    examples = data.token_count if task.name == "word" else data.row_counts(False)[0]
    ngram_count = data.token_count * (settings["ngrams"] - 1)
    # In a short text, a common word is as likely to name the label as to be filler.
    is_long = data.token_count > _SHORT_TEXT * examples
    log_labels = math.log(max(data.label_count, 1))
    epochs = 8 if settings["loss"] == "ova" else task.epochs
    spells = settings["char_ngrams"]
    if spells is None:
        most_tokens = max(_FEW_TOKENS, _LONG_TEXT * examples if task.name == "tag" else 0)
        is_worthwhile = data.token_count <= most_tokens
        # A word's row would be a sum of capped rows, and so exceed max_norm.
        spells = task.spells and is_worthwhile and not settings["max_norm"] and _CHAR_NGRAMS
    # A word must be known by any few of its ngrams, or a typo would lose it.
    dropout = 0.4 if spells and task.spells else 0.0
    sized = {
        "idf": task.name != "tag" or is_long,
        "sublinear": task.name == "tag" and is_long,
        # A low scale keeps every row teaching, which long texts need, but separates few labels.
        "scale": round(min(max(1.5 * log_labels if is_long else 3 * log_labels - 2, 4.0), 11.0), 1),
        "epochs": min(max(-(-_FEWEST_EXAMPLES // examples), epochs), _MOST_EPOCHS),
        "negatives": data.label_count if data.label_count <= _ALL_LABELS else 256,
        # Small data needs many steps, and large data needs batches that are worth a thread.
        "batch_size": _power_of_two(examples // 256, 32, 1024),
        # Thinning at 1e-4 would leave nothing of a small corpus.
        "subsample": min(max(100 / data.token_count, 1e-4), 1.0),
        "buckets": _power_of_two(ngram_count // 10, 2**10, 2**20),
        "char_ngrams": spells,
        "max_char_ngrams": _power_of_two(data.token_count // 10, 2**13, 2**17),
        "dropout_lhs": dropout,
        "dropout_rhs": 0.0 if task.ranks_labels else dropout,
    }
    settings = settings | {name: value for name, value in sized.items() if settings[name] is None}
    return settings | {"buckets": settings["buckets"] if settings["ngrams"] > 1 else 0}


def _power_of_two(at_most: int, low: int, high: int) -> int:
    return min(1 << (max(at_most, low).bit_length() - 1), high)
