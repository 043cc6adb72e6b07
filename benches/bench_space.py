"""StarSpace beside fastText and gensim. Our times include tokenising; the peers' do not."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx
import space_tasks as tasks
from harness import Result, corpus, short_texts, timed
from interfaces import race, row_wise

warnings.filterwarnings("ignore", ".*gave no training pair")


# Of 1, 2, 3, 5, 10, 15, 25, 50 and 100, the fewest that come within a point of its best accuracy,
# with subwords where our defaults have them.
FASTTEXT_EPOCHS = {"lgpif": 2, "dekamer": 50, "banking77": 10, "cooking": 15, "newsgroups20": 5}


def _race(name: str, options: dict[str, Any], epochs: int) -> tuple[float, float, str]:
    from peers import on_fasttext

    train, test = tasks.classification(name)
    ours, space = timed(lambda: lx.train_tagspace(train, **options), runs=3)
    subwords = bool(space.options["char_ngrams"])
    theirs, model = on_fasttext.train(train, epochs, subwords)
    accuracy, their_accuracy = space.evaluate(test)["hit@1"], on_fasttext.accuracy(model, test)
    assert accuracy >= their_accuracy
    note = f"accuracy {accuracy:.3f} against {their_accuracy:.3f}"
    return ours, theirs, note + "; subwords on both sides" * subwords


def train_classifiers() -> Iterator[Result]:
    cases = [(name, {}, epochs) for name, epochs in FASTTEXT_EPOCHS.items()]
    cases += [("lgpif", {"char_ngrams": False}, 2), ("banking77", {"char_ngrams": False}, 3)]
    for name, options, epochs in cases:
        ours, theirs, note = _race(name, options, epochs)
        work = f"Train a classifier, {name}" + ", `char_ngrams=False`" * bool(options)
        yield Result(work, ours, f"fastText, {epochs} epochs", theirs, 3, note)


def train_with_hinge() -> Iterator[Result]:
    options = {"loss": "hinge", "negatives": 50, "epochs": 5}
    ours, theirs, note = _race("newsgroups20", options, 5)
    work = "Train with hinge loss and 50 negatives, newsgroups20"
    yield Result(work, ours, "fastText, 5 epochs", theirs, 1.5, note)


def train_word_vectors() -> Iterator[Result]:
    from peers import on_gensim

    frame, tokens = corpus().to_frame(), lx.tokenize(corpus()).to_list()
    ours, vectors = timed(lambda: lx.train_wordspace(frame).word_vectors(), runs=1)
    theirs, keyed = timed(partial(on_gensim.train_cbow, tokens, pl.thread_pool_size()), runs=1)

    def quality(table: Any) -> list[float]:
        return [tasks.word_similarity(table, name) for name in ("wordsim353", "men3000")]

    found, expected = np.array(quality(vectors)), np.array(quality(keyed))
    assert (found >= expected).all()
    note = "WordSim-353 / MEN {:.3f} / {:.3f} against {:.3f} / {:.3f}".format(*found, *expected)
    yield Result("Train word vectors on the corpus", ours, "gensim CBOW", theirs, 2, note)


def embed_and_classify() -> Iterator[Result]:
    from peers import on_fasttext

    train = tasks.classification("newsgroups20")[0]
    space, model = lx.train_tagspace(train, dim=100), on_fasttext.train(train, 5)[1]
    frame, texts = short_texts().to_frame("text"), on_fasttext.tokenised(short_texts())

    ours, embeddings = timed(lambda: frame.select(space.embed("text")))
    theirs, vectors = timed(lambda: [model.get_sentence_vector(text) for text in texts], runs=3)
    assert embeddings.to_series().to_numpy().shape == np.shape(vectors)
    yield Result("Embed 200,000 short texts", ours, "fastText", theirs, 10)

    ours, predictions = timed(lambda: frame.select(space.predict("text")))
    theirs, (labels, _) = timed(lambda: model.predict(texts), runs=3)
    assert len(predictions) == len(labels)
    yield Result("Classify 200,000 short texts", ours, "fastText", theirs, 10)


def tag_with_threshold() -> Iterator[Result]:
    """One against all with subwords on both sides, on titles with 5% of letters mistyped."""
    from peers import on_fasttext

    train, test = tasks.classification("cooking")
    space, model = lx.train_tagspace(train), on_fasttext.train(train, 1, True, "ova")[1]
    typed = tasks.mistyped(test)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, lines = (Path(folder, it) for it in ("ours", "theirs", "lines"))
        space.save(ours)
        model.save_model(str(theirs))

        def pipe(*arguments: Any) -> int:
            with lines.open("rb") as file:
                return subprocess.check_output([sys.executable, *arguments], stdin=file).count(
                    b"\n"
                )

        for rows in (typed.head(100), pl.concat([typed] * 30)):
            shape, texts = f"{len(rows):,} texts", on_fasttext.tokenised(rows["text"])
            jobs = row_wise(partial(space.predict, threshold=0.5), rows["text"])
            their_job = partial(model.predict, texts, k=-1, threshold=0.5)
            yield race(f"Tags from 0.5 of 735, {shape}", jobs, "fastText", their_job)

            on_fasttext.write_lines(rows, lines)
            job = partial(pipe, "-m", "lexigam", "predict", ours, "-")
            their_job = partial(pipe, "-c", on_fasttext.PIPE, theirs)
            assert job() - 1 == their_job() == len(rows)
            yield race(f"The same through a pipe, {shape}", {"command": job}, "fastText", their_job)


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
