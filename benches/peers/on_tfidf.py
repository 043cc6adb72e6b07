"""Linear models of counted words and pairs, each checked on five folds."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC


def vectorizer(analyzer: str = "word", lengths: tuple[int, int] = (1, 2)) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=analyzer, ngram_range=lengths, sublinear_tf=True, min_df=2)


def fit(texts: list[str], y: Any, *, is_class: bool, has_spaces: bool) -> Pipeline:
    return _tuned(vectorizer("word" if has_spaces else "char"), texts, y, is_class, [0.3, 1, 3])


def fit_with_spelling(texts: list[str], labels: Any) -> Pipeline:
    """With the character 2- to 5-grams of each word too."""
    features = make_union(vectorizer(), vectorizer("char_wb", (2, 5)), n_jobs=-1)
    return _tuned(features, texts, labels, True, [0.1, 0.3, 1])


def _tuned(
    features: Any, texts: list[str], y: Any, is_class: bool, values: list[float]
) -> Pipeline:
    """The texts are vectorised once, and not again for each fold, which favours the peer."""
    model, setting = (LinearSVC(random_state=0), "C") if is_class else (Ridge(), "alpha")
    search = GridSearchCV(model, {setting: values}, cv=5, n_jobs=-1)
    # TREC has a class of four rows.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return make_pipeline(features, search).fit(texts, y)


def explain(model: Pipeline, texts: list[str]) -> csr_matrix:
    """What each word and pair of a text adds to its prediction."""
    shares = model[0].transform(texts)
    shares.data *= model[1].best_estimator_.coef_[shares.indices]
    return shares


def short_lasso(texts: list[str], y: np.ndarray, most: int) -> Pipeline:
    """At most so many words and pairs, which alone are counted in prediction."""
    counter = CountVectorizer(ngram_range=(1, 2), binary=True, min_df=5, dtype=np.float64)
    x = counter.fit_transform(texts).tocsc()
    largest = np.abs((y - y.mean()) @ x).max() / len(y)
    model = Lasso(warm_start=True)
    for alpha in largest * 0.85 ** np.arange(1, 60):
        if np.count_nonzero(model.set_params(alpha=alpha).fit(x, y).coef_) >= most:
            break
    chosen = np.argsort(-np.abs(model.coef_))[:most]
    cross_val_score(Lasso(alpha), x, y, cv=5)
    counter.set_params(vocabulary=counter.get_feature_names_out()[chosen])
    return make_pipeline(counter.fit([""]), Ridge().fit(x[:, chosen], y))
