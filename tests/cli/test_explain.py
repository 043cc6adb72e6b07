import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx


def test_the_first_rows_are_printed_and_multiply_out(run, later, cost_model):
    code, out, _ = run("explain m later.csv --rows 2")
    *blocks, last = out.split("\n\n")
    assert (code, last.startswith("2 of the 300 rows")) == (0, True)
    for block, text, price in zip(
        blocks, later["text"][:2], cost_model.predict(later[:2]), strict=True
    ):
        first, *steps = block.splitlines()
        sizes = {it.split()[0]: float(it.split()[-1].strip("x").replace(",", "")) for it in steps}
        assert (first, next(iter(sizes))) == (text, "(start)")
        assert sizes.pop("prediction") == pytest.approx(price, rel=1e-3)
        assert set(sizes) == {"(start)", *text.split(), "age"}
        assert math.prod(sizes.values()) == pytest.approx(price, rel=0.03)


def test_a_job_writes_what_the_model_explains(run, later, cost_model):
    later.rename({"text": "note"}).write_parquet("notes.parquet")
    summary = lx.batch.explain(cost_model, "notes.parquet", "out/", text="note", shard_rows=100)
    assert (summary.rows, summary.shards) == (300, 3)
    written = pl.read_parquet("out/*.parquet").with_row_index("row")
    expected = cost_model.explain(later, by="word")
    found = (
        written.select("row", "explanation")
        .explode("explanation", empty_as_null=True)
        .unnest("explanation")
    )
    assert_frame_equal(found, expected, check_dtypes=False)


def test_csv_holds_json_and_keeps_null_and_bad_rows(run, later, cost_model):
    Path("new.csv").write_text("id,text,age\n1,no hail,3\n2,,4\n3,fire,old\n")
    assert "old" in run("explain m new.csv --out o.csv")[0]
    assert not Path("o.csv").exists()
    with pytest.warns(lx.LexigamWarning, match="1 of 3 rows"):
        lx.batch.explain("m", "new.csv", "o.csv", keep=["id"], column="why", on_error="null")
    negated, null, bad = pl.read_csv("o.csv")["why"]
    assert bad is None
    assert "not hail" in [it["word"] for it in json.loads(negated)]
    totals = [sum(it["contribution"] for it in json.loads(cell)) for cell in (negated, null)]
    prices = cost_model.predict(pl.DataFrame({"text": ["no hail", None], "age": [3, 4]}))
    assert np.exp(totals) == pytest.approx(prices)


def test_mistakes_are_one_line(run, later):
    for line, message in [
        ("v.lexigam later.csv", "takes a TextGAM"),
        ("v.lexigam later.csv --out o.csv", "takes a TextGAM"),
        ("m claims.csv", "text"),
        ("m later.csv --keep age", "need --out"),
        ("m later.csv --column age --out o.csv", "already has a column"),
    ]:
        error, out, _ = run(f"explain {line}")
        assert (message in error, "\n" in error, "unexpected" in error, out) == (
            True,
            False,
            False,
            "",
        )


@pytest.mark.parametrize("written", ["2024-05-20", "2024-05-20 17:18:00"])
def test_a_date_is_shown_without_trailing_zeros(run, written):
    fit = "fit claims.csv --covariates occurred,insured_value --target loss --out m"
    assert run(fit)[0] == 0
    pl.DataFrame({"occurred": [written], "insured_value": 900_000}).write_csv("one.csv")
    assert f"occurred = {written}  " in run("explain m one.csv")[1]
