"""Time lexigam beside its peers and print the table of docs/speed.md.

    uv run --with-requirements benches/requirements.txt benches/run.py [NAME ...]

Each benchmark checks that both sides agree before it reports.
"""

import sys

import bench_gam
import bench_layers
import bench_scale
import bench_space
import bench_text
import bench_vectors
from harness import HEADER

MODULES = (bench_text, bench_vectors, bench_gam, bench_scale, bench_space, bench_layers)
BENCHMARKS = {job.__name__: job for module in MODULES for job in module.BENCHMARKS}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    print(HEADER)
    for name in sys.argv[1:] or BENCHMARKS:
        for result in BENCHMARKS[name]():
            print(result.row(), flush=True)
