"""A scorecard as one SQL expression."""

from lexigam.scorecard.card import Card
from lexigam.scorecard.columns import WordsColumn
from lexigam.scorecard.dialects import SqlDialect, identifier, number
from lexigam.scorecard.entries import Entry


def expression(card: Card, dialect: SqlDialect) -> str:
    """The prediction as a scalar subquery, which normalises each text once for all its entries."""
    total = "\n    + ".join(
        [
            f"CAST({number(card.base)} AS double precision)",
            *([] if card.loading is None else [number(card.loading)]),
            *(
                f"CASE WHEN {_condition(card, it.entry, dialect)} "
                f"THEN {number(it.points)} ELSE 0 END"
                for it in card.lines
            ),
        ]
    )
    sources = sorted({it.entry.source for it in card.lines})
    if sources:
        inputs = ",\n    ".join(_input(card, source, dialect) for source in sources)
        aliases = ", ".join(_alias(card, source) for source in sources)
        total = (
            f"(SELECT\n    {total}\n"
            f"  FROM (SELECT\n    {inputs}{dialect.fence}\n  ) AS scorecard_inputs({aliases}))"
        )
    return f"({_prediction(card, total)})"


def _input(card: Card, source: int, dialect: SqlDialect) -> str:
    column = card.columns[source]
    if isinstance(column, WordsColumn):
        return column.sql(dialect, card.layout.notations.get(column.name) == "list")
    return column.sql(dialect)


def _condition(card: Card, entry: Entry, dialect: SqlDialect) -> str:
    return entry.sql(card.columns[entry.source], _alias(card, entry.source), dialect)


def _alias(card: Card, source: int) -> str:
    return f"{card.columns[source].kind}_{source + 1}"


def _prediction(card: Card, total: str) -> str:
    layout = card.layout
    if card.ceiling is not None:
        total = f"least({number(card.ceiling)}, {total})"
    if layout.offset is not None:
        total += f" + {identifier(layout.offset)}"
    if card.classes is not None:
        return f"1 / (1 + exp(-({total})))"
    if layout.exposure is not None:
        return f"exp({total}) * {identifier(layout.exposure)}"
    return f"exp({total})" if layout.is_multiplicative else total
