"""Parsing a block of CSV with Polars, when that is sure to be right.

Polars drops misplaced quotes and fills short rows without a word, so both are checked here.
"""

import numpy as np
import polars as pl

_QUOTE, _TAB, _CR, _LF = b'"\t\r\n'


def count_byte(block: bytes, byte: int) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte)) if byte in block else 0


def parse_clean(block: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """None unless each row has all its cells, and quotes only around whole cells."""
    # A header costs a copy, but keeps Polars from seeing a byte-order mark or compression.
    has_header = not block[:2].isascii() or block[:2] in (b"", b"x^", b"x\x01")
    header = (separator.join(schema).encode() + b"\n") * has_header
    text = header + block + b"\n" * (block[-1:] not in b"\n")
    if (markup := _count_markup(text, ord(separator))) is None:
        return None
    quote = '"' if markup else None
    try:
        frame = pl.scan_csv(
            text, has_header=has_header, separator=separator, quote_char=quote, schema=schema
        ).collect()
    except pl.exceptions.PolarsError:
        return None
    # The size of strings is their bytes. With one more after each cell, a short row shows.
    size = len(header) + frame.estimated_size() + markup + frame.height * frame.width
    return frame if size == len(text) else None


def _count_markup(text: bytes, separator: int) -> int | None:
    """How many quotes and carriage returns are in no cell's value; None if one is misplaced."""
    data, none = np.frombuffer(text, np.uint8), np.empty(0, np.intp)
    quotes, returns = (np.flatnonzero(data == it) if it in text else none for it in (_QUOTE, _CR))
    tabs = np.flatnonzero(data == _TAB) if separator == _TAB and len(quotes) else none
    before, after = data.take(quotes[::2] - 1).tobytes(), data.take(quotes[1::2] + 1).tobytes()
    returns = returns[np.searchsorted(quotes, returns) % 2 == 0]
    if (
        len(quotes) % 2
        or before.translate(None, bytes([separator, _QUOTE, _LF]))
        or after.translate(None, bytes([separator, _QUOTE, _LF, _CR]))
        or (data[returns + 1] != _LF).any()
        # Quotes around a tab may be two stray ones that join rows.
        or (np.searchsorted(quotes, tabs) % 2).any()
    ):
        return None
    return len(quotes) - before.count(_QUOTE) + len(returns)
