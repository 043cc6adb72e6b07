"""The layouts and tokenizers of hub models, in small folders."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download

import lexigam as lx
from lexigam.errors import FormatError, InputError

PIECES = ["[UNK]", "a", "fire", "hail", "##s"]
WORDS = PIECES[1:4]
TABLE = np.arange(-5, 5).reshape(5, 2)
KINDS = {"float64": "F64", "float32": "F32", "int8": "I8", "int32": "I32", "int64": "I64"}


def word_pieces(pieces=PIECES):
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {it: at for at, it in enumerate(pieces)}}
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": model,
    }


def write(folder, tensors, tokenizer=None, name="model.safetensors"):
    header, data = {}, b""
    for key, values in tensors.items():
        span = [len(data), len(data) + values.nbytes]
        header[key] = {
            "dtype": KINDS[values.dtype.name],
            "shape": values.shape,
            "data_offsets": span,
        }
        data += values.tobytes()
    folder.mkdir(parents=True, exist_ok=True)
    encoded = json.dumps(header).encode()
    (folder / name).write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer or word_pieces()))
    return folder


@pytest.mark.parametrize("name", ["embeddings", "embedding.weight", "gpt_neox.embed_in.weight"])
@pytest.mark.parametrize("kind", ["float64", "float32", "int8"])
def test_any_name_and_type_of_table(name, kind, tmp_path):
    tensors = {"embed_out.weight": -TABLE, name: TABLE.astype(kind)}
    assert np.array_equal(
        lx.WordVectors.from_pretrained(write(tmp_path, tensors))[WORDS], TABLE[1:4]
    )


@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_pieces_that_share_rows_and_have_weights(kind, tmp_path):
    mapping, weights = np.array([0, 0, 1, 1, 0], kind), np.array([1, 2, 0.5, 3, 1])
    tensors = {"embeddings": TABLE[:2].astype("float32"), "mapping": mapping, "weights": weights}
    found = lx.WordVectors.from_pretrained(write(tmp_path, tensors))
    assert np.array_equal(found[WORDS], (TABLE[mapping] * weights[:, None])[1:4])
    for damage in ({"mapping": mapping + 1}, {"mapping": mapping - 1}, {"weights": weights[:4]}):
        with pytest.raises(FormatError, match="lacks a"):
            lx.WordVectors.from_pretrained(write(tmp_path, tensors | damage))


def test_a_table_in_the_subfolder_of_a_module(tmp_path):
    write(tmp_path / "0_StaticEmbedding", {"embedding.weight": TABLE.astype("float32")})
    (tmp_path / "modules.json").write_text('[{"path": "0_StaticEmbedding"}]')
    assert np.array_equal(lx.WordVectors.from_pretrained(tmp_path)[WORDS], TABLE[1:4])
    for content, message in (('[{"path": "../x"}]', "outside"), ("{}", "not a list of modules")):
        (tmp_path / "modules.json").write_text(content)
        with pytest.raises(FormatError, match=message):
            lx.WordVectors.from_pretrained(tmp_path)


def run(script, **settings):
    """The hub's client reads its settings once, on import."""
    others = {key: it for key, it in os.environ.items() if not key.startswith("HF_")}
    command = [sys.executable, "-c", f"import lexigam as lx\n{script}"]
    return subprocess.run(command, env=others | settings, capture_output=True, text=True)


def test_a_cached_sharded_model_offline(tmp_path):
    model, commit = tmp_path / "models--us--sharded", "1" * 40
    folder = write(model / "snapshots" / commit, {"wte.weight": TABLE.astype("float32")}, name="b")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"wte.weight": "b"}}')
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit)
    script = (
        "print(lx.WordVectors.from_pretrained('us/sharded')['fire'])\n"
        "lx.WordVectors.from_pretrained('us/absent')"
    )
    done = run(script, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert done.stdout == "[-1.  0.]\n"
    assert "us/absent is not a local folder or in the cache" in done.stderr


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
        self.end_headers()


@pytest.mark.parametrize(
    ("name", "cause"), [("us/gated", "accept its terms"), ("us/mistyped", "Check the spelling")]
)
def test_a_refusal_names_its_cause(name, cause, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        done = run(f"lx.WordVectors.from_pretrained({name!r})", HF_HOME=str(tmp_path), **hub)
        server.shutdown()
    assert cause in done.stderr.splitlines()[-1]


def test_an_encoding_error_is_raised(tmp_path):
    without_unknown = word_pieces(WORDS)
    folder = write(tmp_path, {"embeddings": TABLE.astype("float32")}, without_unknown)
    vectors, texts = lx.WordVectors.from_pretrained(folder), ["fire", "storm", "hail storm"] * 9
    for use in (
        lambda: vectors["storm"],
        lambda: vectors.embed(texts),
        lambda: vectors.similarity(texts, ["fire"]),
        lambda: lx.TextGAM(vectors=vectors).fit(texts, np.arange(27.0)),
        lambda: lx.train_wordspace(pl.DataFrame({"t": texts}), text="t", init=vectors, dim=2),
    ):
        with pytest.raises(InputError, match=r'tokenizer\.json fails on "storm"'):
            use()


def published(model):
    with open(hf_hub_download(model, "tokenizer.json"), "rb") as file:  # noqa: PTH123
        return json.load(file)


def like_bloom():
    """GPT-2's pieces behind BLOOM's splitter."""
    split = {"type": "Split", "pattern": {"Regex": " ?[^(\\s|[.,!?…。，、।۔،])]+"}}
    split |= {"behavior": "Isolated", "invert": False}
    level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": False,
    }
    steps = {"type": "Sequence", "pretokenizers": [split, level]}
    return published("distilbert/distilgpt2") | {"pre_tokenizer": steps}


@pytest.mark.parametrize("definition", [like_bloom, lambda: published("google/flan-t5-small")])
def test_regular_expressions_give_the_pieces_of_the_python_package(definition, tmp_path):
    definition = definition()
    assert '"Regex"' in json.dumps(definition)
    peer = pytest.importorskip("tokenizers").Tokenizer.from_str(json.dumps(definition))
    table = np.random.default_rng(0).normal(size=(peer.get_vocab_size(), 32)).astype("float32")
    vectors, spellings = (
        lx.WordVectors.from_pretrained(write(tmp_path, {"shared.weight": it}, definition))
        for it in (table, 0 * table)
    )
    leader = len(peer.encode("a", add_special_tokens=False))
    for word in ["storm", "hydrants", "neighbor's", "overflowed,badly", "1,234.50", "hail  stones"]:
        rows = table[peer.encode(f"a {word}", add_special_tokens=False).ids[leader:]]
        meaning = vectors[word] - spellings[word]
        assert np.linalg.norm(meaning) > 0.3
        assert np.linalg.lstsq(rows.T, meaning)[1] < 1e-8
    assert len(vectors) > 15_000
