import gc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import lexigam as lx
from lexigam.errors import InputError, UnknownWordError
from lexigam.space import vectors_for_texts


def labels_of(predictions):
    return predictions.list.eval(pl.element().struct.field("label")).to_list()


@pytest.mark.parametrize("dim", [1, 7, 100, 150])
@pytest.mark.parametrize(("similarity", "p"), [("cosine", 0.5), ("dot", 0), ("dot", 0.3)])
def test_an_embedding_is_the_normalised_sum_of_its_rows(train, rows, similarity, p, dim):
    space = train("tag", rows, similarity=similarity, p=p, ngrams=2, dim=dim)
    features = ["t0w1", "the", "the", "t0w1 the", "the the", "the zzqx"]
    total = space.embed_ngram(features).to_numpy().sum(axis=0)
    expected = total / (np.linalg.norm(total) if similarity == "cosine" else len(features) ** p)
    found = space.embed(["T0w1, the  the\tzzqx\n"]).to_numpy()[0]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_ngram_rows_are_those_that_training_used():
    space = lx.train_tagspace({"text": ["a b", "c d"], "labels": [0, 1]}, ngrams=2)
    word, trained, unseen, unknown, empty, null = space.embed_ngram(
        ["a", "a b", "b a", "z", "", None]
    )
    np.testing.assert_array_equal(word, space.word_matrix[space.words.index("a")])
    assert (trained.abs().sum() > 0, unseen.abs().sum()) == (True, 0)
    assert unknown is empty is null is None
    with pytest.raises(InputError, match=r'"a b c" has 3 words.*ngrams=2'):
        space.embed_ngram(["a b c"])


def test_no_row_is_dropped(tagspace):
    texts = [None, "", "?!", "zzqx", "t1w1 zzqx", "t1w1", "__label__fire", None]
    embeddings, predictions = tagspace.embed(texts), tagspace.predict(texts, k=9)
    assert embeddings.is_null().to_list() == [text is None for text in texts]
    assert predictions.list.len().to_list() == [None, 4, 4, 4, 4, 4, 4, None]
    assert not embeddings[[1, 2, 3, 6]].to_numpy().any()
    assert embeddings[4].equals(embeddings[5])
    assert predictions[1].struct.field("probability").to_list() == [0.25] * 4
    assert tagspace.predict([]).dtype == predictions.dtype


def test_expressions_outlive_their_model_and_ignore_chunking(train, rows):
    space = train("tag", rows.cast({"labels": pl.Categorical}))
    methods = [space.embed, space.predict, space.scores]
    expected = pl.DataFrame([method(rows["text"]) for method in methods])
    expressions = [method("text") for method in methods]
    del space, methods
    gc.collect()
    assert expected.columns == ["text_embedding", "text_prediction", "text_scores"]
    query = pl.concat(rows.iter_slices(7), rechunk=False).lazy().select(expressions)
    for engine in ("in-memory", "streaming"):
        assert query.collect(engine=engine).equals(expected)


@pytest.mark.parametrize("options", [{}, {"similarity": "dot", "share_embeddings": False}])
def test_predictions_are_a_softmax_of_the_similarities(train, rows, held_out, options):
    space = train("tag", rows.with_columns(labels="item"), **options)
    metric, texts = space.options["similarity"], held_out["text"]
    scores = lx.pairwise_similarity(space.embed(texts), space.label_matrix, metric)
    probabilities = softmax(
        space.options["scale"] / space.temperature * scores.astype(float), axis=1
    )
    np.testing.assert_allclose(space.scores(texts).to_numpy(), scores, atol=1e-5)
    found = space.scores(texts, probabilities=True).to_numpy()
    np.testing.assert_allclose(found, probabilities, rtol=1e-4)

    order = np.argsort(-space.scores(texts).to_numpy(), axis=1, kind="stable")[:, :5]
    best = space.predict(texts, k=5)
    assert labels_of(best) == space.labels.to_numpy()[order].tolist()
    chances = best.list.eval(pl.element().struct.field("probability")).to_list()
    np.testing.assert_array_equal(chances, np.take_along_axis(found, order, axis=1))


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series(["home loan", "a label too long to be kept inline"]),
        pl.Series([7, -3], dtype=pl.Int8),
        pl.Series([2**63 + 1, 0], dtype=pl.UInt64),
        pl.Series([True, False]),
        pl.Series([0.1, 2.0]),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pl.Series(["b", "a"], dtype=pl.Enum(["a", "unused", "b"])),
    ],
    ids=lambda labels: str(labels.dtype.base_type()),
)
def test_labels_come_back_in_their_own_type(labels, tmp_path):
    rows = pl.DataFrame({"text": ["one", "two"], "labels": labels})
    lx.train_tagspace(rows).save(tmp_path / "m")
    space = lx.load(tmp_path / "m")
    found = rows.select(space.predict("text").list.first().struct.field("label")).to_series()
    assert (found.dtype, found.to_list()) == (labels.dtype, labels.to_list())
    others = rows.select(space.predict("text", exclude="labels")).to_series()
    assert labels_of(others) == [[labels[1]], [labels[0]]]
    assert space.evaluate(rows)["hit@1"] == 1


def test_candidates_are_ranked_under_their_ids(train, rows):
    space = train("pair", rows, share_embeddings=False)
    documents, queries = ["t0w1 t0w2", "t1w1 t1w2", "t2w1 t2w2"], ["t2w5 t2w6", "t0w5 t0w6"]
    assert labels_of(space.predict(queries, candidates=documents)) == [[2], [0]]
    named = {"candidates": documents, "ids": ["a", "b", "c"]}
    assert labels_of(space.predict(queries, **named)) == [["c"], ["a"]]
    rest = space.predict(queries, k=3, exclude=[["a", "c", "zzqx"], ["a", "b", "c"]], **named)
    assert labels_of(rest) == [["b"], []]
    assert rest[0][0]["probability"] == 1
    expected = lx.pairwise_similarity(space.embed(queries), space.embed(documents, side="answer"))
    np.testing.assert_allclose(space.scores(queries, candidates=documents), expected, atol=1e-6)
    for arguments, message in [
        ({}, "no labels; pass the candidates"),
        ({"candidates": []}, "no candidates"),
        ({"candidates": "text"}, "the texts themselves"),
        ({"candidates": documents, "ids": [1]}, "3 candidates, but 1 ids"),
        ({"candidates": documents, "ids": [1, 1, 2]}, "an id of its own"),
        ({"candidates": documents, "exclude": [[1]] * 3}, "exclude has 3"),
    ]:
        with pytest.raises(InputError, match=message):
            space.predict(queries, **arguments)


def test_items_already_seen_can_be_left_out(train, rows):
    space = train("page", rows, epochs=10)
    users = pl.DataFrame({"seen": [[100, 101, 999], None, [200]]})
    found = users.lazy().select(space.predict("seen", k=5, exclude="seen")).collect()
    assert found["seen_prediction"].equals(space.predict(users["seen"], k=5, exclude=users["seen"]))
    first, null, last = labels_of(found["seen_prediction"])
    assert set(first) < set(range(102, 112))
    assert null is None
    assert set(last) < set(range(201, 212))
    assert users.select(space.embed("seen")).to_series().equals(space.embed(users["seen"]))


def test_a_graph_is_asked_in_both_directions():
    # The relations are spelt like entities, and must not be taken for them.
    chain = pl.DataFrame({"head": range(20), "relation": 1, "tail": range(100, 120)})
    space = lx.train_graphspace(chain, share_embeddings=False)
    tails = chain.select(space.predict(pl.concat_list("head", "relation"))).to_series()
    assert labels_of(tails) == [[it] for it in range(100, 120)]
    assert labels_of(space.predict([["105", "1^-1"]])) == [[5]]


def test_evaluate_agrees_with_the_predictions(train, rows, held_out):
    space = train("tag", rows.with_columns(labels="item"))
    test = held_out.select(body="text", labels=pl.concat_list("item", "tail"))
    test = test.vstack(pl.DataFrame({"body": ["t0w1", "t0w1"], "labels": [[999], []]}))
    ranked = labels_of(space.predict(test["body"], k=100))
    ranks = np.array(
        [
            min((order.index(it) + 1 for it in labels if it in order), default=np.inf)
            for order, labels in zip(ranked, test["labels"].to_list(), strict=True)
            if labels
        ]
    )
    expected = {"hit@3": np.mean(ranks <= 3), "mrr": np.mean(1 / ranks), "queries": len(test) - 1}
    found = space.evaluate(test, k=3, text="body")
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_known_answers_are_filtered_out(train, rows, held_out):
    space, test = train("graph", rows), held_out.head(40)
    true, ranks = pl.concat([rows, test]), []
    for head, relation, tail in test.select("item", "relation", "tail").rows():
        others = set(true.filter(item=head, relation=relation)["tail"]) - {tail}
        order = labels_of(space.predict([[str(head), relation]], k=100))[0]
        ranks.append([it for it in order if it not in others].index(tail) + 1)
    assert space.evaluate(test, known=rows)["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))

    space = train("page", rows)
    seen = {"group": [1, 1], "item": [100, 101]}
    third = labels_of(space.predict([seen["item"]], k=3, exclude=[seen["item"]]))[0][2]
    scores = space.evaluate({"group": [1, 2], "item": [third, third]}, known=seen)
    assert scores["mrr"] == pytest.approx((1 / 3 + 0) / 2)


def test_nearest_words_and_labels(tagspace):
    near = tagspace.nearest("T1w1", k=5)
    assert near.equals(tagspace.word_vectors().nearest("t1w1", k=5))
    assert tagspace.nearest("t0w1 t0w2", k=1, among="labels")["label"].to_list() == ["home loan"]
    assert tagspace.nearest("fire", k=5)["word"].str.starts_with("t1").all()
    assert "fire" not in tagspace.nearest("fire", among="labels")["label"]
    assert tagspace.nearest(tagspace.word_matrix[3], k=1).row(0) == (tagspace.words[3], 1)
    with pytest.raises(UnknownWordError, match="zzqx"):
        tagspace.nearest("zzqx")


def test_similarity_distribution(tagspace):
    found = tagspace.similarity_distribution([0, 0.5, 1])
    across = lx.pairwise_similarity(tagspace.word_matrix, tagspace.label_matrix)
    np.testing.assert_allclose(found["words_to_labels"], np.quantile(across, [0, 0.5, 1]))
    among = lx.pairwise_similarity(tagspace.label_matrix)
    assert found["labels"][-1] == pytest.approx(among[~np.eye(4, dtype=bool)].max(), abs=1e-6)


def test_the_history_is_plotted(train, rows):
    from matplotlib.figure import Figure

    space = train("tag", rows, validation=0.2)
    lines = space.plot_history(Figure().subplots()).get_lines()
    expected = space.history.drop("epoch").to_numpy().T
    np.testing.assert_array_equal([line.get_ydata() for line in lines], expected)


def test_trained_vectors_feed_similarity_and_the_gam(rows, held_out):
    def outcome(frame):
        noise = np.random.default_rng(0).normal(0, 0.1, len(frame))
        return (frame["labels"] == "fire").to_numpy() + noise

    tokenizer = lx.Tokenizer(stopwords=["the"])
    vectors = vectors_for_texts(rows["text"], tokenizer, seed=0)
    assert vectors.tokenizer == tokenizer
    assert vectors.unknown_share(rows["text"]).max() == 0
    own, other = vectors.similarity(["t1w1"], ["t1w2", "t2w2"])[0]
    assert own > other + 0.3
    model = lx.TextGAM("text", vectors).fit(rows, outcome(rows))
    assert np.mean((model.predict(held_out) - outcome(held_out)) ** 2) < 0.02


def test_texts_of_one_word_still_get_vectors():
    vectors = vectors_for_texts(pl.Series(["fire", "Hail", None, "fire"]))
    assert vectors.words == ["fire", "hail"]
    assert abs(vectors.cosine(["fire"], ["hail"])[0, 0]) < 0.5


def test_items_from_pandas_are_known_despite_a_missing_one(train, rows):
    space = train("page", rows)
    assert space.embed(pd.Series([100, None])).equals(space.embed([100, None]))
    assert space.embed([100]).to_numpy().any()
