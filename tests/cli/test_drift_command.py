import numpy as np
import polars as pl
import pytest

import lexigam as lx


def test_drift_names_the_column_and_can_fail_a_job(run, costs, cost_model):
    cost_model.save("m")
    costs[600:].drop("cost").write_csv("same.csv")
    costs[600:].with_columns(text=pl.lit("granizo \x1b[31m")).write_csv("other.csv")
    code, out, _ = run("drift m same.csv --check")
    assert (code, out.splitlines()[0]) == (0, "In 300 rows, no column has drifted.")
    code, out, _ = run("drift m other.csv")
    assert (code, out.splitlines()[0]) == (0, "In 300 rows, text has drifted.")
    assert ("Unseen in text: granizo" in out, "\x1b" in out) == (True, False)
    assert run("drift m other.csv --check")[0] == 3
    costs.drop("age").write_csv("short.csv")
    assert "age" in run("drift m short.csv")[0]


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_flat_column_has_a_size_of_zero(run, unit):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"x": random.uniform(size=600), "flat": random.choice(["a", "b"], 600)})
    rows = rows.with_columns(y=unit * (3 * pl.col("x") + random.normal(size=600)))
    model = lx.TextGAM([], covariates=["x", "flat"], cv=3).fit(rows, "y")
    assert 0 < model.importances_["importance"][1] < 1e-6 * unit
    model.save("m")
    rows.filter(pl.col("x") > 0.5, flat="a").write_csv("new.csv")
    for command in ("drift m new.csv", "info m --all"):
        lines = {it.split()[0]: it.split() for it in run(command)[1].splitlines() if it}
        assert "0" in lines["flat"]
        assert "0" not in lines["x"]
