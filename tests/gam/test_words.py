"""Word effects, explanations by word, and leaving words out."""

import math
import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lexigam as lx

TRUTH = runpy.run_path(str(Path(__file__).parents[2] / "examples/make_claims.py"))


@pytest.fixture(scope="module")
def model(default_vectors, example):
    return lx.TextGAM("description", default_vectors, log_target=True).fit(example, "loss")


def test_the_top_words_of_the_example_are_the_true_ones(model):
    kinds = [TRUTH["CAUSES"], TRUTH["OBJECTS"], TRUTH["SEVERITIES"]]
    truth = {word: it - np.mean(list(kind.values())) for kind in kinds for word, it in kind.items()}
    effects = model.word_effects_
    assert all(
        effect * truth[word] > 0 for word, effect in effects["word", "effect"].head(10).rows()
    )
    assert not set(" ".join(TRUTH["PLACES"]).split()) & set(" ".join(effects["word"][:20]).split())
    assert effects["is_clear"].is_sorted(descending=True)
    assert effects.filter(word="storm")["effect"].item() > 0


@pytest.mark.parametrize("lexicon", [True, False])
def test_an_effect_is_the_mean_fall_on_deleting_the_word(lexicon, default_vectors, claims):
    """Exactly so for a word of up to 200 texts, and else for a sample of them."""
    tokens = lx.tokenize(claims[0]["description"])
    is_plain = ~tokens.list.eval(pl.element().is_in(lx.Tokenizer().negators)).list.any()
    texts, y = tokens.filter(is_plain).list.join(" "), claims[0]["loss"].filter(is_plain).log()
    model = lx.TextGAM(vectors=default_vectors, lexicon=lexicon).fit(texts, y)
    distinct = " " + texts.unique() + " "
    effects = model.word_effects_
    checked = pl.concat(
        [effects.head(30), effects.filter(pl.col("word").str.contains(" ")).head(5)]
    )
    for word, count, effect in checked.select("word", "texts", "effect").rows():
        held = distinct.filter(distinct.str.contains(f" {word} ", literal=True))
        falls = model.predict(held) - model.predict(held.str.replace_all(rf"\b{word}\b", ""))
        assert falls.mean() * effect > 0
        if count == len(held) <= 200:
            assert effect == pytest.approx(falls.mean(), abs=2e-3), word


def brute_force_shapley(value, players):
    shares, count = [], len(players)
    for index, player in enumerate(players):
        others = players[:index] + players[index + 1 :]
        shares.append(
            sum(
                (value([*some, player]) - value(list(some))) / count / math.comb(count - 1, size)
                for size in range(count)
                for some in combinations(others, size)
            )
        )
    return shares


@pytest.mark.parametrize("text", ["blaze in school basement", "fire roof fire hail minor", "sign"])
def test_the_curves_shares_are_shapley_values(text, default_vectors, example):
    words = ["fire", "hail", "roof", "minor", "bench"]
    model = lx.TextGAM("description", default_vectors, words=words, select=False)
    model.fit(example, example["loss"].log())
    tokens = text.split()
    found = model.explain([text], by="word")
    start = found["contribution"][0]
    shares = brute_force_shapley(
        lambda some: model.predict([" ".join(some)])[0] if some else start, tokens
    )
    expected = (
        pl.DataFrame({"word": tokens, "share": shares}).group_by("word", maintain_order=True).sum()
    )
    assert found["word"].to_list() == ["(start)", *expected["word"]]
    np.testing.assert_allclose(found["contribution"], [start, *expected["share"]], atol=1e-6)


def test_words_without_an_effect_get_next_to_none(model, example):
    shares = model.explain(example, by="word").group_by("word").agg(pl.mean("contribution"))
    shares = dict(shares.rows())
    assert max(abs(shares[it]) for it in ["stadium", "museum", "school", "the", "by", "at"]) < 0.15
    assert shares["tornado"] > 1.5


def test_words_add_up_with_covariates_and_several_texts(vectors, invented):
    rows, eta = invented(2000)
    rows = rows.with_columns(note=pl.col("text").shift(1), years=2.0)
    y = np.exp(eta + rows["note"].str.contains("hail").fill_null(False).to_numpy())
    model = lx.TextGAM(["text", "note"], vectors, ["age", "region"], "gamma", exposure="years").fit(
        rows, y
    )
    new = pl.concat(
        [rows[:300], rows[:2].with_columns(text=pl.Series([None, "zzz"]), note=None)],
        how="vertical_relaxed",
    )
    explained = model.explain(new, by="word")
    totals = explained.group_by("row", maintain_order=True).agg(pl.sum("contribution"))
    np.testing.assert_allclose(totals["contribution"].exp(), model.predict(new), rtol=1e-12)
    assert set(explained["kind"]) == {"start", "word", "negated", "covariate", "offset"}
    assert explained.filter(word="note: hail")["contribution"].min() > 0.3
    assert model.word_effects_.filter(word="note: hail")["lower"].item() > 0.5
    with pl.Config(streaming_chunk_size=70):
        listed = new.lazy().select(model.explain(by="word")).collect(engine="streaming")
    flat = listed["explanation"].explode(empty_as_null=False).struct.unnest()
    assert flat.equals(pl.DataFrame(explained).drop("row"))
    assert model.explain(new[:0], by="word").schema == explained.schema


def test_a_copy_without_words_is_blind_to_them(model, tmp_path):
    model.without(["Fire", "courthouse"]).save(tmp_path / "m")
    blind = lx.load(tmp_path / "m")
    texts = ["fire damage to roof at the courthouse", "damage to roof at the"]
    assert blind.predict(texts).tolist() == [model.predict(texts)[1]] * 2
    assert not {"fire", "courthouse"} & set(" ".join(blind.word_effects_["word"]).split())
    assert "fire" in model.word_effects_["word"]
    assert np.ptp(model.without(["description: hail"]).predict(["roof hail", "roof"])) == 0
    with pytest.raises(lx.LexigamError, match="'not' negates other words"):
        model.without(["not hail"])


def test_a_name_is_left_out_with_its_possessive():
    rng = np.random.default_rng(0)
    words = ["ann's", "roof", "hail", "fire", "wall", "door", "pipe", "shed"]
    vectors = lx.WordVectors(words, rng.normal(size=(len(words), 16)))
    texts = [" ".join(rng.choice(words, 4)) for _ in range(400)]
    y = [("ann's" in it) + ("fire" in it) + rng.normal(0, 0.1) for it in texts]
    model = lx.TextGAM(vectors=vectors).fit(texts, y)
    assert "ann's" in model.word_effects_["word"]
    refitted = lx.TextGAM(vectors=vectors, exclude_words=["Ann"]).fit(texts, y)
    for blind in (model.without(["Ann"]), refitted):
        assert np.ptp(blind.predict(["Ann\u2019s roof", "roof"])) == 0
        assert not blind.word_effects_["word"].str.contains("ann").any()


def test_a_chinese_character_speaks_in_a_word_that_training_lacks():
    good, bad, plain = (
        ["好吃", "美好", "好看", "良好"],
        ["很差", "差劲", "误差"],
        ["今天", "米饭", "我们"],
    )
    words, rng = [*good, *bad, *plain, "好听", "难听"], np.random.default_rng(0)
    vectors = lx.WordVectors(words, np.eye(len(words)))
    rows = [list(rng.choice(good + bad + plain, 3)) for _ in range(300)]
    y = [sum((it in good) - (it in bad) for it in row) + rng.normal(0, 0.2) for row in rows]
    texts = pl.Series([" ".join(row) for row in rows])
    model = lx.TextGAM(vectors=vectors, max_selected=1).fit(texts, y)
    with_good, without = model.predict(["米饭 好听", "米饭 难听"])
    assert with_good > without + 0.2

    lines = model.explain(["好吃 米饭 美好"], by="word")
    assert lines["contribution"].sum() == pytest.approx(model.predict(["好吃 米饭 美好"])[0])
    assert (lines.filter(pl.col("word").is_in(good))["contribution"] > 0.5).sum() == 2
    held = texts.filter(texts.str.contains("好吃")).unique()
    fall = np.mean(model.predict(held) - model.predict(held.str.replace_all("好吃", "")))
    assert model.word_effects_.filter(word="好吃")["effect"].item() == pytest.approx(fall, abs=2e-3)
