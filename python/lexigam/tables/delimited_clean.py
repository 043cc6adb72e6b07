"""Parsing a block of CSV with Polars, when that is sure to be right.

Polars drops misplaced quotes and fills short rows without a word, so both are checked here.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

_QUOTE, _TAB, _CR, _LF = b'"\t\r\n'


def count_byte(block: bytes, byte: int) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte)) if byte in block else 0


def parse_clean(block: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """None unless each row has all its cells, and quotes only around whole cells."""
    # Polars takes the width, and any compression, from how its input starts.
    header = separator.join(schema).encode() + b"\n"
    text = b"".join([header, block, b"\n" if block and block[-1] != _LF else b""])
    with ThreadPoolExecutor(1) as thread:
        counting = thread.submit(_count_markup, text, ord(separator))
        try:
            frame = pl.read_csv(text, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
    # A separator or line feed follows each cell, so the bytes add up only if no row is short.
    content = sum(int(column.str.len_bytes().sum()) for column in frame)
    markup = len(text) - len(header) - content - frame.height * frame.width
    return frame if markup == counting.result() else None


def _count_markup(text: bytes, separator: int) -> int | None:
    """How many quotes and carriage returns are in no cell's value; None if one is misplaced."""
    data = np.frombuffer(text, np.uint8)

    def find(byte: int) -> np.ndarray:
        return np.flatnonzero(data == byte) if byte in text else np.empty(0, np.intp)

    quotes, returns = find(_QUOTE), find(_CR)
    before_opening, after_closing = data[quotes[::2] - 1], data[quotes[1::2] + 1]
    returns = returns[np.searchsorted(quotes, returns) % 2 == 0]
    if (
        len(quotes) % 2
        or not np.isin(before_opening, [separator, _QUOTE, _LF], kind="sort").all()
        or not np.isin(after_closing, [separator, _QUOTE, _LF, _CR], kind="sort").all()
        or (data[returns + 1] != _LF).any()
        # Quotes around a tab may be two stray ones that join rows.
        or (separator == _TAB and len(quotes) and (np.searchsorted(quotes, find(_TAB)) % 2).any())
    ):
        return None
    doubled = int(np.count_nonzero(before_opening == _QUOTE))
    return len(quotes) - doubled + len(returns)
