"""A function for each task. All take the options of `lexigam.space.Options`.

`data` is a Polars DataFrame or LazyFrame, a pandas frame, a dictionary of columns, or an iterable
of Polars frames. It is read once, in batches. A column is a name or an expression.
"""

from collections.abc import Mapping
from typing import Any, Unpack

import polars as pl

from lexigam._columns import Column
from lexigam._warn import warn
from lexigam.space import session
from lexigam.space.model import Space
from lexigam.space.options import Options
from lexigam.space.rows import Data
from lexigam.space.tasks import TASKS
from lexigam.text import Tokenizer, tokenize
from lexigam.vectors.word_vectors import WordVectors


def train_tagspace(
    data: Data, text: Column = "text", labels: Column = "labels", **options: Unpack[Options]
) -> Space:
    """Learn to find a text's labels. `labels` holds one label a row, or a list of them.

    >>> rows = {"text": ["hail hit the roof", "kitchen fire"], "labels": ["weather", "fire"]}
    >>> space = lx.train_tagspace(rows)
    >>> space.predict(["roof damaged by hail"])[0][0]["label"]
    'weather'
    """
    return train_task("tag", data, [text, labels], options)


def train_pairspace(
    data: Data, query: Column = "query", document: Column = "document", **options: Unpack[Options]
) -> Space:
    """Learn to find the document that goes with a query.

    >>> rows = {"query": ["leak", "blaze"], "document": ["call a plumber", "call firemen"]}
    >>> space = lx.train_pairspace(rows)
    >>> space.predict(["blaze"], candidates=rows["document"], ids=["water", "fire"])[0][0]["label"]
    'fire'
    """
    return train_task("pair", data, [query, document], options)


def train_pagespace(
    data: Data, user: Column = "user", item: Column = "item", **options: Unpack[Options]
) -> Space:
    """Learn to recommend an item from a user's others. `item` holds one a row, or a list.

    >>> rows = {"user": [1, 2, 3], "item": [["tea", "milk"], ["tea", "milk"], ["gin", "tonic"]]}
    >>> lx.train_pagespace(rows).predict([["tea"]], exclude=[["tea"]])[0][0]["label"]
    'milk'
    """
    return train_task("page", data, [user, item], options)


def train_docspace(
    data: Data, user: Column = "user", text: Column = "text", **options: Unpack[Options]
) -> Space:
    """Learn to recommend a document from the text of a user's others."""
    return train_task("doc", data, [user, text], options)


def train_articlespace(
    data: Data,
    article: Column = "article",
    sentence: Column = "sentence",
    **options: Unpack[Options],
) -> Space:
    """Learn to find, from one sentence, the rest of its article."""
    return train_task("article", data, [article, sentence], options)


def train_sentencespace(
    data: Data, group: Column = "group", sentence: Column = "sentence", **options: Unpack[Options]
) -> Space:
    """Learn to find, from one sentence, another of its group."""
    return train_task("sentence", data, [group, sentence], options)


def train_graphspace(
    data: Data,
    head: Column = "head",
    relation: Column = "relation",
    tail: Column = "tail",
    **options: Unpack[Options],
) -> Space:
    """Learn to find the tail from `[head, relation]`, and the head from `[tail, relation^-1]`.

    >>> rows = {"head": ["Oslo", "Rome"], "relation": ["in", "in"], "tail": ["Norway", "Italy"]}
    >>> lx.train_graphspace(rows).predict([["Rome", "in"]], exclude=[["Rome"]])[0][0]["label"]
    'Italy'
    """
    return train_task("graph", data, [head, relation, tail], options)


def train_wordspace(data: Data, text: Column = "text", **options: Unpack[Options]) -> Space:
    """Learn word vectors, by finding each word from those around it.

    >>> lx.train_wordspace({"text": ["hail hit the roof"] * 10}, dim=8).word_vectors()
    WordVectors(4 words, dim=8)
    """
    return train_task("word", data, [text], options)


def train_task(name: str, data: Data, columns: list[Column], options: Mapping[str, Any]) -> Space:
    task = TASKS[name]
    space = session.train(task, data, dict(zip(task.columns, columns, strict=True)), options)
    if space.skipped:
        count, reasons = sum(space.skipped.values()), session.describe(space.skipped)
        message = f"{count:,} of the rows gave no training pair ({reasons})"
        warn(message, stacklevel=3)
    return space


def vectors_for_texts(
    texts: pl.Series, tokenizer: Tokenizer | None = None, seed: int = 0
) -> WordVectors:
    """Word vectors for a GAM, learnt from its own texts. Every word in them gets one."""
    options: Options = {"min_count": 1, "subsample": 1e-3, "epochs": 5}
    tokens = tokenize(texts, tokenizer=tokenizer)
    if not (tokens.list.len() > 1).any():
        # No word has a neighbour to learn from, so each keeps a random vector of its own.
        texts, options["learning_rate"] = tokens.list.concat(tokens).alias(texts.name), 0
    options |= {"tokenizer": tokenizer, "seed": seed}
    space = session.train(TASKS["word"], texts.to_frame(), {"text": texts.name}, options)
    return space.word_vectors()
