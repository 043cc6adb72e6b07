"""Surveying a file and computing a part of it: the same on one machine and on a worker."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from lexigam import _checks
from lexigam._warn import warn
from lexigam.batch.operations import Operation
from lexigam.batch.options import JobSettings
from lexigam.batch.schemas import conform
from lexigam.batch.summary import MAX_NAMED_ROWS, Counts
from lexigam.cells.faults import Fault
from lexigam.cells.notation import remembered
from lexigam.errors import FileError, InputError, LexigamError, MissingExtraError
from lexigam.protocol import Input, Role
from lexigam.tables import Table, TableFile, open_table
from lexigam.tables.margins import starts_plainly
from lexigam.tables.source import UNREADABLE, Part, frame_bytes, unreadable_in
from lexigam.tables.table import TableLayout
from lexigam.tables.writer import ParquetStyle

BATCH_BYTES = 48 << 20
"""The size of the rows and results that are computed at once, and of an output row group."""
PART_BYTES = 128 << 20
"""The most input that a shard reads, all of which Polars may hold."""
SHARD_BYTES = 512 << 20
"""The most results that a shard holds, which bounds the work that a crash loses."""

Advance = Callable[[int], object]


class Survey(NamedTuple):
    """What is known of a file before any result is computed. `schema` is that of its output.

    `kept` are the columns that are copied and `roles` the model's inputs, as the file spells them.
    """

    file: TableFile
    stamp: list[int] | None
    layout: TableLayout
    kept: list[str]
    roles: dict[str, Role]
    schema: pl.Schema
    row_bytes: int
    parts: list[Part]


class Work(NamedTuple):
    """An operation with its job's settings: all that is needed to compute any shard."""

    operation: Operation
    options: JobSettings

    def survey(self, file: TableFile, stamp: list[int] | None) -> Survey:
        """Check a file, find its output's schema and divide it into parts.

        A text file is read through, so that whatever is wrong with it as a whole shows now. The
        size of Parquet and Arrow rows is judged from samples where that is safe.
        """
        table, inputs, keep = self._open(file), self.operation.inputs, self.options.keep
        roles = {table.column(it.name): it.role for it in inputs}
        if len(roles) < len(inputs):
            raise InputError(f"a column is named twice in {[it.name for it in inputs]}")
        named = (
            table.columns if keep is None else map(table.column, _checks.name_list("keep", keep))
        )
        kept = list(dict.fromkeys(named))
        try:
            rows = table.checked(pl.DataFrame(schema=table.schema), roles)
            results = self.operation.results(rows)
        except LexigamError as error:
            raise InputError(f"{file}: {error}") from error
        row_bytes = sum(4 * getattr(it.dtype, "size", 4) for it in results)
        added = {it.name: it.dtype for it in self._as_written(results)}
        for name in added.keys() & kept:
            remedy = ", or name another with `column`" * ("column" in self.operation.settings)
            raise InputError(f"{file} already has a column {name!r}; omit it with `keep`{remedy}")
        usual_rows = min(self.operation.shard_rows, max(1, SHARD_BYTES // row_bytes))
        read = list(dict.fromkeys([*kept, *roles]))
        parts = table.divide(read, self.options.shard_rows or usual_rows, PART_BYTES)
        table.learn(
            roles, known={table.column(name): it for name, it in remembered(inputs).items()}
        )
        _warn_of_percents(table, inputs)
        schema = pl.Schema({name: table.schema[name] for name in kept} | added)
        return Survey(file, stamp, table.layout, kept, roles, schema, row_bytes, parts)

    def style(self, surveys: list[Survey]) -> ParquetStyle:
        """The Parquet settings of the output, with row groups of about one batch."""
        growth = 1 + self.operation.bytes_per_text_byte
        groups = [
            (BATCH_BYTES // (it.row_bytes + part.size // max(part.rows, 1) * growth), part.rows)
            for it in surveys
            for part in it.parts
        ]
        # A part that fills no row group says little about how large one would be.
        rows = min([group for group, rows in groups if group < rows] or [min(groups)[0]])
        return ParquetStyle(max(rows, 1), self.operation.compression)

    def batches(
        self, survey: Survey, schema: pl.Schema, counts: Counts, advance: Advance
    ) -> Iterator[pl.DataFrame]:
        """The output for the survey's parts: at least one batch. They are added to `counts`."""
        table = self._open(survey.file, survey.layout)
        faults = [UNREADABLE] if table.file.is_text else []
        read = list(dict.fromkeys([*survey.kept, *survey.roles, *faults]))

        def weigh(frame: pl.DataFrame) -> pl.Series:
            sizes = frame_bytes(frame) * (1 + self.operation.bytes_per_text_byte) + survey.row_bytes
            return sizes.clip(BATCH_BYTES // self.operation.batch_rows)

        def calls() -> Iterator[Callable[[], Any]]:
            before = survey.parts[0].first_row
            for part in survey.parts:
                for batch in table.batches(BATCH_BYTES, weigh, read, part):
                    yield partial(self._compute, table, survey, batch, before)
                    before += batch.height

        threads = min(self.operation.batches_at_once, pl.thread_pool_size())
        for output, found in _call_ahead(calls(), threads):
            yield conform(output, schema, table.file)
            counts += found
            advance(output.height)
        if survey.file.stamp() != survey.stamp:
            raise FileError(f"{survey.file} changed while it was read; run the job again")

    def _open(self, file: TableFile, layout: TableLayout | None = None) -> Table:
        needed = [it.name for it in self.operation.inputs] + _checks.name_list(
            "keep", self.options.keep
        )
        return open_table(file, list(dict.fromkeys(needed)), self.options, layout)

    def _compute(
        self, table: Table, survey: Survey, batch: pl.DataFrame, before: int
    ) -> tuple[pl.DataFrame, Counts]:
        rows, found = table.convert(batch, survey.roles)
        # The first fault of each row.
        faults = {it.row: it for it in reversed([*unreadable_in(batch), *found])}
        positions = pl.int_range(batch.height, eager=True)
        good = positions.filter(~positions.is_in(list(faults))) if faults else positions
        pieces = list(self._try(rows, good, faults))
        bad_rows = [table.describe(faults[row], before) for row in sorted(faults)[:MAX_NAMED_ROWS]]
        if faults and self.options.on_error == "fail":
            raise InputError(f'{bad_rows[0]} (`on_error="null"` gives such rows a null result)')
        results = pl.concat(pieces or [pl.DataFrame(self.operation.results(rows.clear()))])
        counts, is_bad = Counts(batch.height, bad=len(faults), bad_rows=bad_rows), None
        if faults:
            rows = rows.filter(~(is_bad := positions.is_in(list(faults))))
        self._count_texts(rows, results, counts)
        if is_bad is not None:
            places = ((~is_bad).cum_sum().cast(pl.Int64) - 1).set(is_bad, None)
            results = pl.DataFrame([column.gather(places) for column in results])
        copied = [batch[name] for name in survey.kept]
        return pl.DataFrame([*copied, *self._as_written(results.get_columns())]), counts

    def _count_texts(self, rows: pl.DataFrame, results: pl.DataFrame, counts: Counts) -> None:
        for index in range(len(self.operation.settings["text"])):
            texts = rows.to_series(index)
            has_content = _has_content(texts)
            counts.null += texts.null_count()
            counts.empty += int((~has_content).sum())
            # Each text has a result of its own, or else the last column speaks for all.
            result = results.to_series(index if results.width == rows.width else -1)
            counts.unmatched += self.operation.count_unmatched(texts, has_content, result)

    def _try(
        self, rows: pl.DataFrame, chosen: pl.Series, faults: dict[int, Fault]
    ) -> Iterator[pl.DataFrame]:
        """The results of the chosen rows. Each that the model refuses by itself joins `faults`."""
        if chosen.is_empty() or (faults and self.options.on_error == "fail"):
            return
        some = rows[chosen] if len(chosen) < len(rows) else rows
        try:
            yield pl.DataFrame(self.operation.results(some))
        except (FileError, MissingExtraError):
            # A model that cannot load its encoder would refuse every row.
            raise
        except LexigamError as error:
            if len(chosen) == 1:
                faults[chosen[0]] = Fault(chosen[0], None, str(error))
            else:
                yield from self._try(rows, chosen[: len(chosen) // 2], faults)
                yield from self._try(rows, chosen[len(chosen) // 2 :], faults)

    def _as_written(self, results: list[pl.Series]) -> list[pl.Series]:
        """The results as output columns. In CSV, a similarity has a column for each word."""
        words = list(enumerate(self.operation.settings.get("words", [])))
        if not words or self.options.format not in ("csv", "tsv"):
            return results
        return [it.arr.get(at).alias(f"{it.name}_{word}") for it in results for at, word in words]


def _warn_of_percents(table: Table, inputs: list[Input]) -> None:
    """Warn of percents where the model cannot tell whether training had them.

    That is so for a `ThreeStageGAM`, and for a model of an older format.
    """
    for name in (table.column(it.name) for it in inputs if it.notation is None):
        if name in table.layout.notations and table.layout.notations[name].unit == "%":
            warn(
                f"column {name!r} has percents, and 12% is read as 0.12; if the model was fitted "
                "on numbers like 12, remove the signs"
            )


def _call_ahead(calls: Iterable[Callable[[], Any]], threads: int) -> Iterator[Any]:
    """Yield the calls' results in order. Several run at once, so serial steps idle no core."""
    ahead: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for call in calls:
            if threads == 1:
                yield call()
                continue
            ahead.append(pool.submit(copy_context().run, call))
            if len(ahead) == threads:
                yield ahead.popleft().result()
        yield from (it.result() for it in ahead)


def _has_content(texts: pl.Series) -> pl.Series:
    if texts.dtype == pl.List:
        return texts.list.len() > 0
    texts = texts.cast(pl.String)
    doubtful = (~(is_plain := starts_plainly(texts))).arg_true()
    return is_plain.scatter(doubtful, texts.gather(doubtful).str.strip_chars() != "")
