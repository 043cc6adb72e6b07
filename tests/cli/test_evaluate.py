import re
from pathlib import Path

import polars as pl
import pytest

import lexigam as lx


def cells(printed):
    rows = [re.split(r"  +", line) for line in printed.splitlines()]
    return {name: values for name, *values in rows if values}


def number(cell):
    return float(cell.replace(",", ""))


def test_the_scores_and_the_tenths_are_the_models(run, later, cost_model):
    code, out, _ = run("evaluate m later.csv")
    scores, rows = cost_model.evaluate(later, "cost"), cells(out)
    assert (code, "on 300 held-out rows" in out, "Out of balance" in out) == (0, True, False)
    for name, key in {"Mean deviance": "deviance", "Gini coefficient": "gini"}.items():
        assert number(rows[name][0]) == pytest.approx(scores[key], rel=1e-3)
    top = later["cost"].gather(cost_model.predict(later).argsort(kind="stable")[-30:])
    assert number(rows["10"][2]) == round(top.mean())


@pytest.mark.parametrize("by", ["zone", "cause"])
def test_actual_against_expected_by_a_column_and_another_target(run, later, cost_model, by):
    later.with_columns(paid=2 * pl.col("cost")).drop("cost").write_csv("paid.csv")
    code, out, _ = run(f"evaluate m paid.csv --target paid --by {by}")
    assert (code, "Out of balance" in out) == (0, True)
    for (level,), rows in later.group_by(by):
        means = [len(rows), cost_model.predict(rows).mean(), 2 * rows["cost"].mean()]
        assert list(map(number, cells(out)[level][:3])) == pytest.approx(means, abs=0.5)


def test_a_number_with_many_values_is_cut_into_bands(run, later):
    rows = cells(run("evaluate m later.csv --by age")[1])
    starts = [name for name in rows if name.isdecimal()]
    assert ("age from" in rows, len(starts), starts[0]) == (True, 10, "0")
    assert int(rows["0"][0]) == (later["age"] < int(starts[1])).sum()


def test_every_command_takes_a_model_with_an_effect_for_missing_numbers(run, costs):
    is_missing = pl.int_range(pl.len()) % 4 == 0
    rows = costs.with_columns(
        pl.when(~is_missing).then(pl.col("age", "zone")), cost=pl.col("cost") * (1 + is_missing)
    )
    rows.write_csv("gaps.csv")
    fit = "--text text --target cost --log-target --covariates age --categorical zone"
    assert "age" in cells(run(f"fit gaps.csv {fit} --vectors v.lexigam --out m --report r")[1])
    assert "age (missing)" in run("info m --all")[1]
    explained = run("explain m gaps.csv")[1]
    assert ("age = (missing)" in explained, explained.count("age")) == (True, 3)
    assert cells(run("evaluate m gaps.csv --by zone")[1])["(missing)"][0] == "225"
    numbers = lx.ThreeStageGAM("gamma").fit(rows.select("age", "zone"), rows["cost"])
    numbers.save("n")
    for name in "mn":
        assert run(f"predict {name} gaps.csv --out {name}.parquet")[0] == 0
        written = pl.read_parquet(f"{name}.parquet")["prediction"].to_numpy()
        assert written == pytest.approx(lx.load(name).predict(rows))


def test_classes(run, costs, vectors):
    model = lx.TextGAM("text", vectors, family="multinomial", cv=3).fit(costs[:600], "cause")
    model.save("m")
    costs[600:].write_csv("later.csv")
    code, out, _ = run("evaluate m later.csv --by zone")
    assert (code, cells(out)["Classed correctly"]) == (0, ["100%"])
    commonest = costs[:600]["cause"].mode()[0]
    baseline = f"{(costs[600:]['cause'] == commonest).mean():.0%}"
    assert cells(out)["(against always the commonest class)"] == [baseline]
    assert len(re.findall(r"^(?:hail|fire|wind) +0[123] ", out, re.MULTILINE)) == 9


def test_mistakes_are_one_line(run, later):
    old = Path(__file__).parents[1] / "saved/format1/text_gam.lexigam"
    Path("old").write_bytes(old.read_bytes())
    later.with_columns(cost=pl.lit("much")).write_csv("bad.csv")
    later.clear().write_csv("empty.csv")
    for line, message in [
        ("m later.csv --by height", "height"),
        ("m later.csv --target paid", "paid"),
        ("m bad.csv", "much"),
        ("m empty.csv", "no rows"),
        ("old later.csv", "--target"),
        ("v.lexigam later.csv", "takes a TextGAM"),
    ]:
        error, out, _ = run(f"evaluate {line}")
        assert (message in error, "\n" in error, "unexpected" in error, out) == (
            True,
            False,
            False,
            "",
        )
