"""What must hold of the parsers in Python for any input. The tests and `atheris_run.py` call it."""

import copy
import csv
import io
import json
import random
import runpy
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import polars as pl

import lexigam as lx
from lexigam.cells.notation import Notation
from lexigam.cells.reading import read_column
from lexigam.errors import FormatError
from lexigam.roles.choice import choose
from lexigam.roles.frame import RawFrame
from lexigam.tables import TableOptions, open_table, source
from lexigam.tables.delimited_rows import Dialect
from lexigam.tables.source import UNREADABLE

SAVED = Path(__file__).parents[1] / "tests" / "saved"
SAMPLES = runpy.run_path(str(SAVED / "samples.py"))
# A damaged name of an encoder would be looked up on the hub.
FILES = [it.read_bytes() for it in sorted(SAVED.glob("*/*.lexigam")) if it.stem != "text_encoder"]
ODD_VALUES = [None, True, -1, 0, 1, 2, 2**40, 2**64 - 1, 0.5, -1e300, "", "x", [], [1], ["x"], {}]
ODD_VALUES += [[[]], "factor", "word", "binomial", "poisson", "items", "page", "Boolean", "Int8"]
TASKS = ["tag", "word", "page", "graph", "pair", "doc"]
FORMS = ["{}", "{}.5", "1.{}0,5 €", "(${},000)", "{}%", "{}e3", "1:{}", "1:{} pm", "{}/1/2024"]
FORMS += ["1-{}-24", "{} Jan 2024", "Sept {}, 2024", "2024-01-{}", "2024-01-{}T10:00:00+01:00"]
ODD_PIECES = [*"0 .,-+:/%$()'eTZ\0\n\u00a0−٣５²ſ\u212a", "", "60", "9999", "9" * 30, "e308"]
ODD_PIECES += ["e-400", "kr.", "US$", "true", "n/a", "inf", " UTC", "+99:99", " 23:59:60", "May"]


def header_of(content):
    """The JSON of a model file, and a function that puts another in its place."""
    start = 8 + int.from_bytes(content[:8], "little")
    outer = json.loads(content[8:start])

    def with_header(header):
        text = json.dumps(outer | {"__metadata__": {"lexigam": json.dumps(header)}}).encode()
        whole = len(text).to_bytes(8, "little") + text + content[start:]
        # With a right checksum, so that the damage reaches the checks behind it.
        has_sum = "checksum" in outer
        return whole[:-4] + zlib.crc32(whole[:-4]).to_bytes(4, "little") if has_sum else whole

    return json.loads(outer["__metadata__"]["lexigam"]), with_header


def places(value):
    """Each container in the JSON with each of its keys; of a list, only the ends."""
    if isinstance(value, dict | list):
        short = len(value) <= 6 or isinstance(value, dict)
        keys = list(value) if isinstance(value, dict) else range(len(value)) if short else [0, -1]
        for key in keys:
            yield value, key
            yield from places(value[key])


def damaged_model(seed):
    """A sample file with one or two values of its JSON replaced, dropped or repeated."""
    draw = random.Random(seed)
    header, with_header = header_of(draw.choices(FILES, [len(it) for it in FILES])[0])
    for _ in range(draw.choice([1, 1, 2])):
        container, key = draw.choice(list(places(header)))
        action = draw.random()
        if action < 0.1:
            del container[key]
        elif action < 0.2 and isinstance(container, list):
            container.append(container[key])
        else:
            container[key] = copy.deepcopy(draw.choice(ODD_VALUES))
    return with_header(header)


def model_file(content, folder):
    """A file is refused as damaged, or whatever the model then refuses gets an error of ours."""
    (folder / "model").write_bytes(content)
    with warnings.catch_warnings(action="ignore"):
        try:
            model = lx.load(folder / "model")
        except FormatError:
            return False
        uses = [SAMPLES["answers"], repr, lambda it: it.save(folder / "again")]
        if hasattr(model, "explain"):
            uses += [lambda it: it.explain(SAMPLES["ROWS"]), lambda it: it.report(folder / "page")]
        for use in uses:
            with suppress(lx.LexigamError):
                use(model)
    return True


def training_file(content, task, weighted, folder):
    """A file is refused with an error of ours, or trains; and no line of words is dropped."""
    path = folder / "training"
    path.write_bytes(content)
    with warnings.catch_warnings(action="ignore"), suppress(lx.LexigamError):
        rows = lx.scan_starspace(path, task, weighted=weighted)
        if task == "word" and is_utf8(content):
            lines = content.decode().split("\n")
            filled = [it for it in lines if it.removeprefix("\ufeff").strip(" \t\r")]
            assert len(rows.collect()) == len(filled)
        weights = {name: name for name in rows.collect_schema() if "weight" in name}
        getattr(lx, f"train_{task}space")(rows, dim=2, epochs=1, min_count=1, **weights)


def table_file(content, suffix, block_bytes, folder):
    """A file is refused with an error of ours, or gives the same rows however it is divided."""
    path = folder / f"table.{suffix}"
    path.write_bytes(content)
    with warnings.catch_warnings(action="ignore"):
        with suppress(lx.LexigamError):
            table = open_table(path, [], TableOptions())
            for role in ("number", "date"):
                table.learn(roles := dict.fromkeys(table.columns[:2], role))
                table.convert(table.read(), roles)
        try:
            table = open_table(path, [], TableOptions(every_row=True))
            whole = [row for it in table.frames([*table.columns, UNREADABLE]) for row in it.rows()]
            with patch.object(source, "BLOCK_BYTES", block_bytes):
                small = open_table(path, [], TableOptions(every_row=True))
                parts, columns = small.divide(small.columns, 2, 10**6), [*small.columns, UNREADABLE]
                frames = [frame for part in parts for frame in small.frames(columns, part)]
        except lx.LexigamError:
            return
    assert sum(map(len, frames)) == len(whole)
    # Polars may find other types for JSON in small blocks.
    if suffix != "jsonl":
        assert [row for frame in frames for row in frame.rows()] == whole


def odd_cells(seed):
    """A column of numbers, dates or times, with pieces put into a few of its cells or into all."""
    draw = random.Random(seed)
    form = draw.choice(FORMS)
    cells = [form.format(10 + row % 19) for row in range(38)]
    for _ in range(draw.randint(1, 3)):
        at, piece, cut = draw.randint(0, len(cells[0])), draw.choice(ODD_PIECES), draw.randint(0, 2)
        for row in draw.sample(range(len(cells)), draw.choice([1, 1, 8, len(cells)])):
            cells[row] = cells[row][:at] + piece + cells[row][at + cut :]
    return cells


def cell_column(cells):
    """A column is refused with an error of ours, or prediction reads it as training did.

    Returns whether it was read as numbers, dates or times.
    """
    frame = pl.DataFrame({"cells": cells, "other": [row % 7 for row in range(len(cells))]})
    with warnings.catch_warnings(action="ignore"):
        with suppress(lx.LexigamError):
            choose(RawFrame(frame, "cells"), "cells", None, {})
        try:
            choice = choose(RawFrame(frame, "other"), "other", None, {})
        except lx.LexigamError:
            return False
        if notation := (choice.settings["notations"] or {}).get("cells"):
            again = read_column(frame["cells"], Notation.parse(notation))
            assert again.to_physical().equals(choice.rows["cells"].to_physical())
    return notation is not None


def csv_rows(text):
    """No text is lost, and what the `csv` module takes is split as it splits it."""
    rows = list(Dialect(",", False).rows(text))
    assert "".join(row.text for row in rows) == text
    try:
        expected = [it or [""] for it in csv.reader(io.StringIO(text, newline=""), strict=True)]
    except csv.Error:
        assert any(row.fault for row in rows)
    else:
        assert [(row.cells, row.fault) for row in rows] == [(it, None) for it in expected]


def is_utf8(content):
    return content.decode(errors="replace").encode() == content
