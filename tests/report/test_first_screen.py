"""The columns, the scores of classes, and what a paper takes from a model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import lexigam as lx
from lexigam.cli.summary import describe

pytestmark = pytest.mark.filterwarnings("ignore:.*levels unseen in training")


def share(cell):
    return float(cell.rstrip("%")) / 100


def test_every_view_opens_with_the_columns(model, report, summary):
    ranked, page = model.importances_["column"].to_list(), report(model)
    for view in (page, summary(model)):
        assert [row[0] for row in view.rows("Column")] == ranked
        assert view.text.index("Share of importance") < view.text.index("95% band")
    does = {row[0]: row[-1].split() for row in page.rows("Column")}
    assert (does["text"][:2], does["text"][-3:-1]) == (["hail", "▲"], ["fire", "▼"])
    assert (does["region"][:2], does["region"][3:5]) == (["r0", "▲"], ["r1", "▼"])
    assert float(does["age"][1]) > 45 > 5 > float(does["age"][5])
    lines = describe(model.fitted_).partition("what it does\n")[2].splitlines()
    assert [it.split()[0] for it in lines[:3]] == ranked


@pytest.fixture(scope="module")
def rare(text_gam, losses):
    """One row in twelve is an event, and most of those have hail."""
    chances = np.where(losses["cause"] == "hail", 0.35, 0.015)
    rows = losses.with_columns(y=np.random.default_rng(0).random(len(losses)) < chances)
    return text_gam(covariates=["age"], family="binomial").fit(rows[:1000], "y"), rows


@pytest.mark.parametrize("is_given", [True, False])
def test_a_rare_class_is_scored_against_its_baseline(rare, report, is_given):
    model, rows = rare[0], rare[1][1000:] if is_given else rare[1][:1000]
    page, y = report(model, rows, "y") if is_given else report(model), rows["y"].to_numpy()
    chances = (model.predict_proba(rows) if is_given else model.held_out_predictions_)[:, 1]
    assert f"AUC{metrics.roc_auc_score(y, chances):.3f}" in page.text
    assert f"always the commonest class gets {1 - y.mean():.0%}" in page.text
    assert len(page.rows("Recall")) >= 4
    for threshold, *cells in page.rows("Recall"):
        flags = chances >= share(threshold)
        expected = flags.mean(), metrics.precision_score(y, flags), metrics.recall_score(y, flags)
        assert list(map(share, cells)) == pytest.approx(expected, abs=0.0051)
    counts = [[int(it) for it in row[1:]] for row in page.rows("Predicted True")]
    assert counts == metrics.confusion_matrix(y, chances > 0.5).tolist()


def test_average_precision_is_scikit_learns(rare, classifier, losses):
    (model, rows), weights = rare, np.arange(1500) % 3
    expected = metrics.average_precision_score(
        rows["y"], model.predict_proba(rows)[:, 1], sample_weight=weights
    )
    assert model.evaluate(rows, "y", sample_weight=weights)["average_precision"] == pytest.approx(
        expected
    )
    labels = (
        losses["cause"]
        .shuffle(0)
        .zip_with(pl.Series(weights > 1), losses["cause"])
        .str.to_uppercase()
    )
    holds = labels.to_numpy()[:, np.newaxis] == classifier.classes_
    expected = metrics.average_precision_score(holds, classifier.predict_proba(losses))
    assert classifier.evaluate(losses, labels)["average_precision"] == pytest.approx(expected)


def test_each_class_has_its_precision_and_recall(classifier, losses, report):
    rows, labels = losses[:400], losses["cause"][:400].str.to_uppercase().shift(1).fill_null("HAIL")
    precisions, recalls, *_ = metrics.precision_recall_fscore_support(
        labels, classifier.predict(rows)
    )
    found = sorted(report(classifier, rows, labels).rows("Actual class"))
    assert [share(it[2]) for it in found] == pytest.approx(precisions, abs=0.0051)
    assert [share(it[3]) for it in found] == pytest.approx(recalls, abs=0.0051)


def test_the_training_rows_are_known_in_any_order(model, losses, report, tmp_path):
    model.save(tmp_path / "m")
    page = report(lx.load(tmp_path / "m"), losses[:1200].reverse(), "loss")
    assert "are the training rows" in page.text
    assert "on 1,200 held-out rows" not in page.text
    assert page.rows("Score") == report(model).rows("Score")
    other = losses[:1200].with_columns(pl.col("loss").reverse())
    assert "on 1,200 held-out rows" in report(model, other, "loss").text


def test_the_methods_are_this_models_own(text_gam, losses, report):
    model = text_gam(covariates=["age"], family="gamma", group="region", cv=4, random_state=7)
    page = report(model.fit(losses[:700], "loss"))
    (methods,) = (page.text_of(it) for it in page.root.iter("p") if it.get("class") == "methods")
    for fact in (
        *("loss", "gamma", f"lexigam {lx.__version__}", "700 rows", "(text and age)"),
        *("24-dimensional", "4-fold cross-validation (seed 7) that keeps each group"),
        *("group='region'", "penalty_ratio=0.6", "false discovery rate of 10%"),
    ):
        assert fact in methods


def test_plot_words_has_the_clear_words_on_one_axis(model, many_classes, intercept_only):
    clear = model.word_effects_.filter("is_clear").head(2).sort("effect", descending=True)
    (axes,) = model.plot_words(2).axes
    assert [it.get_text().split()[0] for it in axes.get_yticklabels()] == ["hail", "fire"]
    bands = [it[:, 0] for it in axes.collections[0].get_segments()]
    np.testing.assert_allclose(bands, clear["lower", "upper"].to_numpy())
    np.testing.assert_allclose(axes.lines[-1].get_xdata(), clear["effect"])
    assert " → k" in many_classes.plot_words().axes[0].get_yticklabels()[0].get_text()
    assert not intercept_only.plot_words().axes


def test_a_word_that_is_left_out_is_named_nowhere(model, losses, report, summary, tmp_path):
    model.without(["hail"]).save(tmp_path / "m")
    blind, rows = lx.load(tmp_path / "m"), losses[1200:]
    assert "hail" in model.words_
    views = [
        report(blind, rows, "loss").source,
        summary(blind).source,
        describe(blind.fitted_, in_full=True),
    ]
    frames = blind.terms_, blind.effects(2), blind.explain(rows), blind.word_effects_
    views += [*(it.write_csv() for it in frames), *blind.words_, *blind.candidates_]
    assert not any("hail" in it for it in views)
    assert "(hidden word 1)" in views[0]


def test_a_table_without_text_has_examples_that_name_no_rare_level(losses, report):
    model = lx.TextGAM([], covariates=["region", "age"], family="gamma").fit(losses, "loss")
    page = report(
        model, losses[:9].with_columns(region=pl.lit("Kowalski"), age=pl.lit(7.5)), "loss"
    )
    assert [row[0] for row in page.rows("Step")[1:3]] == ["region = […]", "age = 7.5"]
    assert "Kowalski" not in page.source


@pytest.mark.parametrize("name", ["text_gam", "text_classes", "text_curves", "three_stage"])
def test_a_file_of_format_2_still_has_its_report(name, report, summary):
    model = lx.load(Path(__file__).parents[1] / f"saved/format2-0.3.0/{name}.lexigam")
    page = report(model)
    assert len(page.rows("Importance")) == len(model.terms_)
    assert "false discovery" not in page.text
    assert "Predicts" in summary(model).text
    assert "fitted by lexigam 0.3.0 or earlier" in page.text
    assert ("input column" in page.text) == (name == "three_stage")


def test_ordered_names_have_no_mean_in_the_first_lines(losses, report):
    grades = pl.col("loss").rank().floordiv(501).cast(pl.Int64)
    rows = losses.with_columns(y=grades.replace_strict([0, 1, 2], ["low", "fair", "high"]))
    rows = rows.cast({"y": pl.Enum(["low", "fair", "high"])})
    page = report(lx.TextGAM([], covariates=["age", "cause"], family="ordinal").fit(rows, "y"))
    assert "It is right for" in page.text
    assert "mean outcome is" not in page.text


def test_a_column_that_matters_through_a_pair_says_so(report):
    x, z, noise = np.random.default_rng(0).uniform(-1, 1, (3, 1000))
    model = lx.fit(pl.DataFrame({"x": x, "z": z, "y": 5 * x * z + x + z + noise}), "y")
    does = {row[0]: row[-1] for row in report(model).rows("Column")}
    assert ("with z" in does["x"], "with x" in does["z"]) == (True, True)
