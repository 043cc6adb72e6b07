"""Every kernel gives the same results, to rounding, on each instruction set that this CPU has."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam import _native


def results():
    generator = np.random.default_rng(0)
    words = pl.Series([f"w{index}" for index in range(150)])
    texts = words.gather(generator.integers(0, 150, 6 * 700)).reshape((-1, 6)).arr.join(" ")
    messy = ["It's 1,234.50 — Ünïcode_too, 中文 and привет! " * repeats for repeats in range(5)]
    found = {"hashes": lx.ngram_hashes(messy).explode(empty_as_null=False)}
    for dim in (3, 37, 300):
        vectors = lx.WordVectors(words, generator.normal(size=(150, dim)))
        found[f"embed {dim}"] = vectors.embed(texts)
        found[f"top {dim}"] = lx.top_k(vectors.matrix, vectors.matrix, k=3).scores
        for method in ("max", "mean"):
            found[f"{method} {dim}"] = vectors.similarity(texts, words[: dim // 2], method)

    y = vectors.similarity(texts, ["w1", "w2"]).to_numpy() @ [3, -2] + generator.normal(0, 0.1, 700)
    gam = lx.TextGAM(vectors=vectors).fit(texts, y)
    found["fit gam"] = gam.predict(texts)
    rows = pl.DataFrame({"text": texts, "labels": texts.str.slice(1, 1)})
    for loss in ("softmax", "hinge"):
        space = lx.train_tagspace(rows, dim=20, epochs=1, ngrams=2, buckets=500, loss=loss)
        found[f"fit {loss}"] = space.scores(texts)
    states = generator.normal(size=(3, 5, 9, 70))
    found["layers"] = lx.aggregate_layers(states, across_tokens="max")["embedding"]
    return {name: np.asarray(values) for name, values in found.items()}


@pytest.fixture(scope="module")
def expected():
    return results()


@pytest.mark.parametrize("name", ["portable", "avx2"])
def test_a_lesser_instruction_set_gives_the_same_results(name, expected, tmp_path):
    if (
        _native.instruction_set()
        not in {"avx2": ["avx512"], "portable": ["avx2", "avx512", "neon"]}[name]
    ):
        pytest.skip(f"this CPU has nothing beyond {name}")
    settings = os.environ | {"LEXIGAM_SIMD": name}
    used = subprocess.check_output([sys.executable, __file__, tmp_path / "it.npz"], env=settings)
    assert used.decode().strip() == name
    with np.load(tmp_path / "it.npz") as found:
        for key, values in expected.items():
            # Rounding builds up over the steps of a fit.
            tolerance = 1e-3 if key.startswith("fit") else 2e-6
            np.testing.assert_allclose(found[key], values, rtol=0, atol=tolerance, err_msg=key)


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
    print(_native.instruction_set())
