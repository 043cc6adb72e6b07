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
from cores import ALONE, PROCESSES, Timing, fastest, split
from harness import Result, corpus, timed
from interfaces import race, row_wise

warnings.filterwarnings("ignore", ".*gave no training pair")


# Of 1, 2, 3, 5, 10, 15, 25, 50 and 100, the fewest that come within a point of its best accuracy,
# with subwords where our defaults have them.
FASTTEXT_EPOCHS = {"lgpif": 2, "dekamer": 50, "banking77": 10, "cooking": 15, "newsgroups20": 5}
# fastText holds the GIL while it predicts.
_FORKED = [ALONE, PROCESSES]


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
    epochs = FASTTEXT_EPOCHS["newsgroups20"]
    ours, theirs, note = _race("newsgroups20", options, epochs)
    work = "Train with hinge loss and 50 negatives, newsgroups20"
    yield Result(work, ours, f"fastText, {epochs} epochs", theirs, 1.5, note)


def train_word_vectors() -> Iterator[Result]:
    from peers import on_gensim

    ours, vectors = timed(lambda: lx.train_wordspace(corpus().to_frame()).word_vectors(), runs=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.txt")
        path.write_text("\n".join(lx.tokenize(corpus()).list.join(" ")), "utf-8")
        theirs, keyed = timed(partial(on_gensim.train_cbow, path, pl.thread_pool_size()), runs=0)

    def quality(table: Any) -> list[float]:
        return [tasks.word_similarity(table, name) for name in ("wordsim353", "men3000")]

    found, expected = np.array(quality(vectors)), np.array(quality(keyed))
    assert (found >= expected).all()
    note = "WordSim-353 / MEN {:.3f} / {:.3f} against {:.3f} / {:.3f}".format(*found, *expected)
    yield Result("Train word vectors on the corpus", ours, "gensim CBOW", theirs, 2, note)


def _excerpts(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first runs of 12 words of each text, with its label."""
    words = pl.col("text").str.extract_all(r"[A-Za-z]+")
    runs = (rows.with_columns(words.list.slice(12 * it, 12)) for it in range(100))
    whole = pl.concat(it.filter(pl.col("text").list.len() == 12) for it in runs)
    whole = pl.concat([whole] * -(-count // len(whole))).head(count)
    return whole.with_columns(pl.col("text").list.join(" ")).rechunk()


def embed_and_classify() -> Iterator[Result]:
    from sklearn.neighbors import NearestCentroid
    from sklearn.preprocessing import normalize

    from peers import on_fasttext

    train, test = tasks.classification("newsgroups20")
    space = lx.train_tagspace(train, dim=100)
    model = on_fasttext.train(train, FASTTEXT_EPOCHS["newsgroups20"])[1]
    rows = _excerpts(test, 200_000)
    parts, labels = split(on_fasttext.tokenised(rows["text"])), rows["labels"].to_numpy()

    def result(work: str, ours: float, theirs: Timing, scores: list[float], name: str) -> Result:
        assert scores[0] >= scores[1]
        note = "{} {:.3f} against {:.3f}".format(name, *scores)
        work = f"{work} {len(rows):,} short texts"
        return Result(work, ours, theirs.of("fastText"), theirs.seconds, 10, note)

    def by_centroids(embeddings: np.ndarray) -> float:
        x, y = normalize(embeddings[:20_000]), labels[:20_000]
        return NearestCentroid().fit(x[:10_000], y[:10_000]).score(x[10_000:], y[10_000:])

    ours, found = timed(lambda: rows.select(space.embed("text")).to_series())
    theirs = fastest(
        lambda texts: np.array([model.get_sentence_vector(it) for it in texts]), parts, _FORKED, 1
    )
    scores = [by_centroids(it) for it in (found.to_numpy(), np.vstack(theirs.results))]
    yield result("Embed", ours, theirs, scores, "accuracy by class centroids")

    ours, found = timed(lambda: rows.select(space.predict("text")).to_series())
    # Its chances stay behind, as they would cost a process more to send than to compute.
    theirs = fastest(lambda texts: model.predict(texts)[0], parts, _FORKED, 1)
    expected = on_fasttext.names([it for part in theirs.results for it in part]).list.first()
    best = found.list.first().struct["label"], expected
    yield result(
        "Classify", ours, theirs, [np.mean(it.to_numpy() == labels) for it in best], "accuracy"
    )


def _f1(found: pl.Series, right: pl.Series) -> float:
    hits = found.list.set_intersection(right).list.len().sum()
    return 2 * hits / (found.list.len().sum() + right.list.len().sum())


def tag_with_threshold() -> Iterator[Result]:
    """One against all with subwords on both sides, on titles with 5% of letters mistyped."""
    from peers import on_fasttext

    train, test = tasks.classification("cooking")
    space, model = lx.train_tagspace(train), on_fasttext.train(train, 5, True, "ova")[1]
    typed, tag = tasks.mistyped(test), partial(space.predict, threshold=0.5)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, lines = (Path(folder, it) for it in ("ours", "theirs", "lines"))
        space.save(ours)
        model.save_model(str(theirs))

        def pipe(*arguments: Any) -> bytes:
            with lines.open("rb") as file:
                return subprocess.check_output([sys.executable, *arguments], stdin=file)

        for rows in (typed.head(100), pl.concat([typed] * 30)):
            shape, texts = f"{len(rows):,} texts", on_fasttext.tokenised(rows["text"])
            peer = fastest(lambda it: model.predict(it, -1, 0.5)[0], split(texts), _FORKED, 1)
            predicted, label = tag(rows["text"]), pl.element().struct["label"]
            found = predicted.list.eval(label)
            expected = on_fasttext.names([it for part in peer.results for it in part])
            scores = _f1(found, rows["labels"]), _f1(expected, rows["labels"])
            assert scores[0] >= scores[1]
            work, jobs = f"Tags from 0.5 of 735, {shape}", row_wise(tag, rows["text"])
            note = "F1 {:.3f} against {:.3f}".format(*scores)
            yield race(work, jobs, peer.of("fastText"), peer.seconds, note)

            on_fasttext.write_lines(rows, lines)
            seconds, printed = timed(partial(pipe, "-m", "lexigam", "predict", ours, "-"), runs=3)
            piped = pl.read_csv(printed)["prediction"].str.json_decode(predicted.dtype)
            assert _f1(piped.list.eval(label), found) > 0.99
            their_seconds, _ = timed(partial(pipe, "-c", on_fasttext.PIPE, theirs), runs=1)
            work = f"The same through a pipe, {shape}"
            yield Result(work, float(seconds), "fastText, one thread", float(their_seconds), 2)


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
        (two, first), (one, second) = (timed(partial(train, threads=it), runs=2) for it in (2, 1))
        assert np.array_equal(first.word_matrix, second.word_matrix)
        yield Result(f"Train on two threads, {name}", two, "one thread", one, target, "equal bits")
