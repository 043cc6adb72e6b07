"""On worker processes, bound to loopback. Functions for them are nested, to travel by value."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.errors import LexigamWarning


@pytest.fixture(scope="module")
def client():
    if not os.environ.get("CI"):
        pytest.importorskip("distributed")
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def read(folder):
    return pl.read_parquet(f"{folder}/*.parquet")


def test_a_cluster_agrees_with_one_machine_and_loads_the_model_once(client, corpus, vectors):
    def count_loads():
        import lexigam

        load = lexigam.storage.load_as
        lexigam.loads = []
        lexigam.storage.load_as = lambda *what, **how: lexigam.loads.append(1) or load(*what, **how)

    def loads_and_threads():
        import lexigam

        return len(lexigam.loads), os.environ.get("POLARS_MAX_THREADS")

    client.run(count_loads)
    how = {"text": "text", "words": ["fire", "roof"], "shard_rows": 20}
    summary = lx.batch.similarity(vectors, corpus, "cluster", client=client, **how)
    assert summary == lx.batch.similarity(vectors, corpus, "here", **how)
    assert_frame_equal(read("cluster"), read("here"), check_exact=True)
    as_started = os.environ.get("POLARS_MAX_THREADS")
    assert list(client.run(loads_and_threads).values()) == [(1, as_started)] * 2
    assert lx.batch.similarity(vectors, corpus, "cluster", **how).written == 0


def test_faults_and_warnings_come_back(client, rows, gam):
    cells = rows.cast({"age": pl.String})
    cells[250, "age"] = "old"
    cells[150, "age"] = "1000"
    cells.write_csv("in.csv")
    with (
        pytest.warns(LexigamWarning, match="outside the training range"),
        pytest.raises(lx.batch.IncompleteError, match="column 'age', row 251"),
    ):
        lx.batch.predict(gam, "in.csv", "out", shard_rows=100, client=client)
    with pytest.warns(LexigamWarning, match="outside the training range"):
        expected = gam.predict(cells[:200].cast({"age": pl.Float64}))
    assert read("out")["prediction"].to_list() == expected.tolist()
    shown_by = client.run(lambda: getattr(warnings.showwarning, "__module__", "lexigam"))
    assert not any("lexigam" in it or "functools" in it for it in shown_by.values())


def test_the_command_takes_a_scheduler(client, corpus, vectors, embedded):
    vectors.save("v.lexigam")
    line = f"embed v.lexigam in --text text --out out --scheduler {client.scheduler.address}"
    subprocess.run([sys.executable, "-m", "lexigam", *line.split()], check=True)
    assert_frame_equal(read("out"), embedded, check_exact=True)


def test_the_shard_of_a_killed_worker_is_redone(client, corpus, vectors, embedded, tmp_path):
    def die_once_within_a_shard(flag):
        import signal

        from lexigam.batch.operations import Embed

        results = Embed.results

        def results_or_death(self, batch):
            if batch.height and flag.exists():
                flag.unlink(missing_ok=True)
                os.kill(os.getpid(), signal.SIGKILL)
            return results(self, batch)

        Embed.results = results_or_death

    (tmp_path / "flag").touch()
    before = set(client.run(os.getpid).values())
    client.run(die_once_within_a_shard, tmp_path / "flag")
    lx.batch.embed(vectors, corpus, "out", text="text", shard_rows=20, client=client)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
    assert_frame_equal(read("out"), embedded, check_exact=True)
    assert not list(Path("out").glob(".*"))


def test_a_command_tells_of_no_worker_and_of_a_lost_scheduler(client, corpus, vectors):
    vectors.save("v.lexigam")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}
    with type(client.cluster)(scheduler_kwargs={"dashboard": False}, **settings) as idle:
        line = f"embed v.lexigam in --text text --out out --scheduler {idle.scheduler_address}"
        command = [sys.executable, "-m", "lexigam", *line.split()]
        job = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        warning = job.stderr.readline()
        while job.poll() is None and not idle.scheduler.tasks:
            time.sleep(0.02)
    error = job.communicate()[1]
    assert "no worker yet" in warning
    assert (job.returncode, error[:25], error.count("\n")) == (1, "error: the cluster failed", 1)
