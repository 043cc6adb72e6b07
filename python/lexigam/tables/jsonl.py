"""JSON Lines. A first pass finds the schema, as a key may first appear on the last line."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from lexigam.errors import FormatError, first_line
from lexigam.tables.file import TableFile
from lexigam.tables.source import UNREADABLE, Block, Extent, Part, Source, TableOptions, line_blocks

# A whole number or a fraction with more digits than a float holds.
_LONG = r"-?(?:\d{16}|[0.]*[1-9](?:\.?\d){17})"
# A number that Polars would spell in its own way in a column of strings, as 1.1 for 1.10.
_RESPELT = r"-?\d+[.eE]|-0"
# Half of an emoji, left by cutting a text short. Polars would read it as the character NUL.
_HALF_PAIR = r"\\u[dD][89abAB]..(?:[^\\]|\\[^u])"

_Reader = Callable[[bytes], pl.DataFrame]
_decode_as_typed = json.JSONDecoder(parse_int=str, parse_float=str).decode
_decode = json.JSONDecoder(
    # Polars has no integer of over 38 digits.
    parse_int=lambda digits: digits if len(digits) > 38 else int(digits),
    parse_constant=lambda name: None if name == "NaN" else name,
).decode


def open_jsonl(file: TableFile, options: TableOptions, known: pl.Schema | None) -> Source:
    schema, extents = (known, None) if known else _survey(file, options.encoding)
    strings = [name for name, dtype in schema.items() if dtype == pl.String]

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        read = partial(pl.read_ndjson, schema=schema)
        for place, block in line_blocks(file, options.encoding, part):
            if not (decoded := block.decode()).isspace():
                typed = _keys_with(text := pl.Series([decoded]), strings, _RESPELT)
                is_safe = not (typed or text.str.contains(_HALF_PAIR)[0])
                frame, faults = _parse(file, place.line, block, read, None if is_safe else typed)
                causes = [pl.Series(UNREADABLE, faults, pl.String)] if faults else []
                yield Block(place, frame.hstack(causes))

    return Source(schema, blocks, measure=lambda columns: extents)


def _survey(file: TableFile, encoding: str) -> tuple[pl.Schema, list[Extent]]:
    """Read the file through for its schema and the extents of its blocks.

    A key is read as strings, each as it was written, if no other type holds all its values: numbers
    among strings or truth values, or fractions among numbers too long for a float. A list or an
    object among strings is read as its JSON. Inside lists and objects, numbers take
    Polars' types, so one of over 15 digits among fractions is rounded.
    """
    empty, long, flags, first_fault, extents = pl.DataFrame(), set[str](), set[str](), None, []

    def widen(block: bytes) -> pl.DataFrame:
        schema = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
        return pl.concat([empty, pl.DataFrame(schema=schema)], how="diagonal_relaxed")

    for place, block in line_blocks(file, encoding, None):
        if not (decoded := "\n" + block.decode()).isspace():
            lines = (text := pl.Series([decoded])).str.count_matches(r"\n\s*\S")[0]
            empty, faults = _parse(file, place.line, block, widen, None)
            extents.append((place, len(faults) or lines, len(block)))
            first_fault = first_fault or next(filter(None, faults), None)
            plain = [it.name for it in empty if it.dtype.is_numeric() or it.dtype == pl.Boolean]
            long |= _keys_with(text, plain, _LONG)
            flags |= _keys_with(text, plain, "true|false")
    if not empty.width:
        raise FormatError(f"{file}, {first_fault or 'every line: no JSON object with a key'}")
    mixed = [it for it in long if empty[it].dtype.is_float()]
    mixed += [it for it in flags if empty[it].dtype.is_numeric()]
    return pl.Schema({**empty.schema, **dict.fromkeys(mixed, pl.String())}), extents


def _keys_with(text: pl.Series, keys: list[str], value: str) -> set[str]:
    """Those of `keys` that are somewhere followed by the pattern `value`."""
    spelt = {json.dumps(key, ensure_ascii=how): key for key in keys for how in (True, False)}
    if not spelt:
        return set()
    names = "|".join(map(pl.escape_regex, spelt))
    pairs = text.str.extract_all(rf"(?:{names})\s*:\s*(?:{value})")[0]
    return {spelt[it] for it in pairs.str.replace(r"\s*:[^:]*$", "").unique()}


def _parse(
    file: TableFile, top: int, block: bytes, read: _Reader, typed: set[str] | None
) -> tuple[pl.DataFrame, list[str | None]]:
    """The block's rows, and their faults if it is read line by line, as it is given `typed`."""
    with suppress(pl.exceptions.PolarsError, OSError):
        if typed is None:
            return read(block), []
    texts = (line.decode().strip() for line in block.splitlines())
    lines = {number: text for number, text in enumerate(texts, top) if text}
    records, faults = zip(*(_record(it, at, typed) for at, it in lines.items()), strict=True)

    def is_refused(last: int) -> bool:
        with suppress(pl.exceptions.PolarsError):
            return read(b"\n".join(records[: last + 1])) is None
        return True

    try:
        return read(b"\n".join(records)), list(faults)
    except pl.exceptions.PolarsError as error:
        line = list(lines)[bisect_left(range(len(lines) - 1), True, key=is_refused)]
        cause = f"a value has another type than on other lines ({first_line(error)})"
        raise FormatError(f"{file}, line {line}: {cause}") from error


def _record(line: str, number: int, typed: set[str] | None) -> tuple[bytes, str | None]:
    """A line as JSON that Polars takes, or an empty object and the line's fault.

    The numbers of the keys `typed` become strings, which keep their digits.
    """
    text = line.removeprefix("\ufeff")
    try:
        if not isinstance(record := _decode(text), dict):
            raise ValueError("it is another kind of value")
        if numbers := [key for key in typed or () if type(record.get(key)) in (int, float)]:
            record |= {key: it for key, it in _decode_as_typed(text).items() if key in numbers}
        return json.dumps(record, ensure_ascii=False).encode(), None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", None) or getattr(error, "reason", first_line(error))
        return b"{}", f"line {number}: not one whole JSON object on one line ({cause})"
