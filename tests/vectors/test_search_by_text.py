import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import lexigam as lx
from lexigam.errors import InputError


def names(count, seed):
    """One to four words of w0 to w199, the low numbers most often."""
    random = np.random.default_rng(seed)
    numbers = [random.random(random.integers(1, 5)) ** 2 * 200 for _ in range(count)]
    return pl.Series("name", [" ".join(f"w{int(it)}" for it in row) for row in numbers])


def plain_cosines(queries, among):
    """By scikit-learn, with the queries' own grams in the vocabulary so that they count."""
    options = {"analyzer": "char_wb", "ngram_range": (3, 3), "sublinear_tf": True}
    grams = TfidfVectorizer(**options).fit([*queries, *among]).vocabulary_
    tfidf = TfidfVectorizer(**options, vocabulary=grams).fit(among)
    return (tfidf.transform(queries) @ tfidf.transform(among).T).toarray()


def field(found, name):
    return found.list.eval(pl.element().struct[name]).to_list()


def matches(*arguments, **options):
    return field(lx.neighbours(*arguments, **options), "index")


def assert_best_of(found, scores, k, threshold):
    for row, rows, values in zip(
        scores, field(found, "index"), field(found, "similarity"), strict=True
    ):
        best = -np.sort(-row[row > (threshold or 0)])[:k]
        np.testing.assert_allclose(values, best, atol=2e-6)
        np.testing.assert_allclose(row[rows], best, atol=2e-6)
        assert len(set(rows)) == len(rows)


@pytest.mark.parametrize("count", [None, 3, 5000])
@pytest.mark.parametrize(("k", "threshold"), [(1, None), (40, None), (5, 0.8), (None, 0.6)])
def test_every_interface_gives_the_rows_of_a_plain_product(count, k, threshold):
    queries, among = names(200, 0), count and names(count, 1)
    cosines = plain_cosines(queries, among if count else queries)
    if not count:
        np.fill_diagonal(cosines, 0)
    found = lx.neighbours(queries, among, k, threshold)
    assert_best_of(found, cosines, k, threshold)
    frame = pl.concat(queries.to_frame().iter_slices(7), rechunk=False)
    expression = pl.col("name").lex.neighbours(among, k, threshold)
    assert frame.select(expression).equals(found.to_frame())
    assert frame.lazy().select(expression).collect(engine="streaming").equals(found.to_frame())


def test_texts_may_come_in_any_form():
    texts = pl.Series([None, "hail storm", "hail", "storms"])
    forms = [texts.to_list(), tuple(texts), texts.to_numpy(), pd.Series(texts.to_list())]
    forms += [texts.cast(pl.Categorical), texts.cast(pl.Enum(texts[1:])), texts.str.split(" ")]
    for form in forms:
        assert matches(form, form) == [None, [1, 2, 3], [2, 1], [3, 1]]
    assert lx.neighbours(np.array(["a", "b"])).name == "text_neighbours"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("KX-TG/10.32", "kxtg1032", True),
        ("O’Neil, Ann", "ann ONEIL", True),
        ("ＫＸ－１ <b>Cafe\u0301-Bar</b>", "kx1 cafébar", True),
        ("D&#39;Arc", "darc", True),
        ("kx - tg", "kx tg", True),
        ("kx -tg", "kxtg", False),
        ("x" * 50 + "a", "x" * 50 + "b", False),
    ],
)
def test_case_order_and_marks_inside_words_do_not_count(one, other, is_same):
    [[similarity]] = field(lx.neighbours([one], [other]), "similarity")
    assert (similarity == 1) == is_same


def test_any_script_finds_its_kin():
    right = [
        "Газпром нефть",
        "中国人民保险公司",
        "ธนาคารกรุงเทพ",
        "شركة الاتصالات",
        "삼성전자",
        "भारतीय रेल",
        "😀 🎉",
        "x",
    ]
    left = ["газпрм", "人民保险", "ธนาคาร", "الاتصالت", "삼성전", "भारतिय", "🎉", "X"]
    assert matches(left, right) == [[row] for row in range(8)]


@pytest.mark.parametrize("threshold", [None, 0, -1])
def test_no_word_or_no_shared_gram_is_no_match(threshold, vectors):
    texts = [None, "", "???", "", "???", "hail", "fire"]
    for table in (None, vectors):
        assert matches(texts, threshold=threshold, vectors=table) == [None, *[[]] * 6]
        assert matches(texts, texts, threshold=threshold, vectors=table) == [
            None,
            *[[]] * 4,
            [5],
            [6],
        ]


def test_rows_without_a_word_change_no_similarity():
    among = names(50, 1).to_list()
    assert lx.neighbours(names(9, 0), [*among, None, "?"]).equals(lx.neighbours(names(9, 0), among))


@pytest.mark.parametrize(
    "nothing", [[], [None], pl.Series([None], dtype=pl.String), pl.Series(dtype=pl.String)]
)
def test_an_empty_side(nothing, vectors):
    for table in (None, vectors):
        assert matches(["a", None], nothing, vectors=table) == [[], None]
        assert matches(nothing, ["a"], vectors=table) == [None] * len(nothing)
        assert lx.neighbours(nothing, vectors=table).dtype == lx.neighbours(["a"]).dtype


def test_an_equal_string_wins_a_tie_and_then_the_earlier_row():
    among = ["ACME ltd", "ltd acme", "Acme Ltd", "ACME ltd", "Acme Ltd", "acme"]
    assert matches(["Acme Ltd", "acme, ltd"], among) == [[2, 4, 0, 1, 3], [0, 1, 2, 3, 4]]
    assert matches(among, k=1, threshold=1) == [[3], [0], [4], [0], [2], []]
    assert matches(among, among, threshold=1.01) == [[]] * 6


def test_many_copies_and_many_spellings_of_one_name():
    """Compared pair by pair, these would not end."""
    marks = (
        pl.int_range(200_000, eager=True)
        .cast(str)
        .str.replace_many([*"0123456789"], [*"!?()[]{}+="])
    )
    found = lx.neighbours(pl.concat(["acme " + marks, pl.repeat("Acme", 200_000, eager=True)]), k=2)
    assert field(found[[1, 199_999, 200_000, -1]], "index") == [
        [0, 2],
        [0, 1],
        [200_001, 200_002],
        [200_000, 200_001],
    ]


def test_one_very_long_string():
    letters = np.random.default_rng(0).integers(0x430, 0x450, 500_000)
    long = "".join(map(chr, letters))
    among = [long[:20], long[:-1000], long.upper(), "z"]
    found = lx.neighbours([long], among)
    assert_best_of(found, plain_cosines([long], among), 5, None)
    assert found[0][0] == {"index": 2, "similarity": 1}


def test_groups_and_other_columns():
    frame = names(60, 0).to_frame().with_columns(other=names(60, 1), group=pl.int_range(60) % 2)
    for among in (None, "other"):
        found = frame.select(lx.neighbours("name", among).over("group")).to_series()
        assert found[1::2].equals(lx.neighbours(frame["name"][1::2], among and frame[among][1::2]))


def test_a_query_with_its_index_can_be_pickled(vectors):
    query = (
        names(9, 0).to_frame().lazy().select(lx.neighbours("name", names(50, 1), vectors=vectors))
    )
    assert pickle.loads(pickle.dumps(query)).collect().equals(query.collect())


LEFT = pl.DataFrame({"id": [1, 2, 3, 4], "name": ["Acme Ltd.", None, "Globx", "???"]})
RIGHT = pl.DataFrame({"name": ["", "Globex Ltd", None, "ACME LTD"], "city": [*"abcd"]})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(1, "ACME LTD"), (2, None), (3, "Globex Ltd"), (4, None)]),
        ({"k": 5, "how": "inner"}, [(1, "ACME LTD"), (1, "Globex Ltd"), (3, "Globex Ltd")]),
        ({"threshold": 0.9}, [(1, "ACME LTD"), (2, None), (3, None), (4, None)]),
    ],
)
def test_a_join_shows_the_text_that_it_matched(options, expected):
    found = lx.similarity_join(LEFT, RIGHT, "name", **options)
    assert found.columns == ["id", "name", "name_right", "city", "similarity"]
    assert found.select("id", "name_right").rows() == expected
    lazy = lx.similarity_join(LEFT.lazy(), RIGHT.lazy(), "name", **options)
    assert lazy.collect(engine="streaming").equals(found)


def test_a_join_with_itself_with_nothing_and_on_an_expression():
    for frame in (RIGHT, RIGHT.lazy()):
        found = lx.similarity_join(frame, on="name").lazy().collect()
        assert found["city_right"].to_list() == [None, "d", None, "b"]
    assert lx.similarity_join(LEFT, RIGHT.clear(), "name")["name_right"].to_list() == [None] * 4
    assert lx.similarity_join(LEFT.clear(), RIGHT, "name").shape == (0, 5)
    found = lx.similarity_join(
        LEFT, RIGHT, pl.col("id").replace_strict(1, "c", default=None), right_on="city"
    )
    assert found["city"].to_list() == ["c", None, None, None]


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_vectors_give_fifteen_percent_of_the_similarity(vectors, is_weighted, threshold):
    queries, among = names(50, 0), names(30, 1).unique(maintain_order=True)
    weighted = vectors.weighted(names(99, 2) if is_weighted else among)
    meaning = lx.pairwise_similarity(weighted.embed(queries), weighted.embed(among))
    spelling = plain_cosines(queries, among)
    found = lx.neighbours(
        queries, among, 1, threshold, vectors=weighted if is_weighted else vectors
    )
    assert_best_of(found, (0.85 * spelling + 0.15 * meaning) * (spelling > 0), 1, threshold)


def test_meaning_decides_between_equal_spellings_and_unknown_words_go_by_spelling():
    table = lx.WordVectors(["car", "auto", "bird"], [[1, 0], [1, 0.1], [0, 1]])
    left, right = (
        pl.DataFrame({"a": ["red car", "ACME"]}),
        pl.DataFrame({"a": ["red bird", "red auto", "acme"]}),
    )
    assert lx.similarity_join(left, right, "a")["a_right"].to_list() == ["red bird", "acme"]
    found = lx.similarity_join(left.lazy(), right, "a", vectors=table).collect()
    assert found["a_right"].to_list() == ["red auto", "acme"]
    assert found["similarity"][1] == 1
    assert matches(["Red Auto"], right["a"], threshold=1, vectors=table) == [[1]]


def test_mistakes_are_named(vectors):
    for arguments, options, message in [
        ((["a"], [[1.0]]), {}, "one side holds texts and the other vectors"),
        (([[0.0]], ["a"]), {}, "one side holds texts and the other vectors"),
        ((["a"],), {"metric": "dot"}, "compared by their cosine"),
        (([[1.0]],), {"vectors": vectors}, "vectors= is for texts"),
        ((["a"],), {"vectors": 3}, "vectors must be WordVectors"),
        ((["a", 3],), {}, "row 1 of the texts is 3"),
    ]:
        with pytest.raises(InputError, match=message):
            lx.neighbours(*arguments, **options)


def test_real_product_names(shared):
    abt, buy = (pl.read_parquet(shared / f"data/abt_buy/{it}.parquet") for it in ("abt", "buy"))
    found = lx.similarity_join(abt, buy, "name")
    assert (found["product"] == found["product_right"]).sum() >= 0.86 * abt.height


def test_the_result_is_the_same_on_any_number_of_threads():
    def run(threads):
        settings = os.environ | {"POLARS_MAX_THREADS": threads}
        return subprocess.check_output([sys.executable, __file__], env=settings)

    assert run("1") == run("5")


if __name__ == "__main__":
    table = lx.WordVectors(
        [f"w{it}" for it in range(200)], np.random.default_rng(0).normal(size=(200, 24))
    )
    for mixed in (None, table):
        print(lx.neighbours(names(12_000, 0), k=2, vectors=mixed).to_list())
