"""Writing measured results into the manual."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from harness import Result, duration, markdown
from lexigam import _native

DOCS = Path(__file__).parents[1] / "docs"


def replace_section(page: str, name: str, lines: Iterable[str]) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    before, start, rest = (DOCS / page).read_text("utf-8").partition(f"<!-- {name} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    (DOCS / page).write_text(before + start + "\n".join(lines) + "\n" + after, "utf-8")


def hardware() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores ({cpu[1] if cpu else platform.machine()}"
        f", {_native.instruction_set().upper()}) with {memory:.0f} GB, Python "
        f"{platform.python_version()}, Polars {version('polars')} and NumPy {version('numpy')}."
    )


def _cost(seconds: float, megabytes: float | None) -> str:
    return duration(seconds) + ("" if megabytes is None else f", {megabytes:,.0f} MB")


def cells(result: Result) -> list[str]:
    return [
        result.work,
        _cost(result.ours, result.our_megabytes),
        f"{result.peer}: {_cost(result.theirs, result.their_megabytes)}",
        f"{result.ratio:.0f}x"
        if result.ratio >= 20
        else f"{result.ratio:.{1 + (result.ratio < 2)}f}x",
        result.note[:1].upper() + result.note[1:],
    ]


def table(results: Iterable[Result]) -> Iterable[str]:
    header = ["Work", "lexigam", "Against", "Ratio", "Note"]
    return markdown([header, *map(cells, results)])


def draw_chart(results: list[Result]) -> None:
    """A bar for each ratio to a peer."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.27 * len(results) + 0.9), layout="constrained")
    axes, places = figure.subplots(), range(len(results))
    colours = ["#c9702c" if result.ratio < 1 else "#2f6690" for result in results]
    axes.barh(places, [it.ratio - 1 for it in results], 0.7, left=1, color=colours)
    for place, it in enumerate(results):
        label = f"  {it.ratio:.1f}x {it.peer.replace('`', '')}"
        axes.text(max(it.ratio, 1), place, label, va="center", fontsize=8)
    axes.set_xscale("log")
    axes.set(
        xlim=(min(1, *(0.9 * it.ratio for it in results)), 1000), ylim=(len(results) - 0.4, -0.6)
    )
    axes.set_xticks([1, 3, 10, 30, 100], ["1x", "3x", "10x", "30x", "100x"])
    axes.set_yticks(places, [it.work for it in results], fontsize=8)
    axes.set_xlabel("Times as fast as the peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.minorticks_off()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})
