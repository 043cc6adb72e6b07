"""A table file of any format, as batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lexigam._columns import TEXT_TYPES
from lexigam._spelling import plain_spelling
from lexigam.cells.faults import Fault
from lexigam.cells.notation import Notation, settle_decimals
from lexigam.cells.numbers import unmistakable
from lexigam.cells.reading import convert
from lexigam.errors import FormatError, InputError
from lexigam.protocol import Role
from lexigam.tables.file import TableFile
from lexigam.tables.header import find_column
from lexigam.tables.source import (
    UNREADABLE,
    Block,
    Part,
    Source,
    TableOptions,
    frame_bytes,
    unreadable_in,
)

Weigh = Callable[[pl.DataFrame], pl.Series]


class TableLayout(NamedTuple):
    """What takes a whole table to find out, and so is handed to the readers of its parts."""

    schema: pl.Schema
    notations: dict[str, Notation]


class Table:
    """A table file whose header has been read."""

    def __init__(self, file: TableFile, source: Source, options: TableOptions) -> None:
        self.file, self._source, self._options = file, source, options
        self.layout = TableLayout(source.schema, {})
        stored = set(map(plain_spelling, source.schema))
        added = [name for name in file.partitions if plain_spelling(name) not in stored]
        self._added = {name: file.partitions[name] for name in added}
        self.schema = pl.Schema({**source.schema, **dict.fromkeys(self._added, pl.String())})
        self.columns = self.schema.names()

    def column(self, name: str) -> str:
        """The table's own spelling of a column name."""
        return name if name in self.schema else find_column(self.file, self.columns, name)

    def frames(
        self, columns: list[str] | None = None, part: Part | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows in order, in frames of whatever size the format gives."""
        skip, left = (part.skip * self.file.is_text, part.rows) if part else (0, None)
        blocks = self._blocks(columns or self.columns, part)
        while left != 0 and (block := next(blocks, None)):
            frame = block.frame.slice(skip, left)
            skip = max(0, skip - block.frame.height)
            left = None if left is None else left - frame.height
            yield frame
        if left:
            raise FormatError(f"{self.file} has fewer rows than it had a moment ago")

    def batches(
        self, limit: int, weigh: Weigh, columns: list[str] | None = None, part: Part | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows in one or more frames that weigh up to `limit`. A heavier row is alone."""
        held: list[pl.DataFrame] = []
        room = limit
        for frame in filter(len, self.frames(columns, part)):
            ends = weigh(frame).cum_sum()
            while ends[-1] > room and (held or frame.height > 1):
                count = max(ends.search_sorted(room, "right"), 0 if held else 1)
                yield pl.concat([*held, frame[:count]])
                frame, ends = frame[count:], ends[count:] - (ends[count - 1] if count else 0)
                held, room = [], limit
            held.append(frame)
            room -= ends[-1]
        yield pl.concat(held or [pl.DataFrame(schema=self.schema)])

    def read(self, columns: Iterable[str] = ()) -> pl.DataFrame:
        names = list(dict.fromkeys(map(self.column, columns))) or self.columns
        return pl.concat([pl.DataFrame(schema=self.schema)[:, names], *self.frames(names)])

    def divide(self, columns: list[str], max_rows: int, max_bytes: int) -> list[Part]:
        """Parts within both limits, or one part if the file can be read only from its start."""
        parts, is_divisible = [Part(0, 0, 0)], self.file.is_divisible(self._options.encoding)
        with self.file.reading():
            extents = self._source.measure([it for it in columns if it not in self._added])
        read = ((at, len(it), int(frame_bytes(it).sum())) for at, it in self._blocks(columns))
        for place, rows, size in extents or read:
            row_bytes, done = max(1, size // max(rows, 1)), 0
            while done < rows:
                last, room = parts[-1], rows - done
                if is_divisible:
                    room = min(room, max_rows - last.rows, (max_bytes - last.size) // row_bytes)
                if room <= 0 and last.rows:
                    parts.append(Part(last.first_row + last.rows, 0, 0, place, done))
                    continue
                room = max(room, 1)
                parts[-1] = last._replace(rows=last.rows + room, size=last.size + room * row_bytes)
                done += room
        return parts

    def learn(
        self,
        roles: dict[str, Role],
        cells: pl.DataFrame | None = None,
        known: Mapping[str, Notation] | None = None,
    ) -> None:
        """Finds how the columns write numbers and dates: from all their `cells`, or by reading.

        What is `known` of a column, as from training, settles what its cells leave in doubt.
        """
        decimal, order = self._options.decimal, self._options.date_order
        known = {self.column(name): it for name, it in (known or {}).items() if name in roles}
        names = [self.column(it) for it in roles if roles[it] not in ("text", "category")]
        names = [it for it in dict.fromkeys(names) if self.schema[it] in TEXT_TYPES]
        notations = {it: known.get(it, Notation()).fresh(decimal, order) for it in names}
        frames = self.frames(names.copy()) if cells is None else iter([cells])
        while names and (frame := next(frames, None)) is not None:
            texts = (self._unmistakable(frame[name].cast(pl.String)) for name in names)
            is_localised = self._source.is_localised
            names = [it.name for it in texts if not notations[it.name].learn(it, is_localised)]
        settle_decimals(notations.values(), (it for top in islice(self.frames(), 1) for it in top))
        for name in notations.keys() & known.keys():
            notations[name].fall_back_on(known[name])
        self.layout.notations.update(notations)

    def convert(
        self, cells: pl.DataFrame, roles: dict[str, Role]
    ) -> tuple[pl.DataFrame, list[Fault]]:
        """The columns under the names that `roles` has for them, as `learn` found them written."""
        columns, faults = {}, []
        for name, role in roles.items():
            column = cells[self.column(name)]
            if (notation := self.layout.notations.get(column.name)) is not None:
                column = self._unmistakable(column)
            columns[name], found = convert(column, role, notation or Notation())
            faults += found
        return pl.DataFrame(columns), faults

    def describe(self, fault: Fault, rows_before: int = 0) -> str:
        if fault.column == UNREADABLE:
            return f"{self.file}, {fault.cause}"
        column = "" if fault.column is None else f", column {fault.column!r}"
        cause = "; ".join(filter(None, [fault.cause, fault.remedy]))
        return f"{self.file}{column}, row {rows_before + fault.row + 1}: {cause}"

    def checked(
        self, cells: pl.DataFrame, roles: dict[str, Role], rows_before: int = 0
    ) -> pl.DataFrame:
        """The columns as `convert` gives them. A faulty cell is an error."""
        converted, faults = self.convert(cells, roles)
        if faults:
            raise InputError(self.describe(faults[0], rows_before))
        return converted

    def _unmistakable(self, text: pl.Series) -> pl.Series:
        """A workbook's true numbers, spelt so that none is read with another decimal mark."""
        numbers = (self._source.true_numbers or {}).get(text.name)
        decimal = self._options.decimal or "."
        return text.replace({it: unmistakable(it, decimal) for it in numbers}) if numbers else text

    def _blocks(self, columns: list[str], part: Part | None = None) -> Iterator[Block]:
        stored = [name for name in columns if name not in self._added] or self.columns[:1]
        absent = {UNREADABLE: None, **self._added}
        with self.file.reading(self._options.encoding):
            for place, frame in self._source.blocks(part, stored):
                if not self._options.every_row and (faults := unreadable_in(frame)):
                    raise FormatError(self.describe(faults[0]))
                added = {it: pl.lit(absent[it], pl.String) for it in columns if it not in frame}
                frame = frame.with_columns(**added) if added else frame
                # Unlike a selection, this is no query, and so does not wait for Polars' threads.
                yield Block(place, pl.DataFrame([frame.get_column(it) for it in columns]))


def open_table(
    file: TableFile | Path,
    needed: list[str],
    options: TableOptions,
    layout: TableLayout | None = None,
) -> Table:
    """Open a table that must have the columns `needed`."""
    file = file if isinstance(file, TableFile) else TableFile(str(file))
    file.check_readable()
    partitions = set(map(plain_spelling, file.partitions))
    stored = [name for name in needed if plain_spelling(name) not in partitions]
    with file.reading(options.encoding):
        table = Table(file, _open_source(file, stored, options, layout), options)
    table.layout = layout or table.layout
    for name in needed:
        table.column(name)
    return table


def _open_source(
    file: TableFile, needed: list[str], options: TableOptions, layout: TableLayout | None
) -> Source:
    # Not at the top, as the commands must start without NumPy.
    from lexigam.tables import columnar, delimited, fasttext, jsonl, xlsx

    if file.format in ("parquet", "arrow"):
        return columnar.open_columnar(file)
    if file.format == "jsonl":
        return jsonl.open_jsonl(file, options, layout.schema if layout else None)
    openers = {"fasttext": fasttext.open_fasttext, "xlsx": xlsx.open_xlsx}
    return openers.get(file.format or "", delimited.open_csv)(file, needed, options)
