"""Keeping text such as `=1+1` from being a formula when a spreadsheet opens a CSV file."""

import polars as pl

# After + - or @, it takes a call, a link to a program or a sheet, or an operator to make one.
# Text that looks protected already gets one more apostrophe, so that `restore` is exact.
_FORMULA = r"(?s)^'*\s*(?:=|[-+@].*(?:\p{L}.*\(|\||!\S|[^eE][+*^&]))"


def protect(text: pl.Series) -> tuple[pl.Series, int]:
    """The text, and how many of its cells gained an apostrophe."""
    count = int((found := text.str.contains(_FORMULA)).sum())
    return ("'" + text).zip_with(found, text).alias(text.name) if count else text, count


def restore(text: pl.Series) -> pl.Series:
    found = text.str.starts_with("'") & text.str.contains(_FORMULA)
    return text.str.slice(1).zip_with(found, text)
