"""Encoding with a transformer, and aggregating stored hidden states."""

import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

import lexigam as lx
from harness import DATA, Result, forget_peak, peak_megabytes, short_texts, timed

BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PEER = "sentence-transformers"


def stored_states() -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """Two layers of 4,000 texts: as a frame, and as an array with each text's bounds."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 30, 4000)
    bounds = np.r_[0, np.cumsum(lengths)]
    states = rng.random((bounds[-1], 2, 768), dtype=np.float32)
    frame = pl.DataFrame(
        {
            "text_id": np.repeat(np.arange(len(lengths)), 2 * lengths),
            "token_id": np.concatenate([np.arange(length) for length in lengths]).repeat(2),
            "layer": np.tile([11, 12], bounds[-1]),
            "embedding": states.reshape(-1, 768),
        }
    )
    return frame, states, bounds


def aggregate() -> Iterator[Result]:
    frame, states, bounds = stored_states()

    # The peer is handed each text's slice; lexigam finds and checks them in the frame.
    def with_numpy(across_layers: str) -> np.ndarray:
        out = np.empty((len(bounds) - 1, 768 * (2 if across_layers == "concatenate" else 1)), "f4")
        for text, row in enumerate(out):
            own = states[bounds[text] : bounds[text + 1]]
            tokens = own.reshape(len(own), -1) if across_layers == "concatenate" else own.mean(1)
            tokens.mean(axis=0, out=row)
        return out

    for how, done in [("concatenate", "concatenated"), ("mean", "averaged")]:
        ours, found = timed(lambda how=how: lx.aggregate_layers(frame, across_layers=how), runs=9)
        theirs, expected = timed(lambda how=how: with_numpy(how), runs=9)
        np.testing.assert_allclose(found["embedding"], expected, atol=1e-5)
        work = f"Aggregate stored hidden states, 4,000 texts, 2 layers {done}"
        yield Result(work, ours, "NumPy, text by text", theirs, 3, f"{states.nbytes / 1e6:.0f} MB")


@cache
def _encoder(precision: str) -> lx.Encoder:
    with warnings.catch_warnings(action="ignore", category=lx.LexigamWarning):
        return lx.Encoder(BERT, precision, device="cpu", progress=False)


@cache
def _peer():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(BERT, device="cpu")


@cache
def _texts(kind: str) -> list[str]:
    """Distinct, and short enough for the peer to read whole."""
    file, count = {"short": ("banking77", 192), "long": ("reuters21578", 16)}[kind]
    texts = pl.read_parquet(DATA / file / "test.parquet")["text"].drop_nulls()
    if kind == "long":
        texts = texts.filter(texts.str.len_bytes() > 1000)
    sample = texts.unique(maintain_order=True).sample(4 * count, seed=0, shuffle=True)
    return [text for text in sample if len(_peer().tokenizer.tokenize(text)) <= 510][:count]


def _encode(texts: list[str], precision: str, target: float | None, note: str = "") -> Result:
    # The peer gives only the last layer, so that is where the two are compared.
    np.testing.assert_allclose(
        _encoder("float32").embed(texts[:2], layers=-1), _peer().encode(texts[:2]), atol=1e-4
    )
    ours, found = timed(lambda: _encoder(precision).embed(texts, layers=-2), runs=3)
    theirs, _ = timed(lambda: _peer().encode(texts), runs=3)
    if precision != "float32":
        cosine = (
            lx.pairwise_similarity(found, _encoder("float32").embed(texts, layers=-2))
            .diagonal()
            .min()
        )
        assert cosine >= 0.999
        note = f"lowest cosine to float32 {cosine:.5f}{note}"
    tokens = np.mean([len(ids) for ids in _peer().tokenizer(texts)["input_ids"]])
    work = f"Encode {len(texts)} x {tokens:.0f} tokens, BERT-base, layer -2, {precision}"
    return Result(work, ours, f"{PEER}, float32", theirs, target, note)


def encode_short() -> Iterator[Result]:
    yield _encode(_texts("short"), "float32", 1.3)


def encode_long() -> Iterator[Result]:
    yield _encode(_texts("long"), "float32", 1.3)


def encode_bfloat16() -> Iterator[Result]:
    from lexigam.layers.loading import choose_device, has_native_bfloat16

    for texts in map(_texts, ["short", "long"]):
        if has_native_bfloat16(choose_device("cpu")):
            yield _encode(texts, "bfloat16", 2.2)
        else:
            sample = texts[: len(texts) // 16]
            yield _encode(sample, "bfloat16", 2.2, "; this CPU has no bfloat16 instructions")


def encode_memory() -> Iterator[Result]:
    def measure(count: int) -> list[float]:
        output = subprocess.check_output([sys.executable, __file__, str(count)], text=True)
        return [float(figure) for figure in output.split()]

    (few_seconds, few), (many_seconds, many) = measure(2000), measure(20_000)
    note = f"peak memory beyond the model and the result: {many:.0f} MB, and {few:.0f} MB for 2,000"
    peer = "itself on 2,000, times 10"
    yield Result("Encode 20,000 texts, MiniLM", many_seconds, peer, 10 * few_seconds, None, note)


def _print_time_and_memory(count: int) -> None:
    frame = short_texts().unique(maintain_order=True).head(count).to_frame("text")
    encoder = lx.Encoder(MINILM, device="cpu", progress=False)
    encoder.embed(["warm up"])
    before, start = forget_peak(), time.perf_counter()
    result = frame.select(encoder.embed("text", layers=-2))
    print(time.perf_counter() - start, peak_megabytes() - before - result.estimated_size() / 1e6)


if __name__ == "__main__":
    _print_time_and_memory(int(sys.argv[1]))
