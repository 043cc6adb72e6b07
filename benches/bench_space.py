"""StarSpace beside fastText and gensim. Our times include tokenising; the peers' do not."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx
import space_tasks as tasks
from harness import Result, corpus, short_texts, timed

THREADS = pl.thread_pool_size()

warnings.filterwarnings("ignore", ".*gave no training pair")


def _tokenised(texts: pl.Series) -> list[str]:
    return lx.tokenize(texts).list.join(" ").fill_null("").to_list()


def _label_lists(rows: pl.DataFrame) -> list[list[str]]:
    labels = pl.concat_list("labels").list.eval("__label__" + pl.element())
    return rows.select(labels).to_series().to_list()


@contextmanager
def _fasttext_file(rows: pl.DataFrame) -> Iterator[str]:
    """Shuffled, as fastText reads its file in order."""
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    lines = zip(_label_lists(rows), _tokenised(rows["text"]), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(f"{' '.join(labels)} {text}\n" for labels, text in lines), "utf-8")
        yield str(path)


@cache
def _fasttext(name: str, **settings: float) -> tuple[float, Any, float]:
    """The time to train, the model, and its accuracy."""
    import fasttext

    train, test = tasks.classification(name)
    with _fasttext_file(train) as path:
        job = partial(fasttext.train_supervised, path, thread=THREADS, verbose=0, **settings)
        seconds, model = timed(job, runs=1)
    found = model.predict(_tokenised(test["text"]))[0]
    hits = [best[0] in labels for best, labels in zip(found, _label_lists(test), strict=True)]
    return seconds, model, float(np.mean(hits))


def _race(
    name: str, options: dict[str, Any], settings: dict[str, float]
) -> tuple[float, float, str]:
    train, test = tasks.classification(name)
    ours, space = timed(lambda: lx.train_tagspace(train, **options), runs=3)
    theirs, _, their_accuracy = _fasttext(name, **settings)
    accuracy = space.evaluate(test)["hit@1"]
    assert accuracy >= their_accuracy
    return ours, theirs, f"accuracy {accuracy:.3f} against {their_accuracy:.3f}"


def train_classifiers() -> Iterator[Result]:
    for name in ("banking77", "newsgroups20", "cooking"):
        ours, theirs, note = _race(name, {}, {"epoch": 25, "lr": 1.0})
        yield Result(f"Train a classifier, {name}", ours, "fastText, 25 epochs", theirs, 3, note)


def train_with_hinge() -> Iterator[Result]:
    options = {"loss": "hinge", "negatives": 50, "epochs": 5}
    ours, theirs, note = _race("newsgroups20", options, {"epoch": 5, "lr": 1.0})
    work = "Train with hinge loss and 50 negatives, newsgroups20"
    yield Result(work, ours, "fastText, 5 epochs", theirs, 1.5, note)


def train_word_vectors() -> Iterator[Result]:
    from gensim.models import Word2Vec

    frame, tokens = corpus().to_frame(), lx.tokenize(corpus()).to_list()
    ours, vectors = timed(lambda: lx.train_wordspace(frame).word_vectors(), runs=1)
    peer = partial(Word2Vec, tokens, vector_size=100, min_count=5, epochs=5, workers=THREADS)
    theirs, model = timed(peer, runs=1)

    def quality(table: Any) -> list[float]:
        return [tasks.word_similarity(table, name) for name in ("wordsim353", "men3000")]

    found, expected = np.array(quality(vectors)), np.array(quality(model.wv))
    assert (found >= expected).all()
    note = "WordSim-353 / MEN {:.3f} / {:.3f} against {:.3f} / {:.3f}".format(*found, *expected)
    yield Result("Train word vectors on the corpus", ours, "gensim CBOW", theirs, 2, note)


def embed_and_classify() -> Iterator[Result]:
    space = lx.train_tagspace(tasks.classification("newsgroups20")[0], dim=100)
    model = _fasttext("newsgroups20", epoch=25, lr=1.0)[1]
    frame, texts = short_texts().to_frame("text"), _tokenised(short_texts())

    ours, embeddings = timed(lambda: frame.select(space.embed("text")))
    theirs, vectors = timed(lambda: [model.get_sentence_vector(text) for text in texts], runs=3)
    assert embeddings.to_series().to_numpy().shape == np.shape(vectors)
    yield Result("Embed 200,000 short texts", ours, "fastText", theirs, 10)

    ours, predictions = timed(lambda: frame.select(space.predict("text")))
    theirs, (labels, _) = timed(lambda: model.predict(texts), runs=3)
    assert len(predictions) == len(labels)
    yield Result("Classify 200,000 short texts", ours, "fastText", theirs, 10)


def training_threads() -> Iterator[Result]:
    def tags(name: str) -> Any:
        return partial(lx.train_tagspace, tasks.classification(name)[0])

    cases = [
        ("lgpif", tags("lgpif"), 1),
        ("banking77", tags("banking77"), 1),
        ("newsgroups20", tags("newsgroups20"), 1.4),
        ("cooking", tags("cooking"), 1.4),
        ("fb15k237, an epoch", partial(lx.train_graphspace, tasks.graph()[0], epochs=1), 1.4),
        ("word vectors, an epoch", partial(lx.train_wordspace, corpus().to_frame(), epochs=1), 1.4),
    ]
    for name, train, target in cases:
        (two, first), (one, second) = (timed(partial(train, threads=it), runs=3) for it in (2, 1))
        assert np.array_equal(first.word_matrix, second.word_matrix)
        yield Result(f"Train on two threads, {name}", two, "one thread", one, target, "equal bits")


BENCHMARKS = [
    train_classifiers,
    train_with_hinge,
    train_word_vectors,
    embed_and_classify,
    training_threads,
]
