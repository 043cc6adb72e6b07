import gzip
import json
import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.errors import FormatError, InputError, MissingFileError

REFERENCES = [
    "ruimtehol_cosine.bin",
    "ruimtehol_dot_p05.bin",
    "ruimtehol_dot_p05.tsv",
    "ruimtehol_dot_p0_ngrams3.bin",
    "starspace_cosine_ngrams2.bin",
]


@pytest.mark.parametrize("name", REFERENCES)
def test_models_of_the_originals_give_their_embeddings(shared, name):
    path = shared / "reference" / "starspace" / name
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    similarity = expected["similarity"] if path.suffix == ".tsv" else None
    imported = lx.Space.from_starspace(path, p=expected.get("p", 0.5), similarity=similarity)
    for space in (imported, pickle.loads(pickle.dumps(imported))):
        found = space.embed(expected["documents"]).to_numpy()
        np.testing.assert_allclose(found, expected["document_embeddings"], rtol=0, atol=1e-5)
        if "ngram_terms" in expected:
            found = space.embed_ngram(expected["ngram_terms"]).to_numpy()
            np.testing.assert_allclose(found, expected["ngram_embeddings"], rtol=0, atol=1e-5)
        assert len(space.labels) == 28
        assert "POSTDIENST" in space.labels


def test_a_tsv_has_the_rows_of_its_binary_and_is_written_back(shared, tmp_path):
    """This TSV lacks its model's ngram buckets, so it cannot give the listed embeddings."""
    path = shared / "reference" / "starspace" / "starspace_cosine_ngrams2.tsv"
    text, binary = (lx.Space.from_starspace(path.with_suffix(it)) for it in (".tsv", ".bin"))
    assert text.dictionary.drop("count").equals(binary.dictionary.drop("count"))
    np.testing.assert_array_equal(text.word_matrix, binary.word_matrix)
    with pytest.warns(lx.LexigamWarning, match="no room for the ngram buckets"):
        binary.save_tsv(tmp_path / "m.tsv")

    def fields(file):
        lines = (line.split("\t") for line in file.read_text("utf-8").split("\n")[:-1])
        return [(term, *map(np.float32, values)) for term, *values in lines]

    assert fields(tmp_path / "m.tsv") == fields(path)


def original_model(shared=1, size=3, buckets=0, mode=0):
    """Two words and a label, in the layout of StarSpace's binary files."""
    strings = b"".join(struct.pack("<Q", len(it)) + it for it in (b"fastText", b"dot"))
    entries = [("l’Eau".encode(), 0), (b"caf\xe9", 0), (b"__label__x", 1)]
    return b"".join(
        [
            b"STARSPACE-2018-2\0",
            struct.pack(
                "<9i3B", 2, 5, 1, 1, 10, 50, 1 + bool(buckets), buckets, mode, shared, 0, 58
            ),
            strings + struct.pack("<4iq", 5, size, size - 1, 1, 9),
            *(symbol + struct.pack("<Bqb", 0, 3, kind) for symbol, kind in entries),
            b"[3,2]((1,2),(3,4e-1),(5,6))",
            b"" if shared else b"[3,2]((0,0),(0,0),(10,100))",
        ]
    )


def test_an_unshared_model_reads_words_as_they_are_written(tmp_path):
    (tmp_path / "m").write_bytes(original_model(shared=0))
    space = lx.Space.from_starspace(tmp_path / "m", p=0)
    found = space.scores(["l’Eau l’Eau\r\n", "l'Eau l’eau", "l’Eau\u00a0x"])
    assert found.to_list() == [[420], [0], [0]]


def test_an_imported_graph_model_adds_the_relation_to_the_entity(tmp_path):
    """Its entities are labels, and its relations are words."""
    (tmp_path / "m").write_bytes(original_model(mode=4))
    space = lx.Space.from_starspace(tmp_path / "m", p=0)
    links = [["x", "l’Eau"], ["x", "unknown"]]
    assert space.embed(links).to_list() == [[5 + 1, 6 + 2], [5, 6]]
    assert space.scores(links).to_list() == [[6 * 5 + 8 * 6], [5 * 5 + 6 * 6]]


def test_damaged_binary_models_get_an_error(tmp_path):
    whole, path = original_model(), tmp_path / "m.bin"
    boasts = [original_model(size=2**31 - 1), original_model(buckets=2**31 - 1)]
    for content in [
        *(whole[:it] for it in range(len(whole))),
        *boasts,
        whole.replace(b"5,6", b"nan,6"),
    ]:
        path.write_bytes(content)
        with pytest.raises(FormatError, match=r"m\.bin"):
            lx.Space.from_starspace(path)


@pytest.mark.parametrize("kind", ["original", "ours"])
def test_any_changed_byte_gives_an_error_or_a_working_model(kind, tmp_path):
    path, read = tmp_path / "m", lx.Space.from_starspace if kind == "original" else lx.load
    if kind == "original":
        path.write_bytes(original_model())
    else:
        lx.train_tagspace(
            {"text": ["a b"], "labels": [1]}, dim=2, ngrams=2, buckets=3, epochs=1
        ).save(path)
    whole, errors = path.read_bytes(), 0
    for at in range(len(whole)):
        for value in (0xFF, whole[at] ^ 1):
            path.unlink()
            path.write_bytes(whole[:at] + bytes([value]) + whole[at + 1 :])
            try:
                space = read(path)
                assert len(space.embed(["a b l’Eau", None])) == 2
                assert space.labels.is_empty() or len(space.predict(["a b l’Eau"])) == 1
            except FormatError:
                errors += 1
    assert errors > len(whole) / 2


def test_a_cut_off_model_of_ours_gets_an_error(tagspace, tmp_path):
    tagspace.save(tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    for length in range(0, len(whole), 97):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(FormatError):
            lx.load(tmp_path / "cut")


def test_other_files_are_told_apart(tagspace, tmp_path):
    (tmp_path / "m.ruimtehol").write_bytes(gzip.compress(b"X\n\0\0\0\3\0\4"))
    with pytest.raises(FormatError, match=r'starspace_save_model.*method = "binary"'):
        lx.Space.from_starspace(tmp_path / "m.ruimtehol")
    tagspace.save(tmp_path / "ours")
    with pytest.raises(FormatError, match=r"lexigam\.load"):
        lx.Space.from_starspace(tmp_path / "ours")
    with pytest.raises(MissingFileError):
        lx.Space.from_starspace(tmp_path / "absent")


def test_tsv_round_trip_even_as_windows_saves_it(tagspace, rows, tmp_path):
    path = tmp_path / "m.tsv"
    tagspace.save_tsv(path)
    assert "\n__label__home_loan\t" in path.read_text()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert lx.Space.from_starspace(path).scores(rows["text"]).equals(tagspace.scores(rows["text"]))
    with pytest.raises(InputError, match="both be written as '__label__a_b'"):
        lx.train_tagspace({"text": ["x", "y"], "labels": ["a b", "a_b"]}).save_tsv(path)


def test_every_task_survives_saving(task, train, rows, tmp_path):
    space = train(task, rows, validation=0.2)
    space.save(tmp_path / "m")
    loaded = lx.load(tmp_path / "m")
    assert pickle.dumps(loaded) == pickle.dumps(space)
    assert (loaded.options, repr(loaded)) == (space.options, repr(space))
    assert loaded.history.equals(space.history)


def test_a_new_process_gives_identical_results(train, rows, tmp_path):
    options = {"ngrams": 3, "similarity": "dot", "p": 0.2, "share_embeddings": False}
    space = train("tag", rows, tokenizer=lx.Tokenizer(stopwords=["the"]), **options)
    space.save(tmp_path / "m")
    rows.write_parquet(tmp_path / "rows")
    script = """
import lexigam as lx, polars as pl
space = lx.load("m")
pl.read_parquet("rows").select(space.embed("text"), space.predict("text", 3)).write_parquet("out")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = rows.select(space.embed("text"), space.predict("text", 3))
    assert pl.read_parquet(tmp_path / "out").equals(expected)


@pytest.mark.parametrize(
    ("task", "content", "expected"),
    [
        (
            "tag",
            "__label__a  x\t12:30 __label__b\n\n__weight__:2 y\n",
            [("x 12:30", ["a", "b"], 1), ("y", [], 2)],
        ),
        ("word", "x y\nz __label__a\n", [("x y", 1), ("z", 1)]),
        ("page", "__label__a __label__b\nc\n", [(1, "a", 1), (1, "b", 1), (2, "c", 1)]),
        ("pair", "q r\td e\tf\nalone\n", [("q r", "d e", 1), ("q r", "f", 1), ("alone", None, 1)]),
        ("doc", "a b\tc\nd\n", [(1, "a b", 1), (1, "c", 1), (2, "d", 1)]),
        (
            "graph",
            "a r __label__b\nNew York\tin\tUS\nshort line\n",
            [("a", "r", "b", 1), ("New York", "in", "US", 1), (None, None, None, 1)],
        ),
    ],
)
def test_training_files_however_they_are_saved(task, content, expected, tmp_path):
    windows = ("\ufeff" + content.replace("\n", " \r\n").rstrip()).encode()
    for saved in (content.encode(), windows, gzip.compress(content.encode())):
        (tmp_path / "train[1]").write_bytes(saved)
        assert lx.scan_starspace(tmp_path / "train[1]", task).collect().rows() == expected


def test_weighted_tokens_in_training_files(tmp_path):
    (tmp_path / "train").write_text("dog:0.5 cat a:b:2 __label__x:1\n")
    found = lx.scan_starspace(tmp_path / "train", weighted=True).collect()
    assert found.rows() == [(["dog", "cat", "a:b"], ["x"], 1, [0.5, 1, 2])]


def test_a_training_file_that_is_not_utf8_gets_an_error(tmp_path):
    for encoding in ("utf-16", "latin-1"):
        (tmp_path / "train").write_text("café __label__x\n", encoding)
        with pytest.raises(lx.LexigamError, match=r"(?i)utf-?8"):
            lx.train_tagspace(lx.scan_starspace(tmp_path / "train"))


def test_a_training_file_in_another_packing_is_refused(tmp_path):
    line = b"__label__a b\n"
    one_raw_block = bytes([0x20, len(line), len(line) << 3 | 1, 0, 0]) + line
    for content in (b"\x28\xb5\x2f\xfd" + one_raw_block, zlib.compress(line)):
        (tmp_path / "rows").write_bytes(content)
        with pytest.raises(FormatError, match="zstd or zlib; unpack it"):
            lx.scan_starspace(tmp_path / "rows")


def test_a_training_file_may_start_as_zlib_does(tmp_path):
    (tmp_path / "rows").write_text("x^2 grows __label__square\n")
    assert lx.scan_starspace(tmp_path / "rows").collect().rows() == [("x^2 grows", ["square"], 1)]
