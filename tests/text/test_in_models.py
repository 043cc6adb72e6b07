"""What the tokenizer's rules mean for a fitted model, and for the texts that it shows."""

import numpy as np
import polars as pl
import pytest

import lexigam as lx
from lexigam.report.passages import pieces

NEUTRAL = [f"w{it}" for it in range(20)]
WORDS = [*NEUTRAL, "fire", "tornado", "injuries", "a", "c", "held"]
EFFECTS = {
    "fire": 2,
    "no fire": 0,
    "tornado": 3,
    "no injuries": 0,
    "hasn't held": -2,
    ":)": 1,
    ":(": -1,
    "A+": 1,
    "A-": -1,
}
MARKUP = [
    '<a href="mailto:kowalski@x.org">',
    '<a class href="mailto:kowalski@x.org">',
    "<!-- kowalski -->",
    "<!-- <b> kowalski > -->",
    '<img alt="a > kowalski" src=x>',
    "<script>var kowalski = 1</script>",
    "<style>.kowalski {}</style>",
    '<v:shape id="kowalski">',
]


def table(**settings):
    return lx.WordVectors(WORDS, np.eye(len(WORDS)), tokenizer=lx.Tokenizer(**settings))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    phrases = rng.choice(list(EFFECTS), 1500)
    texts = [" ".join(rng.choice(NEUTRAL, rng.integers(2, 6))) + f". {it}" for it in phrases]
    y = np.array([EFFECTS[it] for it in phrases]) + rng.normal(0, 0.1, len(texts))
    return pl.DataFrame({"text": texts, "y": y})


@pytest.fixture(scope="module")
def model(rows):
    return lx.TextGAM("text", table()).fit(rows, "y")


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("No injuries\nTornado", "No injuries. Tornado"),
        ("<li>No injuries</li><li>Tornado</li>", "No injuries. Tornado"),
        ("w1 no\nfire", "w1 no fire"),
        ("w1 hasnt held", "w1 hasn't held"),
    ],
)
def test_equal_meanings_get_equal_predictions(model, text, same):
    assert model.predict([text]) == model.predict([same])


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        *((it, EFFECTS[it]) for it in (":)", ":(", "A+", "A-")),
        ("fire: yes", 2),
        ("fire: no", 0),
        ("No 5 tornado", 3),
        ("not only fire", 2),
    ],
)
def test_signs_are_learnt_and_negations_are_true(model, ending, expected):
    assert model.predict([f"w1 w2 w3. {ending}"])[0] == pytest.approx(expected, abs=0.5)


def test_a_signed_word_also_finds_its_plain_entry():
    found = pieces("A+ c#, fire: no :)", table(), "")
    assert {it.text: it.readings for it in found if it.name} == {
        "A+": ("a", "a+"),
        "c#": ("c", "c#"),
        "fire": ("not fire",),
        "no": ("no",),
        ":)": (":)",),
    }


def test_a_saved_model_keeps_its_rules(rows, tmp_path):
    lx.TextGAM("text", table(version=2)).fit(rows, "y").save(tmp_path / "m")
    old = lx.load(tmp_path / "m")
    assert old.predict(["w1 :)"]) == old.predict(["w1 :("])
    assert old.predict(["No injuries\nTornado"]) == old.predict(["No injuries Tornado"])


@pytest.mark.parametrize("markup", MARKUP)
@pytest.mark.parametrize("settings", [{}, {"version": 2}, {"version": 1}, {"split": "whitespace"}])
@pytest.mark.parametrize(
    "text", ["{0}fire {0} w1{0}", "ﬁre &amp;{0}hasnt", "{0}", "w1 " * 119 + "{0} w2 w3"]
)
def test_no_passage_holds_markup(markup, settings, text):
    written = text.format(markup)
    for cell in (written, pl.Series(written.split())):
        shown = "".join(it.text for it in pieces(cell, table(**settings), ""))
        assert "kowalski" not in shown
        assert not {*"<>"} & {*shown}


def test_no_view_of_a_text_holds_markup(model, rows, tmp_path):
    marked = rows.with_columns(text=MARKUP[0] + pl.col("text") + "</a>" + "".join(MARKUP[1:]))
    model.report(tmp_path / "report.html", marked, "y")
    worked = model.work_out(marked[:2])
    for view in (
        (tmp_path / "report.html").read_text(encoding="utf-8"),
        model.explain(marked[:2], by="word")._repr_html_(),
        repr(worked),
    ):
        assert "kowalski" not in view
        assert "mailto" not in view
    assert "".join(it.text for it in worked[0].texts[0]).strip() == rows["text"][0]
