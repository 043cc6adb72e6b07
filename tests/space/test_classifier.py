import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import lexigam as lx


def test_it_works_in_a_grid_search(rows, held_out):
    search = GridSearchCV(lx.TagSpaceClassifier(dim=16), {"learning_rate": [0, 0.05]}, cv=2)
    search.fit(rows["text"].to_list(), rows["labels"].to_list())
    assert search.best_params_ == {"learning_rate": 0.05}
    assert pickle.loads(pickle.dumps(search)).score(held_out["text"], held_out["labels"]) == 1


def test_probabilities_follow_the_sorted_classes():
    texts = pd.DataFrame({"body": ["one", "two", "two", "three"]})
    model = lx.TagSpaceClassifier(dim=8).fit(texts, [30, 10, 10, 20], sample_weight=[1, 1, 2, 1])
    probabilities = model.predict_proba(["one", "two", "three", None])
    assert model.classes_.tolist() == [10, 20, 30]
    assert probabilities[:3].argmax(axis=1).tolist() == [2, 0, 1]
    np.testing.assert_allclose(probabilities[3], 1 / 3)
    assert model.predict(texts).tolist() == [30, 10, 10, 20]
    assert model.transform(texts).shape == (4, 8)


def test_misuse_is_named():
    model = lx.TagSpaceClassifier()
    with pytest.raises(NotFittedError):
        model.predict(["a"])
    for y, message in [
        ([1], "a label for each"),
        ([0.5, 1.5], "classes"),
        (["a", None], "missing"),
    ]:
        with pytest.raises(lx.LexigamError, match=message):
            model.fit(["a", "b"], y)


def test_embeddings_can_come_as_a_frame(rows):
    model = lx.TagSpaceClassifier(dim=2).set_output(transform="polars")
    assert model.fit_transform(rows["text"], rows["labels"]).columns == [
        "embedding_0",
        "embedding_1",
    ]
