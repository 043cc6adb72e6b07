"""TF-IDF with a linear model, tuned on five folds."""

import warnings
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC


def fit(texts: list[str], y: Any, *, is_class: bool, has_spaces: bool) -> Pipeline:
    """The texts are vectorised once, and not again for each fold, which favours the peer."""
    vectorizer = TfidfVectorizer(
        analyzer="word" if has_spaces else "char", ngram_range=(1, 2), sublinear_tf=True, min_df=2
    )
    model, setting = (LinearSVC(random_state=0), "C") if is_class else (Ridge(), "alpha")
    search = GridSearchCV(model, {setting: [0.3, 1, 3]}, cv=5, n_jobs=-1)
    # TREC has a class of four rows.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return make_pipeline(vectorizer, search).fit(texts, y)
