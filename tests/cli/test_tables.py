"""What the commands make of awkward tables, and how they name their own flags."""

import re
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx
from lexigam import _native
from lexigam.cli import with_flags

FIT = "fit costs.csv --text text --vectors v.lexigam --folds 3 --out fitted"
PACKAGE = Path(lx.__file__).parent


@pytest.mark.parametrize("data", ["in", "in/*.tsv", "claims.csv --validation in"])
def test_train_does_not_replace_a_file_of_its_folder(run, data):
    Path("in").mkdir()
    Path("in/a.tsv").write_text(content := "description\tlabels\nfire\ta\nhail\tb\n")
    error = run(f"train {data} --task word --text description --out in/a.tsv --overwrite")[0]
    assert ("also an input" in error, Path("in/a.tsv").read_text()) == (True, content)


def test_similarity_does_not_replace_its_file_of_words(run):
    Path("w.csv").write_text("fire\n")
    line = "similarity v.lexigam claims.csv --text description --words-file w.csv --out w.csv"
    error = run(f"{line} --overwrite")[0]
    assert ("also an input" in error, Path("w.csv").read_text()) == (True, "fire\n")


def test_dates_that_fit_both_orders_need_the_flag(run, costs):
    days = pl.Series([date(2023, 1 + at % 12, 1) + timedelta(at % 11) for at in range(len(costs))])
    costs.with_columns(day=days.dt.to_string("%m/%d/%Y")).write_csv("costs.csv")
    fit = f"{FIT} --target cost --covariates day"
    assert "--date-order dmy" in run(fit)[0]
    assert run(f"{fit} --date-order mdy")[0] == 0
    expected = lx.load("fitted").predict(costs.with_columns(day=days))
    # The model remembers the order, and the flag names another.
    for form, flag in [("%m/%d/%Y", ""), ("%d/%m/%Y", "--date-order dmy")]:
        costs.with_columns(day=days.dt.to_string(form)).write_csv("costs.csv")
        assert run(f"predict fitted costs.csv --out o.parquet --overwrite {flag}")[0] == 0
        assert pl.read_parquet("o.parquet")["prediction"].to_list() == expected.tolist()


@pytest.mark.parametrize("labels", [["1st", "2nd", "3rd"], ["<5k", "5k+", "none given"]])
def test_a_target_of_text_suggests_the_class_families(run, costs, labels):
    costs.with_columns(size=pl.Series(labels * 300)).write_csv("costs.csv")
    assert "--family binomial or --family multinomial" in run(f"{FIT} --target size")[0]


def test_python_jobs_and_scorecards_match_levels_alike(run, costs, vectors):
    rows = costs.with_columns(pl.col("zone").replace({"01": "South", "02": "mW", "03": "MW"}))
    rows = rows.with_columns(
        pl.when(pl.col("age") > 5).then("zone"),
        cost=pl.col("cost") * pl.col("zone").rank("dense") ** 2 * (1 + 9 * (pl.col("age") <= 5)),
    )
    model = lx.TextGAM("text", vectors, ["zone"], "gamma", cv=3).fit(rows, "cost")
    typed = ["South.", " SOUTH", "Ｓouth", " mW", "MW", "  ", ""]
    meant = ["South", "South", "South", "mW", "MW", None, None]
    new, clean = (pl.DataFrame({"text": "hail", "zone": it}) for it in (typed, meant))
    new.write_csv("new.csv")
    for it in (model, model.scorecard(rows, "cost")):
        it.save("m")
        assert run("predict m new.csv --out o.parquet --overwrite")[0] == 0
        expected = it.predict(clean).tolist()
        assert len(set(expected)) == 4
        assert it.predict(new).tolist() == expected
        assert pl.read_parquet("o.parquet")["prediction"].to_list() == expected


def test_messages_name_the_flags_of_the_command(run, later):
    Path("bad.csv").write_text("text,age\nhail,old\n")
    run("predict m later.csv --out shards/")
    Path("open.csv").write_text("text;age\nhail;1.234\n")
    for line, flags in [
        ("bad.csv --out o.csv", "(--on-error null gives"),
        ("open.csv --out o.csv", "--decimal . or --decimal ,"),
        ("later.csv --out bad.csv", "pass --overwrite to"),
        ("later.csv --out o.csv --prune", "--scheduler, --shard-rows and --prune need"),
        ("later.csv --out o.csv --on-error skip", "--on-error must be"),
        ("later.csv --out o/ --shard-rows 0", "--shard-rows must be"),
        ("later.csv --out shards/ --date-order dmy", "made with --date-order as None"),
    ]:
        assert flags in run(f"predict m {line}")[0]
    fit = "fit later.csv --text text --target cost --vectors v.lexigam --out fitted"
    assert "--folds must be" in run(f"{fit} --folds 1")[0]
    assert "with --words" in run("similarity v.lexigam later.csv --text text --out o.csv")[0]
    assert with_flags("`keep` or `my_name`", ["--keep"]) == "--keep or `my_name`"


def test_only_the_commands_name_flags():
    library = [it for it in PACKAGE.rglob("*.py") if it.parent.name != "cli"]
    assert [it.name for it in library if re.search(r"[ (\"]--[a-z]", it.read_text("utf-8"))] == []


def test_info_opens_a_model_once(run, later, monkeypatch):
    opened, model_file, open_path = [], _native.ModelFile, Path.open
    monkeypatch.setattr(_native, "ModelFile", lambda *it: opened.append(it) or model_file(*it))
    monkeypatch.setattr(Path, "open", lambda *it, **how: opened.append(it) or open_path(*it, **how))
    code, out, _ = run("info m")
    assert (code, "in format" in out) == (0, True)
    assert [it[0].name for it in opened].count("m") == 1
