import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.report import page as page_module


def factor(cell):
    return float(re.search(r"×([\d.]+)", cell)[1])


def test_terms_are_ranked_with_direction_and_size(model, report):
    rows = {row[1]: row for row in report(model).rows("Importance")}
    assert list(rows) == model.terms_.sort("importance", descending=True)["term"].to_list()
    assert rows["hail"][3].startswith("▲")
    assert factor(rows["hail"][3]) == pytest.approx(3, rel=0.15)
    assert rows["fire"][3].startswith("▼")
    assert factor(rows["fire"][3]) == pytest.approx(0.5, rel=0.15)
    assert re.search(r"−[45]\d%", rows["fire"][3])
    assert float(rows["hail"][4].rstrip("%")) == pytest.approx(20, abs=2)
    assert factor(rows["age"][3]) == pytest.approx(1.02**45, rel=0.1)


def test_every_term_links_to_its_curve(model, report):
    page = report(model)
    targets = {it.get("id"): it for it in page.root.iter() if it.get("id")}
    links = {page.text_of(it): targets[it.get("href")[1:]] for it in page.root.iter("a")}
    for name in model.terms_["term"]:
        assert page.text_of(links[name]).startswith(name)
    drawn = {it.get("class") for it in links["hail"].iter("path")}
    assert drawn >= {"curve", "band", "no-data", "rows", "present-rows"}


def test_the_page_stands_alone_and_states_its_limits(model, report):
    page = report(model)
    assert not {it.tag for it in page.root.iter()} & {"script", "link", "img", "iframe"}
    assert not re.search(r"https?:|url\(|@import|src=", page.source)
    assert "A negation reaches the next three words" in page.text
    assert "Word order counts only within pairs" in page.text
    assert "bands do not allow for selection" in page.text


def test_a_factor_is_drawn_in_part_and_its_common_levels_are_listed(model, losses, report):
    page, counts = report(model), losses[:1200]["region"].unique_counts()
    assert f"region, 12 commonest of {len(counts)}" in page.figures()
    rows = {row[0]: row for row in page.rows("Level")}
    assert len(rows) == (counts >= 5).sum()
    assert factor(rows["r0"][2]) / factor(rows["r1"][2]) == pytest.approx(6, rel=0.1)
    assert factor(rows["r0"][3]) < factor(rows["r0"][2]) < factor(rows["r0"][4])


def test_cross_validated_figures_say_so(model, report):
    page = report(model)
    assert "the delivered model in cross-validation" in page.text
    assert "of the selection stages" not in page.text
    assert "delivered model on held-out rows" not in page.text
    assert f"{1 - model.cv_error_ / model.null_error_:.0%}" in page.text
    assert sum(int(row[1]) for row in page.rows("Tenth")) == 1200
    labels = page.text_of(page.figures()["Stage 1: screening"])
    assert f"{len(model.stage1_.selected)} terms" in labels


@pytest.mark.filterwarnings("ignore:.*levels unseen in training")
def test_held_out_figures_are_of_those_rows(model, losses, report):
    held_out = losses[1200:]
    page = report(model, held_out, "loss")
    assert "delivered model on held-out rows" in page.text
    assert "on 300 held-out rows" in page.text
    assert ["Mean actual", f"{held_out['loss'].mean():,.0f}"] in page.rows("Score")
    top = held_out["loss"].gather(np.argsort(model.predict(held_out))[-30:])
    assert page.rows("Tenth")[-1][3] == f"{top.mean():,.0f}"


def test_the_target_the_family_and_the_parts_are_named(model, report):
    page = report(model)
    assert page.text_of(page.root.find("body/h1")) == "Model of loss"
    assert "predicts loss (an amount) from the words of a text, region and age" in page.text
    assert "gaussian, fitted to the log" in page.text
    assert f"{len(model.words_)} word curve" in page.text
    assert "a lexicon of" in page.text


@pytest.mark.parametrize("lexicon", [True, False])
def test_the_page_starts_a_prediction_where_explain_does(text_gam, losses, report, lexicon):
    model = text_gam(log_target=True, lexicon=lexicon).fit(losses, "loss")
    lines = model.explain(["hail w1"], by="word")
    start = np.exp(lines.filter(kind="start")["contribution"].item())
    stated = re.search(r"A prediction starts from ([\d,.]*\d)", report(model).text)[1]
    assert float(stated.replace(",", "")) == pytest.approx(start, rel=1e-3)


def test_a_model_of_curves_alone_claims_no_lexicon(text_gam, losses, report, summary):
    model = text_gam(lexicon=False, tokenizer=lx.Tokenizer(negators=[])).fit(losses, "loss")
    for text in (report(model).text, summary(model).text):
        assert "lexicon" not in text
        assert "calibration" not in text
    assert "Negation is ignored" in report(model).text


@pytest.mark.parametrize("name", ["text_gam", "text_classes", "three_stage"])
def test_a_file_of_format_1_says_what_its_scores_are_of(name, report, summary):
    model = lx.load(Path(__file__).parents[1] / f"saved/format1/{name}.lexigam")
    page = report(model)
    assert len(page.rows("Importance")) == len(model.terms_)
    assert not page.rows("Word")
    assert ("Negation is ignored" in page.text) == (name != "three_stage")
    for text in (page.text, summary(model).text):
        assert ("of the selection stages" in text) == (model.cv_error_ is not None)
        assert "lexicon" not in text
    assert model.plot().axes


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
@pytest.mark.parametrize(("ratio", "flag"), [(1.05, None), (1.3, "30% above"), (0.6, "40% below")])
def test_a_bad_balance_is_flagged(model, losses, report, ratio, flag):
    rows = losses[1200:]
    text = report(model, rows, ratio * model.predict(rows)).text
    assert re.findall(r"Out of balance: the actual total is (\S+ \w+)", text) == [flag] * bool(flag)


@pytest.mark.parametrize(
    ("days", "labels"),
    [(1500, ["2021", "2022", "2023", "2024"]), (100, ["2020-02", "2020-03", "2020-04"])],
)
def test_a_date_axis_has_dates(days, labels, report):
    numbers = np.linspace(0, days, 200).astype(int)
    frame = pl.select(
        day=pl.lit(date(2020, 1, 10)) + pl.duration(days=pl.Series(numbers + 45 * (days > 100)))
    )
    model = lx.ThreeStageGAM(select=False).fit(frame, numbers + np.tile([0, 9], 100))
    assert set(labels) <= {it.text for it in report(model).figures()["day"].iter("text")}
    axes = model.plot().axes[0]
    assert [it.get_text() for it in axes.get_xticklabels()] == labels
    assert axes.get_xticks().tolist() == np.array(labels, "datetime64[D]").astype(int).tolist()


def test_one_held_out_row(model, losses, report):
    assert len(report(model, losses[-1:], "loss").rows("Tenth")) == 1


@pytest.mark.parametrize(
    ("family", "link", "heading"),
    [
        ("gaussian", "identity link", "Added to outcome"),
        ("binomial", "logit link", "Factor on odds"),
        ("poisson", "Poisson", "Factor on outcome"),
        ("gamma", "gamma", "Factor on outcome"),
        ("tweedie", "power 1.5", "Factor on outcome"),
        ("negative_binomial", "theta", "Factor on outcome"),
    ],
)
def test_every_family(family, link, heading, report):
    random = np.random.default_rng(0)
    x = pl.DataFrame({"speed": random.random(400), "noise": random.random(400)})
    counts = random.poisson(np.exp(2 * x["speed"].to_numpy()))
    y = np.where(counts > 2, "yes", "no") if family == "binomial" else counts + (family == "gamma")
    model = lx.ThreeStageGAM(family, cv=3, penalty_ratio=0.6).fit(x, y)
    for page in (report(model), report(model, x, y)):
        first = page.rows(heading)[0]
        assert (first[1], first[3][0]) == ("speed", "▲")
        assert link in page.text
        assert "Word order" not in page.text
        assert not re.search(r"\b(nan|inf|None)\b", page.source)
    assert ("“yes” rather than “no”" in page.text) == (family == "binomial")
    assert model.plot().axes[0].get_ylabel() == heading.lower()


def test_each_class_has_its_words_curves_and_deciles(classifier, report):
    page = report(classifier)
    raising = {row[0]: row[1].split(", ")[0] for row in page.rows("Class")}
    assert raising == {name: name.lower() for name in classifier.classes_}
    assert {"hail → HAIL", "HAIL", "Stage 1: screening → HAIL"} <= set(page.figures())
    assert len(page.rows("Tenth")) == 40


def test_curves_are_capped_but_every_term_is_listed(text_gam, losses, report, monkeypatch):
    monkeypatch.setattr(page_module, "MOST_CURVES", 4)
    unselected = text_gam(family="multinomial", words=["w0", "w1"], select=False)
    page, terms = report(unselected.fit(losses[:300], "cause")), len(unselected.terms_)
    assert terms == 12
    assert f"most important 4 of {terms} curves" in page.text
    assert len(page.rows("Importance")) == terms


def test_an_intercept_only_model(intercept_only, report, summary):
    page = report(intercept_only)
    assert "the same prediction, 5.000" in page.text
    assert "stage 2 did not run" in page.text
    assert not page.rows("Importance")
    assert "only an intercept" in summary(intercept_only).text


def test_hundreds_of_terms_without_selection(text_gam, report):
    random, words = np.random.default_rng(0), [f"w{it}" for it in range(120)]
    frame = pl.DataFrame({"text": [" ".join(random.choice(words, 6)) for _ in range(400)]})
    page = report(text_gam(select=False, n_splines=2).fit(frame, random.normal(size=400)))
    assert set(page.figures()) >= set(words)
    assert len(page.source) < 1_200_000
    assert "Not measured" in page.text
    assert "How the terms were chosen" not in page.text


def test_text_stays_text(odd_model, odd_words, report, summary):
    page, fragment = report(odd_model), summary(odd_model)
    assert {row[1] for row in page.rows("Importance")} >= {*odd_words, "<b>$a_$"}
    assert {row[0] for row in page.rows("Level")} == set(odd_words)
    assert {row[0] for row in page.rows("Class")} == set(odd_words[:3])
    assert {row[0] for row in fragment.rows("Class")} <= set(odd_words[:3])
    for source in (page.source, fragment.source):
        assert "<script" not in source
        assert "<b>$a" not in source


def test_a_loaded_model_gives_the_same_page(model, report, tmp_path):
    model.save(tmp_path / "model.lexigam")
    assert report(lx.load(tmp_path / "model.lexigam")).source == report(model).source


def test_a_failure_leaves_the_old_page(model, tmp_path, monkeypatch):
    def interrupt(term):
        raise KeyboardInterrupt

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(page_module, "term_chart", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.report(path)
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match="no folder"):
        model.report(tmp_path / "absent/report.html")


def test_the_notebook_summary_is_short_and_styles_only_itself(model, summary):
    fragment = summary(model)
    findings = model.word_effects_.filter("is_clear")
    assert [row[0] for row in fragment.rows("Word")] == findings["word"].to_list()[:10]
    assert {row[0] for row in fragment.rows("Term")} >= {"region", "age"}
    assert fragment.text.index("95% band") < fragment.text.index("Word curves")
    assert f"(of the log) {1 - model.cv_error_ / model.null_error_:.0%}" in fragment.text
    assert "selection stages" not in fragment.text
    assert "<style" not in fragment.source
    assert len(fragment.source) < 6000
