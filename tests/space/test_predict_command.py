import gzip
import io
import sys

import polars as pl
import pytest

import lexigam as lx
from lexigam.cli import main

LINES = "__label__fire t1w1 t1w2\r\n\n__weight__:2 t2w1, t2w2 __label__hail __label__x\nt3w1"
TEXTS = ["t1w1 t1w2", "", "t2w1, t2w2", "t3w1"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, tagspace):
    """Returns the exit code or its message, the table on standard output, and standard error."""
    monkeypatch.chdir(tmp_path)
    tagspace.save("m")

    def run(line, piped=b""):
        monkeypatch.setattr(sys, "argv", ["lexigam", "predict", *line.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        with pytest.raises(SystemExit) as stop:
            main()
        out, errors = capsys.readouterr()
        return stop.value.code, pl.read_csv(out.encode()) if out else None, errors

    return run


def best(space, texts):
    return space.predict(texts).list.first().struct["label"].to_list()


def test_a_fasttext_file_gets_a_row_for_every_line(run, tagspace, tmp_path):
    (tmp_path / "rows.txt").write_bytes(b"\xef\xbb\xbf" + LINES.encode())
    (tmp_path / "rows.valid.gz").write_bytes(gzip.compress(f"{LINES}\n".encode()))
    for data in ("rows.txt", "rows.valid.gz", "-"):
        assert run(f"m {data} --out out.parquet --overwrite", LINES.encode())[0] == 0
        found = pl.read_parquet("out.parquet")
        assert found["text"].to_list() == TEXTS
        assert found["labels"].to_list() == [["fire"], [], ["hail", "x"], []]
        assert found["prediction"].to_list() == best(tagspace, TEXTS)
    assert run("m rows.txt --out shards/ --shard-rows 3")[0] == 0
    assert pl.read_parquet("shards/*.parquet").equals(found)
    found = run("m - --label-prefix # --weighted --keep labels", b"#a t1w1:0.5")[1]
    assert found.row(0)[:2] == ('["a"]', "fire")


def test_standard_input_is_a_table_if_it_has_the_column(run):
    code, found, errors = run("m -", b"id;Text\n1;t1w1\n2;t2w2\n")
    assert (code, errors) == (0, "")
    assert found.drop("prediction_probability").rows() == [(1, "t1w1", "fire"), (2, "t2w2", "hail")]
    assert run("m -", b"t1w1\nt2w2\n")[1]["prediction"].to_list() == ["fire", "hail"]
    assert run("m - --input-format fasttext", b"text\nt2w2\n")[1].height == 2
    assert run("m - --input-format jsonl", b'{"text": "t2w2"}')[1]["prediction"][0] == "hail"
    assert run("m -")[1].is_empty()


@pytest.mark.filterwarnings("default::lexigam.LexigamWarning")
def test_a_table_is_not_taken_for_lines_in_silence(run):
    assert "standard input has no column 'text'" in run("m -", b"id,body\n1,t1w1\n")[2]
    assert "standard input" in run("m - --text note", b"id,body\n1,t1w1\n")[0]
    assert "not utf-8" in run("m -", b"t1w1\ncaf\xe9")[0]
    assert "cannot resume" in run("m - --out shards/")[0]
    assert run("m rows.csv")[0] == 2


def test_thresholds_and_sets_of_labels(run, tagspace):
    found = run("m - --threshold 0.6", b"t1w1\nzzqx\n")[1]
    assert found["prediction"].to_list() == ["fire", None]
    rows = {"body": ["hail wind", "fire", "wind", "calm"] * 99}
    rows["labels"] = [["hail", "wind"], ["fire"], ["wind"], []] * 99
    lx.train_tagspace(rows, "body").save("sets")
    errors = run("sets - --out out.parquet", b"hail wind\ncalm\nzzqx")[2]
    found = pl.read_parquet("out.parquet")
    assert found.columns == ["body", "labels", "prediction"]
    assert found["prediction"].list.len().to_list() == [2, 0, 0]
    assert "1 with no known word" in errors
    assert run("sets - --k 1", b"fire")[1]["prediction"].to_list() == ["fire"]


def test_lines_above_what_could_be_a_header_are_not_lost(run):
    lines = b"t1w1\nt2w2\n\ntext\nt3w1\n"
    assert "--input-format" in run("m -", lines)[0]
    assert run("m - --input-format fasttext", lines)[1].height == 5
    assert run("m -", b'"id","text"\r\n1,t1w1\r\n')[1].height == 1
