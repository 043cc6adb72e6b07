"""The entries that a scorecard may choose from, and the training rows that each holds for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from lexigam._arrays import Floats, Indices
from lexigam.scorecard.columns import Column, FactorColumn, NumberColumn, WordsColumn
from lexigam.scorecard.entries import Band, Entry, Level, Missing, Words
from lexigam.scorecard.matching import SENTENCE_END, UNSPACED, all_foldings, normalised

_LEAST_ROWS = 5
_MOST_NEEDLES = 10_000
_LONGEST_UNSPACED = 3
_PART_BYTES, _COUNTED_PARTS = 1 << 21, 3
"""Texts are split into words a part at a time, and a few parts show which words are common."""
_CUT_SHARES = np.array([0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99])
_CUT_LEEWAY = 0.2
"""A cut may move by this share of the rows beyond it, or of a tenth of all, to a round number."""
_UNREADABLE = r" [0-9']+ |^ [a-z] $"


@dataclass(frozen=True)
class WordRules:
    """Which words may be spelt out. `allowed` is `None` for any."""

    min_texts: int
    excluded: list[str]
    allowed: list[str] | None

    def permits(self, needles: pl.Expr) -> pl.Expr:
        if self.allowed is not None:
            is_wanted = needles.is_in(_needles_of(self.allowed))
        else:
            is_wanted = ~needles.str.contains(_UNREADABLE)
        if not (excluded := _needles_of(self.excluded)):
            return is_wanted
        # A name is also excluded before an apostrophe, as in "Ann's".
        forms = (needles, needles.str.replace_all("'", " ", literal=True))
        return is_wanted & ~pl.any_horizontal(it.str.contains_any(excluded) for it in forms)


class _Block(NamedTuple):
    """The candidates of one column.

    Attributes:
        holders: A column for each entry, and a row for each distinct text or each row.
        owners: For each training row, its row of `holders`.
        least: How many rows of `holders` an entry needs.
    """

    entries: list[Entry]
    holders: sparse.csr_array
    owners: Indices
    least: int


class CandidateEntries:
    """All candidates. Those of a number are steps away from its median, which add up to bands.

    Attributes:
        matrix: 1 where an entry holds for a row.
    """

    def __init__(self, columns: list[Column], values: list[pl.Series], words: WordRules) -> None:
        self._blocks = [
            _text_block(source, own, words)
            if isinstance(column, WordsColumn)
            else _covariate_block(source, column, own)
            for source, (column, own) in enumerate(zip(columns, values, strict=True))
        ]
        self.entries = [entry for block in self._blocks for entry in block.entries]
        self.matrix = (
            sparse.hstack([it.holders[it.owners] for it in self._blocks], "csr")
            .tocsc()
            .astype(float)
        )

    def are_common(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which entries enough of these rows hold."""
        found = []
        for _, holders, owners, least in self._blocks:
            is_present = np.bincount(owners[rows], minlength=holders.shape[0]) > 0
            found.append(is_present.astype(np.float64) @ holders >= least)
        return np.concatenate(found)


def _text_block(source: int, texts: pl.Series, words: WordRules) -> _Block:
    # A final full stop does not make it another text.
    texts = texts.str.strip_suffix(f"{SENTENCE_END} ")
    distinct = texts.unique(maintain_order=True)
    owners = texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    parts = math.ceil(distinct.str.len_bytes().cast(pl.Int64).sum() / _PART_BYTES)
    common = _common_needles(distinct.gather_every(math.ceil(parts / _COUNTED_PARTS)), words)
    numbered, size = common.to_frame().with_row_index("entry").lazy(), len(distinct) // parts + 1
    holders = []
    for part in (distinct.slice(start, size) for start in range(0, len(distinct), size)):
        found = pl.concat(_needles(part)).join(numbered, on="needle").select("text", "entry")
        rows, held = (it.to_numpy() for it in found.collect())
        holders.append(_indicators(rows, held, (len(part), len(common))))
    entries: list[Entry] = [Words(source, it) for it in common]
    return _Block(entries, sparse.vstack(holders, "csr"), owners, words.min_texts)


def _common_needles(texts: pl.Series, words: WordRules) -> pl.Series:
    needle = pl.col("needle")
    is_spaced = needle.str.starts_with(" ")
    # Of equals, a word reads better than a phrase, and a run of characters than a part of it.
    length = needle.str.len_chars().cast(pl.Int64) * pl.when(is_spaced).then(1).otherwise(-1)
    counts = pl.concat(_needles(texts)).unique().group_by(needle).len().collect()
    common = counts.filter(pl.col("len") >= words.min_texts).filter(
        words.permits(needle),
        is_spaced != needle.str.contains(UNSPACED),
        ~needle.str.contains(SENTENCE_END, literal=True),
    )
    return common.sort("len", length, needle, descending=[True, False, False])["needle"][
        :_MOST_NEEDLES
    ]


def _needles(texts: pl.Series) -> Iterator[pl.LazyFrame]:
    """Each text's words, pairs of words and short runs of an unspaced script."""
    frame, needle = texts.to_frame("needle").with_row_index("text").lazy(), pl.col("needle")
    split = frame.with_columns(needle.str.strip_chars(" ").str.split(" "))
    words = split.explode("needle", empty_as_null=False).filter(needle != "")
    yield words.with_columns(needle=" " + needle + " ")
    pairs = words.with_columns(needle=pl.format(" {} {} ", needle, needle.shift(-1)))
    yield pairs.filter(pl.col("text") == pl.col("text").shift(-1))
    characters = (
        frame.filter(needle.str.contains(UNSPACED))
        .with_columns(needle.str.extract_all("."))
        .explode("needle", empty_as_null=False)
    )
    for length in range(1, _LONGEST_UNSPACED + 1):
        # A text ends with a space, so no run reaches into the next.
        runs = characters.with_columns(pl.concat_str(needle.shift(-it) for it in range(length)))
        yield runs.filter(needle.str.contains(f"^{UNSPACED}+$"))


def _needles_of(words: list[str]) -> list[str]:
    texts = pl.DataFrame({"word": words}, {"word": pl.String})
    spaced = texts.select(
        normalised(pl.col("word"), all_foldings(), ends_sentences=False)
    ).to_series()
    needles = spaced.str.strip_chars(" ").zip_with(spaced.str.contains(UNSPACED), spaced)
    return needles.filter(needles != " ").to_list()


def _covariate_block(source: int, column: NumberColumn | FactorColumn, values: pl.Series) -> _Block:
    entries: list[Entry] = [Missing(source)]
    if isinstance(column, FactorColumn):
        entries += [Level(source, it) for it in column.levels]
        known = values.cast(pl.Enum(column.levels), strict=False).to_physical().cast(pl.Int64)
        rows = np.flatnonzero(known.is_null() == values.is_null())
        held = (known + 1).fill_null(0).to_numpy()[rows]
    else:
        entries += _steps(source, values.drop_nulls().to_numpy(), column.unit == "date")
        tests = (entry.holds(pl.first()).alias(str(at)) for at, entry in enumerate(entries))
        rows, held = values.to_frame().select(tests).fill_null(False).to_numpy().nonzero()
    holders = _indicators(rows, held, (len(values), len(entries)))
    return _Block(entries, holders, np.arange(len(values)), _LEAST_ROWS)


def _steps(source: int, numbers: Floats, is_whole: bool) -> list[Band]:
    if not len(numbers):
        return []
    leeway = _CUT_LEEWAY * np.minimum(np.minimum(_CUT_SHARES, 1 - _CUT_SHARES), 0.1)
    spans = np.quantile(numbers, [_CUT_SHARES - leeway, _CUT_SHARES + leeway], method="lower")
    cuts = {_roundest(low, high) for low, high in spans.T.tolist()}
    # A value that many rows share, such as zero, needs a cut above it too.
    above = (numbers[numbers > low] for low, high in set(map(tuple, spans.T)) if low == high)
    cuts |= {float(it.min()) for it in above if len(it)}
    cuts = {float(math.floor(it)) for it in cuts} if is_whole else cuts
    median, lowest = np.quantile(numbers, [0.5, 0], method="lower")
    return [
        Band(source, None, cut) if cut <= median else Band(source, cut, None)
        for cut in sorted(cuts)
        if cut > lowest
    ]


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(it for it in roundings if low <= it <= high)


def _indicators(rows: Indices, columns: Indices, shape: tuple[int, int]) -> sparse.csr_array:
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array((np.ones(len(rows), bool), places), shape)
