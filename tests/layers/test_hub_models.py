"""Names on the hub: from a cache without a connection, and from a local server that refuses."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from polars.testing import assert_series_equal

import lexigam as lx
from lexigam.errors import FileError

COMMIT = "1" * 40
REFUSALS = {
    "us/gated": (401, "GatedRepo", "FileError us/gated is gated: accept its terms"),
    "us/mistyped": (401, "RepoNotFound", "MissingFileError us/mistyped is neither a local folder"),
    "us/unversioned": (404, "RevisionNotFound", "us/unversioned has no revision 'v9'"),
    "us/forbidden": (403, "", "answered with HTTP status 403"),
    "not a/name/at all": (400, "", "Check the spelling"),
}


class RefusingHub(BaseHTTPRequestHandler):
    def do_GET(self):
        status, code, _ = next(it for name, it in REFUSALS.items() if name in self.path)
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET


def test_a_refusal_names_its_cause(extra, tmp_path):
    script = (
        "import sys, lexigam as lx\n"
        "for name in sys.argv[1:]:\n"
        "    try: lx.Encoder(name, revision='v9')\n"
        "    except lx.LexigamError as error: print(type(error).__name__, error)\n"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The client reads its address once, on import.
        environment = {key: it for key, it in os.environ.items() if not key.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        try:
            command = [sys.executable, "-c", script, *REFUSALS]
            lines = subprocess.check_output(command, env=environment, text=True).splitlines()
        finally:
            server.shutdown()
    for line, (_, _, expected) in zip(lines, REFUSALS.values(), strict=True):
        assert expected in line


@pytest.fixture
def cached(plain, tmp_path, monkeypatch):
    """The cache's folder for us/tiny, which is the tiny model in shards. There is no connection."""
    folder = tmp_path / "models--us--tiny"
    plain.model.save_pretrained(folder / "snapshots" / COMMIT, max_shard_size="10KB")
    plain.tokenizer.save_pretrained(folder / "snapshots" / COMMIT)
    assert len(list(folder.rglob("*.safetensors"))) > 1
    for file, content in [("refs/main", COMMIT), (f".no_exist/{COMMIT}/modules.json", "")]:
        (folder / file).parent.mkdir(parents=True)
        (folder / file).write_text(content)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return folder


def test_a_cached_model_in_shards_loads_offline(cached, tiny, texts):
    assert_series_equal(lx.Encoder("us/tiny").embed(texts), tiny.embed(texts))
    with pytest.raises(FileError, match="or in the cache, and the Hugging Face Hub cannot be"):
        lx.Encoder("us/other")


def test_a_pickle_keeps_its_commit_when_the_branch_moves(cached, make_model, tiny, texts):
    pickled = pickle.dumps(lx.Encoder("us/tiny"))
    shutil.copytree(make_model("bert", intermediate_size=8), cached / "snapshots" / ("2" * 40))
    (cached / "refs/main").write_text("2" * 40)
    assert lx.Encoder("us/tiny").weights_digest != tiny.weights_digest
    assert pickle.loads(pickled).revision == COMMIT
    assert_series_equal(pickle.loads(pickled).embed(texts), tiny.embed(texts))


def test_a_cache_that_cannot_tell_the_default_embedding_warns(cached, tiny, texts):
    shutil.rmtree(cached / ".no_exist")
    encoder = lx.Encoder("us/tiny")
    with pytest.warns(lx.LexigamWarning, match=r"has modules\.json"):
        found = encoder.embed(texts)
    assert_series_equal(found, encoder.embed(texts, layers=-2))
