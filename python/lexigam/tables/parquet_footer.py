"""The sizes of a Parquet file's row groups, which Polars does not tell.

The footer is a `FileMetaData` of parquet.thrift, in Thrift's compact protocol.
"""

import os
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import Any

# The numbers of the fields, from the outermost struct inwards.
_ROW_GROUPS, _COLUMNS, _ROWS, _METADATA, _PATH, _UNCOMPRESSED_SIZE = 4, 1, 3, 3, 3, 6
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


def row_groups(path: Path, columns: Collection[str]) -> list[tuple[int, int]] | None:
    """The rows of each, and the uncompressed bytes of its `columns`. None if it is not told."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        file.seek(-8 - length, os.SEEK_END)
        footer = BytesIO(file.read(length))
    names = {name.encode() for name in columns}

    def size(group: dict[int, Any]) -> int:
        chunks = (chunk[_METADATA] for chunk in group[_COLUMNS])
        return sum(it[_UNCOMPRESSED_SIZE] for it in chunks if it[_PATH][0] in names)

    try:
        return [(group[_ROWS], size(group)) for group in _value(footer, _STRUCT)[_ROW_GROUPS]]
    except (LookupError, TypeError, RecursionError):
        return None


def _value(data: BytesIO, kind: int) -> Any:
    """A struct is a dict by field number."""
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(data)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := data.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _value(data, _I16)
            # A Boolean field's value is its type.
            fields[number] = head & 15 == _TRUE if head & 15 <= _FALSE else _value(data, head & 15)
        return fields
    if kind in (_LIST, _SET):
        head = data.read(1)[0]
        count = _varint(data) if head >> 4 == 15 else head >> 4
        return [_value(data, head & 15) for _ in range(count)]
    if kind in (_TRUE, _FALSE, _BYTE):
        return data.read(1)[0]
    return data.read(_varint(data) if kind == _BINARY else {_DOUBLE: 8}[kind])


def _varint(data: BytesIO) -> int:
    value = shift = 0
    while (byte := data.read(1)[0]) >= 128:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift
