import io
import sys
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import lexigam as lx


def lines(axes, style):
    return [it.get_xydata() for it in axes.lines if it.get_gid() == style]


def labels(axes):
    return [it for it in axes.texts if it.get_gid() == "label"]


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


def test_the_most_important_terms_or_those_named(model):
    ranked = model.terms_.sort("importance", descending=True)["term"]
    assert [it.split(",")[0] for it in titles(model.plot(3))] == ranked[:3].to_list()
    assert titles(model.plot(["fire", "age", "fire"])) == ["fire", "age"]


def test_a_curve_is_the_models_and_is_dashed_where_no_row_lies(model, losses):
    axes, train = model.plot(["hail"]).axes[0], losses[:1200]
    effects = model.effects(1001).filter(pl.col("term") == "hail")
    solid, dashed = lines(axes, "curve"), lines(axes, "no-data")
    x, y = np.vstack(solid + dashed).T
    assert y == pytest.approx(np.interp(x, effects["value"], effects["effect"]), abs=1e-3)

    values = model.explain(train).filter(pl.col("term") == "hail")["value"].to_numpy()
    assert dashed[-1][-1, 0] == 1
    assert not any(((it[0, 0] < values) & (values < it[-1, 0])).any() for it in dashed)
    assert all(((it[0, 0] <= values) & (values <= it[-1, 0])).any() for it in solid)
    share = train["text"].str.contains("hail").mean()
    assert f"{share:.0%}" in [it.get_text() for it in labels(axes)]


def test_words_are_marked_at_their_similarity_and_never_overlap(model, vectors):
    figure = model.plot(model.words_[:6])
    figure.canvas.draw()
    for axes in figure.axes:
        boxes = [it.get_window_extent() for it in labels(axes)]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        _, itself, *others = (it.get_text() for it in labels(axes))
        assert itself == axes.get_title()
        assert len(others) >= 3
        marked = np.vstack(lines(axes, "point"))[:, 0]
        assert marked == pytest.approx(vectors.cosine([itself], others)[0], abs=1e-6)


def test_the_word_count_is_shown_in_words(text_gam, losses):
    model = text_gam(words=["hail"], select=False).fit(losses, "loss")
    axes = model.plot(["(word count)"]).axes[0]
    counts = [int(it.get_text()) for it in axes.get_xticklabels()]
    assert len(counts) >= 2
    assert np.exp(axes.get_xticks()) == pytest.approx(counts)


def test_a_factor_shows_its_commonest_levels_by_effect(model):
    names = [it.get_text().split()[0] for it in model.plot(["region"]).axes[0].get_yticklabels()]
    assert (len(names), names[0], names[-1]) == (12, "r1", "r0")


def test_a_named_term_is_drawn_for_each_class_that_uses_it(classifier):
    classes = classifier.terms_.filter(pl.col("term") == "hail")["class"]
    assert set(titles(classifier.plot(["hail"]))) == {f"hail → {it}" for it in classes}


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["haill"], "no term 'haill'; did you mean 'hail'"),
        (["zebra"], "no term 'zebra'; terms_ lists"),
        ("hail", r"pass \['hail'\]"),
        ([], "terms is empty"),
        ([1], "must hold strings"),
        (0, "at least 1"),
        (2.5, "whole number"),
    ],
)
def test_bad_terms(model, terms, message):
    with pytest.raises(lx.LexigamError, match=message):
        model.plot(terms)


def test_an_intercept_only_model(intercept_only):
    assert "only an intercept" in intercept_only.plot().texts[0].get_text()
    with pytest.raises(ValueError, match="'x0' was a candidate, but was not chosen"):
        intercept_only.plot(["x0"])


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_text_is_never_maths_and_raises_no_warning(odd_model, kind):
    figure, image = odd_model.plot(["<b>$a_$", "$\\n$" if kind == "png" else "火灾"]), io.BytesIO()
    figure.savefig(image, format=kind, bbox_inches="tight" if kind == "png" else None, dpi=40)
    assert image.tell() > 1000
    levels = {it.get_text().split()[0] for it in figure.axes[0].get_yticklabels()}
    assert "$x^$" in levels
    # A box stands for a character that no installed font has.
    assert levels & {"🔥", "□"}
    assert levels & {"火灾", "□□"}


def test_a_figure_shows_in_a_notebook_without_pyplot(model, monkeypatch):
    # Importing it now fails.
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    figure = model.plot(1)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.canvas.manager is None
