import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import lexigam as lx

WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{it}_data" for it in ("dense", "sparse")]


@pytest.mark.filterwarnings("ignore::lexigam.LexigamWarning")
@parametrize_with_checks(
    [lx.ThreeStageGAM(), lx.ThreeStageGAM("multinomial", n_penalties=40)],
    expected_failed_checks=lambda _: dict.fromkeys(
        WEIGHT_CHECKS, "weights are precisions, as in mgcv, and not row counts"
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def table(example):
    return pd.DataFrame(example[:600].to_dict(as_series=False)), np.log(
        example["loss"][:600].to_numpy()
    )


def test_search_and_pickling(table, default_vectors):
    search = GridSearchCV(
        lx.TextGAM("description", default_vectors), {"max_words": [12, 50]}, cv=2
    ).fit(*table)
    assert search.best_params_ == {"max_words": 50}
    best = search.best_estimator_
    assert np.array_equal(
        pickle.loads(pickle.dumps(best)).predict(table[0]), best.predict(table[0])
    )
    assert "fitted" in repr(best)
    assert not hasattr(clone(best), "words_")


def test_a_classifier_is_scored_as_one(table, default_vectors):
    model = lx.TextGAM("description", default_vectors, family="binomial")
    labels = np.where(table[1] > 8.5, "large", "small")
    assert cross_val_score(model, table[0], labels, cv=2, scoring="roc_auc").min() > 0.8


def test_transformers_in_pipelines(table, default_vectors):
    for transformer, model in [
        (lx.SimilarityTransformer(default_vectors), lx.ThreeStageGAM()),
        (lx.SimilarityTransformer(default_vectors, epsilon=0.3, sparse=True), RidgeCV()),
        (lx.EmbeddingTransformer(default_vectors), RidgeCV()),
    ]:
        pipeline = make_pipeline(make_column_transformer((transformer, ["description"])), model)
        assert cross_val_score(pipeline, *table, cv=2).min() > 0.55


def test_transformers_name_their_columns(vectors):
    similarity = lx.SimilarityTransformer(vectors, min_texts=2).set_output(transform="polars")
    found = similarity.fit_transform(["wind hail", "hail wind fire", "hail", None])
    assert found.columns == ["hail", "wind"]
    assert found["hail"].to_list() == [1, 1, 1, -1]
    assert lx.EmbeddingTransformer(vectors).set_output(transform="pandas").fit_transform(
        ["hail"]
    ).shape == (1, 24)
