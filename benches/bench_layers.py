"""Encoding with a transformer, and aggregating stored hidden states."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import polars as pl

import cores
import lexigam as lx
from harness import DATA, Result, duration, forget_peak, peak_megabytes, short_texts, timed
from peers import on_engines

BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TITLES = {MINILM: "MiniLM", BERT: "BERT-base"}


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
    def with_numpy(across_layers: str, texts: range) -> np.ndarray:
        out = np.empty((len(texts), 768 * (2 if across_layers == "concatenate" else 1)), "f4")
        for text, row in zip(texts, out, strict=True):
            own = states[bounds[text] : bounds[text + 1]]
            tokens = own.reshape(len(own), -1) if across_layers == "concatenate" else own.mean(1)
            tokens.mean(axis=0, out=row)
        return out

    for how, done in [("concatenate", "concatenated"), ("mean", "averaged")]:
        ours, found = timed(lambda how=how: lx.aggregate_layers(frame, across_layers=how), runs=9)
        theirs = cores.fastest(partial(with_numpy, how), cores.split(range(len(found))), runs=9)
        np.testing.assert_allclose(found["embedding"], np.vstack(theirs.results), atol=1e-5)
        work = f"Aggregate stored hidden states, 4,000 texts, 2 layers {done}"
        yield Result(
            work, ours, theirs.of("NumPy"), theirs.seconds, 3, f"{states.nbytes / 1e6:.0f} MB"
        )


@cache
def _texts(name: str, kind: str) -> list[str]:
    """Distinct, and short enough for the peers to read whole."""
    file, count = {"short": ("sst2", 120), "long": ("reuters21578", 10)}[kind]
    count *= 1 if name == BERT else 6
    texts = pl.read_parquet(DATA / file / "test.parquet")["text"].drop_nulls()
    if kind == "long":
        texts = texts.filter(texts.str.len_bytes() > 1000)
    sample = texts.unique(maintain_order=True).sample(2 * count, seed=0, shuffle=True)
    return [text for text in sample if len(on_engines.tokenizer(name).encode(text)) <= 512][:count]


def _mean_cosine(found: np.ndarray, exact: np.ndarray) -> float:
    return float(lx.pairwise_similarity(found, exact).diagonal().mean())


def _race(name: str, precision: str, target: float) -> Iterator[Result]:
    """The last layer's mean, which is all that the peers give, beside each one's fastest set-up."""
    encoders = {
        it: lx.Encoder(name, it, device="cpu", progress=False) for it in {"float32", precision}
    }
    peers = {
        "ONNX Runtime": list(on_engines.onnx_runtime(name, precision)),
        "CTranslate2": list(on_engines.ctranslate(name, precision)),
    }
    for kind in ("short", "long"):
        texts = _texts(name, kind)
        exact = encoders["float32"].embed(texts, layers=-1).to_numpy()
        jobs = {"lexigam": partial(encoders[precision].embed, texts, layers=-1)}
        for peer, set_ups in peers.items():
            jobs[peer] = min((partial(it, texts) for it in set_ups), key=_seconds)
        found = {who: np.asarray(job()) for who, job in jobs.items()}
        # In turns, as the gaps are smaller than the machine's drift.
        rounds = np.array([[_seconds(job) for job in jobs.values()] for _ in range(5)])
        seconds = dict(zip(jobs, np.median(rounds, axis=0), strict=True))
        faster, slower = sorted(peers, key=seconds.get)
        note = f"{slower} {duration(seconds[slower])}"
        if precision == "float32":
            for values in found.values():
                np.testing.assert_allclose(values, exact, atol=1e-4)
        else:
            cosines = {who: _mean_cosine(values, exact) for who, values in found.items()}
            assert cosines["lexigam"] >= 0.99
            listed = ", ".join(f"{who} {cosine:.3f}" for who, cosine in cosines.items())
            note += f"; mean cosine to float32: {listed}"
        work = _work(name, texts, precision)
        yield Result(work, seconds["lexigam"], faster, seconds[faster], target, note)


def _seconds(job: Callable[[], object]) -> float:
    # Lets the other side's threads stop spinning.
    time.sleep(0.1)
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _work(name: str, texts: list[str], precision: str) -> str:
    tokens = np.mean([len(it) for it in on_engines.tokenizer(name).encode_batch(texts)])
    return f"Encode {len(texts)} x {tokens:.0f} tokens, {TITLES[name]}, {precision}"


def encode_float32() -> Iterator[Result]:
    for name in TITLES:
        yield from _race(name, "float32", 1.1)


def encode_int8() -> Iterator[Result]:
    for name in TITLES:
        yield from _race(name, "int8", 1.0)


def encode_beside_sentence_transformers() -> Iterator[Result]:
    from sentence_transformers import SentenceTransformer

    from lexigam.layers.loading import choose_device, has_native_bfloat16

    texts, exact = _texts(MINILM, "short"), None
    for precision in ["float32", *["bfloat16"] * has_native_bfloat16(choose_device("cpu", ""))]:
        encoder = lx.Encoder(MINILM, precision, device="cpu", progress=False)
        peer = SentenceTransformer(MINILM, device="cpu", model_kwargs={"dtype": precision})
        ours, found = timed(partial(encoder.embed, texts), runs=3)
        theirs, expected = min(
            (timed(partial(peer.encode, texts, batch_size=it), runs=1) for it in (16, 32, 64)),
            key=lambda it: it[0],
        )
        exact = expected if exact is None else exact
        cosine = _mean_cosine(found, exact)
        assert cosine > 0.9999
        work, note = _work(MINILM, texts, precision), f"mean cosine to float32 {cosine:.5f}"
        yield Result(work, ours, "sentence-transformers", theirs, None, note)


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
