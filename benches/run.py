"""Time lexigam beside its peers, and write the tables and the chart of docs/speed.md.

    uv run --with-requirements benches/requirements.txt benches/run.py [NAME ...]

Each benchmark runs in a process of its own, and checks that both sides agree before it reports.
Results are kept in target/benchmarks, so that naming a few brings only those up to date.
"""

import json
import multiprocessing
import sys
from dataclasses import asdict
from pathlib import Path

import bench_gam as gam
import bench_layers as layers
import bench_machine as machine
import bench_reading as reading
import bench_scale as scale
import bench_serving as serving
import bench_space as space
import bench_text as text
import bench_vectors as vectors
import publish
from harness import Result

WITH_PEERS = {
    "serving": [serving.serving],
    "text": [text.tokenize, text.hashing],
    "vectors": [
        vectors.loading,
        vectors.similarity,
        vectors.embedding,
        vectors.weighted_embedding,
        vectors.neighbours,
        vectors.search,
    ],
    "gam": [gam.stage1, gam.stage3, gam.whole_fit, reading.lexicon, reading.scorecard],
    "training": [
        space.train_classifiers,
        space.train_with_hinge,
        space.train_word_vectors,
        space.embed_and_classify,
        space.tag_with_threshold,
    ],
    "layers": [
        layers.aggregate,
        layers.encode_float32,
        layers.encode_int8,
        layers.encode_beside_sentence_transformers,
    ],
}
SECTIONS = WITH_PEERS | {
    "threads": [machine.kernel_threads, space.training_threads],
    "scale": [scale.scale, gam.many_classes, layers.encode_memory, machine.fixed_costs],
    "bandwidth": [machine.bandwidth],
}
BENCHMARKS = {job.__name__: job for jobs in SECTIONS.values() for job in jobs}
KEPT = Path(__file__).parents[1] / "target" / "benchmarks"


def measure(name: str) -> None:
    try:
        results = list(BENCHMARKS[name]())
    except ModuleNotFoundError as error:
        print(f"{name}: skipped, as {error.name} is not installed")
        return
    for result in results:
        shortfall = [f"BELOW {result.target:g}x"] if result.is_missed else []
        print(*publish.cells(result), *shortfall, sep=" | ", flush=True)
    (KEPT / name).write_text(json.dumps([asdict(it) for it in results]))


def write_manual() -> None:
    kept = {file.name: json.loads(file.read_text()) for file in KEPT.iterdir()}
    if missing := [name for name in BENCHMARKS if name not in kept]:
        print(f"docs/speed.md is written once these have run too: {' '.join(missing)}")
        return
    results = {
        section: [Result(**it) for job in jobs for it in kept[job.__name__]]
        for section, jobs in SECTIONS.items()
    }
    publish.replace_section("speed.md", "hardware", [publish.hardware()])
    for section, rows in results.items():
        publish.replace_section("speed.md", section, publish.table(rows))
    publish.draw_chart([it for section in WITH_PEERS for it in results[section] if it.target])


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    KEPT.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names:
        (KEPT / name).unlink(missing_ok=True)
        process = multiprocessing.get_context("spawn").Process(target=measure, args=[name])
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
    write_manual()
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(BENCHMARKS))
