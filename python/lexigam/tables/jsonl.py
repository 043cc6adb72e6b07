"""JSON Lines. A first pass finds the schema, as a key may first appear on the last line."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from typing import BinaryIO, TypeVar

import polars as pl

from lexigam.errors import FormatError, first_line
from lexigam.tables.file import TableFile
from lexigam.tables.source import (
    Block,
    Part,
    Source,
    TableOptions,
    line_at,
    read_block,
)

T = TypeVar("T")

_VALUES = {
    pl.String(): r'"(?:[^"\\]|\\.)*"',
    pl.Int64(): "-?[0-9]{1,18}",
    pl.Float64(): "[-+.eE0-9]+",
    pl.Boolean(): "true|false",
}


def open_jsonl(path: TableFile, options: TableOptions, known: pl.Schema | None) -> Source:
    schema = known or _find_schema(path, options.encoding)

    def blocks(part: Part | None, columns: list[str]) -> Iterator[Block]:
        parse = partial(pl.read_ndjson, schema=schema)
        return starmap(
            Block, _parse_blocks(path, options.encoding, parse, part.offset if part else 0)
        )

    return Source(schema, blocks, is_divisible=path.is_plain(options.encoding))


def _find_schema(path: TableFile, encoding: str) -> pl.Schema:
    empty = pl.DataFrame()

    def widen(block: bytes) -> pl.DataFrame:
        if empty.width and _fits(block, empty.schema):
            return empty
        schema = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
        return pl.concat([empty, pl.DataFrame(schema=schema)], how="diagonal_relaxed")

    for _, wider in _parse_blocks(path, encoding, widen):
        empty = wider
    if not empty.width:
        raise FormatError(f"{path} is empty: it has no JSON object with a key")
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
    path: TableFile, encoding: str, parse: Callable[[bytes], T], offset: int = 0
) -> Iterator[tuple[int, T]]:
    with path.open_utf8(encoding) as file:
        if offset:
            file.seek(offset)
        while block := read_block(file):
            if block.isspace():
                continue
            try:
                parsed = parse(block)
            except (pl.exceptions.PolarsError, OSError):
                parsed = _parse_by_line(path, file, block, parse)
            yield file.tell() - len(block), parsed


def _parse_by_line(path: TableFile, file: BinaryIO, block: bytes, parse: Callable[[bytes], T]) -> T:
    """Accept what Python accepts, such as NaN, or else name the faulty line."""

    def fault(index: int, cause: str) -> FormatError:
        line = line_at(file, file.tell() - len(block)) + index
        return FormatError(f"{path}, line {line}: {cause}")

    lines = []
    for index, line in enumerate(block.splitlines()):
        text = line.decode().removeprefix("\ufeff").strip()
        try:
            record = json.loads(text or "{}", parse_constant=lambda x: None if x == "NaN" else x)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", first_line(error))
            raise fault(index, f"not one whole JSON object on one line ({cause})") from None
        if not isinstance(record, dict):
            raise fault(index, "not a JSON object; JSON Lines has one object on each line")
        lines.append(json.dumps(record).encode() if text else b"")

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
            raise fault(good, f"a value has another type than on other lines ({cause})")
        count = (good + bad) // 2
