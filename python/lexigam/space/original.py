"""Reading and writing the model files of StarSpace and ruimtehol."""

import gzip
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lexigam import _checks, _native
from lexigam._files import FilePath, as_path, file_start, replacing
from lexigam._warn import warn
from lexigam.errors import FormatError, InputError
from lexigam.space.record import NATIVE_OPTIONS, Record
from lexigam.space.settings import checked, with_defaults
from lexigam.space.tasks import TASKS
from lexigam.text import Tokenizer
from lexigam.vectors.word_vectors import WordVectors

LABEL_PREFIX = "__label__"

_TOKENIZER = Tokenizer(lowercase=False, split="whitespace")
# By training mode: the task of a fastText file, and that of a labelDoc file.
_TASKS = {
    0: ("tag", "pair"),
    1: ("page", "doc"),
    2: ("page", "article"),
    3: ("page", "sentence"),
    4: ("page", "pair"),
    5: ("word", "word"),
}


def read(
    path: FilePath, p: float, similarity: str | None, prefix: str
) -> tuple[_native.Space, Record, Any]:
    given, file = checked({"p": p, "similarity": similarity}), as_path(path)
    start = file_start(file)
    if start.startswith(b"STARSPACE-"):
        return _read_binary(file, given, prefix)
    if _is_r_data(file, start):
        loaded = f'starspace_load_model({json.dumps(str(path))}, method = "ruimtehol")'
        raise FormatError(
            f"{path}: an R data file, which is how ruimtehol saves by default. In R, run"
            f' starspace_save_model({loaded}, file = "model.bin", method = "binary"),'
            " and import model.bin"
        )
    if _native.ModelFile.is_start_of_one(start):
        raise FormatError(f"{path}: not a StarSpace model; open ours with lexigam.load")
    return _read_tsv(file, given, prefix)


def _is_r_data(file: Path, start: bytes) -> bool:
    with suppress(OSError, EOFError, zlib.error), gzip.open(file) as unpacked:
        start = unpacked.read(8)
    return start.startswith((b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"))


def _record(task: str, options: dict[str, Any]) -> Record:
    # Of all tasks, this one's defaults are the originals', and do not wait for data.
    settings = with_defaults(TASKS["pair"], options)
    options = {name: settings[name] for name in NATIVE_OPTIONS}
    return Record(task, "items" if task == "page" else "verbatim", options)


def _without_prefix(labels: list[str], prefix: str) -> list[str]:
    if not all(label.startswith(prefix) for label in labels):
        return labels
    return [label.removeprefix(prefix) for label in labels]


def _read_binary(
    file: Path, given: dict[str, Any], prefix: str
) -> tuple[_native.Space, Record, Any]:
    text, table = _native.read_starspace(file)
    header = json.loads(text)
    try:
        tasks = _TASKS[_checks.whole_number("its training mode", header["mode"], 0, 5)]
        options = checked(
            {name: header[name] for name in ("similarity", "ngrams", "share_embeddings")}
        )
        options |= {"buckets": header["buckets"]} | given
        record = _record(tasks[header["file_format"] == "labelDoc"], options)
        labels = _without_prefix(header["labels"], prefix)
        space = _native.Space(
            table.with_tokenizer(_TOKENIZER._json()), labels, record.native_settings()
        )
    except InputError as error:
        raise FormatError(f"{file}: a damaged StarSpace model ({error})") from error
    return space, record, header["counts"]


def _read_tsv(file: Path, given: dict[str, Any], prefix: str) -> tuple[_native.Space, Record, Any]:
    rows = WordVectors.load(file)
    terms = rows.words
    is_label = np.array([bool(prefix) and term.startswith(prefix) for term in terms])
    order = np.argsort(is_label, kind="stable")
    terms, count = [terms[row] for row in order], int(np.sum(~is_label))
    labels = _without_prefix(terms[count:], prefix)
    record = _record("word" if not labels else "tag" if count else "page", given | {"buckets": 0})
    table = WordVectors(terms, rows.matrix[order], tokenizer=_TOKENIZER)._table
    space = _native.Space.from_rows(table, count, labels, record.native_settings())
    return space, record, np.full(len(terms), np.nan)


def write_tsv(space: _native.Space, record: Record, path: FilePath, prefix: str) -> None:
    table, options = space.table(), record.options
    labels = [prefix + label for label in space.labels()]
    # The originals split a line at any space.
    terms = pl.Series("term", table.words() + labels).str.replace_all(r"(?-u:\s)", "_")
    if terms.is_duplicated().any():
        twice = terms.filter(terms.is_duplicated())[0]
        raise InputError(
            f"two terms would both be written as {twice!r}, since TSV allows no spaces"
        )
    if options["buckets"] or (not options["share_embeddings"] and record.task != "word"):
        lost = "ngram buckets" if options["buckets"] else "second side of unshared embeddings"
        message = f"TSV has no room for the {lost}, so the file will not predict as this model does"
        warn(message, stacklevel=3)
    rows = pl.DataFrame(np.vstack([table.matrix(), space.label_matrix("answer")]), orient="row")
    with replacing(path) as temporary, temporary.open("wb") as file:
        rows.insert_column(0, terms).write_csv(
            file, include_header=False, separator="\t", quote_style="never"
        )
