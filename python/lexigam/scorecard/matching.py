"""When a text holds a word. The rule names code points only, so no locale can change it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
import polars as pl

from lexigam._arrays import Floats

_WORD_CHARACTERS = (
    "30-39 41-5a 61-7a c0-d6 d8-f6 f8-5ff 620-669 66e-6d3 6d5-963 966-1fff 3005-3007 3041-30fa "
    "30fc-d7a3 f900-fdfb fe70-fefc ff10-ff19 ff21-ff3a ff41-ff5a ff66-ffdc 20000-3ffff"
)
"""Letters, marks and digits, by whole blocks so that the pattern stays short."""
UNSPACED = (
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff"
    r"\uff66-\uff9f\U00020000-\U0003ffff]"
)
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space between words."""
BRACED = (r"\x{{{:x}}}",) * 2
"""How Polars and DuckDB write a code point in a pattern."""
UNBRACED = (r"\u{:04x}", r"\U{:08x}")
"""How Python and PostgreSQL do."""
_SENTENCE_ENDS = (
    "a-d 21 2e 3b 3f 7c 85 37e 589 61b 61f 6d4 964-965 104b 1362 17d4 2022 2026 2028-2029 3002 "
    "ff01 ff0e ff1b ff1f ff61"
)
"""ScoredEntry breaks, bullets, `|`, and the `.`, `!`, `?` and `;` of each script."""
SENTENCE_END = "."
"""Stands as a word for each, so that no phrase reaches across."""
_TAG_END = "(?: [:A-Za-z-]+=[^<>]*)? ?/?>"
_BLOCK_TAG = "</?(?:br|div|h[1-6r]|li|p|t[dhr]|BR|DIV|H[1-6R]|LI|P|T[DHR])" + _TAG_END
_MARKUP = (
    ("&(?:amp;)*(?:#0?39|#8217|#[xX]27|#[xX]2019|apos|rsquo);", "'"),
    ("&(?:amp;)*#?[0-9A-Za-z]{2,};|</?[A-Za-z][0-9:A-Za-z]*" + _TAG_END, " "),
)
"""What HTML's references and tags become, in this order. Saved scorecards depend on it."""
_LAST_CASED = 0x1E943
_ARABIC_LIGATURES = range(0xFBEA, 0xFDFE)
"""Too many for SQL, which needs a nested call for each."""


def rewrites(
    drops_html: bool, ends_sentences: bool, escapes: tuple[str, str]
) -> list[tuple[str, str]]:
    """The patterns that are replaced before a text's letters are folded, in order."""
    markup = [*[(_BLOCK_TAG, SENTENCE_END)] * ends_sentences, *_MARKUP] * drops_html
    ends, letters = (character_class(it, escapes) for it in (_SENTENCE_ENDS, _WORD_CHARACTERS))
    sentences = (f"[{ends}][^{letters}]*", f" {SENTENCE_END} ")
    return markup + [sentences] * ends_sentences


def separator_pattern(ends_sentences: bool, escapes: tuple[str, str]) -> str:
    """What stands between two words. Apostrophes alone do not, so that `don't` is one word."""
    letters = _letters(ends_sentences, escapes)
    return f"'*[^'{letters}][^{letters}]*"


def _letters(ends_sentences: bool, escapes: tuple[str, str]) -> str:
    return character_class(_WORD_CHARACTERS, escapes) + SENTENCE_END * ends_sentences


@cache
def character_class(ranges: str, escapes: tuple[str, str]) -> str:
    """Ranges of hexadecimal code points, as they stand between a pattern's brackets."""

    def spell(digits: str) -> str:
        point = int(digits, 16)
        return chr(point) if 0x20 <= point < 0x80 else escapes[point > 0xFFFF].format(point)

    return "".join("-".join(map(spell, it.split("-"))) for it in ranges.split())


@cache
def all_foldings() -> dict[str, str]:
    """Each capital or compatibility form, such as a ligature, with its small letters."""
    separator = re.compile(f"[^{character_class(_WORD_CHARACTERS, UNBRACED)}]")
    foldings = {"’": "'", "＇": "'"}
    for point in range(_LAST_CASED):
        written, typed = chr(point), unicodedata.normalize("NFKC", chr(point))
        # Only letters for letters, so that a card can drop those that its words lack.
        if not typed.isalnum() or separator.search(written + typed) or point in _ARABIC_LIGATURES:
            typed = written
        if (small := "".join(it.lower()[0] for it in typed).replace("ς", "σ")) != written:
            foldings[written] = small
    return dict(sorted(foldings.items()))


def foldings_for(words: Iterable[str]) -> dict[str, str]:
    """The foldings that can decide whether a text holds one of these words."""
    letters = {"'", *"".join(words)}
    return {it: small for it, small in all_foldings().items() if not letters.isdisjoint(small)}


def normalised(texts: pl.Expr, foldings: dict[str, str], ends_sentences: bool) -> pl.Expr:
    """Texts in small letters, with one space before and after each word. A null text is empty."""
    folded = texts.fill_null("").str.replace_many(list(foldings), list(foldings.values()))
    # `separator_pattern`, less a lone space. Replacing each by itself would take most of the time.
    letters = _letters(ends_sentences, BRACED)
    pattern = f"(?:'+[^'{letters}]|[^' {letters}]| [^{letters}])[^{letters}]*"
    return (" " + folded + " ").str.replace_all(pattern, " ")


def points_held(texts: pl.Series, points: dict[str, float]) -> Floats:
    """For each normalised text, the sum over the needles that it holds. One pass finds them all."""
    found = texts.str.extract_many(list(points), overlapping=True)
    needles = found.explode(empty_as_null=False).cast(pl.Enum(list(points))).to_physical()
    rows = np.repeat(np.arange(len(texts)), found.list.len().to_numpy())
    pairs = np.sort(rows * len(points) + needles.to_numpy())
    rows, held = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(points))
    return np.bincount(rows, np.array(list(points.values()))[held], len(texts)).astype(float)
