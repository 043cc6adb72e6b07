from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import polars as pl
import pytest

import lexigam as lx

QUICK = {"penalty_ratio": 0.6, "cv": 3}
ODD_WORDS = ["<script>alert(1)</script>", "$x^$", '"it\'s"&amp;', "🔥", "火灾"]


class _Reader(HTMLParser):
    """Builds an element tree, and fails on a tag that is closed out of turn."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


class Page:
    def __init__(self, source):
        reader = _Reader()
        reader.feed(source.removeprefix("<!DOCTYPE html>").strip())
        self.source, self.root = source, reader.tree.close()
        self.text = self.text_of(self.root)

    @staticmethod
    def text_of(element):
        return " ".join("".join(element.itertext()).split())

    def rows(self, heading):
        """The cells of every table that has this column."""
        tables = [it for it in self.root.iter("table") if heading in map(self.text_of, it[0])]
        return [[self.text_of(cell) for cell in row] for table in tables for row in table[1:]]

    def figures(self):
        return {self.text_of(it.find("figcaption/b")): it for it in self.root.iter("figure")}


@pytest.fixture
def report(tmp_path):
    def write(model, *held_out):
        model.report(tmp_path / "report.html", *held_out)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


@pytest.fixture
def fragment():
    return lambda source: Page(f"<div>{source}</div>")


@pytest.fixture
def summary():
    return lambda model: Page(model._repr_mimebundle_()["text/html"])


@pytest.fixture(scope="session")
def losses():
    """Hail triples a loss and fire halves it; so do regions r0 and r1. Age adds 2% a year."""
    random, rows = np.random.default_rng(0), 1500
    cause = random.choice(["hail", "fire", "storm", "wind"], rows, p=[0.2, 0.1, 0.35, 0.35])
    fillers = [random.choice(30, random.integers(1, 9)) for _ in range(rows)]
    region = np.where(random.random(rows) < 0.6, random.choice(2, rows), random.choice(150, rows))
    age = random.uniform(0, 50, rows)
    triples = (cause == "hail") * 1 + (region == 0)
    halves = (cause == "fire") * 1 + (region == 1)
    mean = 1000 * 3.0**triples / 2.0**halves * 1.02**age
    texts = [
        " ".join([it, *(f"w{i}" for i in ids)]) for it, ids in zip(cause, fillers, strict=True)
    ]
    columns = {"text": texts, "cause": cause, "region": [f"r{it}" for it in region], "age": age}
    return pl.DataFrame(columns | {"loss": mean * random.lognormal(0, 0.2, rows)})


@pytest.fixture(scope="session")
def text_gam(vectors):
    return lambda **options: lx.TextGAM("text", vectors, **QUICK | options)


@pytest.fixture(scope="session")
def model(text_gam, losses):
    return text_gam(covariates=["region", "age"], log_target=True).fit(losses[:1200], "loss")


@pytest.fixture(scope="session")
def classifier(text_gam, losses):
    noisy = pl.when(pl.int_range(pl.len()) % 5 == 0).then(pl.col("cause").shift(-1))
    labels = losses.select(noisy.otherwise("cause").str.to_uppercase()).to_series()
    words = ["hail", "fire", "storm", "wind", "w0"]
    return text_gam(family="multinomial", words=words).fit(losses, labels)


@pytest.fixture(scope="session")
def many_classes(text_gam):
    """Too many for curves. Class k's texts hold w(100 + k)."""
    random, rows = np.random.default_rng(0), 1200
    labels = random.integers(12, size=rows)
    texts = [f"hail w{100 + k} w{random.integers(40)} w{random.integers(40)}" for k in labels]
    frame = pl.DataFrame({"text": texts, "kind": [f"k{k:02}" for k in labels]})
    return text_gam(family="multinomial").fit(frame, "kind")


@pytest.fixture(scope="session")
def intercept_only():
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        return lx.ThreeStageGAM(**QUICK).fit(np.arange(60.0)[:, None], np.tile([4.0, 6.0], 30))


@pytest.fixture(scope="session")
def odd_words():
    return ODD_WORDS


@pytest.fixture(scope="session")
def odd_model():
    """Each odd word is a term, a landmark, a level and, but for the last two, a class."""
    random, rows = np.random.default_rng(1), 200
    words = [*ODD_WORDS, *(f"w{it}" for it in range(20))]
    vectors = lx.WordVectors(words, random.normal(size=(len(words), 8)))
    texts = [f"{random.choice(ODD_WORDS)} {random.choice(words)}" for _ in range(rows)]
    frame = pl.DataFrame(
        {"text": texts, "<b>$a_$": random.choice(ODD_WORDS, rows), "$\\n$": random.random(rows)}
    )
    model = lx.TextGAM(
        "text",
        vectors,
        frame.columns[1:],
        "multinomial",
        words=ODD_WORDS,
        tokenizer=lx.Tokenizer(split="whitespace"),
        select=False,
    )
    return model.fit(frame, random.choice(ODD_WORDS[:3], rows))
