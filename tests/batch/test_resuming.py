import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.batch import IncompleteError
from lexigam.batch.operations import Embed
from lexigam.errors import FileError, InputError

KILLED_JOB = """
import os, signal, sys
import lexigam as lx
from lexigam.batch import operations, work

work.BATCH_BYTES, results = 2000, operations.Embed.results
done = 0

def results_until_killed(self, rows):
    global done
    done += rows.height
    if done > 140:
        os.kill(os.getpid(), signal.SIGKILL)
    return results(self, rows)

operations.Embed.results = results_until_killed
shards = {"shard_rows": 50} if sys.argv[1] == "out" else {}
lx.batch.embed("v.lexigam", "in", sys.argv[1], text="text", **shards)
"""


@pytest.fixture
def embed(corpus, vectors):
    def run(model=vectors, data=corpus, **options):
        return lx.batch.embed(model, data, "out", **{"text": "text", "shard_rows": 50} | options)

    return run


def read():
    return pl.read_parquet("out/*.parquet")


def listed(folder="out"):
    return {it.name: it.stat().st_mtime_ns for it in Path(folder).iterdir()}


def shards():
    return {name: time for name, time in listed().items() if name.startswith("part")}


def manifest():
    return json.loads(Path("out/_manifest.json").read_text())


def kill_a_job(vectors, out):
    vectors.save("v.lexigam")
    job = subprocess.run([sys.executable, "-c", KILLED_JOB, out], check=False)
    assert job.returncode == -signal.SIGKILL


def test_a_job_killed_within_a_shard_is_finished_by_the_next(embed, vectors, embedded):
    kill_a_job(vectors, "out")
    assert any(name.startswith(".lexigam-part") for name in listed())
    # The second shard may still have been on its way to the disk.
    assert read().height in (50, 100)
    assert_frame_equal(read(), embedded[: read().height])
    assert not manifest()["complete"]
    summary = embed()
    assert summary.written < summary.shards == 6
    assert_frame_equal(read(), embedded, check_exact=True)
    assert listed().keys() - shards() == {"_SUCCESS", "_manifest.json", "_lexigam.lock"}
    counts = {"rows": 300, "null": 3, "empty": 2, "unmatched": 1, "bad": 0, "bad_rows": []}
    assert (manifest()["complete"], manifest()["counts"]) == (True, counts)


def test_a_killed_job_leaves_no_single_file_and_the_next_tidies_up(corpus, vectors):
    kill_a_job(vectors, "out.csv")
    assert [name[:9] for name in listed(".") if "out" in name] == [".out.csv."]
    lx.batch.embed(vectors, corpus, "out.csv", text="text")
    assert [name for name in listed(".") if "out" in name] == ["out.csv"]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_write_that_fails_is_redone(embed, rows, format):
    resource = pytest.importorskip("resource")
    # Random text makes the second shard too large for the limit, however it is compressed.
    notes = [os.urandom(5000).hex() if 50 <= at < 100 else "" for at in range(100)]
    rows[:100].with_columns(note=pl.Series(notes)).write_parquet("in/b.parquet")
    embed(format=format)
    undisturbed = {name: Path("out", name).read_bytes() for name in shards()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(IncompleteError, match=r"cannot write .*000000-000001.*too large"):
            embed(format=format, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (len(shards()), listed().keys() - shards()) == (5, {"_manifest.json", "_lexigam.lock"})
    assert embed(format=format).written == 1
    assert {name: Path("out", name).read_bytes() for name in shards()} == undisturbed


def test_nothing_is_redone_for_the_same_content(embed, vectors, tmp_path):
    embed()
    before = shards()
    vectors.save("v.lexigam")
    Path("in/b.parquet").write_bytes(Path("in/b.parquet").read_bytes())
    summary = embed("v.lexigam", tmp_path / "in/*.parquet", shard_rows=7)
    assert (summary.written, summary.rows, shards()) == (0, 300, before)


def test_a_gam_is_the_same_model_as_its_file(corpus, gam):
    gam.save("m.lexigam")
    assert [lx.batch.predict(it, corpus, "out").written for it in (gam, "m.lexigam")] == [3, 0]


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("saved/format*/text_classes.lexigam")),
    ids=lambda path: path.parent.name,
)
def test_a_gam_is_the_same_model_as_its_file_of_any_format(corpus, path):
    written = [lx.batch.predict(it, corpus, "out").written for it in (path, lx.load(path))]
    assert written == [3, 0]


def test_a_new_file_comes_last_and_a_changed_one_keeps_its_place(embed, rows, embedded):
    embed()
    rows[:5].write_parquet("in/a.parquet")
    rows[100:110].write_parquet("in/c.parquet")
    assert embed().written == 2
    assert_frame_equal(read(), pl.concat([embedded[:110], embedded[200:], embedded[:5]]))


def test_a_change_that_keeps_the_size_and_the_date_is_seen(embed):
    Path("a.csv").write_text("text\nfire\n")
    embed(data="a.csv")
    status = Path("a.csv").stat()
    Path("a.csv").write_text("text\nroof\n")
    os.utime("a.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    embed(data="a.csv")
    assert read()["text"].item() == "roof"


def test_a_file_that_changes_during_the_job_is_not_mixed(embed, rows, embedded, monkeypatch):
    results = Embed.results

    def meddle(self, batch):
        if batch.height:
            monkeypatch.setattr(Embed, "results", results)
            rows[:100].reverse().write_parquet("in/b.parquet")
        return results(self, batch)

    monkeypatch.setattr(Embed, "results", meddle)
    with pytest.raises(IncompleteError, match="changed while it was read"):
        embed()
    embed()
    assert_frame_equal(read(), pl.concat([embedded[:100].reverse(), embedded[100:]]))


def test_a_lost_or_cut_shard_is_redone(embed, embedded):
    embed()
    Path("out/part-000000-000001.parquet").unlink()
    Path("out/part-000002-000000.parquet").write_bytes(b"PAR1")
    assert embed().written == 2
    assert_frame_equal(read(), embedded)


def test_another_model_or_setting_is_refused(embed, vectors, rows):
    embed()
    before, other = listed(), lx.WordVectors(vectors.words, vectors.matrix * 2)
    for change, message in [
        ({"model": other}, "another model"),
        ({"keep": "id"}, "`keep` as None"),
        ({"text": "peril"}, r"`text` as \['text'\]"),
        ({"format": "csv"}, "`format` as 'parquet'"),
        ({"text": "misspelt", "overwrite": True}, "no column 'misspelt'"),
    ]:
        with pytest.raises(lx.LexigamError, match=message):
            embed(**change)
        assert listed() == before
    embed(other, overwrite=True, shard_rows=100)
    assert_frame_equal(read(), rows.with_columns(other.embed("text")))


def test_the_results_of_a_removed_file_go_only_on_request(embed, embedded):
    embed()
    Path("in/c.parquet").unlink()
    with pytest.raises(InputError, match=r"c\.parquet, which is no longer .* `prune=True`"):
        embed()
    assert_frame_equal(read(), embedded)
    assert embed(prune=True).written == 0
    assert_frame_equal(read(), pl.concat([embedded[:100], embedded[200:]]))


def test_bad_files_do_not_hold_up_the_others(embed, rows, embedded):
    Path("in/c.parquet").write_bytes(b"not Parquet at all")
    Path("in/e.csv").write_text('text,"id\nfire,1\n')
    with pytest.raises(IncompleteError, match=r"c\.parquet.*e\.csv, line 1") as caught:
        embed(on_error="null")
    assert (caught.value.summary.rows, len(manifest()["failures"])) == (200, 2)
    assert "_SUCCESS" not in listed()
    rows[100:200].write_parquet("in/c.parquet")
    Path("in/e.csv").unlink()
    assert embed().written == 2
    assert_frame_equal(read(), embedded)


def test_a_later_file_must_fit_the_finished_shards(embed, rows):
    embed()
    rows[:1].select("text", id=7, years=pl.lit(1, pl.Int8)).write_parquet("in/e.parquet")
    rows[:1].with_columns(years=1.5).write_parquet("in/f.parquet")
    rows[:1].with_columns(extra=1).write_parquet("in/g.parquet")
    with pytest.raises(IncompleteError, match=r"f\.parquet: column 'years'.*g\.parquet.*'extra'"):
        embed()
    assert read().select("id", "age", "years").rows()[300:] == [("7", None, 1)]


@pytest.mark.parametrize(
    "text",
    [
        pl.Series(["fire", None, ""], dtype=pl.Categorical),
        pl.Series(["fire", None, ""], dtype=pl.Enum(["fire", ""])),
        pl.Series([["fire"], None, []]),
    ],
    ids=lambda it: str(it.dtype.base_type()),
)
def test_every_type_is_kept_across_runs(embed, vectors, text):
    number = pl.lit(1)
    frame = text.to_frame("text").with_columns(
        amount=number.cast(pl.Decimal(9, 2)),
        time=number.cast(pl.Datetime("ns", "Europe/Paris")),
        record=pl.struct(a=number, b=pl.concat_list(number)),
        raw=pl.lit(b"\xff"),
        **{"^a.*$": number.cast(pl.UInt8)},
    )
    for name in ("1.parquet", "2.parquet"):
        frame.write_parquet(name)
        summary = embed(data="?.parquet", shard_rows=2)
    assert (summary.written, summary.null, summary.empty, summary.unmatched) == (2, 2, 2, 0)
    expected = frame.with_columns(vectors.embed("text"))
    assert read().to_dicts() == expected.to_dicts() * 2
    assert read().schema == expected.schema


def test_the_users_files_are_safe(embed, corpus, vectors):
    mine = [Path(it) for it in ("out/notes.txt", "out/part-00000.csv", "out/.x.tmp", "one.csv")]
    Path("out").mkdir()
    for path in mine:
        path.write_text("mine")
    with pytest.raises(FileError, match=r"holds notes\.txt"):
        embed()
    with pytest.raises(FileError, match="overwrite=True"):
        lx.batch.embed(vectors, corpus, "one.csv", text="text")
    embed(overwrite=True)
    embed(overwrite=True, format="jsonl")
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert not list(Path("out").glob("*.parquet"))


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2}', '{"format": 1, "inputs": 5}'])
def test_a_damaged_manifest_is_refused(embed, content):
    embed()
    Path("out/_manifest.json").write_text(content)
    with pytest.raises(lx.LexigamError, match=r"not a manifest.*overwrite=True"):
        embed()
    assert embed(overwrite=True).written == 6


def test_a_second_job_is_kept_out(embed, embedded, monkeypatch):
    results, refusals = Embed.results, []

    def start_another(self, batch):
        if batch.height and not refusals:
            with pytest.raises(FileError, match="another job") as caught:
                embed(overwrite=True)
            refusals.append(caught)
        return results(self, batch)

    monkeypatch.setattr(Embed, "results", start_another)
    embed()
    assert refusals
    assert_frame_equal(read(), embedded)


def test_stale_results_are_no_success(embed):
    Path("a.csv").write_text("text\nfire\n")
    embed(data="a.csv")
    Path("a.csv").write_text("body\nroof\n")
    with pytest.raises(IncompleteError, match="no column 'text'"):
        embed(data="a.csv")
    assert (listed().keys(), manifest()["complete"]) == ({"_manifest.json", "_lexigam.lock"}, False)


def test_the_folder_of_another_program_is_left_as_it_was(embed):
    Path("out").mkdir()
    Path("out/_manifest.json").write_text("{}")
    with pytest.raises(lx.LexigamError, match="not a manifest"):
        embed()
    assert list(listed()) == ["_manifest.json"]
