"""A job gives back every row and every cell that it was given."""

import csv
import json
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import lexigam as lx
from lexigam.errors import LexigamWarning
from lexigam.tables import source


@pytest.fixture(params=[1, 1 << 20], ids=["many blocks", "one block"])
def copy(vectors, request, monkeypatch):
    """The copied cells of a job's CSV, which must be those of its shards."""
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)

    def run(name):
        lx.batch.embed(vectors, name, "out.csv", text="text")
        lx.batch.embed(vectors, name, "out/", text="text", format="csv", shard_rows=2)
        whole, shards = (pl.read_csv(it, infer_schema=False) for it in ("out.csv", "out/*.csv"))
        assert whole.equals(shards)
        return whole[:, : -vectors.dim].rows()

    return run


def write(name, rows):
    if name.endswith("xlsx"):
        with xlsxwriter.Workbook(name) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    else:
        with Path(name).open("w", newline="") as file:
            csv.writer(file, delimiter="," if name.endswith("csv") else "\t").writerows(rows)


@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.xlsx"])
def test_rows_that_look_like_units_totals_or_nothing_stay(copy, name):
    rows = [
        ("-", None),
        ("fire", "10"),
        (None, None),
        (None, None),
        ("hail", "20"),
        ("Total", "30"),
    ]
    write(name, [("text", "y"), *rows])
    assert copy(name) == rows


def test_blank_lines_and_empty_rows_at_the_end_are_no_rows(copy):
    Path("in.csv").write_text("text,y\n\nfire,1\n,\n \nhail,2\n,\n\n,\n")
    assert copy("in.csv") == [("fire", "1"), (None, None), ("hail", "2")]


def test_a_json_line_of_any_white_space_is_no_row(copy):
    Path("in.jsonl").write_text('\xa0\n{"text": "a", "y": NaN}\n\n{"text": "b", "y": 1}\n', "utf-8")
    assert copy("in.jsonl") == [("a", None), ("b", "1")]


def test_only_formulas_gain_an_apostrophe_and_they_are_counted(vectors):
    ids = ["+1-555-0100", "@bob", "=1+1", "- roof", "@SUM(A1)", "=A1"]
    pl.DataFrame({"id": ids, "text": "fire"}).write_parquet("in.parquet")
    for out, how in [("out.csv", {}), ("out/", {"format": "csv", "shard_rows": 3})]:
        with pytest.warns(LexigamWarning, match="^3 cells gained an apostrophe"):
            lx.batch.embed(vectors, "in.parquet", out, text="text", **how)
        found = pl.read_csv(out.replace("/", "/*.csv"))["id"].to_list()
        assert found == ["+1-555-0100", "@bob", "'=1+1", "- roof", "'@SUM(A1)", "'=A1"]


@pytest.mark.parametrize(
    "values",
    [
        ["9007199254740993", "0.5"],
        ["0.5", "-12345678901234567890"],
        ["0.12345678901234567891", "2"],
        ["1.10", '"x"', "1e3", "100000000000000000000"],
        ['"007"', "7", "true"],
        ["true", "3", "1.50"],
        ["1" * 45, "1"],
        ["9007199254740993", "1"],
    ],
    ids=" ".join,
)
def test_json_values_of_mixed_types_keep_their_digits(copy, values):
    Path("in.jsonl").write_text("".join(f'{{"é": {it}, "text": "fire"}}\n' for it in values))
    assert [row[0] for row in copy("in.jsonl")] == [it.strip('"') for it in values]


def test_json_floats_stay_floats(vectors):
    lines = [json.dumps({"x": it, "text": "fire"}) for it in (0.1 + 0.2, 1 / 3000, 7)]
    Path("in.jsonl").write_text("\n".join(lines))
    lx.batch.embed(vectors, "in.jsonl", "out.parquet", text="text")
    assert pl.read_parquet("out.parquet")["x"].to_list() == [0.1 + 0.2, 1 / 3000, 7]


def test_a_workbooks_numbers_among_strings_keep_their_digits(copy):
    cells = ["A-1", 1.234, 12345678901234500, 0.00000012, 7]
    write("in.xlsx", [("id", "text"), *((it, "fire") for it in cells)])
    expected = ["A-1", "1.234", "12345678901234500", "0.00000012", "7"]
    assert [row[0] for row in copy("in.xlsx")] == expected
