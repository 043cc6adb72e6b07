"""The defaults on real data. benches/accuracy_space.py has the sets that are too slow for here."""

import polars as pl
import pytest

import lexigam as lx

pytestmark = pytest.mark.filterwarnings("ignore:.*gave no training pair")


@pytest.fixture
def read(shared):
    return lambda name: pl.read_parquet(shared / "data" / f"{name}.parquet")


def every_fifth(rows):
    is_test = pl.int_range(pl.len()) % 5 == 0
    return rows.filter(~is_test), rows.filter(is_test)


@pytest.mark.parametrize(
    ("name", "test", "text", "labels", "target"),
    [
        ("lgpif", "validation", "description", "peril", 0.84),
        ("banking77", "test", "text", "label", 0.915),
        ("cooking", "validation", "text", "labels", 0.7),
        (
            "newsgroups20",
            "test",
            pl.concat_str("subject", "text", separator=" ", ignore_nulls=True),
            "label",
            0.85,
        ),
    ],
    ids=["lgpif", "banking77", "cooking", "newsgroups20"],
)
def test_classification(read, name, test, text, labels, target):
    space = lx.train_tagspace(read(f"{name}/train"), text, labels)
    scores = space.evaluate(read(f"{name}/{test}"), text=text)
    assert scores["hit@1"] >= target
    assert scores["calibration_error"] < (0.09 if space.options["loss"] == "ova" else 0.045)


def test_sets_of_topics(read):
    text = pl.concat_str("title", "text", separator=" ", ignore_nulls=True)
    space = lx.train_tagspace(read("reuters21578/train"), text)
    assert space.evaluate(read("reuters21578/test"), text=text)["micro_f1"] >= 0.85


def test_dutch_questions(read):
    train, test = every_fifth(read("dekamer/dekamer").drop_nulls("question_theme_main"))
    assert (
        lx.train_tagspace(train, "question", "question_theme_main").evaluate(test)["hit@1"] >= 0.79
    )


def test_titles_find_their_descriptions_better_than_untrained(read):
    train, test = every_fifth(read("ag_news/test"))
    trained, untrained = (
        lx.train_pairspace(train, "title", "description", **options).evaluate(test)["mrr"]
        for options in ({}, {"learning_rate": 0, "epochs": 1})
    )
    assert trained > untrained
