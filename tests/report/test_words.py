import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx

IS_CLEAR = pl.col("is_clear")


def factor(cell):
    return float(cell.split("×")[1].split()[0])


def coloured(page):
    """Each coloured word, and whether it is red."""
    spans = [it for it in page.root.iter("span") if it.get("title")]
    return [(it.text, "rgba(214" in it.get("style")) for it in spans]


def rows_of(axes):
    return [it.get_text().rpartition(" (")[0] for it in axes.get_yticklabels()][::-1]


def test_the_findings_follow_the_columns_and_no_other_word_is_one(model, report):
    page, clear = report(model), model.word_effects_.filter(IS_CLEAR)
    rows = page.rows("Word")
    assert [it.get("id") for it in page.root.iter("h2")][:3] == ["columns", "words", "curves"]
    assert [row[1] for row in rows] == clear["word"].to_list()
    assert [factor(row[2]) for row in rows] == pytest.approx(
        clear["effect"].exp().to_list(), abs=0.006
    )
    assert [factor(row[4]) for row in rows] == pytest.approx(
        clear["lower"].exp().to_list(), abs=0.006
    )
    assert f"Left out: {len(model.word_effects_) - len(clear)} words" in page.text


def test_a_curves_label_agrees_with_its_picture(text_gam, losses, report):
    model = text_gam(log_target=True, words=["hail", "fire", "w3", "w4"], lexicon=False)
    effects = model.set_params(select=False).fit(losses, "loss").word_effects_
    unclear = effects.with_columns(lower=pl.lit(-9.0), upper=pl.lit(9.0), is_clear=False)
    object.__setattr__(model._fitted, "word_effects", unclear)
    page, curves = report(model), model.effects(81)
    leaves_zero = set(curves.filter(pl.col("lower") * pl.col("upper") > 0)["term"])
    sizes = {row[1]: row[3] for row in page.rows("Importance")}
    labelled = {word for word in model.words_ if sizes[word] != "no clear effect"}
    assert {"hail", "fire"} <= labelled == leaves_zero & set(model.words_) < set(model.words_)
    assert "curve alone" in page.text_of(page.figures()["hail"])
    assert "No single word has a clear effect" in page.text


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
def test_worked_examples_multiply_out_and_spell_no_rare_word(model, losses, report):
    rows = losses[1200:].with_columns(pl.col("text") + ", says Kowalczyk")
    page = report(model, rows, "loss")
    assert "kowalczyk" not in page.source.lower()
    assert page.text.count(", […] […]") == 3
    prices = []
    for table in (it for it in page.root.iter("table") if it.get("class") == "steps"):
        start, *steps, price = (page.text_of(row[1]).replace(",", "") for row in table[1:])
        assert float(start) * np.prod(list(map(factor, steps))) == pytest.approx(
            float(price), rel=0.05
        )
        prices.append(float(price))
    assert prices[0] > np.median(model.predict(rows)) > prices[2]
    assert not report(model).rows("Step")


def test_many_classes_have_words_and_no_curve(many_classes, report, summary):
    page = report(many_classes, ["hail w100 w3"] * 2, ["k00", "k01"])
    for rows in (page.rows("Class"), summary(many_classes).rows("Class")):
        assert len(rows) >= 10
        assert all(f"w1{row[0][1:]}" in row[1].split(", ")[0] for row in rows)
    assert "one softmax" in page.text
    assert "No word has a curve" in page.text
    assert page.rows("Step")[-1][1].endswith("% k00")


def test_a_model_without_curves_plots_its_words(many_classes):
    first, second = many_classes.plot(2).axes
    assert (first.get_title(), second.get_title()) == tuple(
        f"Leading words → k0{it}" for it in "01"
    )
    clear = many_classes.word_effects_.filter(IS_CLEAR, pl.col("class") == "k00")
    assert rows_of(first) == clear["word"].to_list()[:12]
    with pytest.raises(lx.LexigamError, match="no term 'zebra'; word_effects_ lists"):
        many_classes.plot(["zebra"])


def test_a_word_without_a_curve_is_drawn_with_its_band(many_classes):
    axes = many_classes.plot(["w103"]).axes[0]
    assert axes.get_title() == "w103 → k03"
    assert rows_of(axes)[0] == "w103"
    own = many_classes.word_effects_.filter(pl.col("class") == "k03", word="w103")
    band = [it for it in axes.lines if it.get_gid() == "interval"][-1]
    assert tuple(band.get_xdata()) == own.select("lower", "upper").row(0)


def test_a_word_is_drawn_with_its_phrases(text_gam, losses):
    pairs = pl.Series(np.resize(["good food", "food good", "good", "food", "roof"], len(losses)))
    y = 3.0 * (losses["cause"] == "hail") + (pairs == "good food") + losses["age"] / 200
    model = text_gam(words=["hail"], lexicon=True).fit({"text": losses["text"] + " " + pairs}, y)
    itself, *phrases = rows_of(model.plot(["food"]).axes[0])
    assert (itself, "good food" in phrases) == ("food", True)
    assert all("food" in it.split() for it in phrases)


def test_a_word_with_no_clear_effect_is_drawn_grey(model):
    unclear = model.word_effects_.filter(~IS_CLEAR, ~pl.col("word").is_in(model.words_))
    assert model.plot([unclear["word"][0]]).axes[0].lines[-1].get_gid() == "faint-point"


@pytest.fixture(scope="module")
def negating(text_gam, losses):
    """A negated cause has the opposite effect."""
    is_negated = pl.int_range(pl.len()) % 3 == 0
    rows = losses.select(
        text=pl.when(is_negated).then("no " + pl.col("text")).otherwise("text"),
        y=pl.when(is_negated).then(-1).otherwise(1) * (pl.col("cause") == "hail")
        + pl.col("age") / 200,
    )
    return text_gam().fit(rows, "y")


def test_a_notebook_colours_each_word_where_it_stands(negating, fragment):
    texts = ["No hail. But &lt;script&gt;HAIL $x$", None, "ﬁre İ hail", "hail " * 500]
    shown = negating.explain(texts, by="word")._repr_html_()
    page = fragment(shown.partition("<div><style>")[0])
    assert [it for it in coloured(page) if it[0].lower() == "hail"][:2] == [
        ("hail", False),
        ("HAIL", True),
    ]
    rows = page.rows("Text")
    assert [row[1] for row in rows[:2]] == ["No hail. But <script>HAIL $x$", "(no text)"]
    assert rows[2][1].endswith("hail")
    assert rows[3][1] == "hail " * 120 + "…"
    assert [float(row[2].replace("−", "-")) for row in rows] == pytest.approx(
        negating.predict(texts), rel=1e-3
    )
    assert "<script" not in shown
    assert "contribution" in shown


def test_several_text_columns_are_coloured_apart(text_gam, losses, fragment):
    rows = losses.with_columns(other=pl.col("text").reverse())
    y = 1.0 * (rows["cause"] == "hail") - 1.0 * (rows["cause"].reverse() == "hail")
    model = text_gam().set_params(text=["text", "other"]).fit(rows, y)
    shown = model.explain({"text": ["hail"], "other": ["hail"]}, by="word")._repr_html_()
    assert coloured(fragment(shown.partition("<div><style>")[0])) == [
        ("hail", True),
        ("hail", False),
    ]


def test_an_explanation_is_a_plain_frame(negating):
    explained = negating.explain(["hail w1", "no hail"], by="word")
    plain = pl.DataFrame(explained.to_dict())
    assert_frame_equal(explained, plain)
    assert explained.equals(plain)
    assert repr(explained) == repr(plain)
    assert_frame_equal(pl.concat([explained, plain]), pl.concat([plain, plain]))
    assert_frame_equal(pickle.loads(pickle.dumps(explained)), plain)
    assert explained.filter(row=1)._repr_html_() == plain.filter(row=1)._repr_html_()
    assert negating.explain([], by="word")._repr_html_() == plain.clear()._repr_html_()
