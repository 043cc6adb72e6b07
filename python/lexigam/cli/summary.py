"""A fitted model in words, for the terminal."""

import sys
from itertools import accumulate

from lexigam.cli.terminal import WIDTH, paragraph, plain, table
from lexigam.gam.model.fitted import Fitted
from lexigam.report import facts
from lexigam.report.columns import RankedColumn, ranked_columns
from lexigam.report.numbers import Scale, counted
from lexigam.report.terms import RankedTerm, class_names, ranked_terms, scale_of
from lexigam.report.words import WordEffect, WordList, has_bands, word_lists

_ROWS, _ROWS_BESIDE_WORDS = 12, 3
_COLUMNS = 5
_DIRECTIONS = {"up": "raises", "down": "lowers", "neither": "flat"}


def describe(fitted: Fitted, *, in_full: bool = False) -> str:
    """The model's columns, words and curves in one screen, or all of them if `in_full`."""
    words, terms = word_lists(fitted), ranked_terms(fitted)
    most = sys.maxsize if in_full else _ROWS
    opening = paragraph(f"Predicts {facts.subject(fitted)}: {facts.family_name(fitted)}.")
    opening += paragraph(f"It has {facts.makeup(fitted)}.")
    columns = ranked_columns(fitted, terms)
    opening += _columns(columns, sys.maxsize if in_full else _COLUMNS)
    blocks, curves = [opening], []
    if words and not in_full:
        curves = facts.named_curves(terms)
        # The columns stand for their terms, unless the file is too old to have them.
        terms = [term for term in terms if not (term.is_word or columns)]
        most -= max(len(opening) - 4, 0)
        # Their table has a gap and a heading, and may have a line for the rest.
        most -= min(len(terms), _ROWS_BESIDE_WORDS + 1) + 2 * bool(terms)
    if words and fitted.outcome.has_component_per_class and not in_full:
        blocks.append(_classes(fitted, words, most))
    elif words:
        blocks.append(_words(fitted, words, most))
    shown = _ROWS_BESIDE_WORDS if words and not in_full else most
    blocks[-1] += paragraph(f"Word curves include {facts.listed(curves, 5)}.") * bool(curves)
    blocks.append(_terms(terms, shown, has_whole_effects=bool(words)))
    blocks.append(describe_scores(fitted, None))
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def describe_roles(roles: list[list[str]]) -> list[str]:
    rows = [["column", "role", "why"], *roles]
    lines = table([it[:2] for it in rows], "<<")
    width = max(map(len, lines))
    return [*(f"{line:{width}}  {plain(it[2])}" for line, it in zip(lines, rows, strict=True)), ""]


def describe_scores(fitted: Fitted, scores: facts.Scores | None) -> list[str]:
    headlines = facts.headlines(fitted, scores)
    if not headlines:
        return []
    figures = ", ".join(it.phrase for it in headlines)
    deviance, null, *_ = facts.score_rows(fitted, scores)
    return paragraph(
        f"{facts.source(fitted, scores).capitalize()}: {figures}. Mean deviance {deviance.value}, "
        f"against {null.value} for the mean alone. {facts.imbalance(fitted, scores)}"
    )


def _columns(columns: list[RankedColumn], most: int) -> list[str]:
    if len(columns) < 2:
        return [line for it in columns for line in paragraph(f"All of it rests on {it.name}.")]
    rows = [
        [
            it.name,
            f"{it.share:.0%}",
            ", ".join(f"{name} {size}" for name, size, _ in it.drivers) or it.note,
        ]
        for it in columns[:most]
    ]
    lines = table([["column", "importance", "what it does"], *rows], "<><", WIDTH)
    return [it if len(it) <= WIDTH else it[: WIDTH - 3] + "..." for it in lines] + _rest(
        len(columns) - most, "column"
    )


def _words(fitted: Fitted, lists: list[WordList], most: int) -> list[str]:
    scale, is_banded = scale_of(fitted), has_bands(fitted)
    by_class = fitted.outcome.has_component_per_class
    rows = [
        [*[name or ""] * by_class, *_word_cells(it, scale, is_banded)]
        for name, words in zip(class_names(fitted), lists, strict=True)
        for it in words.findings(most)
    ]
    if not rows:
        return ["No single word has a clear effect."]
    headings = ["word", "direction", scale.title, *["95% band"] * is_banded, "texts"]
    alignment = "<" * by_class + "<<>>" + ">" * is_banded
    more = sum(it.n_findings for it in lists) - len(rows)
    return [
        *table([["class"] * by_class + headings, *rows], alignment),
        "An effect compares texts that hold the word with the same texts without it.",
        *_rest(more, "word"),
    ]


def _word_cells(word: WordEffect, scale: Scale, is_banded: bool) -> list[str]:
    band = [scale.span(*word.band)] * is_banded
    return [
        word.word,
        _DIRECTIONS[word.direction],
        scale.size(word.effect),
        *band,
        f"{word.texts:,}",
    ]


def _classes(fitted: Fitted, lists: list[WordList], most: int) -> list[str]:
    width = WIDTH // 2 - 1
    rows = [
        [name or "", _as_many_as_fit(words.pushing("up", 6), width)]
        for name, words in zip(class_names(fitted), lists[:most], strict=False)
    ]
    lines = table([["class", "words that raise it"], *rows], "<<", width)
    return lines + _rest(len(lists) - len(rows), "class")


def _as_many_as_fit(words: list[WordEffect], width: int) -> str:
    lists = list(accumulate((it.word for it in words), "{}, {}".format)) or ["(none is clear)"]
    return max((it for it in lists if len(it) <= width), key=len, default=lists[0])


def _terms(terms: list[RankedTerm], most: int, *, has_whole_effects: bool) -> list[str]:
    if not terms:
        return []
    by_class = terms[0].of_class is not None
    rows = [["class"] * by_class + ["term", "direction", terms[0].scale.title, "comparing"]]
    for term in terms[:most]:
        way = "varies" if term.is_factor else _DIRECTIONS[term.direction]
        cells = [way, term.size, term.contrast]
        cells = ["", term.size, ""] if term.effect is None else cells
        rows.append([*[term.of_class or ""] * by_class, term.name, *cells])
    lines = table(rows, "<" * by_class + "<<><") + _rest(len(terms) - most, "term")
    if not has_whole_effects and any(term.is_word for term in terms):
        lines.append("A word's size is of its own curve alone; fit again to get its whole effect.")
    return lines


def _rest(count: int, noun: str) -> list[str]:
    return [f"`lexigam info --all` lists {counted(count, f'more {noun}')}."] * (count > 0)
