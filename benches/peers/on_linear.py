"""TF-IDF, one-hot factors and splines in one tuned ridge, or linear SVM."""

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer
from sklearn.svm import LinearSVC

from peers.on_tfidf import vectorizer
from table_sets import Predict, TableSet


def fit(data: TableSet, train: pl.DataFrame) -> Predict:
    """The features are made once, and not again for each fold, which favours the peer."""
    numbers = data.numbers(train)
    curves = make_pipeline(
        SimpleImputer(strategy="median"), QuantileTransformer(), SplineTransformer(n_knots=6)
    )
    features = make_column_transformer(
        *((vectorizer(), name) for name in data.texts),
        (OneHotEncoder(handle_unknown="ignore"), data.factors(train)),
        (curves, numbers),
        (MissingIndicator(features="all"), numbers),
        sparse_threshold=1,
    )
    # A whole text has unit length, and the folds favour less for each other column.
    features.set_params(transformer_weights={"onehotencoder": 0.5, "pipeline": 0.5})
    model, grid, scoring = (
        (LinearSVC(random_state=0), {"C": [0.01, 0.03, 0.1, 0.3, 1]}, "roc_auc")
        if data.is_class
        else (Ridge(), {"alpha": [0.1, 0.3, 1, 3, 10]}, "r2")
    )
    search = GridSearchCV(model, grid, scoring=scoring, cv=data.folds(train), n_jobs=-1)
    whole = make_pipeline(features, search).fit(_filled(train), train["y"].to_numpy())
    score = whole.decision_function if data.is_class else whole.predict
    return lambda rows: np.asarray(score(_filled(rows)))


def _filled(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.String).fill_null(""))
