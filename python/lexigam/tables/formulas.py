"""Keeping text such as `=1+1` from being a formula when a spreadsheet opens a CSV file."""

import polars as pl

# Text that looks protected already gets one more apostrophe, so that `restore` is exact.
_FORMULA = r"^'*\s*[=+\-@]"
_NUMBER = r"^ *[+-][$€£¥]?(?:[.,]?[0-9][0-9., \u00a0\u202f]*(?:[eE][+-]?[0-9]+)?[%$€£¥]?)?$"


def _is_formula(text: pl.Series) -> pl.Series:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def protect(text: pl.Series) -> pl.Series:
    found = text.str.contains(_FORMULA)
    if not found.any():
        return text
    found &= ~text.str.strip_chars_start("'").str.contains(_NUMBER)
    return ("'" + text).zip_with(found, text).alias(text.name)


def restore(text: pl.Series) -> pl.Series:
    found = text.str.starts_with("'")
    if not found.any():
        return text
    return text.str.slice(1).zip_with(found & _is_formula(text.str.strip_chars_start("'")), text)
