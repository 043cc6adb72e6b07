import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx

EXAMPLE = Path(__file__).parents[2] / "examples/claims.csv"
COLUMNS = ["--text", "description", "--target", "loss"]


def lexigam(*arguments):
    command = [sys.executable, "-m", "lexigam", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "m.lexigam"
    run = lexigam("fit", EXAMPLE, *COLUMNS, "--log-target", "--out", path)
    assert run.returncode == 0, run.stderr
    return path, run.stdout


def test_fit_prints_words_and_errors(fitted):
    path, printed = fitted
    model = lx.load(path)
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line}
    leading = model.word_effects_.head(12)
    assert [it for it in rows if it in leading["word"]] == leading["word"].to_list()
    assert (rows["fire"][0], rows["graffiti"][0]) == ("raises", "lowers")
    fire = leading.filter(word="fire").row(0, named=True)
    sizes = [f"x{np.exp(fire[it]):.2f}" for it in ("effect", "lower", "upper")]
    assert rows["fire"][1:] == [*sizes[:2], "to", sizes[2], str(fire["texts"])]
    assert f"{model.cv_error_:#.4g}" in printed
    assert f"{model.null_error_:#.4g}" in printed
    assert printed.index("same texts without it") < printed.index("Word curves")
    assert "selection stages" not in printed
    assert len(printed.splitlines()) <= 24
    assert max(map(len, printed.splitlines())) <= 80


def test_info_lists_every_finding_and_term_on_request(fitted):
    model, printed = lx.load(fitted[0]), lexigam("info", fitted[0], "--all").stdout
    words, terms = (
        [line.split("  ")[0] for line in block.splitlines()[1:] if "  " in line]
        for block in printed.split("\n\n")[2:4]
    )
    findings = model.word_effects_.filter("is_clear")
    assert words == findings["word"].to_list()
    assert sorted(terms) == sorted(model.terms_["term"])


def test_predict_adds_a_column_and_keeps_the_rest_as_typed(fitted):
    run = lexigam("predict", fitted[0], EXAMPLE, "--out", "-")
    table = pl.read_csv(io.StringIO(run.stdout), infer_schema=False)
    assert table.drop("prediction").equals(pl.read_csv(EXAMPLE, infer_schema=False))
    np.testing.assert_allclose(table["prediction"].cast(float), lx.load(fitted[0]).predict(table))


def test_the_real_claims_add_up(shared, tmp_path):
    train = shared / "data/lgpif/train.parquet"
    assert lexigam("fit", train, *COLUMNS, "--log-target", "--out", tmp_path / "m").returncode == 0
    assert (
        lexigam("predict", tmp_path / "m", train, "--out", tmp_path / "p.parquet").returncode == 0
    )
    table = pl.read_parquet(tmp_path / "p.parquet")
    # The loading balances the out-of-fold predictions, and those of the training rows only nearly.
    tenths = lx.load(tmp_path / "m")._fitted.validation.deciles
    held_out = (tenths["expected"] * tenths["n_rows"]).sum()
    assert held_out == pytest.approx(table["loss"].sum(), rel=1e-9)
    assert table["prediction"].sum() == pytest.approx(table["loss"].sum(), rel=0.05)


def test_errors_are_one_line_and_leave_no_file(fitted, tmp_path):
    out = tmp_path / "out.csv"
    for arguments, message in [
        (["fit", "absent.csv", *COLUMNS, "--out", out], "absent.csv"),
        (["fit", EXAMPLE, "--text", "memo", "--target", "loss", "--out", out], "description"),
        (["fit", EXAMPLE, *COLUMNS, "--out", tmp_path / "no/m"], "no folder"),
        (["fit", EXAMPLE, *COLUMNS, "--out", EXAMPLE], "also an input"),
        (["predict", EXAMPLE, fitted[0], "--out", out], "not a model file"),
        (["predict", fitted[0], EXAMPLE, "--column", "loss", "--out", out], "already has a column"),
    ]:
        run = lexigam(*arguments)
        assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (1, "", 1)
        assert message in run.stderr
        assert not list(tmp_path.iterdir())


def test_covariates_classes_validation_and_report(tmp_path):
    generator = np.random.default_rng(0)
    frame = pl.read_csv(EXAMPLE).with_columns(
        age=generator.uniform(1, 50, 2000).round(1),
        zone=generator.choice(["01", "02", "03"], 2000),
        day=pl.date(2020, 1, 1) + pl.duration(days="claim_id"),
    )
    score = pl.col("loss").log() + pl.col("age") / 20 + (pl.col("zone") == "02")
    frame = frame.with_columns(
        size=pl.when(score > 10).then(pl.lit("large")).otherwise(pl.lit("small"))
    )
    frame[:1500].write_csv(tmp_path / "train.csv", separator=";", decimal_comma=True)
    frame[1500:].rename({"age": "Age"}).write_parquet(tmp_path / "later.parquet")
    run = lexigam(
        *[
            "fit",
            tmp_path / "train.csv",
            "--text",
            "description",
            "--target",
            "size",
            "--family",
            "binomial",
        ],
        *[
            "--covariates",
            "age,zone",
            "--time",
            "day",
            "--max-selected",
            "12",
            "--exclude-words",
            "library",
        ],
        *[
            "--validation",
            tmp_path / "later.parquet",
            "--out",
            tmp_path / "m",
            "--report",
            tmp_path / "m.html",
        ],
    )
    assert run.returncode == 0, run.stderr
    model = lx.load(tmp_path / "m")
    assert dict(model.terms_.select("term", "kind").tail(2).iter_rows()) == {
        "age": "number",
        "zone": "factor",
    }
    assert 0 < len(model.words_) <= 12
    accuracy = model.score(frame[1500:], "size")
    assert accuracy > 0.75
    assert f"classed correctly {accuracy:.0%}" in " ".join(run.stdout.split())
    assert "zone" in (tmp_path / "m.html").read_text(encoding="utf-8")

    run = lexigam("predict", tmp_path / "m", tmp_path / "train.csv", "--out", "-")
    table = pl.read_csv(io.StringIO(run.stdout))
    assert table["prediction"].to_list() == model.predict(frame[:1500]).tolist()
    np.testing.assert_allclose(
        table.select("prediction_large", "prediction_small"), model.predict_proba(frame[:1500])
    )
