"""The whole fit on 100,000 and on 1,000,000 texts, each in a process of its own."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lexigam as lx
from harness import Result, common_words, drawn_texts, peak_megabytes, short_texts, vectors


def _fit(rows: int) -> dict[str, float]:
    """Distinct texts of 12 words drawn at the corpus's frequencies; 50 words have an effect."""
    generator = np.random.default_rng(1)
    words = common_words(short_texts())[:1000]
    effects = dict(
        zip(
            generator.choice(words[100:], 50, replace=False), generator.normal(size=50), strict=True
        )
    )
    texts = drawn_texts(rows)
    scores = vectors().similarity(texts, list(effects)).to_numpy()
    y = np.maximum(scores - 0.5, 0) @ (2 * np.array(list(effects.values()))) + generator.normal(
        size=rows
    )
    del scores
    default_vectors = lx.WordVectors.from_pretrained()
    start = time.perf_counter()
    model = lx.TextGAM(vectors=default_vectors).fit(texts, y)
    seconds = time.perf_counter() - start
    megabytes = peak_megabytes()
    # The noise has a variance of one.
    assert model.cv_error_ - 1 < 0.25 * (model.null_error_ - 1)
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return {"seconds": seconds, "megabytes": megabytes, "file": path.stat().st_size / 1e6}


def scale() -> Iterator[Result]:
    small, large = (
        json.loads(subprocess.check_output([sys.executable, Path(__file__), str(rows)]))
        for rows in (100_000, 1_000_000)
    )
    note = (
        f"{large['megabytes']:,.0f} MB, a file of {large['file']:.0f} MB; "
        f"{large['seconds'] / small['seconds']:.1f}x the time of 100,000"
    )
    yield Result(
        "Whole fit, 1,000,000 texts",
        large["seconds"],
        "10 times our 100,000",
        10 * small["seconds"],
        round(10 / 12, 2),
        note,
    )


if __name__ == "__main__":
    print(json.dumps(_fit(int(sys.argv[1]))))
