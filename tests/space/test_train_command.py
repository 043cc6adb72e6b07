import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import lexigam as lx
from lexigam.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, f"train {line}", catch_exceptions=False).output


def test_a_table_and_a_fasttext_file_give_the_model_of_the_library(run, train, rows, tmp_path):
    rows = rows.with_columns(pl.col("labels").str.replace(" ", "_"))
    expected = train("tag", rows, loss="hinge", adagrad=False, margin=0.1)
    table = rows.select(Body="text", Topic=pl.col("labels") + " ")
    table.write_csv(tmp_path / "rows.csv", separator=";", include_bom=True, line_terminator="\r\n")
    lines = rows.select("__label__" + pl.col("labels") + " " + pl.col("text")).to_series()
    (tmp_path / "rows.txt").write_text("\n".join(lines))
    options = "--dim 16 --epochs 3 --set loss=hinge --set adagrad=False --set margin=.1"
    for data in ("rows.csv --text body --labels topic", "rows.txt"):
        output = run(f"{data} --out m --validation {data.split()[0]} {options}")
        assert "hit@1 1.000" in output
        np.testing.assert_array_equal(lx.load("m").word_matrix, expected.word_matrix)


def test_labeldoc_files_tsv_output_and_going_on(run, tmp_path):
    (tmp_path / "docs.txt").write_text("a b\tc d\ne f\tg h\n")
    (tmp_path / "more.txt").write_text("a:2 new\tc:0.5\n")
    assert "validation" not in run("docs.txt --task sentence --dim 4 --out m.tsv")
    run("more.txt --task pair --weighted --init m.tsv --out m")
    assert (lx.load("m").dim, sorted(lx.load("m").words)) == (4, [*"abcdefgh", "new"])


def test_several_labels_in_a_cell(run, tmp_path):
    (tmp_path / "rows.csv").write_text('text,labels,w\na,"x, y",2\nb,y,1.5\n')
    run("rows.csv --label-separator , --weight w --out m")
    assert lx.load("m").labels.to_list() == ["y", "x"]


def test_an_empty_cell_is_an_empty_set_of_labels(run, tmp_path):
    (tmp_path / "rows.csv").write_text('text,labels\na,"x, y"\nb,\n')
    run("rows.csv --label-separator , --set char_ngrams=2,4 --out m")
    space = lx.load("m")
    assert (space.skipped, space.options["char_ngrams"]) == ({}, (2, 4))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rows.csv --text body --out m", "body"),
        ("rows.csv --user text --out m", "takes --text, --labels, but not --user"),
        ("rows.csv --set dims=3 --out m", "try 'dim'"),
        ("rows.csv --set hinge --out m", "NAME=VALUE"),
        ("rows.csv --out rows.csv", "also an input"),
        ("rows.csv --format starspace --out m", "no label"),
        ("absent.txt --out m", "absent.txt"),
    ],
)
def test_mistakes_are_named_and_leave_no_model(run, tmp_path, line, message):
    (tmp_path / "rows.csv").write_text("text,labels\na,x\n")
    with pytest.raises(lx.LexigamError, match=message):
        run(line)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
