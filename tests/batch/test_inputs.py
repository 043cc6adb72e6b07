import glob
import gzip
import json
import sys
from datetime import date
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.errors import InputError, LexigamWarning
from lexigam.tables import (
    TableFile,
    TableOptions,
    delimited,
    find_tables,
    listing,
    open_table,
    source,
    write_table,
)
from lexigam.tables.writer import ParquetStyle


@pytest.fixture
def embed(vectors):
    def run(data, out="out/", **options):
        lx.batch.embed(vectors, data, out, text="text", **options)
        return pl.read_parquet(f"{out}*.parquet" if out.endswith("/") else out)

    return run


def test_parts_add_up_to_the_table(monkeypatch):
    lines = ['1,"a\nb"\n', '2,5" pipe\n', "\n", '3,"x,\r\n""y"""\r\n', "4,plain\n", ",\n"]

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from(lines), max_size=12), st.integers(1, 30), st.integers(1, 4))
    def check(body, block_bytes, max_rows):
        monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
        Path("in.csv").write_bytes("".join(["id,text\n", *body]).encode())
        whole = open_table(Path("in.csv"), ["text"], TableOptions()).read()
        assert whole["id"].to_list() == [it[0] for it in body if it[0].isdigit()]
        for name in ("in.csv", "in.jsonl", "in.parquet")[: 3 if whole.height else 1]:
            if name != "in.csv":
                write_table([whole], Path(name), ParquetStyle(3))
            table = open_table(Path(name), ["text"], TableOptions())
            parts = table.divide(table.columns, max_rows, 1000)
            assert len(parts) == max(1, -(-whole.height // max_rows))
            frames = [frame for part in parts for frame in table.frames(None, part)]
            assert_frame_equal(pl.concat([whole.clear(), *frames]), whole)

    check()


def test_the_shards_of_a_csv_file_do_not_reread_it(rows, embed, monkeypatch):
    sizes, read_block = [], delimited.read_block
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    monkeypatch.setattr(delimited, "read_block", lambda f: sizes.append(it := read_block(f)) or it)
    rows.write_csv("in.csv")
    assert embed("in.csv", shard_rows=30)["id"].equals(rows["id"])
    assert len(list(Path("out").glob("*.parquet"))) == 10
    assert sum(map(len, sizes)) < 2.5 * Path("in.csv").stat().st_size


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_long_texts_make_shorter_parts(name):
    write_table([pl.DataFrame({"text": ["a" * 1000] * 100})], Path(name))
    parts = open_table(Path(name), [], TableOptions()).divide(["text"], 1000, 11_000)
    assert [part.rows for part in parts] == [10] * 10


def test_a_large_parquet_file_is_measured_by_samples_unless_they_miss_its_bulk():
    noise = np.random.default_rng(0).bytes(3_000_000).hex()
    even = [noise[at : at + 200] for at in range(0, len(noise), 200)]
    bunched = ["a"] * 29_000 + [noise[at : at + 20_000] for at in range(0, len(noise), 20_000)]
    for texts in (even, bunched):
        pl.DataFrame({"text": texts}).write_parquet("in.parquet", row_group_size=50)
        parts = open_table(Path("in.parquet"), [], TableOptions()).divide(["text"], 10**6, 10**6)
        sizes = [len("".join(texts[it.first_row :][: it.rows])) for it in parts]
        assert (sum(it.rows for it in parts), max(sizes) <= 10**6) == (len(texts), True)
        assert len(parts) < 9


def test_long_texts_between_the_samples_are_found():
    texts = [f"{at:{5000 if 9900 <= at < 9950 else 1}}" for at in range(10_000)]
    frame = pl.DataFrame({"text": texts, "flags": [[True]] * 10_000, "x": 0.5})
    frame.write_parquet("in.parquet", row_group_size=50)
    parts = open_table(Path("in.parquet"), [], TableOptions()).divide(["text"], 10_000, 50_000)
    assert max(len("".join(texts[it.first_row :][: it.rows])) for it in parts) <= 50_000


@pytest.mark.parametrize("out", ["out/", "out.parquet"])
def test_files_that_differ_give_one_schema(embed, out):
    Path("in").mkdir()
    pl.DataFrame({"id": [1], "n": [1], "text": "fire"}).write_parquet("in/a.parquet")
    Path("in/b.csv.gz").write_bytes(gzip.compress(b"Text,ID,note\nroof,007,x\n"))
    Path("in/c.jsonl").write_text('{"text": null, "n": 2.5}\n')
    pl.DataFrame({"text": pl.Series(["hail"], dtype=pl.Categorical)}).write_ipc("in/d.arrow")
    Path("in/e.tsv").write_text("text\tid\n")
    found = embed("in", out)
    assert found.drop("text_embedding").to_dict(as_series=False) == {
        "id": ["1", "007", None, None],
        "n": [1.0, None, 2.5, None],
        "text": ["fire", "roof", None, "hail"],
        "note": [None, "x", None, None],
    }
    assert found.columns[-1] == "text_embedding"


@pytest.mark.parametrize(
    ("value", "message"), [(0.5, "values that would change"), (date(2024, 1, 1), "holds Date")]
)
def test_types_that_do_not_join_are_refused(embed, value, message):
    pl.DataFrame({"id": [2**60 + 1], "text": "fire"}).write_parquet("a.parquet")
    pl.DataFrame({"id": [value], "text": "fire"}).write_parquet("b.parquet")
    with pytest.raises(lx.batch.IncompleteError, match=f"column 'id' .*{message}"):
        embed("*.parquet")
    assert embed("?.parquet", "out.parquet", keep="text").height == 2


@pytest.mark.parametrize("data", ["in", "in/**/*.csv", "in/*"])
def test_hidden_files_are_left_out_and_partitions_become_columns(embed, data):
    for name in [
        "city=New%20York/zone=01/a.csv",
        "city=__HIVE_DEFAULT_PARTITION__/zone=02/a.csv",
        "_temporary/0/a.csv",
        "city=x/.a.csv",
        "city=x/~$a.csv",
        "_SUCCESS",
    ]:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text("text\nfire\n")
    assert embed(data)[:, :3].rows() == [("fire", "New York", "01"), ("fire", None, "02")]
    assert embed(data, "zones.parquet", keep="zone")["zone"].to_list() == ["01", "02"]


def test_hidden_folders_are_left_out_of_a_glob_with_backslashes(monkeypatch):
    names = [r"in\2024\a.csv", r"in\_temporary\0\a.csv", r"in\2024\~$a.csv"]
    monkeypatch.setattr(listing, "PurePath", PureWindowsPath)
    monkeypatch.setattr(glob, "glob", lambda *_, **__: names)
    assert [it.address for it in find_tables(r"in\**\*.csv")] == names[:1]


def test_what_is_left_out_of_a_folder_is_told(corpus, embed):
    Path("in/README.txt").write_text("About")
    with pytest.warns(LexigamWarning, match="left out.*README.txt"):
        assert len(find_tables("in")) == 3
    Path("in/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        find_tables("in")


def test_outputs_inside_the_input_are_no_inputs(corpus, embed, embedded):
    for data in ("in", "in", "in/**/*.parquet"):
        assert_frame_equal(embed(data, "in/out/"), embedded)
    with pytest.warns(LexigamWarning, match="another job's output"):
        assert_frame_equal(embed("in", "in/second/"), embedded)
    assert embed("in/out", "ids.parquet", keep="id").height == 300


def test_a_list_keeps_its_order_and_has_each_file_once(corpus, embed, rows):
    Path("in/b.parquet").rename("in/b[1].parquet")
    found = embed([Path("in/d.parquet"), "in/b[1].parquet", "in/_SUCCESS", "in"])
    assert found["id"].equals(pl.concat([rows[200:], rows[:200]])["id"])


@pytest.mark.parametrize("data", [".", "**/*.parquet", ["in", "out/mine.parquet"]])
def test_an_input_in_the_output_folder_is_not_passed_over(corpus, embed, rows, data):
    Path("out").mkdir()
    rows.write_parquet("out/mine.parquet")
    with pytest.raises(InputError, match=r"mine\.parquet must be outside the output folder"):
        embed(data, overwrite=True)


def test_an_unfinished_output_is_no_input(corpus, embed):
    Path("in/c.parquet").write_bytes(b"cut short")
    with pytest.raises(lx.batch.IncompleteError):
        embed(corpus)
    with pytest.raises(InputError, match=r"unfinished job.*part-\*"):
        embed("out", "ids.parquet", keep="id")
    assert embed("out/part-*", "ids.parquet", keep="id").height == 200


def test_empty_files_among_others_have_no_rows(corpus, embed, embedded):
    for name in ("in/a.csv", "in/e.jsonl"):
        Path(name).touch()
    with pytest.warns(LexigamWarning, match=r"empty: .*a\.csv.*e\.jsonl"):
        assert_frame_equal(embed(corpus), embedded)


def test_partitions_do_not_depend_on_how_the_files_are_named(embed, monkeypatch):
    for day in "12":
        Path(f"day={day}").mkdir()
        Path(f"day={day}/a.csv").write_text("text\nfire\n")
    monkeypatch.chdir("day=1")
    embed(["a.csv"], "../out/")
    assert embed(["a.csv", "../day=2/a.csv"], "../out/")["day"].to_list() == ["1", "2"]


@pytest.mark.parametrize("name", ["~draft.parquet", "é *?.parquet", "~$a.csv"])
def test_a_file_can_have_any_name(embed, rows, name):
    write_table([rows], Path(name).absolute())
    assert embed(name, "./~out/")["id"].equals(rows["id"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_files_that_cannot_be_opened_hold_up_no_other(corpus, embed):
    Path("in/c.parquet").rename("in/caf\udce9.parquet")
    Path("in/loop.csv").symlink_to("loop.csv")
    with pytest.raises(lx.batch.IncompleteError, match=r"not UTF-8.*loop\.csv") as caught:
        embed(corpus)
    assert caught.value.summary.rows == 200


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("az://box/a.csv?sv=1&sig=secret", "az://box/a.csv"),
        ("s3://bucket/a?.csv", "s3://bucket/a?.csv"),
        ("http://host:80/a@1.csv", "http://host:80/a@1.csv"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, shown):
    assert str(TableFile(address)) == shown


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
def test_nested_bytes_are_written_as_hexadecimal(vectors, out):
    image = {"bytes": b"\xff", "sizes": [1], "parts": [b"\x01"]}
    pl.DataFrame({"text": "fire", "image": [image, None]}).write_parquet("in.parquet")
    lx.batch.embed(vectors, "in.parquet", out, text="text")
    is_csv = out == "out.csv"
    found = (pl.read_csv if is_csv else pl.read_ndjson)(out)["image"].to_list()
    assert found[1] is None
    expected = {"bytes": "ff", "sizes": [1], "parts": ["01"]}
    assert (json.loads(found[0]) if is_csv else found[0]) == expected


def test_a_column_that_parquet_cannot_store_is_named(embed):
    Path("in.jsonl").write_text('{"text": "fire", "meta": {"tags": {}}}\n')
    with pytest.raises(InputError, match=r"column 'meta'.*`keep`"):
        embed("in.jsonl", "out.parquet")


def test_a_link_to_nothing_is_a_missing_file():
    Path("link.csv").symlink_to("gone.csv")
    with pytest.raises(FileNotFoundError, match=r"there is no file link\.csv"):
        find_tables("link.csv")


@pytest.mark.parametrize("data", ["delta/**/*.parquet", "*/*/*.parquet", "delta/year=1", "delta"])
def test_no_way_into_a_delta_table_reads_its_deleted_rows(data):
    for folder in ("delta/_delta_log", "delta/year=1"):
        Path(folder).mkdir(parents=True)
    pl.DataFrame({"text": "fire"}).write_parquet("delta/year=1/a.parquet")
    with pytest.raises(InputError, match=r"^delta is a Delta table"):
        find_tables(data)
