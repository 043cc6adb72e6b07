"""A scorecard in words, for the terminal and the workbook."""

import polars as pl

from lexigam.scorecard.card import Card, Comparison

_RULES = {
    "words": "A word or phrase counts once if the text holds it whole, in any letter case. "
    "Punctuation counts as a space.",
    "band": "A number in no band gets no points. Dates count in days since 1970.",
    "level": "A level also matches in another letter case or spacing. Other levels get no points.",
    "missing": "A missing value gets the points of its column's (missing) entry, or none.",
}


def summary(card: Card, validation: Comparison) -> str:
    lead = [f"{name:10}  {_cell(it)}" for name, it in facts(card, validation).items()]
    return "\n".join([*lead, "", *_entries(card)])


def facts(card: Card, validation: Comparison) -> dict[str, str]:
    """What the scorecard predicts, how, and how well."""
    found = {"family": card.family.name + ", of the log" * (card.loading is not None)}
    found |= {"entries": str(len(card.lines)), "prediction": _formula(card)}
    error = "mean deviance"
    if card.family.link == "identity":
        error = "squared error" + " of the log" * (card.loading is not None)
    errors = {
        "this scorecard": validation.cv_error,
        "the full model": validation.model_cv_error,
        "the mean alone": validation.null_error,
    }
    shown = ", ".join(f"{it:.4g} for {name}" for name, it in errors.items() if it is not None)
    return found | {"held out": f"{error}: {shown}"}


def rules(card: Card) -> dict[str, str]:
    """The rule for each kind of entry that the card has, in a sentence or two."""
    kinds = {it.entry.kind for it in card.lines}
    if len(card.columns) > len(card.layout.texts):
        kinds.add("missing")
    found = {kind: rule for kind, rule in _RULES.items() if kind in kinds}
    if "words" in found and any(getattr(it, "ends_sentences", False) for it in card.columns):
        found["words"] += " A phrase does not cross the end of a sentence or a line."
    return found


def _formula(card: Card) -> str:
    layout, total = card.layout, "sum of the points"
    total += ", up to the ceiling" * (card.ceiling is not None)
    total += "" if layout.offset is None else f", plus {layout.offset}"
    if card.classes is not None:
        return f"the odds of {card.classes[1]} are exp({total})"
    if not layout.is_multiplicative:
        return total
    return f"exp({total})" + ("" if layout.exposure is None else f" times {layout.exposure}")


def _entries(card: Card) -> list[str]:
    table = card.table().drop("lower", "upper")
    rows = [table.columns, *([_cell(it) for it in row] for row in table.rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust if it == pl.String else str.rjust for it in table.dtypes]
    return [
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        )
        for row in rows
    ]


def _cell(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}" if 1e-3 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else "".join(filter(str.isprintable, value or ""))
