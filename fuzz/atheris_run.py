"""Fuzzes a parser that is written in Python: `python fuzz/atheris_run.py TARGET [options]`.

The targets are `model_file`, `training_file`, `table_file` and `cell_column`, and `checks.py` says
what must hold of each. The Rust parsers in `targets/` run under cargo-fuzz. There the tokenizer's
fast paths must give the tokens of the general one, and a file must give an error or a finite table
that finds its words and survives saving. The seeds of the Rust `model_file` target are the files in
`tests/saved`.

    mkdir -p fuzz/corpus/vector_file fuzz/corpus/training_file
    cargo fuzz run -s none vector_file fuzz/corpus/vector_file fuzz/seeds/vector_file
    python fuzz/atheris_run.py training_file fuzz/corpus/training_file fuzz/seeds/training_file
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lexigam"]):
    import checks

    # Loaded on first use otherwise, when it is too late to instrument them.
    import lexigam.estimators.text_gam
    import lexigam.estimators.three_stage
    import lexigam.report.page
    import lexigam.space.training_files
    import lexigam.tables.delimited
    import lexigam.tables.jsonl  # noqa: F401


def model_file(data, folder):
    # Changed bytes seldom leave valid JSON, and the Rust target covers those that do not.
    checks.model_file(checks.damaged_model(data), folder)


def training_file(data, folder):
    if data:
        task, weighted = divmod(data[0] % (2 * len(checks.TASKS)), 2)
        checks.training_file(data[1:], checks.TASKS[task], bool(weighted), folder)


def table_file(data, folder):
    if data:
        block_bytes, suffix = divmod(data[0], 3)
        checks.table_file(data[1:], ["csv", "tsv", "jsonl"][suffix], 1 + block_bytes % 16, folder)
        checks.csv_rows(data[1:].decode(errors="ignore"))


def cell_column(data, folder):
    # The patterns run inside Polars, where coverage cannot lead the search to a valid date.
    checks.cell_column(checks.odd_cells(data))


if __name__ == "__main__":
    targets = (model_file, training_file, table_file, cell_column)
    target = {it.__name__: it for it in targets}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: target(data, Path(folder)))
        atheris.Fuzz()
