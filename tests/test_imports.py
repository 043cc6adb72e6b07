"""Imports point left, and make no circle. Lazy imports and those for types count."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "python" / "lexigam"
# From left to right. A module belongs to the longest name that it starts with. "" is the public
# interface, `__init__`, and "_" the private modules.
ORDER = [
    *(
        "errors",
        "_",
        "protocol",
        "cells",
        "storage",
        "text",
        "vectors",
        "layers",
        "vectors.transformers",
        "space",
    ),
    *("gam.data", "gam.terms", "gam.model", "gam.reading", "gam.fitting", "gam"),
    *("report", "tables", "scorecard", "roles", "estimators", "namespace", ""),
    *("models", "batch", "cli", "__main__"),
]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix("__init__")


@pytest.fixture(scope="module")
def imports():
    """For each module, those of the package that it names."""
    files = {name_of(path).rstrip("."): path for path in PACKAGE.rglob("*.py")}
    modules = {f"lexigam.{name}".rstrip("."): name for name in [*files, "_native"]}

    def named(node):
        if isinstance(node, ast.Import):
            return [it.name for it in node.names]
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            members = (f"{node.module}.{it.name}" for it in node.names)
            return [it if it in modules else node.module for it in members]
        return []

    found = {
        name: {
            modules[it]
            for node in ast.walk(ast.parse(path.read_bytes()))
            for it in named(node)
            if it in modules
        }
        for name, path in files.items()
    }
    # Batch jobs are built on the public interface, which also offers them as `lexigam.batch`.
    found[""].remove("batch")
    return found


def place(module):
    part = max((it for it in ORDER if module.startswith(it)), key=len)
    assert part or not module, f"give {module} a place in ORDER"
    return ORDER.index(part)


def test_imports_point_left(imports):
    pairs = [(module, other) for module, others in imports.items() for other in others]
    assert [(module, other) for module, other in pairs if place(other) > place(module)] == []


def test_imports_make_no_circle(imports):
    TopologicalSorter(imports).prepare()
