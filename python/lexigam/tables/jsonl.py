"""JSON Lines. A first pass finds the schema, as a key may first appear on the last line."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import polars as pl

from lexigam.errors import FormatError, first_line
from lexigam.tables.file import TableFile
from lexigam.tables.source import (
    Block,
    LineNumbers,
    Part,
    Source,
    TableOptions,
    line_at,
    mark_unreadable,
    read_block,
)

_Parse: TypeAlias = Callable[[bytes], pl.DataFrame]

_decode = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else name).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode

_VALUES = {
    pl.String(): r'"(?:[^"\\]|\\.)*"',
    pl.Int64(): "-?[0-9]{1,18}",
    pl.Float64(): "[-+.eE0-9]+",
    pl.Boolean(): "true|false",
}


class _Parsed(NamedTuple):
    """`faults` has the line and the cause of each row that was replaced by an empty object."""

    offset: int
    frame: pl.DataFrame
    faults: dict[int, str]


def open_jsonl(
    path: TableFile, options: TableOptions, known: pl.Schema, lines_at: LineNumbers
) -> Source:
    parse_blocks = partial(_parse_blocks, path, options.encoding, lines_at)
    schema = known or _find_schema(path, parse_blocks)

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        parse = partial(pl.read_ndjson, schema=schema)
        for offset, frame, faults in parse_blocks(parse, part.offset if part else 0):
            yield Block(offset, mark_unreadable(frame, faults))

    return Source(schema, blocks, is_divisible=path.is_plain(options.encoding))


def _find_schema(path: TableFile, parse_blocks: Callable[[_Parse], Iterator[_Parsed]]) -> pl.Schema:
    empty, first_fault = pl.DataFrame(), None

    def widen(block: bytes) -> pl.DataFrame:
        if empty.width and _fits(block, empty.schema):
            return empty
        schema = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
        return pl.concat([empty, pl.DataFrame(schema=schema)], how="diagonal_relaxed")

    for parsed in parse_blocks(widen):
        empty, first_fault = parsed.frame, first_fault or next(iter(parsed.faults.values()), None)
    if not empty.width:
        raise FormatError(
            f"{path}, {first_fault}"
            if first_fault
            else f"{path} is empty: it has no JSON object with a key"
        )
    return empty.schema


def _fits(block: bytes, schema: pl.Schema) -> bool:
    """Whether a block surely has no new key or type, which is far quicker than inferring them."""
    pairs = "|".join(
        f"{re.escape(json.dumps(name, ensure_ascii=False))}: ?(?:null|{_VALUES.get(dtype, 'null')})"
        for name, dtype in schema.items()
    )
    pattern = rf"\A(?:\{{(?:(?:{pairs}),? ?)*\}}\r?\n?)*\z"
    try:
        return bool(pl.Series([block]).cast(pl.String).str.contains(pattern).item())
    except pl.exceptions.PolarsError:
        return False


def _parse_blocks(
    path: TableFile, encoding: str, lines_at: LineNumbers, parse: _Parse, offset: int = 0
) -> Iterator[_Parsed]:
    with path.open_utf8(encoding) as file:
        if offset:
            file.seek(offset)
        while block := read_block(file):
            if block.isspace():
                continue
            start = file.tell() - len(block)
            faults: dict[int, str] = {}
            try:
                frame = parse(block)
            except (pl.exceptions.PolarsError, OSError):
                records, faults = _read_by_line(block, line_at(file, start, lines_at))
                frame = _parse_records(path, records, parse)
            yield _Parsed(start, frame, faults)


def _read_by_line(block: bytes, top: int) -> tuple[dict[int, bytes], dict[int, str]]:
    """The records by line, and the faults by row. It takes what Python takes, such as NaN."""
    records: dict[int, bytes] = {}
    faults = {}
    for number, line in enumerate(block.splitlines(), top):
        if not line.strip():
            continue
        text = line.decode().removeprefix("\ufeff").strip()
        try:
            record = _decode(text)
            if not isinstance(record, dict):
                raise ValueError("it is another kind of value")
            records[number] = _encode(record).encode()
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", first_line(error))
            faults[len(records)] = f"line {number}: not one whole JSON object on one line ({cause})"
            records[number] = b"{}"
    return records, faults


def _parse_records(path: TableFile, records: dict[int, bytes], parse: _Parse) -> pl.DataFrame:
    lines = list(records.values())
    # Bisect for the first line that Polars cannot take together with those above it.
    good, bad, count, cause = 0, len(lines), len(lines), ""
    while True:
        try:
            parsed = parse(b"\n".join(lines[:count]))
            if count == len(lines):
                return parsed
            good = count
        except pl.exceptions.PolarsError as error:
            bad, cause = count, first_line(error)
        if bad - good <= 1:
            raise FormatError(
                f"{path}, line {list(records)[good]}: a value has another type than on other lines "
                f"({cause})"
            )
        count = (good + bad) // 2
