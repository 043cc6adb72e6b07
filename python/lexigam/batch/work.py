"""Surveying a file and computing a part of it: the same on one machine and on a worker."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import polars as pl

from lexigam.batch.operations import Operation
from lexigam.batch.schemas import conform
from lexigam.batch.summary import MAX_NAMED_ROWS, Counts
from lexigam.errors import FileError, InputError, LexigamError
from lexigam.tables import Table, TableFile, TableOptions, open_table
from lexigam.tables.kinds import Kind, convert_leniently
from lexigam.tables.source import UNREADABLE, Part, frame_bytes
from lexigam.tables.table import Fault, Layout, unreadable_in

BATCH_BYTES = 48 << 20
"""Of the rows and results that are computed at once, and of a row group of the output."""
PART_BYTES = 128 << 20
"""Of the input of a shard, all of which Polars may hold."""
SHARD_BYTES = 512 << 20
"""Of the results of a shard, which bounds the work that a crash loses."""

T = TypeVar("T")
Advance = Callable[[int], object]


@dataclass(frozen=True)
class Settings:
    """The job's options that a worker needs."""

    reading: TableOptions
    keep: list[str] | None
    on_error: str
    format: str
    shard_rows: int | None


class Survey(NamedTuple):
    """What is known of a file before any result is computed. `schema` is that of its output."""

    file: TableFile
    stamp: list[int] | None
    layout: Layout
    schema: pl.Schema
    row_bytes: int
    parts: list[Part]


@dataclass(frozen=True)
class Work:
    operation: Operation
    settings: Settings

    def survey(self, file: TableFile) -> Survey:
        """Reads a text file through, and so finds whatever is wrong with it as a whole."""
        stamp, table = file.stamp(), self._open(file)
        kinds, kept = self._kinds(table), self._kept(table)
        empty = pl.DataFrame(schema=table.schema)
        rows = convert_leniently(table, empty, kinds)[0]
        try:
            results = self.operation.results(rows)
        except LexigamError as error:
            raise InputError(f"{file}: {error}") from error
        row_bytes = sum(_fixed_bytes(it.dtype) for it in results)
        results = self._as_written(results)
        if taken := [it.name for it in results if it.name in kept]:
            remedy = "name another with --column" if "column" in self.operation.settings else None
            raise InputError(
                f"{file} already has a column {taken[0]!r}; {remedy or 'leave it out with --keep'}"
            )
        max_rows = self.settings.shard_rows or min(
            self.operation.shard_rows, max(1, SHARD_BYTES // row_bytes)
        )
        parts = table.divide(self._read(table), max_rows, PART_BYTES)
        layout = table.layout([name for name, kind in kinds.items() if kind.startswith("number")])
        schema = pl.Schema({name: table.schema[name] for name in kept})
        schema.update({it.name: it.dtype for it in results})
        return Survey(file, stamp, layout, schema, row_bytes, parts)

    def group_rows(self, survey: Survey, part: Part) -> int:
        """The rows of a part that fill about one batch."""
        text_bytes = part.size // max(part.rows, 1) * (1 + self.operation.bytes_per_text_byte)
        return max(1, BATCH_BYTES // (survey.row_bytes + text_bytes))

    def batches(
        self, survey: Survey, parts: list[Part], schema: pl.Schema, counts: Counts, advance: Advance
    ) -> Iterator[pl.DataFrame]:
        """The output for consecutive parts: at least one batch. They are added to `counts`."""
        if not parts[0].rows:
            yield pl.DataFrame(schema=schema)
            return
        table = self._open(survey.file, survey.layout)
        read = self._read(table) + [UNREADABLE] * table.file.is_text

        def numbered() -> Iterator[tuple[pl.DataFrame, int]]:
            rows_before = parts[0].first_row
            for part in parts:
                for batch in self._cut(table.frames(read, part), survey.row_bytes):
                    yield batch, rows_before
                    rows_before += batch.height

        threads = min(self.operation.batches_at_once, pl.thread_pool_size())
        for output, found in _map_ahead(partial(self._compute, table), numbered(), threads):
            yield conform(output, schema, table.file)
            counts += found
            advance(output.height)
        if survey.file.stamp() != survey.stamp:
            raise FileError(f"{survey.file} changed while it was read; run the job again")

    def _open(self, file: TableFile, layout: Layout | None = None) -> Table:
        needed = [name for name, _ in self.operation.inputs] + (self.settings.keep or [])
        needed = list(dict.fromkeys(needed))
        return open_table(file, needed, self.settings.reading, layout, is_lenient=True)

    def _kinds(self, table: Table) -> dict[str, Kind]:
        kinds = {table.column(name): kind for name, kind in self.operation.inputs}
        if len(kinds) < len(self.operation.inputs):
            names = [table.column(name) for name, _ in self.operation.inputs]
            raise InputError(f"column {max(names, key=names.count)!r} is named twice")
        return kinds

    def _kept(self, table: Table) -> list[str]:
        keep = self.settings.keep
        return table.columns if keep is None else list(dict.fromkeys(map(table.column, keep)))

    def _read(self, table: Table) -> list[str]:
        return list(dict.fromkeys([*self._kept(table), *self._kinds(table)]))

    def _cut(self, frames: Iterable[pl.DataFrame], row_bytes: int) -> Iterator[pl.DataFrame]:
        """Batches of bounded size, whose ends do not depend on those of the frames."""
        most_rows, growth = self.operation.batch_rows, 1 + self.operation.bytes_per_text_byte
        held: list[pl.DataFrame] = []
        held_rows = held_bytes = 0
        for frame in frames:
            ends, start, before = (frame_bytes(frame) * growth + row_bytes).cum_sum(), 0, 0
            while start < frame.height:
                fitting = ends.search_sorted(before + BATCH_BYTES - held_bytes, "right") - start
                rows = max(min(fitting, most_rows - held_rows), 0 if held else 1)
                if rows:
                    held.append(frame.slice(start, rows))
                    start, held_rows = start + rows, held_rows + rows
                    held_bytes, before = held_bytes + ends[start - 1] - before, ends[start - 1]
                if start < frame.height:
                    yield pl.concat(held)
                    held, held_rows, held_bytes = [], 0, 0
        if held:
            yield pl.concat(held)

    def _compute(
        self, table: Table, batch: pl.DataFrame, rows_before: int
    ) -> tuple[pl.DataFrame, Counts]:
        rows, found = convert_leniently(table, batch, self._kinds(table))
        found = [*unreadable_in(batch), *found, *self.operation.faults(rows)]
        # The first fault of each row.
        faults = {it.row: it for it in reversed(found)}
        good = pl.int_range(batch.height, eager=True)
        good = good.filter(~good.is_in(list(faults))) if faults else good
        pieces = []
        for piece in self._try(rows[good] if faults else rows, good):
            if isinstance(piece, Fault):
                faults[piece.row] = piece
            else:
                pieces.append(piece)
            if faults and self.settings.on_error == "fail":
                raise InputError(
                    f"{table.describe(faults[min(faults)], rows_before)} "
                    "(--on-error null keeps such rows, with a null result)"
                )
        results = pl.concat(pieces or [pl.DataFrame(self.operation.results(rows.clear()))])
        named = sorted(faults.values(), key=attrgetter("row"))[:MAX_NAMED_ROWS]
        counts = Counts(
            batch.height,
            bad=len(faults),
            bad_rows=[table.describe(it, rows_before) for it in named],
        )
        if faults:
            is_good = ~pl.int_range(batch.height, eager=True).is_in(list(faults))
            self._count(rows.filter(is_good), results, counts)
            places = (is_good.cum_sum().cast(pl.Int64) - 1).set(~is_good, None)
            results = pl.DataFrame([column.gather(places) for column in results])
        else:
            self._count(rows, results, counts)
        kept = [batch[name] for name in self._kept(table)]
        return pl.DataFrame([*kept, *self._as_written(results.get_columns())]), counts

    def _try(self, rows: pl.DataFrame, positions: pl.Series) -> Iterator[pl.DataFrame | Fault]:
        """The results in order, with a fault for each row that the model refuses by itself."""
        try:
            results = pl.DataFrame(self.operation.results(rows))
        except LexigamError as error:
            cause = str(error)
        else:
            yield results
            return
        if rows.height == 1:
            yield Fault(positions[0], None, cause)
            return
        half = rows.height // 2
        yield from self._try(rows[:half], positions[:half])
        yield from self._try(rows[half:], positions[half:])

    def _count(self, rows: pl.DataFrame, results: pl.DataFrame, counts: Counts) -> None:
        for index in range(self.operation.n_texts):
            texts = rows.to_series(index)
            has_content = _has_content(texts)
            counts.null += texts.null_count()
            counts.empty += int((~has_content).sum())
            suspects = self.operation.may_be_unmatched(results, index)
            counts.unmatched += self.operation.count_unmatched(
                texts.filter(has_content if suspects is None else has_content & suspects)
            )

    def _as_written(self, results: list[pl.Series]) -> list[pl.Series]:
        """In CSV, a similarity's columns are named after its words."""
        words = self.operation.settings.get("words")
        if words is None or self.settings.format not in ("csv", "tsv"):
            return results
        return [
            column.arr.get(index).alias(f"{column.name}_{word}")
            for column in results
            for index, word in enumerate(words)
        ]


def _map_ahead(
    function: Callable[..., T], arguments: Iterable[tuple[Any, ...]], threads: int
) -> Iterator[T]:
    """`starmap` with several calls under way, so that one's serial steps leave no core idle."""
    if threads == 1:
        yield from starmap(function, arguments)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[T]] = deque()
        for given in arguments:
            ahead.append(pool.submit(function, *given))
            if len(ahead) == threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _has_content(texts: pl.Series) -> pl.Series:
    if texts.dtype == pl.List:
        return texts.list.len() > 0
    texts = texts.cast(pl.String)
    # The first character usually tells, and comparing is far quicker than stripping.
    starts_plainly = (texts >= "!") & (texts < "~")
    doubtful = (~starts_plainly).arg_true()
    return starts_plainly.scatter(doubtful, texts.gather(doubtful).str.strip_chars() != "")


def _fixed_bytes(dtype: pl.DataType) -> int:
    return 4 * dtype.size if isinstance(dtype, pl.Array) else 16
