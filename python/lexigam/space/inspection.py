"""Ways to look inside a space."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from lexigam import _checks, _native
from lexigam._arrays import Floats, Singles
from lexigam.errors import InputError, UnknownWordError
from lexigam.space import symbols
from lexigam.vectors.matrices import finite_singles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lexigam.space.model import Space

_QUANTILES = (0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1)


def dictionary(words: list[str], labels: list[str], counts: Floats) -> pl.DataFrame:
    kinds = ["word"] * len(words) + ["label"] * len(labels)
    return pl.DataFrame(
        [
            pl.Series("term", words + labels, dtype=pl.String),
            pl.Series("kind", kinds, dtype=pl.Enum(["word", "label"])),
            # NaN stands for a count that an imported file did not have.
            pl.Series("count", counts).cast(pl.Int64, strict=False),
        ]
    )


def nearest(space: Space, query: Any, k: int, among: str | None) -> pl.DataFrame:
    default = "words" if space.takes_text else "labels"
    among = _checks.one_of("among", among or default, ("words", "labels"))
    if among == "words":
        terms, matrix = pl.Series("word", space.words, dtype=pl.String), space.word_matrix
    else:
        terms, matrix = space.labels, space.label_matrix
    if terms.is_empty():
        raise InputError(f"this space has no {among}")
    vector, own_rows = _query_vector(space, query, among)
    rows, scores = _native.top_k(vector, matrix, k + 1, "cosine")
    others = ~np.isin(rows, own_rows)
    return pl.DataFrame([terms[rows[others]], pl.Series("similarity", scores[others])]).head(k)


def _query_vector(space: Space, query: Any, among: str) -> tuple[Singles, list[int]]:
    """The vector of a query, and the row that it is itself among those searched, if any."""
    if np.ndim(query) > 0:
        vector = finite_singles("query", np.atleast_2d(query))
        if vector.shape != (1, space.dim):
            raise InputError(f"query must be a text, a label or a vector of {space.dim} values")
        return vector, []
    name = symbols.as_strings(symbols.as_series("query", [query]))[0]
    if name is None:
        raise InputError("query must be a text, a label or a vector, not None")
    table, labels = space._space.table(), space._space.labels()
    word, label = table.row_of(name), labels.index(name) if name in labels else None
    # A name can be both. It then stands for the kind that is searched.
    if label is not None and (word is None or among == "labels"):
        return space.label_matrix[[label]], [label] if among == "labels" else []
    if word is not None:
        return space.word_matrix[[word]], [word] if among == "words" else []
    vector = space.embed([name]).to_numpy()
    if not vector.any():
        raise UnknownWordError(f"{query!r} is not a label, and has no known word")
    return vector, []


def similarity_distribution(
    space: Space, quantiles: Iterable[float] | None, sample: int, seed: int
) -> pl.DataFrame:
    shares = [
        _checks.number("quantiles", it, 0, 1)
        for it in (_QUANTILES if quantiles is None else quantiles)
    ]
    sample = _checks.whole_number("sample", sample, 2, 10_000)
    random = np.random.default_rng(_checks.whole_number("seed", seed, 0))
    words, labels = (
        matrix[random.choice(len(matrix), min(sample, len(matrix)), replace=False)]
        for matrix in (space.word_matrix, space.label_matrix)
    )
    columns = {"quantile": pl.Series(shares, dtype=pl.Float64)}
    pairs = {
        "words": (words, words),
        "labels": (labels, labels),
        "words_to_labels": (words, labels),
    }
    for name, (a, b) in pairs.items():
        if min(len(a), len(b)) > (a is b):
            scores = _native.pairwise(a, b, space.options["similarity"])
            distinct = scores[np.triu_indices(len(a), 1)] if a is b else scores
            columns[name] = pl.Series(np.quantile(distinct, shares), dtype=pl.Float64)
    return pl.DataFrame(columns)


def plot_history(history: pl.DataFrame, ax: Axes | None) -> Axes:
    if history.is_empty():
        raise InputError("an imported model has no history of its training")
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator

    ax = plt.subplots()[1] if ax is None else ax
    for column, label in [("loss", "training"), ("validation_loss", "validation")]:
        if not history[column].has_nulls():
            ax.plot(history["epoch"], history[column], marker="o", label=label)
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
