"""The mean of a BERT's last layer, by ONNX Runtime and by CTranslate2, each in several set-ups.

Texts are sorted by length and batched by tokens, as ours are. The models are converted once.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import ctranslate2
import numpy as np
import onnxruntime
from tokenizers import Tokenizer

FOLDER = Path(__file__).parents[2] / "target" / "engines"
CORES = len(os.sched_getaffinity(0))
Embed = Callable[[list[str]], np.ndarray]


def onnx_runtime(name: str, precision: str) -> Iterator[Embed]:
    def start(workers: int) -> Callable:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES // workers
        session = onnxruntime.InferenceSession(_onnx_file(name, precision), options)

        def run(ids: list[list[int]], mask: np.ndarray) -> np.ndarray:
            padded = np.zeros(mask.shape, np.int64)
            padded[mask] = np.concatenate(ids)
            return session.run(None, {"ids": padded, "mask": mask.astype(np.int64)})[0]

        return run

    return _set_ups(name, start)


def ctranslate(name: str, precision: str) -> Iterator[Embed]:
    folder = FOLDER / name / "ctranslate2"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(name).convert(str(folder))

    def start(workers: int) -> Callable:
        threads = {"inter_threads": workers, "intra_threads": CORES // workers}
        encoder = ctranslate2.Encoder(str(folder), compute_type=precision, **threads)
        return lambda ids, mask: np.asarray(encoder.forward_batch(ids).last_hidden_state)

    return _set_ups(name, start)


def _set_ups(name: str, start: Callable[[int], Callable]) -> Iterator[Embed]:
    """The cores share each batch or have one each, and a batch is small or large."""
    runs = {workers: start(workers) for workers in {1, CORES}}
    for workers, tokens in product(runs, (256, 768)):
        yield partial(_embed, tokenizer(name), runs[workers], workers, tokens)


@cache
def tokenizer(name: str) -> Tokenizer:
    found = Tokenizer.from_pretrained(name)
    found.no_padding()
    found.no_truncation()
    return found


def _embed(pieces: Tokenizer, run: Callable, workers: int, tokens: int, texts: list[str]):
    ids = [it.ids for it in pieces.encode_batch_fast(texts)]
    lengths = np.array(list(map(len, ids)))
    order = rest = np.argsort(-lengths)
    batches = []
    while len(rest):
        batch, rest = np.split(rest, [max(1, tokens // lengths[rest[0]])])
        batches.append(batch)

    def pooled(batch: np.ndarray) -> np.ndarray:
        mask = np.arange(lengths[batch[0]]) < lengths[batch, np.newaxis]
        weights = (mask / lengths[batch, np.newaxis]).astype(np.float32)
        return np.einsum("tpd,tp->td", run([ids[it] for it in batch], mask), weights)

    with ThreadPoolExecutor(workers) as pool:
        return np.vstack(list(pool.map(pooled, batches)))[np.argsort(order)]


def _onnx_file(name: str, precision: str) -> Path:
    """With ONNX Runtime's fused operators for BERT."""
    if (path := FOLDER / name / f"{precision}.onnx").exists():
        return path
    import torch
    import transformers
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    if precision == "int8":
        types = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(_onnx_file(name, "float32"), path, per_channel=True, extra_options=types)
        return path

    class LastLayer(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")

        def forward(self, ids, mask):
            return self.model(input_ids=ids, attention_mask=mask).last_hidden_state

    path.parent.mkdir(parents=True, exist_ok=True)
    module, mask, plain = (
        LastLayer().eval(),
        torch.ones(7, 7).tril().long(),
        path.with_stem("plain"),
    )
    axes = {it: {0: "texts", 1: "tokens"} for it in ("ids", "mask")}
    torch.onnx.export(
        module, (mask, mask), plain, input_names=list(axes), dynamic_axes=axes, dynamo=False
    )
    config = module.model.config
    fused = optimize_model(str(plain), "bert", config.num_attention_heads, config.hidden_size)
    assert fused.get_fused_operator_statistics()["Attention"] == config.num_hidden_layers
    fused.save_model_to_file(str(path))
    plain.unlink()
    return path
