import io
import shutil
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.batch.snapshot import Snapshot
from lexigam.cli import main

TABLE = pl.DataFrame(
    {"id": ["007", "008", "009"], "a": ["hail storm", None, "fire"], "b": ["roof", "wind", "roof"]}
)


@pytest.fixture
def embed(tmp_path, monkeypatch):
    """Runs the command on TABLE, in this process so that torch is imported once."""
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("in.csv")

    def run(model, arguments):
        monkeypatch.setattr(sys, "argv", ["lexigam", "embed", str(model), *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


@pytest.mark.parametrize("name", ["v.lexigam", "saved", "v.txt"])
def test_saved_models_and_vector_files(embed, vectors, name):
    (vectors.save_word2vec if name == "v.txt" else vectors.save)(name)
    assert embed(name, "in.csv --text A --text b --out out.parquet") == 0
    expected = TABLE.with_columns(vectors.embed(pl.col("a", "b")))
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_csv_has_a_column_for_each_dimension(embed, vectors, capsys):
    vectors.save("v.lexigam")
    assert embed("v.lexigam", "in.csv --text b --out -") == 0
    printed = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert printed.columns[3:] == [f"b_embedding_{at}" for at in range(vectors.dim)]
    np.testing.assert_allclose(printed[:, 3:], vectors[TABLE["b"]], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "rules"),
    [
        ("", ()),
        ("--layers -1,1 --tokens-select [CLS]", ([3, 1], "concatenate", "mean", "[CLS]")),
        ("--layers all --across-layers max --across-tokens none", ("all", "max", None)),
    ],
)
def test_a_transformer(embed, tiny_folder, tiny, arguments, rules):
    assert embed(tiny_folder, f"in.csv --text a --out out.parquet {arguments}") == 0
    assert_frame_equal(pl.read_parquet("out.parquet"), TABLE.with_columns(tiny.embed("a", *rules)))


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("v.lexigam", "in.csv --text a --layers 1", "--layers is for a transformer"),
        ("v.lexigam", "in.csv --text a --layers 1-3", "--layers must be all, or numbers"),
        ("v.lexigam", "in.csv --text c", "'c'"),
        ("v.lexigam", "again.csv --text a", "already has a column 'a_embedding'"),
        ("gam.lexigam", "in.csv --text a", "holds ThreeStageGAM"),
        ("absent.txt", "in.csv --text a", "absent.txt"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(
    embed, vectors, tmp_path, model, arguments, message
):
    vectors.save("v.lexigam")
    TABLE.rename({"b": "a_embedding"}).write_csv("again.csv")
    if model == "gam.lexigam":
        x = np.random.default_rng(0).random((200, 1))
        lx.ThreeStageGAM(select=False).fit(x, np.sin(9 * x[:, 0])).save(model)
    assert message in embed(model, f"{arguments} --out out.csv")
    assert not list(tmp_path.glob("*out*"))


def test_a_job_knows_a_transformer_by_its_weights(embed, tiny_folder, tiny):
    from safetensors.numpy import load_file, save_file

    assert embed(tiny_folder, "in.csv --text a --out out --shard-rows 2") == 0
    assert_frame_equal(pl.read_parquet("out/*.parquet"), TABLE.with_columns(tiny.embed("a")))
    assert lx.batch.embed(tiny, "in.csv", "out", text="a", layers=[2]).written == 0
    assert Snapshot.take(tiny, None).load().name == tiny.name
    shutil.copytree(tiny_folder, "further")
    weights = load_file("further/model.safetensors")
    weights["embeddings.word_embeddings.weight"][-1] += 1
    save_file(weights, "further/model.safetensors")
    trained_further = lx.Encoder("further")
    with pytest.raises(lx.LexigamError, match="another model"):
        lx.batch.embed(trained_further, "in.csv", "out", text="a")


def test_similarity_from_a_transformer(embed, tiny_folder, tiny):
    tables = {tiny: tiny.word_vectors(), tiny_folder: lx.WordVectors.from_pretrained(tiny_folder)}
    for model, table in tables.items():
        lx.batch.similarity(model, "in.csv", "s.parquet", text="a", words=["wind"], overwrite=True)
        expected = TABLE.with_columns(table.similarity("a", ["wind"]))
        assert_frame_equal(pl.read_parquet("s.parquet"), expected)
