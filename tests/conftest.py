import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import lexigam as lx

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which is not part of the repository."""
    folder = Path(os.environ.get("LEXIGAM_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no reference data in {folder}; set LEXIGAM_SHARED")
    return folder


@pytest.fixture(scope="session")
def extra():
    if not all(map(find_spec, ["torch", "transformers"])):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop('needs torch and transformers: pip install ".[transformers]"')


@pytest.fixture
def run_unless_it_hangs():
    """Gives what a script prints. It has a process of its own, as native code cannot be stopped."""
    return lambda script, *arguments: subprocess.check_output(
        [sys.executable, "-c", script, *arguments], text=True, timeout=120
    )


@pytest.fixture(scope="session")
def default_vectors():
    return lx.WordVectors.from_pretrained()


@pytest.fixture(scope="session")
def vectors():
    """Random vectors for a few English words and for w0 to w199."""
    words = ["storm", "wind", "hail", "fire", "roof", "good", "food", "café", "it's"]
    words += [f"w{i}" for i in range(200)]
    return lx.WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 24)))
