import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lexigam as lx
from lexigam.errors import InputError


def column(count, seed, nulls=()):
    values = np.random.default_rng(seed).normal(size=(count, 6)).astype(np.float32)
    return pl.Series("embedding", values).gather(
        [None if it in nulls else it for it in range(count)]
    )


def plain(queries, among, k, threshold):
    """For each row, its neighbours' indices, by the definition."""
    rows = [(at, np.array(it)) for at, it in enumerate(among or queries) if it is not None]
    positions, units = [at for at, _ in rows], np.array([it / np.linalg.norm(it) for _, it in rows])
    for row, query in enumerate(queries):
        if query is None:
            yield None
            continue
        cosines = units @ query / np.linalg.norm(query)
        order = [it for it in np.argsort(-cosines) if threshold is None or cosines[it] >= threshold]
        yield [positions[it] for it in order if among or positions[it] != row][:k]


def indices(found):
    return found.list.eval(pl.element().struct["index"]).to_list()


@pytest.mark.parametrize("count", [None, 3, 200, 5000])
@pytest.mark.parametrize(("k", "threshold"), [(1, None), (40, None), (5, 0.8), (None, 0.9)])
def test_every_interface_gives_the_rows_of_the_definition(count, k, threshold):
    queries, among = column(60, 0, [0, 7, 59]), count and column(count, 1, [1])
    found = lx.neighbours(queries, among, k, threshold)
    assert indices(found) == list(plain(queries.to_list(), count and among.to_list(), k, threshold))
    frame = pl.concat(queries.to_frame().iter_slices(7), rechunk=False)
    expression = pl.col("embedding").lex.neighbours(among, k, threshold)
    assert frame.select(expression).equals(found.to_frame())
    assert frame.lazy().select(expression).collect(engine="streaming").equals(found.to_frame())
    for rows in (
        queries.to_list(),
        pd.Series(queries.to_list()),
        queries.cast(pl.List(pl.Float64)),
    ):
        assert lx.neighbours(rows, among, k, threshold).equals(found)


def test_similarities_are_those_of_the_full_matrix():
    matrix = column(50, 0).to_numpy()
    for metric in ("cosine", "dot"):
        full = lx.pairwise_similarity(matrix, metric=metric)
        np.fill_diagonal(full, -np.inf)
        found = lx.neighbours(matrix, k=3, metric=metric).explode(empty_as_null=False)
        np.testing.assert_array_equal(found.struct["similarity"], -np.sort(-full)[:, :3].ravel())


def test_a_copy_is_a_neighbour_but_the_row_itself_is_not():
    copies = np.tile(column(1, 0).to_numpy(), (4, 1))
    assert indices(lx.neighbours(copies, k=1, threshold=1)) == [[1], [0], [0], [0]]
    assert indices(lx.neighbours(copies[:1])) == [[]]


def test_a_later_filter_or_slice_does_not_narrow_the_search():
    frame = column(30, 0).to_frame().with_row_index()
    query = (
        frame.lazy().with_columns(lx.neighbours("embedding")).filter(pl.col("index") > 9).head(5)
    )
    assert query.collect().equals(frame.with_columns(lx.neighbours("embedding"))[10:15])


def test_groups_and_other_columns():
    frame = (
        column(20, 0, [3])
        .to_frame()
        .with_columns(other=column(20, 1), group=pl.int_range(20) // 10)
    )
    found = frame.select(lx.neighbours("embedding", k=2).over("group")).to_series()
    assert found[10:].equals(lx.neighbours(frame["embedding"][10:], k=2))
    found = frame.select(lx.neighbours("embedding", among="other"))
    assert found.equals(lx.neighbours(frame["embedding"], frame["other"]).to_frame())


def test_nothing_to_search_or_to_search_for():
    some, nulls = column(2, 0), column(2, 0, [0, 1])
    assert (
        lx.neighbours(some, nulls).to_list() == lx.neighbours(some, some[:0]).to_list() == [[], []]
    )
    assert lx.neighbours(nulls, some).to_list() == lx.neighbours(nulls).to_list() == [None, None]
    assert lx.neighbours(some[:0], some).dtype == lx.neighbours(some).dtype


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_a_vector_of_zeros_matches_nothing(metric):
    rows = [[0, 0], None, [0, 1], [-0.0, 0], [0, -1], [1, 0.5]]
    assert indices(lx.neighbours(rows, metric=metric)) == [[], None, [5, 4], [], [5, 2], [2, 4]]
    assert indices(lx.neighbours(np.eye(3, 2), rows, 1, metric=metric)) == [[5], [2], []]
    assert indices(lx.neighbours(rows, np.zeros((2, 2)), metric=metric))[2] == []
    assert indices(lx.neighbours(np.zeros((2, 2)), metric=metric)) == [[], []]


def test_the_embedding_of_a_text_with_no_word_is_not_joined(vectors):
    left, right = pl.DataFrame({"a": ["", "???", "fire"]}), pl.DataFrame({"a": ["", "hail"]})
    found = lx.similarity_join(left, right, vectors.embed("a"))
    assert found["a_right"].to_list() == [None, None, "hail"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((pl.Series("id", [1]),), "'id' has type Int64, which is neither text nor vectors"),
        (([[1.0, 2.0]], [[1.0]]), "2 dimensions, but those searched have 1"),
        (([None, [1.0], [np.nan]],), "row 2 of embeddings has a value that is not finite"),
        (([[1.0], [1.0, 2.0]],), "must be a matrix"),
        (([[1.0]], "column"), "or vectors themselves"),
        (("column", None, 0), "k must be"),
        (("column", None, None), "needs a threshold"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        lx.neighbours(*arguments)


LEFT = pl.DataFrame({"id": [1, 2, 3], "embedding": [[1.0, 0.0], None, [-3.0, 4.0]]})
RIGHT = pl.DataFrame({"id": [*"abc"], "embedding": [None, [0.0, 2.0], [4.0, 3.0]]})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(1, "c", 0.8), (2, None, None), (3, "b", 0.8)]),
        ({"k": 5, "how": "inner"}, [(1, "c", 0.8), (1, "b", 0), (3, "b", 0.8), (3, "c", 0)]),
        ({"threshold": 0.9}, [(1, None, None), (2, None, None), (3, None, None)]),
    ],
)
def test_a_join_keeps_the_left_rows_in_order(options, expected):
    schema = {"id": pl.Int64, "id_right": pl.String, "similarity": pl.Float32}
    found = lx.similarity_join(LEFT, RIGHT, **options)
    assert_frame_equal(
        found.drop("embedding"), pl.DataFrame(expected, schema, orient="row"), abs_tol=1e-6
    )
    lazy = lx.similarity_join(LEFT.lazy(), RIGHT.lazy(), **options)
    assert lazy.collect(engine="streaming").equals(found)


def test_a_join_with_itself_with_nothing_and_on_an_expression(vectors):
    for right in (None, LEFT):
        assert lx.similarity_join(LEFT, right)["id_right"].to_list() == [3, None, 1]
    assert lx.similarity_join(LEFT, RIGHT.clear())["id_right"].to_list() == [None] * 3
    left, right = pl.DataFrame({"a": ["fire", "roof hail"]}), pl.DataFrame({"b": ["hail", "fire"]})
    found = lx.similarity_join(left, right, vectors.embed("a"), right_on=vectors.embed("b"))
    assert found.drop("similarity").rows() == [("fire", "fire"), ("roof hail", "hail")]
    with pytest.raises(InputError, match="right has no column 'embedding'"):
        lx.similarity_join(LEFT, right)
    twice = lx.similarity_join(lx.similarity_join(LEFT, RIGHT), RIGHT, suffix="_2")
    assert twice.columns[-2:] == ["id_2", "similarity_2"]


@pytest.mark.parametrize("side", ["on", "right_on"])
def test_an_expression_must_keep_every_row(side):
    frame = column(5, 0, nulls=[0]).to_frame()
    names = {"on": "embedding", "right_on": "embedding", side: pl.col("embedding").drop_nulls()}
    with pytest.raises(InputError, match="4 vectors for 5 rows"):
        lx.similarity_join(frame, frame.clone(), **names)
