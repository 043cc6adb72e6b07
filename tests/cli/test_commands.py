import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx

FIT = "--text description --target loss --log-target --vectors v.lexigam"


@pytest.mark.parametrize(
    "command", ["", "fit", "predict", "explain", "evaluate", "train", "embed", "similarity", "info"]
)
def test_help_has_examples(run, command):
    code, out, _ = run(f"{command} --help")
    assert (code, f"  lexigam {command}" in out.partition("Example")[2]) == (0, True)


def test_starting_loads_no_numerical_library():
    code = "import sys, lexigam.cli; print({'numpy', 'scipy', 'distributed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_version_and_mistakes_are_one_line(run):
    assert run("--version") == (0, f"lexigam {lx.__version__}\n", "")
    assert run("embed v.lexigam claims.csv --out o") == (
        2,
        "",
        "error: Missing option '--text'. See --help.\n",
    )
    similarity = "similarity v.lexigam claims.csv --text description --out o.csv"
    for line, message in [
        (similarity, "name the words"),
        (f"{similarity} --words fire,zzqx", "zzqx"),
        (f"{similarity} --words-file absent", "absent: No such file"),
        (f"{similarity} --words fire --storage-option secret", "KEY=VALUE"),
        ("predict v.lexigam claims.csv --out o.csv", "predicts nothing"),
        ("info claims.csv", "claims.csv"),
    ]:
        error = run(line)[0]
        assert (error[:7], message in error, "\n" in error) == ("error: ", True, False)


def test_similarity_in_shards_and_again(run, vectors):
    Path("words.txt").write_text("\ufeffhail\r\n\r\n", "utf-8")
    line = "similarity v.lexigam claims.csv --text description --words fire,wind --out out"
    line += " --words-file words.txt --keep claim_id --shard-rows 150 --format csv --method sum"
    texts = pl.read_csv("claims.csv")["description"]
    unmatched = (vectors.unknown_share(texts) == 1).sum()
    told = f"out has 400 rows; %d of its 3 shards are new. Texts: {unmatched} with no known word.\n"
    assert [run(line), run(line)] == [(0, "", told % 3), (0, "", told % 0)]
    found = pl.read_csv("out/*.csv", schema_overrides={"claim_id": pl.String})
    assert found["claim_id"][0] == "00001"
    expected = vectors.similarity(texts, ["fire", "wind", "hail"], "sum")
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
def test_fit_replaces_only_models_and_reports(run):
    for _ in range(2):
        assert run(f"fit claims.csv {FIT} --out m --report r.html")[0] == 0
    for line in (
        f"fit claims.csv {FIT} --out mine.tsv",
        f"fit claims.csv {FIT} --out m --report mine.tsv",
        "train claims.csv --task word --text description --out mine.tsv",
        "predict m claims.csv --out mine.tsv",
    ):
        Path("mine.tsv").write_text("mine")
        assert "--overwrite" in run(line)[0]
        assert Path("mine.tsv").read_text() == "mine"
        assert run(f"{line} --overwrite")[0] == 0
        assert Path("mine.tsv").read_bytes() != b"mine"


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
def test_fit_and_train_read_folders(run):
    claims = pl.read_csv("claims.csv")
    Path("in").mkdir()
    claims[:100].write_parquet("in/a.parquet")
    claims[100:].rename(str.upper).write_csv("in/b.csv", separator=";", decimal_comma=True)
    for line in (f"fit %s {FIT} --out m", "train %s --task word --text description --out m"):
        assert run(line % "in")[:2] == run(line % "claims.csv")[:2]


def test_info_describes_every_kind_of_model(run, vectors):
    x = np.random.default_rng(0).random((200, 2))
    frame = pl.DataFrame({"note": np.where(x[:, 0] > 0.5, "fire", "wind"), "age": x[:, 1]})
    y = (x[:, 0] > 0.5) + x[:, 1]
    vectors.save_word2vec("v.txt")
    lx.TextGAM("note", vectors, ["age"], select=False).fit(frame, y).save("text")
    lx.ThreeStageGAM().fit(x, y).save("numbers")
    lx.train_tagspace(frame, text="note", labels="note", dim=4).save("tags")
    for name, facts in {
        "v.txt": ["kind WordVectors", "words 209", "dimensions 24"],
        "text": ["kind TextGAM", "reads note, age", f"lexigam {lx.__version__}", "fire raises"],
        "numbers": ["kind ThreeStageGAM", "reads 2 unnamed columns", "x1 raises"],
        "tags": ["kind Space", "task tag", "text=note", "dimensions 4"],
    }.items():
        code, out, _ = run(f"info {name}")
        assert code == 0
        assert [fact for fact in facts if fact not in " ".join(out.split())] == []
