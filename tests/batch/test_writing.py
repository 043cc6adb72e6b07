"""Writing a table of each format."""

import csv
import io
import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigam as lx
from lexigam.batch.folder import LOCK, claim
from lexigam.errors import InputError, LexigamError
from lexigam.tables import output_format, write_table
from lexigam.tables.formulas import protect, restore


def test_formulas_stay_text_and_numbers_stay_as_typed(capsys):
    formulas = ["=1+1", "@SUM(A1)", "-2+3", " +cmd|'/c calc'!A0", "'=1", "-f\n(1)", "+a!B1"]
    others = ["-12.5", "+3", "-1e+5", "'tis", "<script>", "@bob", "+1-555-0100", "+1 (555) 01"]
    assert write_table([pl.DataFrame({"=name": formulas + others})], Path("-")) == 8
    printed = [row for (row,) in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert printed == ["'=name", *(f"'{it}" for it in formulas), *others]


def test_no_formula_appears_in_a_spreadsheet_that_splits_on_semicolons(tmp_path):
    formulas = ["roof;=1+1", "＝1+1", "＠SUM（A1）", 'a; "=1";=2', "a\n=1;", "a\t@SUM(A1)", "a;'=1"]
    others = ["roof; wall", "a;-5;b+c", "x = 1", "a\n- roof", "'a;b"]
    frame = pl.DataFrame({"text": "fire", "note": formulas + others})
    out = tmp_path / "out.csv"
    assert write_table([frame], out) == len(formulas)
    written = out.read_text("utf-8")
    assert [row[1] for row in csv.reader(io.StringIO(written))][-len(others) :] == others
    for separator in ",;\t":
        cells = [it for row in csv.reader(io.StringIO(written), delimiter=separator) for it in row]
        assert not [it for it in cells if it.lstrip(' "').startswith(tuple("=＝@＠"))]
    vectors = lx.WordVectors(["fire"], [[1.0]])
    lx.batch.embed(vectors, out, tmp_path / "back.parquet", text="text")
    assert pl.read_parquet(tmp_path / "back.parquet")["note"].to_list() == formulas + others


@given(st.lists(st.none() | st.text("=＝-+a(!;'\" \t\n\r", max_size=10)))
def test_protected_text_is_restored_exactly(cells):
    assert restore(protect(pl.Series(cells, dtype=pl.String))[0]).to_list() == cells


@pytest.fixture
def like_windows(monkeypatch):
    """A file that is open cannot be deleted."""
    opened, real_open, real_unlink = [], Path.open, Path.unlink

    def remember(path, *arguments, **options):
        opened.append((path.resolve(), real_open(path, *arguments, **options)))
        return opened[-1][1]

    def unlink(path, missing_ok=False):
        if any(it == path.resolve() and not file.closed for it, file in opened):
            raise PermissionError(f"{path} is in use")
        real_unlink(path, missing_ok)

    monkeypatch.setattr(Path, "open", remember)
    monkeypatch.setattr(Path, "unlink", unlink)


def test_a_file_is_closed_before_it_is_deleted(like_windows, tmp_path):
    (tmp_path / ".out.csv.0123abcd.tmp").touch()
    write_table([pl.DataFrame({"a": [1]})], tmp_path / "out.csv")
    with claim(tmp_path / "job", overwrite=False):
        assert (tmp_path / "job" / LOCK).exists()
    assert list(tmp_path.iterdir()) == [tmp_path / "out.csv"]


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
