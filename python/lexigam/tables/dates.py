"""Dates as people and spreadsheets write them."""

import polars as pl

from lexigam.tables.faults import Fault, faults_in
from lexigam.tables.numbers import is_missing

DATE = (
    r"^\s*(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:\s*$|[ T]\d\d?:)"
)
UNORDERED = r"^\s*(\d\d?)[-/.](\d\d?)(?:[-/.](\d{4})|[/.](\d\d))\b"
"""Three numbers, which do not say which is the month."""

_AS_ISO = {"dmy": "${3}${4}-${2}-${1}", "mdy": "${3}${4}-${1}-${2}", "ymd": "${1}-${2}-${3}${4}"}
_TIMES = [f" {time}{zone}" for time in ("%H:%M:%S%.f", "%H:%M") for zone in ("", "%#z")]
_FORMATS = [f"%Y-%m-%d{time}" for time in ("", *_TIMES, " %I:%M:%S %p", " %I:%M %p")]
_FORMATS += ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y"]


def orders_shown(text: pl.Series) -> set[str]:
    """Those that some cell fits alone, as 1/13/2017 does "mdy"."""
    cells = text.filter(text.str.contains(UNORDERED))
    day, month = (_parse(cells, it).is_not_null() for it in ("dmy", "mdy"))
    return {order for order, it in [("dmy", day & ~month), ("mdy", month & ~day)] if it.any()}


def read_dates(text: pl.Series, order: str | None) -> tuple[pl.Series, list[Fault]]:
    """A number is no date: spreadsheets, databases and our models count from different days."""
    dates, faults = _parse(text, order or "dmy"), []
    if (is_unordered := text.str.contains(UNORDERED)).any():
        other = _parse(text, "dmy" if order == "mdy" else "mdy")
        is_doubtful = is_unordered & dates.is_null() & other.is_not_null()
        if order is None:
            # With full stops, the day comes first.
            is_doubtful |= dates.ne_missing(other) & ~text.str.contains(r"^\s*\d+\.")
        cause = 'leaves the order of day and month in doubt; give `date_order="dmy"` or mdy'
        faults = faults_in(text, is_doubtful, cause)
        dates, text = dates.set(is_doubtful, None), text.set(is_doubtful, None)
    is_none = dates.is_null() & ~is_missing(text)
    return dates, sorted(faults + faults_in(text, is_none, "is no date; write 2024-01-31"))


def _parse(column: pl.Series, order: str) -> pl.Series:
    text = column.str.strip_chars().str.replace(" ?UTC$", "Z").str.replace(r"(\d)T", "${1} ")
    text = text.str.replace(r"^(\d{4})/(\d\d?)/", "${1}-${2}-")
    if (is_unordered := text.str.contains(UNORDERED)).any():
        ordered = text.str.replace(UNORDERED, _AS_ISO[order]).str.replace(r"^(69|[7-9]\d)-", "19$0")
        text = ordered.str.replace(r"^\d\d-", "20$0").zip_with(is_unordered, text)
    dates = pl.Series(column.name, dtype=pl.Datetime("us", "UTC")).clear(len(text))
    for format in _FORMATS:
        if dates.count() < text.count():
            parsed = text.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False)
            dates = dates.zip_with(dates.is_not_null(), parsed)
    # The formats take 04-03-23 as a day in the year 4.
    return dates.zip_with(text.str.contains(r"\d{4}"), dates.clear(len(dates)))
