"""The main job, run on the lexigam that is installed beside this Python without any extra."""

import contextlib
import shutil
import subprocess
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import polars as pl

import lexigam as lx
from lexigam.errors import MissingExtraError

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def command(line: str) -> None:
    subprocess.run([Path(sysconfig.get_path("scripts"), "lexigam"), *line.split()], check=True)


def main_job() -> None:
    command("fit claims.csv --target loss --out claims.lexigam --report claims.html")
    command("predict claims.lexigam claims.csv --out priced.csv")
    assert "graffiti" in Path("claims.html").read_text(encoding="utf-8")
    priced = pl.read_csv("priced.csv")
    # It is the held-out predictions that add up exactly.
    assert abs(priced["prediction"].sum() / priced["loss"].sum() - 1) < 0.01
    assert priced.select(pl.corr("prediction", "loss", method="spearman")).item() > 0.8

    model = lx.load("claims.lexigam")
    again = pl.scan_csv("claims.csv").select(model.predict()).collect()["prediction"]
    assert ((again / priced["prediction"] - 1).abs() < 1e-9).all()
    assert model.gam_.predict(model.features(priced.drop_nulls().head())).shape == (5,)
    model.plot().savefig("curves.png")

    perils = pl.read_csv("new_claims.csv")
    space = lx.train_tagspace(perils, "description", "peril")
    best = space.predict("description").list.first().struct.field("label")
    assert perils.select((best == pl.col("peril")).mean()).item() > 0.9


def check_installation() -> None:
    assert Path(lx.__file__).is_relative_to(sysconfig.get_path("platlib")), lx.__file__
    assert not any(map(find_spec, ["torch", "distributed", "pandas"]))
    with contextlib.suppress(MissingExtraError):
        lx.Encoder("any")
        raise AssertionError("Encoder did not ask for its extra")


if __name__ == "__main__":
    check_installation()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
        with contextlib.chdir(folder):
            main_job()
    print(f"lexigam {lx.__version__} works")
