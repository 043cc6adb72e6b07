import json
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import LexigamWarning
from lexigam.tables import source

pytestmark = pytest.mark.usefixtures("_blocks")


@pytest.fixture(params=[1, 40, 1 << 20])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)


def write(name, bad, newline="\n"):
    """`bad` comes after the fifth of ten good rows. It starts on line 7."""
    rows = [{"id": str(it), "text": "fire" if it != 7 else "roof\nhail"} for it in range(10)]
    if name.endswith("jsonl"):
        header, lines = "", [json.dumps(it) for it in rows]
    else:
        separator = "," if name.endswith("csv") else "\t"
        header = f"id{separator}text"
        lines = [f'{it["id"]}{separator}"{it["text"]}"' for it in rows]
    Path(name).write_text("\n".join([header, *lines[:5], bad, *lines[5:]]), newline=newline)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("in.csv", "x,fire,roof"),
        ("in.csv", 'x,"a "big" fire"'),
        ("in.csv", 'x,"cut short'),
        ("in.csv", 'x,"a "big" fire\nfire,roof\nthe end"'),
        ("in.csv", 'x,"cut\ny,fire,roof'),
        ("in.csv", 'x,"a "big" fire\n5" pipe,y'),
        ("in.tsv", 'x\t"fire\ny\troof"'),
        ("in.jsonl", '{"id": "x", "text": "cut'),
        ("in.jsonl", "null"),
        ("in.jsonl", "5"),
        ("in.jsonl", '{"id": "x", "text": "cut \\ud83d"}'),
        ("in.jsonl", 'null\n[1]\n{"text": "\\ude00"}'),
    ],
)
def test_a_bad_line_is_a_null_row(vectors, name, bad, newline):
    write(name, bad, newline)
    count = len(bad.splitlines())
    with pytest.warns(LexigamWarning, match=f"{count} of {10 + count} rows .*, line 7: "):
        summary = lx.batch.embed(vectors, name, "out", text="text", on_error="null", shard_rows=3)
    found = pl.read_parquet("out/*.parquet")
    assert found["id"].to_list() == [*"01234", *[None] * count, *"56789"]
    assert found["text_embedding"].is_null().equals(found["id"].is_null())
    places = [it.split(":")[0] for it in summary.bad_rows]
    assert places == [f"{name}, line {7 + it}" for it in range(count)]


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_a_bad_line_holds_up_only_its_shard(vectors, name):
    write(name, "x,fire,roof")
    with pytest.raises(lx.batch.IncompleteError, match=f"{name}, line 7: .*on_error"):
        lx.batch.embed(vectors, name, "out", text="text", shard_rows=3)
    assert pl.read_parquet("out/*.parquet")["id"].to_list() == list("01256789")
    with pytest.warns(LexigamWarning, match="1 of 11 rows"):
        summary = lx.batch.embed(vectors, name, "out", text="text", shard_rows=3, on_error="null")
    assert summary.written == 1


def test_a_bad_line_is_named_rather_than_its_empty_cells(gam):
    Path("in.csv").write_text("text,age,years\nfire,1.5,1\nfire,roof,2.5,1\n")
    with pytest.raises(lx.LexigamError, match="line 3: 4 fields"):
        lx.batch.predict(gam, "in.csv", "out.csv")
