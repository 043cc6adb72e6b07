import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.cli.terminal import table

FIT = "fit costs.csv --text text --vectors v.lexigam --folds 3 --out m"


@pytest.fixture
def fit(run, costs):
    costs.write_csv("costs.csv")

    def fit(options):
        code, out, _ = run(f"{FIT} {options}")
        assert code == 0
        return lx.load("m"), out

    return fit


def test_the_defaults_are_those_of_the_class(fit):
    settings, usual = fit("--target cost")[0].get_params(), lx.TextGAM().get_params()
    for name in ("max_selected", "lexicon", "cap", "monotone", "min_texts"):
        assert settings[name] == usual[name]


def test_a_target_of_words_is_classes_but_a_typo_in_a_number_is_left_out(fit, costs):
    assert fit("--target cause")[0].family == "multinomial"
    size = pl.when(pl.col("cost") > 2000).then(pl.lit("large")).otherwise(pl.lit("small"))
    costs.with_columns(size=size).write_csv("costs.csv")
    assert fit("--target size")[0].family == "binomial"
    costs.with_columns(pl.col("age").cast(pl.String).replace("7", "seven")).write_csv("costs.csv")
    with warnings.catch_warnings(action="always"):
        assert fit("--target age")[0].family == "gaussian"


def test_a_cap_and_a_monotone_curve(fit, costs):
    options = "--target cost --family gamma --covariates age --cap 3000 --monotone age=increasing"
    model, _ = fit(options)
    assert model.predict(costs).max() <= 3000 * (1 + 1e-9)
    assert np.diff(model.effects().filter(term="age")["effect"]).min() > -1e-9


@pytest.mark.parametrize("no_limit", ["0", "none"])
def test_curves_alone_of_common_words(fit, no_limit):
    model, out = fit(f"--target cost --no-lexicon --max-selected {no_limit} --min-texts 150")
    assert model.max_selected is None
    assert set(model.candidates_) == {"hail", "fire", "wind", "(word count)"}
    assert "lexicon" not in out


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--max-selected -1", "no whole number"),
        ("--cap high", "no number, auto or none"),
        ("--monotone age", "age=increasing"),
        ("--monotone age=up", "age=increasing"),
        ("--monotone height=increasing", "height"),
        ("--min-texts 0", "at least 1"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_model(run, fit, option, message):
    code, out, error = run(f"{FIT} --target cost {option}")
    assert message in f"{code} {error}"
    assert (out, Path("m").exists()) == ("", False)


@pytest.mark.parametrize(("target", "first"), [("cause", "fire fire"), ("kind", "k00 w0")])
def test_any_number_of_classes_takes_one_screen(fit, run, costs, target, first):
    # Some texts name no cause. Otherwise two words would tell all three, and one would not matter.
    silent = costs[:90].with_columns(pl.col("text").str.replace(r"^\w+ ", ""))
    pl.concat([costs, silent]).write_csv("costs.csv")
    model, out = fit(f"--target {target} --family multinomial --covariates age")
    assert len(out.splitlines()) <= 24
    assert max(map(len, out.splitlines())) <= 80
    assert f"raise it {first}" in " ".join(out.split())
    listed = {line.split()[0] for line in run("info m --all")[1].splitlines() if "raises" in line}
    assert listed == set(model.classes_)


@pytest.mark.parametrize("name", ["text_gam", "text_classes", "three_stage"])
def test_a_file_of_format_1_prints(run, name):
    source = Path(__file__).parents[1] / f"saved/format1/{name}.lexigam"
    Path("old").write_bytes(source.read_bytes())
    model, (code, out, _) = lx.load("old"), run("info old")
    assert code == 0
    assert model.terms_.sort(pl.col("importance"))["term"][-1] in out
    assert ("selection stages" in " ".join(out.split())) == (model.cv_error_ is not None)


def test_a_table_holds_no_control_character_and_aligns_any_script():
    rows = [["\x1b[2Ja\nb", "1"], ["火灾", "22"], ["x" * 50, "3"]]
    assert table(rows, "<>", 8) == ["[2Ja b     1", "火灾      22", "xxxxx...   3"]
