"""Writing a table of each format."""

import csv
import io
import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from lexigam.errors import InputError, LexigamError
from lexigam.tables import output_format, write_table


def test_formulas_stay_text_and_numbers_stay_as_typed(capsys):
    formulas = ["=1+1", "@SUM(A1)", "-2+3", " +cmd|'/c calc'!A0", "'=1", "-f\n(1)", "+a!B1"]
    others = ["-12.5", "+3", "-1e+5", "'tis", "<script>", "@bob", "+1-555-0100", "+1 (555) 01"]
    assert write_table([pl.DataFrame({"=name": formulas + others})], Path("-")) == 8
    printed = [row for (row,) in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert printed == ["'=name", *(f"'{it}" for it in formulas), *others]


def test_every_type_goes_into_csv(tmp_path):
    frame = pl.DataFrame(
        {
            "e": pl.Series([[1, -2], None], dtype=pl.Array(pl.Float32, 2)),
            "list": [["é", None], None],
            "struct": [{"a": 1}, None],
            "kind": pl.Series(["=a", "b"], dtype=pl.Categorical),
            "bytes": [b"\xff", None],
            "wait": [timedelta(hours=1), None],
        }
    )
    write_table([frame], tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines())) == [
        ["e_0", "e_1", "list", "struct", "kind", "bytes", "wait"],
        ["1.0", "-2.0", '["é",null]', '{"a":1}', "'=a", "ff", "PT1H"],
        ["", "", "", "", "b", "", ""],
    ]


def test_json_lines_are_not_escaped(tmp_path):
    write_table([pl.DataFrame({"a": ["=1"], "b": [[1, 2]]})], tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_bytes()) == {"a": "=1", "b": [1, 2]}


def test_a_clash_of_names_is_refused(tmp_path):
    frame = pl.DataFrame({"e": pl.Series([[1]], dtype=pl.Array(pl.Int8, 1)), "e_0": [2]})
    with pytest.raises(InputError, match="'e_0'"):
        write_table([frame], tmp_path / "out.csv")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise InputError("bad row")

    out = tmp_path / f"out.{suffix}"
    out.write_text("old")
    with pytest.raises(InputError, match=r"^bad row$"):
        write_table(batches(), out)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


def test_an_unknown_suffix_fails_early():
    output_format(Path("OUT.CSV"))
    with pytest.raises(LexigamError, match=r"\.parquet"):
        output_format(Path("out.xlsx"))
