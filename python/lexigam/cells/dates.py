"""Dates and times of day, as people and spreadsheets write them."""

import polars as pl

from lexigam.cells.faults import Fault, faults_in
from lexigam.cells.numbers import is_missing

_MONTH = r"((?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6})\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR_FIRST = {
    rf"^{_DAY}[-/ ]{_MONTH},?[-/ ](\d{{4}}|\d\d)\b": "${3}-${2}-${1}",
    rf"^{_MONTH} {_DAY},? (\d{{4}})\b": "${3}-${1}-${2}",
    rf"^{_MONTH}[- ](\d{{4}})$": "${2}-${1}-1",
}
"""The forms with a month's name, and how to put their parts in the order of ISO 8601."""
UNORDERED = r"^\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
"""Three numbers, which do not say which is the month."""
DATE = (
    rf"^\s*(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{UNORDERED[4:]}|"
    + "|".join(it.strip("^$") for it in _YEAR_FIRST)
    + r")(?:\s*$|,?[ T]\d\d?:)"
)
TIME = r"^\s*\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?\s*$"

_AS_ISO = {"dmy": "${3}-${2}-${1}", "mdy": "${3}-${1}-${2}", "ymd": "${1}-${2}-${3}"}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_TIMES = ["", *(f" {it}" for it in _CLOCKS), *(f" {it}%#z" for it in _CLOCKS[:2])]
# With dashes, as in 24-01-21, the year comes first as often as the day does.
_MAY_LEAD_WITH_YEAR = r"^\s*\d\d-\d\d?-\d\d\b"


def orders_shown(text: pl.Series) -> set[str]:
    """The date orders for which some cell fits no other, as 1/13/2017 fits only "mdy"."""
    cells = text.filter(text.str.contains(UNORDERED)).unique()
    if (is_open := cells.str.contains(_MAY_LEAD_WITH_YEAR)).any():
        cells = cells.filter(~is_open | _parse(cells, "ymd").is_null())
    day, month = (_parse(cells, it).is_not_null() for it in ("dmy", "mdy"))
    return {order for order, it in [("dmy", day & ~month), ("mdy", month & ~day)] if it.any()}


def is_no_date(text: pl.Series) -> pl.Series:
    """Which cells are no date in any order of day, month and year, and are not missing."""
    left = text.filter(~is_missing(text)).unique()
    for order in _AS_ISO:
        left = left.filter(_parse(left, order).is_null())
    return text.is_in(left.implode()).fill_null(False)


def read_dates(text: pl.Series, order: str | None) -> tuple[pl.Series, list[Fault]]:
    """The cells as UTC datetimes, and the faults of those that are no date or are ambiguous.

    A serial number is no date: spreadsheets, databases and our models count from different days.
    """
    dates, faults = _parse(text, order or "dmy"), []
    if (is_unordered := text.str.contains(UNORDERED)).any():
        other = _parse(text, "dmy" if order == "mdy" else "mdy")
        is_doubtful = is_unordered & dates.is_null() & other.is_not_null()
        if order is None:
            # With full stops, the day comes first.
            is_doubtful |= dates.ne_missing(other) & ~text.str.contains(r"^\s*\d+\.")
            if (is_open := text.str.contains(_MAY_LEAD_WITH_YEAR)).any():
                is_doubtful |= is_open & _parse(text, "ymd").is_not_null()
        cause = "leaves the order of day and month in doubt"
        faults = faults_in(text, is_doubtful, cause, 'give `date_order="dmy"` or mdy')
        dates, text = dates.set(is_doubtful, None), text.set(is_doubtful, None)
    is_none = dates.is_null() & ~is_missing(text)
    return dates, sorted(faults + faults_in(text, is_none, "is no date", "write 2024-01-31"))


def read_times(text: pl.Series) -> tuple[pl.Series, list[Fault]]:
    cells, times = _spaced(text), pl.Series(text.name, dtype=pl.Time).clear(len(text))
    for format in _CLOCKS:
        if times.count() < cells.count():
            times = times.zip_with(times.is_not_null(), cells.str.to_time(format, strict=False))
    is_none = times.is_null() & ~is_missing(text)
    return times, faults_in(text, is_none, "is no time of day", "write 17:30")


def _spaced(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.replace(r"(\d)([AaPp][Mm])$", "${1} ${2}")


def _parse(column: pl.Series, order: str) -> pl.Series:
    dates = pl.Series(column.name, dtype=pl.Datetime("us", "UTC")).clear(len(column))
    if not column.count():
        return dates
    text = _spaced(column).str.replace(" ?UTC$", "Z").str.replace(r"(\d)(?:T|, )(\d\d?:)", "$1 $2")
    text = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", "${1}-${2}-")
    text = text.str.replace(UNORDERED, _AS_ISO[order])
    months = ["%m"]
    if text.str.contains("[A-Za-z]{3}").any():
        months.append("%B")
        for pattern, parts in _YEAR_FIRST.items():
            text = text.str.replace(pattern, parts)
        text = text.str.replace(r"(?i)-sept-", "-Sep-")
    text = text.str.replace(r"^(69|[7-9]\d)-", "19$0").str.replace(r"^\d\d-", "20$0")
    # The formats would take 4-3-23 as a day in the year 4.
    text = text.set(~text.str.contains(r"^\d{4}-").fill_null(True), None)
    for format in (f"%Y-{month}-%d{time}" for time in _TIMES for month in months):
        if dates.count() < text.count():
            parsed = text.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False)
            dates = dates.zip_with(dates.is_not_null(), parsed)
    return dates
