import numpy as np
import polars as pl
import pytest

import lexigam as lx

TOPICS = ["home loan", "fire", "hail", "theft"]


def _rows(count, seed):
    """Each topic has 30 words of its own, and every text has two words that all topics share."""
    random = np.random.default_rng(seed)
    group = random.integers(count // 5, size=count)
    topic = group % len(TOPICS)

    def words(own):
        return [f"t{own}w{it}" for it in random.integers(30, size=6)]

    def texts():
        return [" ".join([*words(own), "the", f"c{random.integers(5)}"]) for own in topic]

    def items():
        return 100 * topic + random.integers(12, size=count)

    return pl.DataFrame(
        {
            "text": texts(),
            "other": texts(),
            "labels": [TOPICS[it] for it in topic],
            "group": group,
            "item": items(),
            "relation": random.choice(["likes", "knows"], size=count),
            "tail": items(),
        }
    ).filter(pl.len().over("group") > 1)


@pytest.fixture(scope="session")
def rows():
    return _rows(800, seed=0)


@pytest.fixture(scope="session")
def held_out():
    return _rows(300, seed=1)


COLUMNS = {
    "tag": ["text", "labels"],
    "pair": ["text", "other"],
    "page": ["group", "item"],
    "doc": ["group", "text"],
    "article": ["group", "text"],
    "sentence": ["group", "text"],
    "graph": ["item", "relation", "tail"],
    "word": ["text"],
}


@pytest.fixture(params=COLUMNS)
def task(request):
    return request.param


@pytest.fixture(scope="session")
def train():
    """Trains any task on the columns of `rows` that suit it."""

    def train(task, data, **options):
        small = {"dim": 16, "epochs": 3} | ({"subsample": 0} if task == "word" else {})
        return getattr(lx, f"train_{task}space")(data, *COLUMNS[task], **small | options)

    return train


@pytest.fixture(scope="session")
def tagspace(train, rows):
    return train("tag", rows)
