"""skrub's own pipeline for a table: its encoders into scikit-learn's gradient boosting."""

import pandas as pd
import polars as pl
from skrub import tabular_pipeline

from table_sets import Predict, TableSet


def fit(data: TableSet, train: pl.DataFrame) -> Predict:
    def columns(rows: pl.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {it.name: it.to_numpy() for it in rows if it.name not in ("y", data.group)}
        )

    model = tabular_pipeline("classifier" if data.is_class else "regressor")
    model.set_params(tablevectorizer__n_jobs=-1).fit(columns(train), train["y"].to_numpy())
    score = model.decision_function if data.is_class else model.predict
    return lambda rows: score(columns(rows))
