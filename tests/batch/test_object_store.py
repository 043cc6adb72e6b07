"""Against a small S3 on loopback. The endpoint, region and keys are given, so none is looked up."""

import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.cli.fit import fit

KEY, SECRET = "dummy-key-id", "dummy-secret-key"


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        query, name = parse_qs(url.query), unquote(url.path).removeprefix("/bucket/")
        if "list-type" in query:
            entries = "".join(
                f"<Contents><Key>{key}</Key><Size>{len(content)}</Size>"
                "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
                for key, content in sorted(objects.items())
                if key.startswith(query.get("prefix", [""])[0])
            )
            return self.reply(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())
        if "forbidden" in name:
            error = (
                f"<Error><Code>AccessDenied</Code><AWSAccessKeyId>{KEY}</AWSAccessKeyId></Error>"
            )
            return self.reply(403, error.encode())
        if name not in objects:
            return self.reply(404, b"")
        content, size = objects[name], len(objects[name])
        if "Range" not in self.headers:
            return self.reply(200, content)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, size - int(last))
        end = min(size, int(last) + 1) if first and last else size
        return self.reply(206, content[start:end], f"bytes {start}-{end - 1}/{size}")

    do_HEAD = do_GET

    def reply(self, status, body, span=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        self.send_header("ETag", f'"{hash(body)}"')
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.objects, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def embed(store, vectors):
    options = {
        "aws_endpoint_url": store.url,
        "aws_allow_http": "true",
        "aws_region": "us-east-1",
        "aws_access_key_id": KEY,
        "aws_secret_access_key": SECRET,
    }

    def run(data):
        given = options if "s3:" in str(data) else None
        return lx.batch.embed(
            vectors, data, "out", text="text", keep="id", shard_rows=60, storage_options=given
        )

    return run


def parquet(frame):
    frame.write_parquet(content := BytesIO())
    return content.getvalue()


def test_a_folder_of_objects_is_read_and_resumed(store, embed, rows, embedded):
    store.objects |= {
        "in/a.parquet": parquet(rows[:100].reverse()),
        "in/b.jsonl": rows[100:200].write_ndjson().encode(),
        "in/c.csv": rows[200:].write_csv(separator=";").encode(),
        "in/_temporary/d.parquet": b"half",
        "in/_SUCCESS": b"",
    }
    assert embed("s3://bucket/in/").written == 4
    assert embed("s3://bucket/in/*.*").written == 0
    store.objects["in/a.parquet"] = parquet(rows[:100])
    assert embed("s3://bucket/in").written == 2
    assert_frame_equal(pl.read_parquet("out/*.parquet"), embedded.select("id", "text_embedding"))


def test_credentials_stay_out_of_messages_and_the_manifest(store, embed, rows):
    store.objects |= {"in/a.parquet": parquet(rows), "in/forbidden.parquet": b"no"}
    # Before release 2, Polars opens the objects to list them.
    is_listed = int(pl.__version__.partition(".")[0]) >= 2
    inputs = "s3://bucket/in/" if is_listed else [f"s3://bucket/{it}" for it in store.objects]
    signed = f"{store.url}/bucket/in/%s.parquet?signature={SECRET}"
    for data, message in [
        (inputs, "forbidden.parquet.*403"),
        (signed % "forbidden", "prune=True"),
    ]:
        with pytest.raises(lx.LexigamError, match=message) as caught:
            embed(data)
        told = "".join(traceback.format_exception(caught.value))
        assert "dummy" not in told + Path("out/_manifest.json").read_text()
    Path("out").rename("first")
    with pytest.raises(lx.LexigamError, match=r"forbidden\.parquet.*403") as caught:
        embed(signed % "forbidden")
    assert "dummy" not in "".join(traceback.format_exception(caught.value))
    assert embed(signed % "a").rows == 300
    assert "dummy" not in Path("out/_manifest.json").read_text()


def test_fit_does_not_print_a_signature(store, rows, vectors, capsys):
    store.objects["a.parquet"] = parquet(rows)
    vectors.save("v.lexigam")
    data = f"{store.url}/bucket/a.parquet?signature={SECRET}"
    fit(data, text=["text"], target="claims", out=Path("m.lexigam"), vectors="v.lexigam")
    printed = "".join(capsys.readouterr())
    assert ("a.parquet" in printed, SECRET in printed) == (True, False)
