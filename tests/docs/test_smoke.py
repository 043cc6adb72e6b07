"""The job that checks a built wheel, which no other test would keep up to date."""

import runpy
import shutil


def test_the_main_job_passes_its_checks(root, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(root / "examples", tmp_path / "examples"))
    runpy.run_path(str(root / ".ci" / "smoke.py"))["main_job"]()
