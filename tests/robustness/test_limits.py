"""Input past a limit is refused before it takes memory or time, and input below it passes."""

import gzip
import re
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam._checks import LIMITS
from lexigam.errors import FormatError, InputError, TooLargeError

SAVED = Path(__file__).parents[1] / "saved" / "format1"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells its free memory")


def sample(name):
    return lx.load(SAVED / f"{name}.lexigam")


def copies(text, count):
    """A column that holds the text only once."""
    return pl.repeat(text, count, eager=True).alias("text")


@pytest.mark.parametrize(
    "use",
    [
        lx.tokenize,
        lx.ngram_hashes,
        lx.neighbours,
        lambda texts: sample("vectors").embed(texts),
        lambda texts: sample("vectors").similarity(texts, ["fire"], sparse=True),
        lambda texts: sample("tagspace").predict(texts),
        lambda texts: sample("text_classes").predict(texts),
        lambda texts: lx.train_wordspace(texts.to_frame()),
    ],
)
def test_a_text_that_is_too_long_is_named_by_its_row(use):
    """It lies beyond the first batch of those functions that work in batches."""
    long = copies("x" * 2**20, LIMITS["text_bytes"] // 2**20).implode()
    texts = pl.concat([copies("fire", 270_000).str.split(" "), long, long])
    with pytest.raises(InputError, match=r'row 270000 of column "text" has \d+ bytes, over the'):
        use(texts)


def test_a_whole_book_is_one_text():
    vectors, book = sample("vectors"), "Storm and fire at the café. " * 400_000
    assert lx.tokenize([book]).list.len().to_list() == [2_400_000]
    assert vectors.similarity([book], ["fire", "café"]).to_list() == [[1, 1]]


@pytest.fixture(scope="module")
def bomb():
    """300 MB of blank lines, as gzip members of 10 MB."""
    return gzip.compress((b" " * 9999 + b"\n") * 1000) * 30


@pytest.mark.parametrize(
    ("read", "start"),
    [(lx.WordVectors.load, b"a 1\nb 2\n"), (lx.scan_starspace, b"__label__a b\n")],
)
def test_a_gzip_file_that_unpacks_without_end(tmp_path, bomb, read, start):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(start) + bomb)
    with pytest.raises(FormatError, match=r"bomb\.gz: it unpacks to over 256 MiB .* unpack it"):
        read(tmp_path / "bomb.gz")


def test_a_large_archive_that_packs_as_real_data_does_is_read(tmp_path, bomb):
    (tmp_path / "v.gz").write_bytes(gzip.compress(b"a 1\n" * 10**6, 0) + bomb)
    assert lx.WordVectors.load(tmp_path / "v.gz").words == ["a"]


def test_a_zip_member_is_refused_by_the_size_that_it_declares(tmp_path):
    with zipfile.ZipFile(tmp_path / "v.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v.txt", "a 1\n")
        archive.getinfo("v.txt").file_size = 2**30
    with pytest.raises(FormatError, match=r"v\.txt\): it unpacks to over"):
        lx.WordVectors.load(tmp_path / "v.zip")


def test_a_header_that_promises_too_many_words(tmp_path):
    (tmp_path / "v.vec").write_text(f"{2**28 + 1} 1\na 1\nb 2\n")
    with pytest.raises(FormatError, match=r"line 1: .* words, over the limit of 268435456"):
        lx.WordVectors.load(tmp_path / "v.vec")
    assert lx.WordVectors.load(tmp_path / "v.vec", limit=1).words == ["a"]


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda it: lx.WordVectors(["a"], np.ones((1, it))), 2**16),
        (lambda it: lx.ngram_hashes(["a"], n=it), 32),
        (lambda it: lx.ngram_hashes(["a"], buckets=it), 2**32),
        (lambda it: lx.train_tagspace({"text": ["a"], "labels": [1]}, dim=it, epochs=1), 4096),
        (lambda it: lx.train_tagspace({"text": ["a"], "labels": [1]}, buckets=it), 2**28),
    ],
)
def test_sizes_pass_up_to_their_limit(make, most):
    make(most)
    with pytest.raises(InputError, match=rf"to {most}\b.* not {most + 1}"):
        make(most + 1)


def test_a_space_with_over_100_mb_of_labels_opens_again(tmp_path):
    """They are in the header, and the safetensors library reads no header that long."""
    labels = [letter * 2**25 for letter in "abc"]
    lx.train_tagspace({"text": ["a", "b", "c"], "labels": labels}, epochs=1).save(tmp_path / "m")
    with (tmp_path / "m").open("rb") as file:
        assert struct.unpack("<Q", file.read(8))[0] > 100e6
    assert lx.load(tmp_path / "m").labels.to_list() == labels


@on_linux
def test_a_result_that_the_allocator_would_grant_but_the_machine_lacks(run_python):
    """Linux grants any size below its total memory. A row of this result is 256 kB."""
    printed = run_python("""
        import re, signal
        sizes = dict(re.findall(r"(\\w+): +(\\d+) kB", Path("/proc/meminfo").read_text()))
        rows = (int(sizes["MemTotal"]) + int(sizes["SwapTotal"])) // 256 - 16
        # Were it not refused, it must not live to fill the machine. This counts processor time.
        signal.setitimer(signal.ITIMER_PROF, 2)
        try:
            lx.WordVectors(["a"], np.ones((1, 2**16))).embed(["a"] * rows)
        except MemoryError as error:
            print(error)
    """)
    assert re.search(r"needs [\d.]+ GB more.* has [\d.]+ GB left", printed[0])


@on_linux
def test_every_large_result_is_held_to_the_memory_that_is_left(run_python):
    printed = run_python("""
        import os, re, scipy.sparse
        def copies(text, count): return pl.repeat(text, count, eager=True)
        def status(name): return 1024 * int(re.search(name + r":\\s+(\\d+)", STATUS.read_text())[1])
        STATUS = Path("/proc/self/status")
        wide, space = lx.WordVectors(["a"], np.ones((1, 2**16))), sample("tagspace")
        vectors, gam, many = sample("vectors"), sample("text_classes"), copies("fire", 30_000)
        long = copies("fire " * 200_000, 5000)
        rows = {"text": ["a b"], "labels": [1]}
        with open("promise.vec", "wb") as file:
            file.write(b"1000000 300\\n")
            file.truncate(10**9)
        calls = [
            lambda: wide.embed(many),
            lambda: wide[["a"] * 5000],
            lambda: vectors.similarity(many, ["fire"] * 10_000),
            lambda: vectors.similarity(many, ["fire"] * 10_000, sparse=True),
            lambda: vectors.embed(long),
            lambda: lx.tokenize(long),
            lambda: lx.ngram_hashes(long[:200], 32),
            lambda: lx.pairwise_similarity(np.ones((20_000, 2))),
            lambda: lx.top_k(np.ones((10_000, 2)), k=10_000),
            lambda: lx.neighbours(many, k=None, threshold=0.9),
            lambda: lx.neighbours([f"fire {it}" for it in range(10_000)], k=10_000),
            lambda: space.scores(many, candidates=many),
            lambda: space.predict(many, 5000, candidates=many),
            lambda: lx.train_tagspace(rows, ngrams=2, buckets=2**22),
            lambda: lx.ThreeStageGAM().fit(scipy.sparse.csr_array((20_000, 9000)), np.ones(20_000)),
            lambda: gam.explain(copies("fire", 10**6)),
            lambda: lx.WordVectors.load("promise.vec"),
        ]
        os.environ["LEXIGAM_MAX_MEMORY"] = str(status("RssAnon") + 200_000_000)
        before = status("VmHWM")
        for call in calls:
            try:
                call()
            except MemoryError as error:
                print(type(error).__name__)
        print(len(wide.embed(many[:100])), status("VmHWM") - before < 400e6)
    """)
    assert printed == ["TooLargeError"] * 17 + ["100 True"]


def test_a_model_that_does_not_fit_is_not_called_damaged(monkeypatch, tmp_path):
    lx.WordVectors(map(str, range(200)), np.ones((200, 2**16), np.float32)).save(tmp_path / "v")
    monkeypatch.setenv("LEXIGAM_MAX_MEMORY", "1000")
    with pytest.raises(TooLargeError):
        lx.load(tmp_path / "v")
    monkeypatch.setenv("LEXIGAM_MAX_MEMORY", "4G")
    with pytest.raises(lx.LexigamError, match="LEXIGAM_MAX_MEMORY must be a whole number of bytes"):
        lx.WordVectors.load(tmp_path / "v")
