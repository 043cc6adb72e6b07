"""The `interactions` argument of a `TextGAM`."""

from collections.abc import Iterable
from typing import Any, Literal

from lexigam.errors import InputError
from lexigam.gam.fitting.design import Candidates
from lexigam.gam.fitting.training import Training
from lexigam.gam.terms.kinds import MOST_SMALL_LEVELS
from lexigam.gam.terms.levels import LargeFactor

_MOST_NAMED = 50


def asked_pairs(
    asked: Any, training: Training, candidates: Candidates, *, has_lexicon: bool
) -> list[tuple[str, str]] | Literal["auto"] | None:
    """With each text under the name of the texts' score. "auto" is none where none can be."""
    is_possible = has_lexicon and not training.outcome.has_component_per_class
    if asked is None or (isinstance(asked, str) and asked == "auto"):
        return "auto" if asked and is_possible else None
    pairs = list(asked) if isinstance(asked, Iterable) else [asked]
    if len(pairs) > _MOST_NAMED or not all(map(_is_pair, pairs)):
        raise InputError(
            f'interactions must be "auto", or up to {_MOST_NAMED} pairs of columns, such as '
            '[("latitude", "longitude")]'
        )
    if pairs and not is_possible:
        needed = "one outcome, or two or ordered classes" if has_lexicon else "a lexicon"
        raise InputError(f"interactions need {needed}")
    named: dict[frozenset[str], tuple[str, str]] = {}
    for pair in pairs:
        first, second = (_margin_name(it, candidates) for it in pair)
        if first == second:
            raise InputError(
                f"interactions: {tuple(pair)!r} must be two columns, of which at most one is a text"
            )
        named.setdefault(frozenset((first, second)), (first, second))
    return list(named.values()) or None


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and [type(it) for it in pair] == [str, str]


def _margin_name(name: str, candidates: Candidates) -> str:
    term = next((it for it in candidates.terms.covariates if it.name == name), None)
    if term is None and any(it.texts.name == name for it in candidates.batch.texts):
        return candidates.batch.text_name
    if term is None:
        raise InputError(f"interactions: {name!r} is neither a text nor a covariate")
    if isinstance(term, LargeFactor):
        raise InputError(f"interactions: {name!r} has over {MOST_SMALL_LEVELS} levels; group them")
    if name in candidates.directions:
        raise InputError(f"interactions: {name!r} is monotone, which a pair could undo")
    return name
