"""A job whose output is one file, or standard output."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import polars as pl

from lexigam._progress import progress_bar
from lexigam.batch.options import Options
from lexigam.batch.schemas import widen
from lexigam.batch.summary import Summary
from lexigam.batch.work import Advance, Survey, Work
from lexigam.tables import TableFile, write_table
from lexigam.tables.writer import ParquetStyle


def write_file(work: Work, files: list[TableFile], out: Path, options: Options) -> Summary:
    surveys: list[Survey] = []
    with progress_bar("Checking", " files", len(files), show=options.progress) as advance:
        for file in files:
            surveys.append(work.survey(file))
            advance(1)
    schema = reduce(lambda it, survey: widen(it, survey.schema, survey.file), surveys, pl.Schema())
    parts = [(survey, part) for survey in surveys for part in survey.parts]
    # A part that fills no row group says little about how large one would be.
    full = [rows for it, part in parts if (rows := work.group_rows(it, part)) < part.rows]
    group_rows = min(full or [work.group_rows(it, part) for it, part in parts])
    style = ParquetStyle(group_rows, work.operation.compression)
    summary = Summary(shards=1, written=1)

    def batches(advance: Advance) -> Iterator[pl.DataFrame]:
        for survey in surveys:
            yield from work.batches(survey, survey.parts, schema, summary, advance)

    total = sum(part.rows for _, part in parts)
    with progress_bar(work.operation.name, " rows", total, show=options.progress) as advance:
        write_table(batches(advance), out, style, overwrite=options.overwrite)
    return summary
