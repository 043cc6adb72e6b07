"""Ctrl-C ends each long call, and leaves the library in working order."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")

SETUP = """
import itertools, os, signal, threading, time
rng, words = np.random.default_rng(0), [f"w{i}" for i in range(2000)]
def copies(text, count): return pl.repeat(text, count, eager=True).alias("text")
def table(dim): return lx.WordVectors(words, rng.random((2000, dim), np.float32))
def endless_file():
    def write():
        with open("pipe", "wb") as pipe:
            pipe.writelines(itertools.repeat(b"a 1 2\\n" * 9999))
    os.mkfifo("pipe")
    threading.Thread(target=write, daemon=True).start()
    return "pipe"
def interrupt_when(is_due):
    def watch():
        while not is_due():
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    return watcher
def interrupt_once_busy():
    began = time.process_time()
    return began, interrupt_when(lambda: time.process_time() > began + 0.5)
"""
SIMILARITY = "v, texts = table(8), copies(' '.join(words), 15_000)"
EMBED = "v, texts = table(8192), copies(' '.join(words * 2), 8000)"
CHUNKS = """
v, chunk = table(64), copies(" ".join(words[:40]), 10_000).to_frame()
rows = pl.concat([chunk] * 5000).lazy()
"""
SPACE = "m, texts = sample('tagspace'), copies('storm é ' * 20_000, 20_000)"
RANK = "m, texts = sample('tagspace'), copies('storm', 300_000)"
MANY_LABELS = """
rows = pl.DataFrame({"text": "a", "labels": range(200_000)})
m = lx.train_tagspace(rows, dim=4, epochs=1, max_time=0)
"""
GAM = """
texts = [" ".join(row) for row in rng.choice(words, (30_000, 12))]
y = [len(text) + text.count("7") for text in texts]
gam = lx.TextGAM(vectors=table(32), penalty_ratio=0.999, n_penalties=1000)
"""
ALIKE = "texts = pl.Series('text', [' '.join(it) for it in rng.choice(words, (100_000, 12))])"
LONG_TEXTS = "texts = copies('中文' * 1000, 40_000) + pl.int_range(40_000, eager=True).cast(str)"
SLOW_TEXTS = "gam, texts = sample('text_classes'), copies('中文' * 10_000, 20_000)"

# What to prepare, and a call that would keep a core busy for many times the allowance.
CALLS = {
    "load vectors": ("path = endless_file()", "lx.WordVectors.load(path)"),
    "ngram hashes": (SLOW_TEXTS, "lx.ngram_hashes(texts, 1)"),
    "top_k": ("a = rng.random((400_000, 32), np.float32)", "lx.top_k(a, k=1)"),
    "join by text": (ALIKE, "lx.similarity_join(texts.to_frame(), on='text')"),
    "lazy join by text": (
        f"{ALIKE}; rows = texts.to_frame()",
        "lx.similarity_join(rows.reverse().lazy(), rows, 'text', k=5).collect(engine='streaming')",
    ),
    "neighbours of texts in a query": (ALIKE, "texts.to_frame().select(lx.neighbours('text'))"),
    "index of texts": (LONG_TEXTS, "lx.neighbours(['a'], texts)"),
    "pairwise": ("a = np.ones((12_000, 6000), np.float32)", "lx.pairwise_similarity(a)"),
    "sparse similarity": (SIMILARITY, "v.similarity(texts, words * 4, epsilon=2, sparse=True)"),
    "similarity": (SIMILARITY, "v.similarity(texts, words * 4)"),
    "similarity in a query": (
        SIMILARITY,
        "texts.to_frame().select(v.similarity('text', words * 4))",
    ),
    "embed": (EMBED, "v.embed(texts)"),
    "lazy query": (
        CHUNKS,
        "rows.select(v.embed('text').arr.sum().sum()).collect(engine='streaming')",
    ),
    "embed of a space": (SPACE, "m.embed(texts)"),
    "predict of a space": (RANK, "m.predict(texts, candidates=texts)"),
    "predict in a query": (RANK, "texts.to_frame().select(m.predict('text', candidates=texts))"),
    "evaluate": (MANY_LABELS, "m.evaluate(rows)"),
    "train": ("rows = {'text': [' '.join(words)] * 9}", "lx.train_wordspace(rows, epochs=10**6)"),
    "fit": (GAM, "gam.fit(texts, y)"),
    "predict of a GAM": (SLOW_TEXTS, "gam.predict(texts)"),
}
ALLOWANCE = 4
"""The work that an interrupted call may do, in seconds of processor time.

That is the only count of work that the native calls share, and a busy machine does not stretch it.
"""


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_ends_a_long_call(run_python, name):
    prepare, call = CALLS[name]
    printed = run_python(
        f"""{SETUP}
{prepare}
began, watcher = interrupt_once_busy()
try:
    try:
        {call}
    finally:
        # Polars raises for the signal, and so does Python at its next call.
        watcher.join()
except (KeyboardInterrupt, pl.exceptions.ComputeError) as error:
    # Only a message can leave a plugin.
    assert "KeyboardInterrupt" in repr(error), error
    print(lx.pairwise_similarity(np.ones((500, 4))).sum())
    # Work that went on in the background would be counted too.
    while (before := time.process_time()) - began < {ALLOWANCE}:
        time.sleep(0.1)
        if time.process_time() - before < 0.005:
            print("stopped")
            break
""",
        POLARS_MAX_THREADS="2",
    )
    assert printed == ["250000.0", "stopped"]


def test_ctrl_c_works_if_another_thread_imported_the_package(tmp_path):
    script = f"""
import signal, threading, time
importer = threading.Thread(target=__import__, args=["lexigam"])
importer.start()
importer.join()
import numpy as np, polars as pl, lexigam as lx
{SETUP}
{EMBED}
began, _ = interrupt_once_busy()
try:
    v.embed(texts)
except KeyboardInterrupt:
    print(time.process_time() - began)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) < ALLOWANCE


@pytest.mark.parametrize("method", ["save", "save_word2vec"])
def test_ctrl_c_while_saving_keeps_the_old_file(run_python, tmp_path, method):
    (tmp_path / "file").write_text("old")
    printed = run_python(f"""{SETUP}
vectors = lx.WordVectors(map(str, range(4000)), np.ones((4000, 8000), np.float32))
watcher = interrupt_when(lambda: any(path.stat().st_size for path in Path().glob(".file*")))
# However quick the disk is, the save cannot end before the signal is sent.
lx._files.sync = lambda path: watcher.join()
try:
    vectors.{method}("file")
except KeyboardInterrupt:
    print(Path("file").read_text(), *sorted(Path().iterdir()))
""")
    assert printed == ["old file script.py"]
