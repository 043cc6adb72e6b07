import gzip
import json
import pickle
import re
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lexigam as lx
from lexigam.errors import FormatError

WORDS = ["the", "café", "dog"]
MATRIX = np.array([[1, -2.5], [0.125, 3e-5], [0.1, 40]], np.float32)
CLEAN = "the 1 -2.5\ncafé 0.125 3e-5\ndog 0.1 40\n".encode()


def binary(end=b"\n", words=WORDS, matrix=MATRIX):
    rows = [
        word.encode() + b" " + row.tobytes() + end for word, row in zip(words, matrix, strict=True)
    ]
    return f"{len(words)} {matrix.shape[1]}\n".encode() + b"".join(rows)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "v.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return lx.WordVectors.load(tmp_path / "v.txt", **options)

    return load


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        b"\xef\xbb\xbf3 2\r\n" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"  \n"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   "),
        CLEAN.rstrip(),
        CLEAN + b"\n \n",
        b"3 2\n" + CLEAN,
        binary(),
        binary(end=b""),
        b"\t5\t6\n" + CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"\t").replace(b"\n", b"\n\t5\t6\n", 1),
        b"4 2\n" + CLEAN + b"\t5 6\n",
        b"\t" + CLEAN.replace(b"\n", b"\n\t"),
    ],
)
def test_every_spelling_gives_the_same_vectors(load, content, pack):
    vectors = load(pack(content))
    assert vectors.words == WORDS
    assert np.array_equal(vectors.matrix, MATRIX)


def test_zip_members(tmp_path):
    path = tmp_path / "v.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", CLEAN)
        archive.writestr("__MACOSX/._a.txt", "x")
    assert np.array_equal(lx.WordVectors.load(path).matrix, MATRIX)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.bin", binary(matrix=-MATRIX))
    assert np.array_equal(lx.WordVectors.load(path, member="b.bin").matrix, -MATRIX)
    for member in (None, "c.txt"):
        with pytest.raises(FormatError, match=r'"a\.txt", "b\.bin"'):
            lx.WordVectors.load(path, member=member)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(FormatError, match="cut-off zip"):
        lx.WordVectors.load(path)


@pytest.mark.parametrize(
    "word", ["new york", ". . .", "\u00a0", "a\u00a0b", "null", "nan", "NA", '"', "#", "1990"]
)
def test_odd_words_are_words_on_any_line(load, word):
    assert load(f"{word} 3 4\nx 1 2\n")[word].tolist() == [3, 4]
    assert load(f"x 1 2\n{word} 3 4\n").words == ["x", word]


def test_a_tab_marks_the_end_of_a_word_that_ends_in_a_number(load):
    assert load("x\t1 2\nroute 66\t3 4\n").words == ["x", "route 66"]


@pytest.mark.parametrize("content", [CLEAN, b"3 2\n" + CLEAN, binary()])
def test_words_that_are_not_utf8_are_left_out_and_counted(load, content):
    cut = content.replace("é".encode(), b"\xc3")
    with pytest.warns(lx.LexigamWarning, match="left out 1 of its words"):
        vectors = load(cut)
    assert vectors.words == ["the", "dog"]
    assert np.array_equal(vectors.matrix, MATRIX[::2])
    with pytest.warns(lx.LexigamWarning, match="left out 2 of its words"):
        assert load(cut.replace(b"the", b"th\xe9")).words == ["dog"]
    assert load(cut, limit=1).words == ["the"]


def test_the_first_of_two_equal_words_wins(load):
    for vectors in (load("3 1\na 1\nb 2\na 3\n"), lx.WordVectors(["a", "b", "a"], [[1], [2], [3]])):
        assert (len(vectors), vectors["a"].tolist()) == (2, [1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\n\nb 1\n", "line 3: expected 2 values.* found 1"),
        ("a 1 2\nb 1 2 3\n", "line 2: expected 2 values.* found 3"),
        ("a 1 2\nb 1 x\n", 'line 2: "x" is not a number'),
        ("a 1 2\nb nan 2\n", "line 2: .*not finite"),
        ("a 1 1e39\n", "line 1: .*not finite"),
        ("2 3\na 1 2\nb 1 2\n", "line 2: expected 3 values"),
        ("3 2\na 1 2\nb 1 2\n", "line 1: the header promises 3 words, but the file has 2"),
        ("1 2\na 1 2\nb 1 2\n", "line 1: the header promises 1 words"),
        ("99999999999 2\na 1 2\n", "promises 99999999999"),
        ("1 99999999999\na 1 2\n", "1 to 65536 dimensions"),
        (b"a 1 2\n\t1\n", "line 2: expected 2 values"),
        (binary()[:-4], "word 3: damaged or cut off"),
        (binary(matrix=MATRIX * np.nan), "word 1: .*not finite"),
        (gzip.compress(CLEAN)[:-9], r"line \d: damaged or cut off"),
        ("", "empty"),
        ("\n<!DOCTYPE html><html>", "an HTML page, not a GloVe"),
        (struct.pack("<ii", 793712314, 12), r"fastText \.bin model"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        ("word,x,y\na,1,2\n", "not a GloVe, word2vec or .vec file"),
    ],
)
def test_faults_name_the_file_and_place(load, content, message):
    with pytest.raises(FormatError, match=rf"v\.txt.*{message}"):
        load(content)


def test_a_file_of_many_blocks(load):
    matrix = np.random.default_rng(0).normal(size=(20_000, 60)).round(5).astype(np.float32)
    words = [f"w{i}" for i in range(len(matrix))]
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, matrix, strict=True)]
    for content in ("\n".join(lines), binary(words=words, matrix=matrix)):
        vectors = load(content)
        assert vectors.words == words
        assert np.array_equal(vectors.matrix, matrix)
    lines[19_000] += " 1"
    with pytest.raises(FormatError, match="line 19001:"):
        load("\n".join(lines))
    assert len(load("\n".join(lines), limit=19_000)) == 19_000


def test_an_endless_line_is_refused(load):
    with pytest.raises(FormatError, match="line 2: longer than"):
        load(gzip.compress(b"a 1\n" + b"x" * 30_000_000, 1))


@pytest.mark.parametrize("content", [b"3 2\n" + CLEAN, binary()])
def test_limit_and_words(load, content):
    assert load(content, limit=2).words == ["the", "café"]
    assert load(content, words=["DOG", "the", "absent"]).words == ["the", "dog"]


def test_missing_file(tmp_path):
    for load in (lx.WordVectors.load, lx.load):
        with pytest.raises(FileNotFoundError, match=r"absent\.txt") as caught:
            load(tmp_path / "absent.txt")
        assert isinstance(caught.value, lx.LexigamError)


@given(
    arrays(np.float32, (3, 4), elements=st.floats(width=32, allow_nan=False, allow_infinity=False))
)
def test_export_reads_back_exactly(tmp_path_factory, matrix):
    path = tmp_path_factory.mktemp("export") / "v.vec"
    lx.WordVectors(["new york", "é", "7"], matrix).save_word2vec(path)
    back = lx.WordVectors.load(path)
    assert (back.words, back.matrix.tobytes()) == (["new york", "é", "7"], matrix.tobytes())


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "v.vec"
    path.write_text("old")
    with pytest.raises(lx.LexigamError, match="would not read back"):
        lx.WordVectors(["a\nb"], [[1]]).save_word2vec(path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.fixture
def saved(tmp_path):
    tokenizer = lx.Tokenizer(lowercase=False, stopwords=["the"])
    lx.WordVectors(WORDS, MATRIX, tokenizer=tokenizer).save(tmp_path / "v.lexigam")
    return tmp_path / "v.lexigam"


def test_our_own_file_keeps_everything(saved):
    for vectors in (
        lx.load(saved),
        lx.WordVectors.load(saved),
        pickle.loads(pickle.dumps(lx.load(saved))),
    ):
        assert (vectors.words, vectors.tokenizer) == (WORDS, lx.Tokenizer(False, stopwords=["the"]))
        assert np.array_equal(vectors.matrix, MATRIX)
    assert lx.WordVectors.load(saved, limit=1).words == ["the"]


def test_saving_over_a_loaded_file_leaves_it_intact(saved):
    vectors = lx.load(saved)
    lx.WordVectors(["x"], [[0]]).save(saved)
    assert np.array_equal(vectors.matrix, MATRIX)


@pytest.mark.parametrize("load", [lx.load, lx.WordVectors.load])
def test_copying_over_a_loaded_file_leaves_the_vectors_intact(saved, load):
    vectors = load(saved)
    saved.write_bytes(bytes(saved.stat().st_size))
    assert np.array_equal(vectors.matrix, MATRIX)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_is_mapped_only_on_request(saved):
    for memory_map in (False, True):
        vectors = lx.load(saved, memory_map=memory_map)
        assert (str(saved) in Path("/proc/self/maps").read_text()) == memory_map
    lx.WordVectors(["x"], [[0]]).save(saved)
    assert np.array_equal(vectors.matrix, MATRIX)


def test_the_view_of_the_vectors_cannot_be_made_writable(saved):
    with pytest.raises(ValueError, match="WRITEABLE"):
        lx.load(saved, memory_map=True).matrix.setflags(write=True)


def test_a_large_file_of_ours_is_read_whole_or_in_part(tmp_path):
    matrix = np.random.default_rng(0).random((50_001, 101), np.float32)
    lx.WordVectors([f"w{i}" for i in range(len(matrix))], matrix).save(tmp_path / "v")
    assert np.array_equal(lx.load(tmp_path / "v").matrix, matrix)
    some = lx.WordVectors.load(tmp_path / "v", words=["W50000", "w7"])
    assert np.array_equal(some.matrix, matrix[[7, 50_000]])


@pytest.mark.parametrize("options", [{}, {"limit": 3}])
def test_a_value_in_our_own_file_that_is_not_finite_is_an_error(saved, options):
    content = saved.read_bytes().replace(MATRIX[2].tobytes(), b"\xff" * 8)[:-4]
    saved.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    with pytest.raises(FormatError, match="not finite"):
        lx.WordVectors.load(saved, **options)


def test_every_cut_of_our_own_file_is_an_error(saved):
    content = saved.read_bytes()
    for length in range(0, len(content), 7):
        saved.write_bytes(content[:length])
        with pytest.raises(FormatError, match=r"v\.lexigam"):
            lx.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    content = saved.read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    assert json.loads(header["__metadata__"]["lexigam"])["format"] == 3
    saved.write_bytes(re.sub(rb'(format\\":)3', rb"\g<1>9", content))
    with pytest.raises(FormatError, match=r"format 9.*upgrade"):
        lx.load(saved)
