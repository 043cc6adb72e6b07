import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "saved"

_PRELUDE = f"""
import runpy, numpy as np, polars as pl, lexigam as lx
from pathlib import Path
SAMPLES = sorted(Path({str(SAMPLES)!r}).glob("format1/*.lexigam"))
answers = runpy.run_path({str(SAMPLES / "samples.py")!r})["answers"]
def sample(name): return lx.load(SAMPLES[0].with_stem(name))
"""


@pytest.fixture
def start_python(tmp_path):
    """Starts a script in a process of its own, where a crash or a hang fails only that test."""
    started = []

    def start(script, **environment):
        (tmp_path / "script.py").write_text(_PRELUDE + textwrap.dedent(script), "utf-8")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command, env = [sys.executable, "script.py"], os.environ | environment
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run_python(start_python):
    def run(script, **environment):
        process = start_python(script, **environment)
        printed, errors = process.communicate(timeout=180)
        assert process.returncode == 0, errors
        return printed.splitlines()

    return run
