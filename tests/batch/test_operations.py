from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

import lexigam as lx
from lexigam.batch import work
from lexigam.batch.operations import Embed
from lexigam.errors import InputError, LexigamWarning

COUNTS = {"rows": 300, "null": 3, "empty": 2, "unmatched": 1, "bad": 0}


def counts(summary):
    return {name: getattr(summary, name) for name in COUNTS}


def read(out):
    return pl.read_parquet(f"{out}*.parquet" if out.endswith("/") else out)


@pytest.fixture(scope="module")
def tags(rows):
    known = rows.filter(pl.col("text").str.contains(r"^\w+ \w+$"))
    return lx.train_tagspace(known, text="text", labels="peril", dim=8, ngrams=2, buckets=64)


@pytest.fixture(params=["out.parquet", "out/"])
def out(request, monkeypatch):
    monkeypatch.setattr(work, "BATCH_BYTES", 8000)
    return request.param


def test_embed_and_similarity_take_any_model_of_words(corpus, rows, vectors, gam, tags, out):
    for model, embedder, table in [
        (vectors, vectors, vectors),
        (gam, vectors, vectors),
        (tags, tags, tags.word_vectors()),
    ]:
        model.save("m.lexigam")
        summary = lx.batch.embed("m.lexigam", corpus, out, text="text", overwrite=True)
        assert_frame_equal(read(out), rows.with_columns(embedder.embed("text")), check_exact=True)
        assert counts(summary) == COUNTS
        # With this epsilon, matched texts score 0 as unmatched ones do.
        how = {"words": ["hail", "roof"], "epsilon": 0.99}
        summary = lx.batch.similarity(
            model, corpus, out, text="text", keep="id", overwrite=True, **how
        )
        assert_frame_equal(read(out), rows.select("id", table.similarity("text", **how)))
        assert counts(summary) == COUNTS


def test_similarity_in_csv_has_a_column_for_each_word(corpus, rows, gam, vectors):
    lx.batch.similarity(gam, corpus, "out.csv", text="text", keep=[])
    found = pl.read_csv("out.csv")
    assert found.columns == [f"text_similarity_{word}" for word in gam.words_]
    np.testing.assert_allclose(found, vectors.similarity(rows["text"], gam.words_), atol=1e-7)


def test_a_text_gam_and_a_tagspace_predict(corpus, rows, gam, tags, out):
    assert counts(lx.batch.predict(gam, corpus, out)) == COUNTS
    np.testing.assert_array_equal(read(out)["prediction"], gam.predict(rows))
    assert counts(lx.batch.predict(tags, corpus, out, overwrite=True)) == COUNTS
    best = tags.predict(rows["text"]).list.first().struct.unnest()
    assert read(out)[:, -2:].rows() == best.select("label", "probability").rows()
    lx.batch.predict(tags, corpus, out, k=2, column="best", overwrite=True)
    assert read(out)["best"].equals(tags.predict(rows["text"], 2))


@pytest.mark.parametrize(("target", "family"), [("claims", "poisson"), ("peril", "binomial")])
def test_a_gam_of_text_alone_counts_its_unmatched_texts(corpus, rows, vectors, target, family):
    model = lx.TextGAM("text", vectors, family=family, words=["fire"], select=False)
    assert counts(lx.batch.predict(model.fit(rows, target), corpus, "out.csv")) == COUNTS


def test_a_three_stage_gam_predicts_from_columns_or_arrays(rows):
    x = rows.select("age", "peril")
    model = lx.ThreeStageGAM("poisson", select=False).fit(x, rows["claims"], exposure=rows["years"])
    rows.write_csv("in.csv", separator=";", decimal_comma=True)
    with pytest.raises(InputError, match="`exposure`"):
        lx.batch.predict(model, "in.csv", "a.parquet")
    lx.batch.predict(model, "in.csv", "a.parquet", exposure="years")
    np.testing.assert_allclose(
        read("a.parquet")["prediction"], model.predict(x, exposure=rows["years"])
    )

    matrix = rows.select("age", "claims").to_numpy()
    model = lx.ThreeStageGAM("binomial", select=False).fit(matrix, rows["years"] > 1)
    rows.with_columns(x=matrix).write_parquet("in.parquet")
    for features in ("x", ["age", "claims"]):
        lx.batch.predict(model, "in.parquet", "b.parquet", features=features, overwrite=True)
        assert read("b.parquet")["prediction"].to_list() == model.predict(matrix).tolist()
        np.testing.assert_allclose(read("b.parquet")[:, -2:], model.predict_proba(matrix))


def test_bad_cells_are_named_or_get_a_null_result(rows, gam, out):
    cells = rows.cast({"age": pl.String})
    cells[140, "age"], cells[141, "years"], cells[299, "years"] = "old", 0, None
    cells.write_csv("in.csv")
    with pytest.raises(lx.LexigamError, match=r"in.csv, column 'age', row 141: 'old' is not a n"):
        lx.batch.predict(gam, "in.csv", out)
    with pytest.warns(LexigamWarning, match="3 of 300 rows have a null result"):
        summary = lx.batch.predict(gam, "in.csv", out, on_error="null")
    expected = pl.Series(gam.predict(rows)).scatter([140, 141, 299], None)
    assert read(out)["prediction"].to_list() == expected.to_list()
    assert read(out)["age"][140] == "old"
    assert [it.split(": ")[0] for it in summary.bad_rows[1:]] == [
        "in.csv, column 'years', row 142",
        "in.csv, column 'years', row 300",
    ]


@pytest.mark.parametrize("refused", [[0], [5, 6, 250], list(range(300))])
def test_rows_that_the_model_refuses_are_found(rows, vectors, embedded, out, monkeypatch, refused):
    def results(self, batch):
        if batch["text"].str.contains("too long").any():
            raise InputError("a text is too long")
        return [vectors.embed(batch["text"])]

    monkeypatch.setattr(Embed, "results", results)
    rows.with_columns(rows["text"].clone().scatter(refused, "too long")).write_parquet("in.parquet")
    with pytest.raises(lx.LexigamError, match=f"in.parquet, row {refused[0] + 1}: a text is too"):
        lx.batch.embed(vectors, "in.parquet", out, text="text")
    with pytest.warns(LexigamWarning, match="null result"):
        summary = lx.batch.embed(vectors, "in.parquet", out, text="text", on_error="null")
    expected = [None if at in refused else it for at, it in enumerate(embedded[:, -1].to_list())]
    assert (read(out)[:, -1].to_list(), summary.bad) == (expected, len(refused))


def test_batches_are_bounded_by_bytes(vectors, monkeypatch):
    sizes, results = [], Embed.results

    def measured(self, batch):
        sizes.append((batch["text"].str.len_bytes().sum() + 96 * batch.height, batch.height))
        return results(self, batch)

    monkeypatch.setattr(Embed, "results", measured)
    monkeypatch.setattr(work, "BATCH_BYTES", 10_000)
    texts = ["fire"] * 500 + ["roof " * 600] * 20 + ["hail " * 5000] + ["wind"] * 500
    pl.DataFrame({"text": texts}).write_parquet("in.parquet")
    lx.batch.embed(vectors, "in.parquet", "out.parquet", text="text")
    assert [it for it in sizes if it[0] > 10_000] == [(25_096, 1)]
    assert len(sizes) < 25
    assert read("out.parquet")["text_embedding"].equals(vectors.embed(texts))


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_one_decimal_mark_holds_for_every_shard(gam):
    lines = ["text;age;years", *["fire;1.234;1"] * 3, "fire;2,5;1"]
    Path("in.csv").write_text("\n".join(lines))
    lx.batch.predict(gam, "in.csv", "out/", shard_rows=2)
    expected = gam.predict(pl.DataFrame({"text": "fire", "age": [1234.0] * 3 + [2.5], "years": 1}))
    np.testing.assert_array_equal(read("out/")["prediction"], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": "age"}, "b.parquet: .*age"),
        ({"keep": "name"}, "no column 'name'"),
        ({"layers": 1}, "`layers` is for a transformer"),
        ({"on_error": "skip"}, "on_error must be"),
        ({"shard_rows": 0}, "shard_rows must be"),
        ({"data": pl.DataFrame()}, "not DataFrame"),
        ({"data": "in/*.csv"}, "no file matches"),
        ({"out": "in"}, "outside the output folder"),
        ({"out": "in/b.parquet", "overwrite": True}, "also an input"),
        ({"out": "out.xlsx"}, "end the name"),
        ({"out": "out.csv", "shard_rows": 5}, "need a folder"),
        ({"model": 5}, "model must be"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(corpus, vectors, tmp_path, arguments, message):
    with pytest.raises(lx.LexigamError, match=message):
        lx.batch.embed(
            **{"model": vectors, "data": corpus, "out": "out", "text": "text"} | arguments
        )
    assert sorted(it.name for it in tmp_path.rglob("*")) == [
        *(f"{it}.parquet" for it in "bcd"),
        "in",
    ]


@pytest.mark.filterwarnings("ignore:.*outside the training range")
@pytest.mark.parametrize("shard_rows", [1, 2, 5])
@pytest.mark.parametrize(("usual", "stray"), [("5", "5%"), ("5%", "5"), ("$5", "5 €")])
def test_a_stray_unit_spoils_only_its_own_row(gam, rows, usual, stray, shard_rows):
    if "%" in usual:
        gam = clone(gam).set_params(notations={"age": "0%"}).fit(rows, "claims")
    ages = [stray, usual, usual, usual, stray]
    pl.DataFrame({"text": "fire", "age": ages, "years": 1}).write_csv("in.csv")
    with pytest.warns(LexigamWarning, match="2 of 5 rows.*same unit"):
        lx.batch.predict(gam, "in.csv", "out/", shard_rows=shard_rows, on_error="null")
    assert read("out/")["prediction"].is_null().arg_true().to_list() == [0, 4]
