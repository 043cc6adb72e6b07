"""The whole fit on 100,000 and on 1,000,000 texts of 24 words, each in a process of its own.

Any other size runs alone, and prints its seconds and the process's peak megabytes:

    uv run benches/bench_scale.py 10000000
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import lexigam as lx
from harness import Result, common_words, drawn_texts, peak_megabytes, short_texts, vectors


def _write(rows: int, path: Path) -> None:
    """Distinct texts of words drawn at the corpus's frequencies; 50 words have an effect."""
    generator = np.random.default_rng(1)
    words = generator.choice(common_words(short_texts())[100:1000], 50, replace=False).tolist()
    effects, texts = 2 * generator.normal(size=50), drawn_texts(rows, 24)
    blocks = (texts.slice(first, 100_000) for first in range(0, rows, 100_000))
    means = [
        np.maximum(vectors().similarity(it, words).to_numpy() - 0.5, 0) @ effects for it in blocks
    ]
    pl.DataFrame({"text": texts, "y": generator.normal(np.concatenate(means))}).write_parquet(path)


def _fit(path: Path) -> dict[str, float]:
    table, default_vectors = pl.read_parquet(path), lx.WordVectors.from_pretrained()
    start, cpu_start = time.perf_counter(), time.process_time()
    model = lx.TextGAM(vectors=default_vectors).fit(table["text"], table["y"])
    found = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    found["megabytes"] = peak_megabytes()
    # The noise has a variance of one.
    assert model.cv_error_ - 1 < 0.25 * (model.null_error_ - 1)
    model.save(saved := path.with_name("model"))
    return found | {"cv_error": model.cv_error_, "file": saved.stat().st_size / 1e6}


def _measure(rows: int) -> dict[str, float]:
    """The peak is of a process that reads the texts and fits, and not of making them."""
    with TemporaryDirectory() as folder:
        _write(rows, path := Path(folder, "texts.parquet"))
        drawn_texts.cache_clear()
        return json.loads(subprocess.check_output([sys.executable, Path(__file__), path]))


def scale() -> Iterator[Result]:
    small, large = map(_measure, (100_000, 1_000_000))
    note = (
        f"{large['megabytes']:,.0f} MB, a file of {large['file']:.0f} MB; "
        f"{large['seconds'] / small['seconds']:.1f}x the time of 100,000"
    )
    yield Result(
        "Whole fit, 1,000,000 texts of 24 words",
        large["seconds"],
        "10 times our 100,000",
        10 * small["seconds"],
        1,
        note,
    )


if __name__ == "__main__":
    argument = sys.argv[1]
    print(json.dumps(_measure(int(argument)) if argument.isdigit() else _fit(Path(argument))))
