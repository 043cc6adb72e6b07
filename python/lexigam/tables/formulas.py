"""Keeping text such as `=1+1` from being a formula when a spreadsheet opens a CSV file.

A cell gets an apostrophe in front if it starts with `=`. So does one that starts with `+`, `-` or
`@` and has a call, a link, or a later `+`, `*`, `^` or `&`. The same goes after a `;`, a tab or a
line break, where some spreadsheets start a new cell. Text such as `-12.5`, `+1-555-0100` or `@bob`
can call nothing, and stays as it is.
"""

import polars as pl


def _formula(within: str) -> str:
    """The pattern of a formula that has only characters of the class `within`.

    After + - or @, it takes a call, a link to a program or a sheet, or an operator to make one.
    Some spreadsheets read the full-width signs alike.
    """
    call, link = rf"\p{{L}}{within}*[(（]", rf"[|｜]|[!！][\S&&{within}]"
    operator = f"[[^eE]&&{within}][+*^&＋＊＾＆]"
    return f"(?:[=＝]|[-+@－＋＠]{within}*(?:{call}|{link}|{operator}))"


# A spreadsheet that splits on semicolons does not see a cell's quotes, so it starts a new cell at
# each of these marks. Text that looks protected already gets one more apostrophe, so that
# `restore` is exact.
_INNER = [
    (f"([{marks}])", rf"""('*[[\s"]&&[^{ends}]]*{_formula(f"[^{ends}]")})""")
    for marks, ends in [(";\r\n", ";\r\n"), ("\t", ";\r\n\t")]
]
_ANYWHERE = "|".join([r"^'*\s*" + _formula(r"[\s\S]"), *map("".join, _INNER)])


def protect(text: pl.Series) -> tuple[pl.Series, int]:
    """The text, and how many of its cells gained an apostrophe.

    A cell with a formula inside gets one in front too, by which a reader knows to look inside.
    """
    rows = text.str.contains(_ANYWHERE).arg_true()
    cells = text.gather(rows)
    for mark, formula in _INNER:
        cells = cells.str.replace_all(mark + formula, "${1}'${2}")
    return _with_cells(text, rows, "'" + cells), len(rows)


def restore(text: pl.Series) -> pl.Series:
    """The text without the apostrophes that `protect` added."""
    rows = text.str.starts_with("'").arg_true()
    rows = rows.filter(text.gather(rows).str.contains(_ANYWHERE))
    cells = text.gather(rows).str.slice(1)
    for mark, formula in reversed(_INNER):
        cells = cells.str.replace_all(f"{mark}'{formula}", "${1}${2}")
    return _with_cells(text, rows, cells)


def _with_cells(text: pl.Series, rows: pl.Series, cells: pl.Series) -> pl.Series:
    return text.clone().scatter(rows, cells) if len(rows) else text
