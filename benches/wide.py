"""Time every public function through each interface, on many shapes of input.

    uv run benches/wide.py [TABLE ...]

It writes the tables of docs/speed-by-shape.md. They have no peer, and show where
one cell is out of line with its neighbours.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lexigam as lx
import publish
from harness import (
    DATA,
    drawn_texts,
    duration,
    in_cyrillic,
    markdown,
    quick_time,
    short_texts,
    timed,
)

ROWS = (1, 1000, 1_000_000)
DIM = 100
THAI = (
    "ที่ การ เป็น ใน จะ มี ไม่ และ ได้ ของ ให้ ว่า ไป มา ความ คน กับ แต่ น้ำ บ้าน ไฟ ฝน ลม รถ "
    "ถนน อาหาร อร่อย มาก ราคา บริการ ร้าน โรงเรียน หลังคา เสียหาย พายุ วันนี้ ทำงาน เวลา ดี ช้า"
)
Table = Iterator[list[str]]

warnings.simplefilter("ignore", lx.LexigamWarning)


def _with_outcome(texts: pl.Series) -> pl.DataFrame:
    """Every word has an effect of its own, so that a GAM has both curves and a lexicon."""
    effects = lx.ngram_hashes(texts, 1).list.eval(pl.element().cast(pl.Int64) % 21 - 10).list.sum()
    noise = np.random.default_rng(0).normal(size=len(texts))
    return pl.DataFrame({"text": texts, "y": effects + noise})


class Models:
    """One model of each kind, for texts like `sample`."""

    def __init__(self, sample: pl.Series, words: list[str] | None = None) -> None:
        tokens = lx.tokenize(sample.head(50_000)).explode(empty_as_null=False)
        seen = tokens.value_counts(sort=True).to_series().to_list()
        words, self.columns = words or seen, seen[:150][-100:]
        generator = np.random.default_rng(0)
        self.vectors = lx.WordVectors(words, generator.standard_normal((len(words), DIM), "f4"))
        rows = sample.head(2_000_000 // int(sample.str.len_bytes().mean())).to_frame("text")
        rows = rows.with_columns(labels=pl.int_range(pl.len()) % 20)
        self.space, self.spelling = (
            lx.train_tagspace(rows, dim=DIM, epochs=1, char_ngrams=it) for it in (False, True)
        )
        self.weighted = self.vectors.weighted(rows["text"])
        self.rows = _with_outcome(rows["text"].head(2000))
        self.gam = lx.TextGAM("text", self.vectors).fit(self.rows, "y")
        self.curves = lx.TextGAM("text", self.vectors, words=self.columns, select=False)
        self.curves.fit(self.rows, "y")
        self.scorecard = self.gam.scorecard(self.rows, "y")

    def functions(self) -> dict[str, Callable[[Any], Any]]:
        return {
            "`tokenize`": lx.tokenize,
            "`ngram_hashes`": lx.ngram_hashes,
            "`WordVectors.unknown_share`": self.vectors.unknown_share,
            "`WordVectors.embed`": self.vectors.embed,
            "The same, weighted": self.weighted.embed,
            "`WordVectors.similarity`": partial(self.vectors.similarity, words=self.columns),
            "`Space.embed`": self.space.embed,
            "`Space.predict`": self.space.predict,
            "The same, character ngrams": self.spelling.predict,
            "The same, with a threshold": partial(self.space.predict, threshold=0.1),
            "`Space.scores`": self.space.scores,
            "`TextGAM.predict`": self.gam.predict,
            "The same, 100 curves and no lexicon": self.curves.predict,
            "`Scorecard.predict`": self.scorecard.predict,
        }


@cache
def _models() -> Models:
    return Models(short_texts())


def _functions() -> dict[str, Callable[[Any], Any]]:
    subwords, words = lx.WordVectors.from_pretrained(), _models().columns
    gam = lx.TextGAM("text", subwords).fit(_models().rows, "y")
    return _models().functions() | {
        "`similarity`, default vectors": partial(subwords.similarity, words=words),
        "`TextGAM.predict`, default vectors": gam.predict,
    }


def _interfaces(function: Callable[[Any], Any], texts: pl.Series) -> dict[str, Callable[[], Any]]:
    """An expression is built beforehand, as in a service that runs it again and again."""
    frame = texts.to_frame("text").with_columns(group=pl.int_range(pl.len()) // 10)
    expression, listed = function("text"), texts.to_list()
    return {
        "Eager": lambda: frame.select(expression),
        "Streaming": lambda: frame.lazy().select(expression).collect(engine="streaming"),
        "`group_by`": lambda: frame.group_by("group").agg(expression),
        "Series": lambda: function(texts),
        "List": lambda: function(listed),
    }


def interfaces() -> Table:
    functions = _functions()
    yield ["Function", *_interfaces(lx.tokenize, drawn_texts(1))]
    one_row = []
    for name, function in functions.items():
        one_row.append([quick_time(it) for it in _interfaces(function, drawn_texts(1)).values()])
        yield [name, *_times(_interfaces(function, drawn_texts(ROWS[-1])).values())]
    for name, summary in {"median": np.median, "slowest": np.max}.items():
        yield [f"One row, the {name} function", *map(duration, summary(one_row, axis=0))]


def _times(jobs: Iterable[Callable[[], Any]]) -> list[str]:
    return [duration(quick_time(job)) for job in jobs]


def _compare(cases: dict[str, tuple[Models, pl.Series]]) -> Table:
    yield ["Function", *cases]
    names = [it for it in _models().functions() if not it.startswith("The same")]
    for name in names:
        jobs = (partial(models.functions()[name], texts) for models, texts in cases.values())
        yield [name, *_times(jobs)]


def _drawn(words: pl.Series, separator: str) -> pl.Series:
    """200,000 texts of 12 words, by Zipf's law."""
    ranks = (len(words) ** np.random.default_rng(0).random(12 * 200_000)).astype(int) - 1
    return words.gather(ranks).reshape((-1, 12)).arr.join(separator)


def _chinese(characters: int) -> pl.Series:
    reviews = pl.read_parquet(DATA / "waimai_zh" / "train.parquet")["text"]
    count = int(characters / reviews.str.len_chars().mean())
    return reviews.sample(count, with_replacement=True, seed=0)


def texts() -> Table:
    """2.4 million words in each case; of Chinese, as many characters."""
    short = drawn_texts(200_000).str.to_lowercase()
    kinds = {
        "12 words": short,
        "1,200 words": drawn_texts(2000, 1200),
        "Accents": short.str.replace_all("er", "ér"),
        "Cyrillic": in_cyrillic(short),
        "HTML": "<p>" + short.str.replace(" ", " &amp; ").str.replace("s ", "&#39;s ") + "</p>",
        "Chinese": _chinese(2_400_000),
        "Thai": _drawn(pl.Series(THAI.split()), ""),
    }
    cases = {name: (Models(texts), texts) for name, texts in kinds.items()}
    words = pl.Series([f"w{index}" for index in range(1_000_000)])
    zipf = _drawn(words, " ")
    yield from _compare(cases | {"A million words": (Models(zipf, words=words.to_list()), zipf)})


def others() -> Table:
    """The functions that are not expressions."""
    models = _models()
    vectors, gam, matrix = models.vectors, models.gam, models.vectors.matrix[:100]
    words = pl.Series(models.space.words)
    generator = np.random.default_rng(0)
    numeric = lx.ThreeStageGAM(select=False).fit(generator.random((500, 10)), np.arange(500))

    def numbers(rows: int, width: int) -> np.ndarray:
        return generator.random((rows, width), "f4")

    def embedded(rows: int) -> pl.DataFrame:
        return pl.DataFrame({"embedding": numbers(rows, 100), "id": np.arange(rows)})

    def terms(rows: int) -> pl.Series:
        return words.sample(rows, with_replacement=True, seed=0)

    sparse = partial(vectors.similarity, words=models.columns, epsilon=0.5, sparse=True)
    cases = {
        "`similarity(sparse=True)`": (sparse, drawn_texts),
        "`ngram_hashes(sparse=True)`": (partial(lx.ngram_hashes, sparse=True), drawn_texts),
        "`WordVectors.weighted`": (vectors.weighted, drawn_texts),
        "`Space.embed_ngram`": (models.space.embed_ngram, terms),
        "`vectors[words]`": (vectors.__getitem__, lambda rows: terms(rows).to_list()),
        "`pairwise_similarity`, to 100": (
            partial(lx.pairwise_similarity, b=matrix),
            partial(numbers, width=100),
        ),
        "`top_k`, among 100": (partial(lx.top_k, b=matrix), partial(numbers, width=100)),
        "`neighbours`, among 100": (
            partial(lx.neighbours, among=matrix),
            lambda rows: embedded(rows).to_series(),
        ),
        "`similarity_join`, to 100": (partial(lx.similarity_join, right=embedded(100)), embedded),
        "`ThreeStageGAM.predict`": (numeric.predict, partial(numbers, width=10)),
        "`TextGAM.features`": (gam.features, drawn_texts),
        '`TextGAM.explain(by="word")`': (partial(gam.explain, by="word"), drawn_texts),
    }
    yield ["Function", *(f"{rows:,}" for rows in ROWS)]
    for name, (function, make) in cases.items():
        yield [name, *_times(partial(function, make(rows)) for rows in ROWS)]
    # A million rows of these would be 40 million contributions, or many seconds of algebra.
    for name in ("explain", "confidence_intervals", "prediction_intervals"):
        jobs = (partial(getattr(gam, name), drawn_texts(rows)) for rows in ROWS[:2])
        yield [f"`TextGAM.{name}`", *_times(jobs), ""]
    rows = models.rows.head(ROWS[1]).with_columns(labels=pl.int_range(pl.len()) % 20)
    fits = {
        "`TextGAM.fit`": partial(lx.TextGAM("text", vectors).fit, rows, "y"),
        "`TextGAM.scorecard`": partial(gam.scorecard, rows, "y"),
        "`train_tagspace`": partial(lx.train_tagspace, rows, char_ngrams=False),
        "The same, character ngrams": partial(lx.train_tagspace, rows, char_ngrams=True),
    }
    yield from ([name, "", *_times([fit]), ""] for name, fit in fits.items())
    yield ["`WordVectors.nearest`", *_times([partial(vectors.nearest, "house")]), "", ""]


def _claims(rows: int) -> pl.DataFrame:
    """A text, a factor of 1,000 levels, a date, and two numbers that interact."""
    generator, frame = np.random.default_rng(rows), _with_outcome(drawn_texts(rows))
    level, day = generator.integers(0, 1000, (2, rows))
    east, north = generator.normal(size=(2, rows))
    effects = 10 * (np.sin(level) + east * north + (day % 7 == 0))
    return frame.with_columns(
        y=pl.col("y") + effects,
        broker="broker no" + pl.Series(level).cast(pl.String),
        day=pl.Series(day + 19_000).cast(pl.Date),
        east=east,
        north=north,
    )


def tables() -> Table:
    """The model of `lx.fit`, and the join by text."""
    sizes, train = (1, 1000, 200_000), _claims(5000)

    def fit(rows: pl.DataFrame, is_ordinal: bool = False) -> lx.TextGAM:
        grades = (pl.col("y") // 15).clip(-2, 2)
        rows = rows.with_columns(grades) if is_ordinal else rows
        return lx.fit(rows, "y", family="ordinal" if is_ordinal else "gaussian", progress=False)

    model, ordinal = fit(train), fit(train, True)
    assert model.interactions_.height
    expression, same = model.predict(), lambda rows: rows
    cases = {
        "`predict`, a frame": (model.predict, same),
        "An expression": (lambda rows: rows.select(expression), same),
        "Streaming": (lambda it: it.select(expression).collect(engine="streaming"), pl.LazyFrame),
        "Records": (model.predict, pl.DataFrame.to_dicts),
        "`predict_proba`, ordinal": (ordinal.predict_proba, same),
        '`explain(by="word")`': (partial(model.explain, by="word"), same),
        "`drift`": (model.drift, same),
        "`similarity_join`, to 5,000 texts": (
            partial(lx.similarity_join, right=train, on="text"),
            same,
        ),
    }
    frames = [_claims(rows) for rows in sizes]
    yield ["Function", *(f"{rows:,}" for rows in sizes)]
    for name, (function, convert) in cases.items():
        yield [name, *_times(partial(function, convert(it)) for it in frames)]
    for name, is_ordinal in {"`lx.fit`": False, "The same, ordinal": True}.items():
        yield [
            name,
            "",
            *(duration(timed(partial(fit, it, is_ordinal), 0)[0]) for it in frames[1:]),
        ]


def commands() -> Table:
    """From Parquet to Parquet, start-up included."""
    models = _models()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("vectors", "space", "gam", "scorecard"):
            getattr(models, name).save(Path(folder, name))
        for rows in ROWS:
            drawn_texts(rows).to_frame("text").write_parquet(Path(folder, f"{rows}.parquet"))

        def run(line: str, rows: int) -> None:
            line += f" {rows}.parquet --text text --out out.parquet --overwrite"
            command = [sys.executable, "-m", "lexigam", *line.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        lines = {
            "`embed`": "embed vectors",
            "`similarity`": f"similarity vectors --words {','.join(models.columns)}",
            "`predict`, a tagspace": "predict space",
            "`predict`, a GAM": "predict gam",
            "`predict`, a scorecard": "predict scorecard",
        }
        yield ["Command", *(f"{rows:,}" for rows in ROWS)]
        for name, line in lines.items():
            yield [name, *_times(partial(run, line, rows) for rows in ROWS)]


TABLES = {it.__name__: it for it in (interfaces, texts, others, tables, commands)}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        lines = []
        for line in markdown(TABLES[name]()):
            print(line, flush=True)
            lines.append(line)
        publish.replace_section("speed-by-shape.md", name, lines)
