"""Batch jobs on 1 and 10 million texts, the cost of a shard on Dask, and reading CSV.

    uv run benches/bench_batch.py [embed | similarity | predict | dask | csv ...]

Each timing of a job is in a process of its own, so that its memory is the job's alone.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx
import publish
from harness import (
    Result,
    claims,
    common_words,
    drawn_texts,
    peak_megabytes,
    short_texts,
    timed,
)
from lexigam._files import sync
from lexigam.tables import TableOptions, open_table

MILLION, WARM_UP = 1_000_000, 50_000
OPERATIONS = ("embed", "similarity", "predict")


def _texts(rows: int) -> pl.DataFrame:
    return pl.DataFrame({"id": np.arange(rows), "text": drawn_texts(rows)})


@contextmanager
def _inputs(*sizes: int) -> Iterator[Path]:
    """A folder with the default vectors, a GAM of them, and one Parquet file of each size."""
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), lx.WordVectors.from_pretrained()
        table.save(folder / "vectors")
        lx.TextGAM(vectors=table).fit(*claims()).save(folder / "gam")
        (folder / "words").write_text(json.dumps(common_words(short_texts())[:100]))
        rows = _texts(max(sizes))
        for size in sizes:
            rows.head(size).write_parquet(folder / f"{size}.parquet")
        del rows
        yield folder


def _operation(folder: Path, name: str) -> tuple[Callable[..., Any], Callable[[pl.Series], Any]]:
    """The job, and the kernel that it runs."""
    model = lx.load(folder / ("gam" if name == "predict" else "vectors"))
    extra = {"words": json.loads((folder / "words").read_text())} if name == "similarity" else {}

    def job(data: Path, out: Path, **options: Any) -> Any:
        return getattr(lx.batch, name)(model, data, out, text="text", keep="id", **extra, **options)

    return job, lambda texts: getattr(model, name)(texts, **extra)


def _job(folder: Path, name: str, rows: int) -> dict[str, float]:
    job, out, times = _operation(folder, name)[0], folder / "out", []
    job(folder / f"{WARM_UP}.parquet", out, overwrite=True)
    for _ in range(2 if rows == MILLION else 1):
        shutil.rmtree(out)
        start = time.perf_counter()
        assert job(folder / f"{rows}.parquet", out).rows == rows
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), "megabytes": peak_megabytes()}


def _floor(folder: Path, name: str, rows: int) -> dict[str, float]:
    """A plain read, the kernel and a plain write, a million rows at a time. Checks the job."""
    kernel, compression = _operation(folder, name)[1], "snappy" if name == "embed" else "zstd"
    seconds = dict.fromkeys(["read", "kernel", "write", "sync"], 0.0)
    data, plain = pl.scan_parquet(folder / f"{rows}.parquet"), folder / "plain.parquet"

    def clock(step: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        seconds[step] += time.perf_counter() - start
        return result

    slices = [(0, WARM_UP), *((start, MILLION) for start in range(0, rows, MILLION))]
    for index, (start, length) in enumerate(slices):
        frame = clock("read", data.slice(start, length).collect)
        frame = frame.select("id", result=pl.Series(clock("kernel", kernel, frame["text"])))
        clock("write", partial(frame.write_parquet, compression=compression), plain)
        clock("sync", sync, plain)
        plain.unlink()
        if index == 0:
            seconds = dict.fromkeys(seconds, 0.0)
    ours = pl.scan_parquet(folder / "out/*.parquet").tail(MILLION).collect()
    assert all(mine.equals(theirs) for mine, theirs in zip(ours, frame, strict=True))
    return seconds


def _in_a_process(*arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, "--step", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def batch_jobs(names: tuple[str, ...] = OPERATIONS) -> Iterator[Result]:
    with _inputs(WARM_UP, MILLION, 10 * MILLION) as folder:
        for name in names:
            small, large = (_in_a_process("job", folder, name, it * MILLION) for it in (1, 10))
            floor = _in_a_process("floor", folder, name, 10 * MILLION)
            # The job waits for the disk, so that a shard is whole. A plain write does not.
            synced = floor.pop("sync")
            steps = ", ".join(f"{step} {seconds:.1f} s" for step, seconds in floor.items())
            yield Result(
                f"Batch `{name}`, 10,000,000 texts",
                large["seconds"],
                f"Polars and the kernel ({steps})",
                sum(floor.values()),
                round(1 / 1.3, 2),
                f"{large['megabytes']:,.0f} MB; {large['seconds'] / small['seconds']:.1f}x the "
                f"{small['seconds']:.2f} s of 1,000,000, which take {small['megabytes']:,.0f} MB. "
                f"Syncing would take the peer {synced:.1f} s more",
            )


def batch_on_dask() -> Iterator[Result]:
    """Shards of ten rows take next to no computing, so their time is the overhead."""
    import dask
    from distributed import Client, LocalCluster

    shards = 200
    cluster = partial(
        LocalCluster, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    # Before a worker starts, as it imports this file and with it Polars.
    dask.config.set({"distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1})
    with _inputs(10 * shards, MILLION) as folder:
        job = _operation(folder, "embed")[0]

        def seconds(rows: int, shard_rows: int, client: Client | None) -> float:
            data, out = folder / f"{rows}.parquet", folder / ("cluster" if client else "here")
            options = {"shard_rows": shard_rows, "client": client, "overwrite": True}
            return timed(lambda: job(data, out, **options), runs=2 if rows < MILLION else 1)[0]

        def per_shard(client: Client | None) -> tuple[float, float]:
            """With the time of a job of one shard."""
            one, many = (seconds(10 * shards, it, client) for it in (10 * shards, 10))
            return (many - one) / (shards - 1), one

        with cluster(n_workers=1) as one, Client(one) as client:
            start = time.process_time()
            (ours, fixed), spent = per_shard(client), time.process_time() - start
        note = (
            f"The client and scheduler spend {spent / (3 * shards) * 1e3:.1f} ms of CPU on it; "
            f"a job of one shard takes {fixed:.2f} s"
        )
        yield Result("A shard of 10 rows on Dask", ours, "No Dask", per_shard(None)[0], None, note)

        workers = pl.thread_pool_size()
        with cluster(n_workers=workers) as many, Client(many) as client:
            assert set(client.run(pl.thread_pool_size).values()) == {1}
            ours, theirs = (seconds(MILLION, MILLION // 4, it) for it in (client, None))
        for shard in (folder / "here").glob("*.parquet"):
            assert pl.read_parquet(shard).equals(pl.read_parquet(folder / "cluster" / shard.name))
        yield Result(f"`embed`, 1,000,000 texts, {workers} workers", ours, "No Dask", theirs, None)


def read_csv() -> Iterator[Result]:
    plain = _texts(MILLION)
    quoted = plain.with_columns(pl.col("text").str.replace(" ", ", "))
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in {"no quotes": plain, "every text quoted": quoted}.items():
            frame.write_csv(path := Path(folder, "texts.csv"))
            ours, found = timed(lambda path=path: open_table(path, ["text"], TableOptions()).read())
            theirs, expected = timed(pl.scan_csv(path, infer_schema=False).collect)
            assert found.equals(expected)
            yield Result(f"Read 1,000,000 rows of CSV, {name}", ours, "`scan_csv`", theirs, None)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        step, folder, name, rows = sys.argv[2:]
        print(json.dumps({"job": _job, "floor": _floor}[step](Path(folder), name, int(rows))))
    else:
        asked = sys.argv[1:] or [*OPERATIONS, "dask", "csv"]
        names = tuple(it for it in asked if it in OPERATIONS)
        runs = [batch_jobs(names)] if names else []
        runs += [{"dask": batch_on_dask, "csv": read_csv}[it]() for it in asked if it not in names]
        print(*publish.table(it for results in runs for it in results), sep="\n")
