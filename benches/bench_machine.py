"""How near the kernels come to what this machine can do, and the fixed costs of a call."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx
from bench_layers import stored_states
from harness import Result, Seconds, common_words, quick_time, short_texts, timed, vectors


def _on_every_thread(job: Callable[[np.ndarray], Any], values: np.ndarray) -> None:
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(job, np.array_split(values, pl.thread_pool_size())))


def _writing(floats: int) -> Seconds:
    """Fresh memory, which the kernel must clear first, as every result is."""
    return timed(lambda: _on_every_thread(lambda it: it.fill(1), np.empty(floats, "f4")))[0]


def bandwidth() -> Iterator[Result]:
    frame, states, _ = stored_states()
    read_rate = states.nbytes / timed(lambda: _on_every_thread(np.max, states), runs=9)[0]

    def traffic(work: str, job: Callable[[], pl.Series], read: int) -> Result:
        ours, size = timed(lambda: job().estimated_size(), runs=7)
        writing = _writing(size // 4)
        note = (
            f"{read / 1e9:.2g} GB read, at best {read_rate / 1e9:.0f} GB/s; "
            f"{size / 1e9:.2g} GB written, at best {size / writing / 1e9:.0f} GB/s"
        )
        return Result(work, ours, "Moving its bytes", read / read_rate + writing, None, note)

    texts = short_texts()
    words, tokens = common_words(texts), lx.tokenize(texts).list.len().sum()
    similarity = partial(vectors().similarity, texts, words[:1024])
    yield (result := traffic("Similarity, 1,024 words", similarity, 4 * 1024 * tokens))
    left, right = vectors()[words], vectors()[words[:1024]]
    least = timed(lambda: left @ right.T)[0] + _writing(1024 * len(texts))
    yield Result("The same", result.ours, "The BLAS product, and filling the result", least, None)
    yield traffic("Mean vectors, 300 dimensions", partial(vectors().embed, texts), 4 * 300 * tokens)
    work = "Aggregate, layers concatenated"
    yield traffic(work, lambda: lx.aggregate_layers(frame)["embedding"], states.nbytes)


def _kernel_times() -> dict[str, float]:
    texts = short_texts()
    rows = texts.head(20_000).to_frame("text").with_columns(labels=pl.int_range(pl.len()) % 20)
    space, words = lx.train_tagspace(rows, epochs=1), common_words(texts)[:1024]
    kernels = {
        "Tokenise": lx.tokenize,
        "Hash": lx.ngram_hashes,
        "Similarity": partial(vectors().similarity, words=words),
        "Mean vectors": vectors().embed,
        "Classify": space.predict,
    }
    return {name: timed(partial(job, texts), runs=9)[0] for name, job in kernels.items()}


def kernel_threads() -> Iterator[Result]:
    def measure(threads: int) -> dict[str, float]:
        settings = os.environ | {"POLARS_MAX_THREADS": str(threads)}
        return json.loads(subprocess.check_output([sys.executable, __file__], env=settings))

    one, two = measure(1), measure(2)
    for name in one:
        yield Result(f"{name}, 200,000 texts", two[name], "One thread", one[name], 1.7)


def fixed_costs() -> Iterator[Result]:
    def importing(name: str, first: str) -> float:
        script = f"import {first}, time; t = time.time(); import {name}; print(time.time() - t)"
        command = [sys.executable, "-c", script]
        return statistics.median(float(subprocess.check_output(command)) for _ in range(5))

    ours, theirs = importing("lexigam", "polars"), importing("polars", "sys")
    yield Result("`import lexigam`, after Polars", ours, "`import polars`", theirs, None)

    frame = pl.DataFrame({"text": ["hail damage to the roof"]})
    own = quick_time(partial(frame.select, pl.col("text").str.len_bytes()), 1)
    for name, column in {"a name": "text", "`pl.col`": pl.col("text")}.items():
        ours = quick_time(partial(frame.select, vectors().embed(column)), 1)
        yield Result(f"One-row `embed`, column by {name}", ours, "Polars' `len_bytes`", own, None)


if __name__ == "__main__":
    print(json.dumps(_kernel_times()))
