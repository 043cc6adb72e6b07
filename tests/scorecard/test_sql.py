"""The SQL on real databases."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigam as lx
from lexigam.scorecard.columns import WordsColumn
from lexigam.scorecard.dialects import DIALECTS
from lexigam.scorecard.matching import all_foldings, foldings_for


def test_sql_gives_the_same_predictions(database, cards, family, new_rows):
    database.check(cards[family], new_rows)


def test_a_collation_that_ignores_case_changes_nothing(database, cards, new_rows):
    collation = " COLLATE NOCASE.NOACCENT"
    if database.dialect == "postgres":
        options = "provider = icu, locale = 'tr-u-ks-level1', deterministic = false"
        database.connection.execute(f"CREATE COLLATION pg_temp.loose ({options})")
        collation = " COLLATE pg_temp.loose"
    database.check(cards["gaussian"], new_rows, collation)


def test_an_unseen_level_gets_no_points(database, cards, new_rows):
    strangers = new_rows.with_columns(pl.col("text_1").str.to_uppercase(), pl.col("zone") + 3)
    with pytest.warns(lx.LexigamWarning, match="unseen in training"):
        database.check(cards["gaussian"], strangers)


def test_a_level_matches_in_other_spellings(database, cards, new_rows):
    card, region = cards["gaussian"], pl.col("text_1")
    typed = pl.when(region.str.starts_with("O")).then(" " + region.str.to_uppercase() + ".")
    respelt = new_rows.with_columns(typed.otherwise(region).alias("text_1"))
    assert "O'Brien" in card.table["entry"]
    assert card.predict(respelt).tolist() == card.predict(new_rows).tolist()
    database.check(card, respelt)


def test_a_value_on_a_limit_is_in_the_same_band(database, cards, new_rows):
    card, age = cards["gaussian"], new_rows.columns[1]
    bands = card.table.filter(pl.col("column") == age)
    limits = pl.concat([bands["lower"], bands["upper"]]).drop_nulls().to_numpy()
    ages = np.concatenate([limits, np.nextafter(limits, 0), [-1e90, 1e90]])
    assert len(limits) >= 3
    database.check(card, new_rows.head(len(ages)).with_columns(pl.Series(age, ages)))


def test_columns_of_other_types(database, rows, quick_model):
    rng = np.random.default_rng(2)
    hours, draws = rng.integers(0, 20_000, len(rows)), rng.integers(0, 3, (4, len(rows)))
    frame = pl.DataFrame(
        {
            "a": rows.to_series(),
            "b": rows.to_series().reverse(),
            "when": [datetime(1969, 1, 1) + timedelta(hours=int(it)) for it in hours],
            "wait": [timedelta(hours=int(it)) for it in hours[::-1]],
            "tenths": pl.Series(draws[0] / 10, dtype=pl.Float32),
            "code": draws[1],
            "flag": draws[2] == 0,
            "rate": np.array([0.1, 2.0, np.nan])[draws[3]],
        }
    )
    y = (hours > 5000) + 2.0 * (hours[::-1] > 15_000) + draws.sum(axis=0)
    y += sum(frame[it].str.contains("fire").to_numpy() for it in "ab")
    numbers, factors = ["when", "wait", "tenths"], ["code", "flag", "rate"]
    y += rng.normal(0, 0.1, len(y))
    model = quick_model(frame, y, ["a", "b"], covariates=numbers, categorical=factors)
    card = model.scorecard(frame, y)
    assert set(card.table["column"].drop_nulls()) == set(frame.columns)
    database.check(card, frame)


def test_the_ceiling_and_a_bare_base(database, cards, rows, new_rows, quick_model):
    worst = new_rows.with_columns(pl.lit("fire don't οδος 火灾").alias(rows.columns[0]))
    rates = cards["gamma"].predict(worst) / worst["years"].to_numpy()
    assert rates.max() == pytest.approx((rows["gamma"] / rows["years"]).max(), rel=1e-5)
    database.check(cards["gamma"], worst)
    with pytest.warns(lx.LexigamWarning, match="only its base"):
        bare = quick_model(rows, "years").scorecard(rows, "years")
    database.check(bare, new_rows)


@pytest.mark.parametrize("ends_sentences", [False, True])
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from(".!\n'’ İKςA\\")),
        min_size=5,
    )
)
def test_any_text_is_normalised_alike(database, ends_sentences, texts):
    column = WordsColumn("text", foldings_for(["kaiσéж"]), ends_sentences=ends_sentences)
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


@pytest.mark.parametrize("ends_sentences", [False, True])
@given(
    st.lists(
        st.lists(st.sampled_from([*"<>&;#/= a'ﬁ", "amp", "br", "39"])).map("".join), min_size=5
    )
)
def test_any_markup_is_dropped_alike(database, ends_sentences, texts):
    column = WordsColumn(
        "text", foldings_for(["fire"]), drops_html=True, ends_sentences=ends_sentences
    )
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


def test_a_card_reads_text_as_people_write_it(cards, new_rows):
    def price(text):
        return cards["gaussian"].predict(
            new_rows[:1].with_columns(pl.lit(text).alias(new_rows.columns[0]))
        )

    assert price("ﬁre<br />don&#39;t") == price("ＦＩＲＥ&amp;don't") == price("fire don't")
    assert price("a<fire") == price("fire") > price('<p class="fire">') == price("")


@pytest.mark.parametrize("ends_sentences", [False, True])
def test_every_character_is_normalised_alike(database, ends_sentences):
    points = [*range(1, 0xD800), *range(0xE000, 0x20100), 0x3FFFF, 0x40000, 0x10FFFF]
    texts = ["a".join(map(chr, points[at : at + 500])) for at in range(0, len(points), 500)]
    column = WordsColumn("text", all_foldings(), ends_sentences=ends_sentences)
    found = database.select(column.sql(DIALECTS[database.dialect]), pl.DataFrame({"text": texts}))
    assert found == column.read(texts).to_list()


def test_a_phrase_does_not_cross_the_end_of_a_sentence(database, quick_model):
    rng = np.random.default_rng(0)
    middles = rng.choice(["no fire", "No. Fire", "fire", "no"], 1000)
    fillers = rng.integers(0, 200, (1000, 2))
    texts = [f"w{a} w1 w2 {it} w{b} w3 w4." for it, (a, b) in zip(middles, fillers, strict=True)]
    y = (middles == "no fire") + rng.normal(0, 0.1, 1000)
    card = quick_model(texts, y, None).scorecard(texts, y, 1)
    assert card.table.select("entry", "rows").row(1) == ("no fire", (middles == "no fire").sum())
    held = ["No fire.", "Hurt? No - 'fire'", "no <b>fire</b>", "no&nbsp;fire"]
    apart = ["Anyone hurt? No. Fire in the shed.", "no!fire", "no\r\nfire", "no。fire", None]
    apart += ["no; fire", "no | fire", '"No." Fire', "<p>no</p><P>fire</P>", "no<br/>fire"]
    frame = pl.DataFrame({"text": held + apart})
    assert (card.predict(frame) > 0.5).tolist() == [True] * len(held) + [False] * len(apart)
    database.check(card, frame)


def test_each_item_of_a_list_is_a_sentence(database, quick_model):
    rng = np.random.default_rng(0)
    kinds = [["w1 fire"], ["w1", None, "fire"], ["fire w1"], []]
    drawn = rng.integers(0, 4, 600)
    tags = [[*kinds[it], f"w{rng.integers(2, 200)}"] for it in drawn]
    frame = pl.DataFrame({"tags": tags, "y": (drawn == 0) + rng.normal(0, 0.1, 600)})
    card = quick_model(frame, "y", "tags", notations={"tags": "list"}).scorecard(frame, "y", 1)
    new = pl.DataFrame({"tags": [*kinds, None]})
    assert (card.predict(new) > 0.5).tolist() == [True, False, False, False, False]
    database.check(card, new)


def test_an_unknown_dialect_is_refused(cards):
    with pytest.raises(lx.LexigamError, match="'duckdb', 'postgres'"):
        cards["gaussian"].to_sql("oracle")
