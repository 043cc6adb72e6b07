"""The stack: each text's out-of-fold score from a TF-IDF ridge, beside the other columns."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from cores import CORES
from peers.on_tfidf import vectorizer
from table_sets import Predict, TableSet


def fit(data: TableSet, train: pl.DataFrame) -> Predict:
    y, folds = train["y"].cast(float).to_numpy(), data.folds(train)
    factors, numbers = data.factors(train), data.numbers(train)
    scores, ridges = {}, {}
    for name in data.texts:
        words = vectorizer()
        x, scores[name] = words.fit_transform(train[name].fill_null("")), np.empty(len(y))

        def ridge(rows: np.ndarray, x=x) -> Ridge:
            return Ridge(2).fit(x[rows], y[rows])

        with threadpool_limits(1), ThreadPoolExecutor(CORES) as threads:
            *held, whole = threads.map(ridge, [*(it for it, _ in folds), np.arange(len(y))])
        for model, (_, rows) in zip(held, folds, strict=True):
            scores[name][rows] = model.predict(x[rows])
        ridges[name] = words, whole

    def matrix(rows: pl.DataFrame, scores: dict[str, np.ndarray]) -> np.ndarray:
        levels = rows[:, factors].fill_null("(missing)").to_numpy()
        return np.column_stack([levels, rows[:, numbers].to_numpy(), *scores.values()])

    kind = CatBoostClassifier if data.is_class else CatBoostRegressor
    trees = kind(thread_count=CORES, verbose=False, allow_writing_files=False)
    trees.fit(matrix(train, scores), y, cat_features=list(range(len(factors))))

    def predict(rows: pl.DataFrame) -> np.ndarray:
        scores = {
            name: model.predict(words.transform(rows[name].fill_null("")))
            for name, (words, model) in ridges.items()
        }
        return trees.predict(matrix(rows, scores), prediction_type="RawFormulaVal")

    return predict


def plain_rows(data: TableSet, rows: pl.DataFrame) -> np.ndarray:
    """The texts, the factors and then the numbers, as CatBoost takes them."""
    strings = rows[:, [*data.texts, *data.factors(rows)]].fill_null("")
    return np.column_stack([strings.to_numpy(), rows[:, data.numbers(rows)].to_numpy()])


def fit_few_trees(data: TableSet, train: pl.DataFrame) -> CatBoostRegressor:
    """CatBoost alone, which reads the texts itself. Its 30 trees are quick to predict."""
    texts, factors = len(data.texts), len(data.factors(train))
    trees = CatBoostRegressor(30, thread_count=CORES, verbose=False, allow_writing_files=False)
    return trees.fit(
        plain_rows(data, train),
        train["y"].to_numpy(),
        text_features=list(range(texts)),
        cat_features=list(range(texts, texts + factors)),
    )
