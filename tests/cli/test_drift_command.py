import polars as pl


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
