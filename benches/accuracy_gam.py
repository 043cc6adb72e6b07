"""Fit the GAM's defaults beside TF-IDF, score test rows, and write docs/accuracy.md's tables.

uv run --extra transformers benches/accuracy_gam.py
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import cores
import lexigam as lx
import publish
from harness import DATA, duration, markdown, timed
from peers import on_tfidf
from text_sets import SETS, TextSet

VECTORS = lx.WordVectors.from_pretrained()
ENCODER = "sentence-transformers/all-mpnet-base-v2"
PREDICTED_WORDS = 2_000_000


def coverage(model: lx.TextGAM, rows: pl.DataFrame | pl.Series, y: np.ndarray) -> str:
    limits = (model.prediction_intervals(rows, width).T for width in (0.5, 0.8, 0.95))
    return ", ".join(f"{np.mean((low <= y) & (y <= high)):.0%}" for low, high in limits)


def megabytes(model: lx.TextGAM) -> float:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.stat().st_size / 1e6


def race(data: TextSet) -> tuple[list[str], np.ndarray]:
    """A row of the table, and both sides' seconds to fit."""
    train, test = data.read("train"), data.read(data.held_out)
    is_class = data.family != "gaussian"
    ours, model = timed(lambda: lx.TextGAM(vectors=VECTORS, family=data.family).fit(*train), 3)
    fit_peer = partial(on_tfidf.fit, is_class=is_class, has_spaces=data.has_spaces)
    theirs, peer = timed(partial(fit_peer, train.texts.to_list(), train.y), 3)
    copies = PREDICTED_WORDS // lx.tokenize(test.texts).list.len().sum() + 1
    many = pl.concat([test.texts] * copies)
    shared_out = cores.fastest(peer.predict, cores.split(many.to_list()), [cores.PROCESSES], 1)
    speedup = shared_out.seconds / timed(partial(model.predict, many), 3)[0]
    print(data.title, f"{megabytes(model):.1f} MB", "" if is_class else coverage(model, *test))
    return [
        data.title,
        f"{len(train.y):,}",
        f"{model.score(*test):.3f} ({duration(ours)})",
        f"{peer.score(test.texts.to_list(), test.y):.3f} ({duration(theirs)})",
        str(len(model.terms_)),
        f"{speedup:.0f}x",
    ], np.array([ours, theirs])


def beside_tfidf() -> Iterator[list[str]]:
    yield ["Data", "Rows", "lexigam", "TF-IDF", "Curves", "Predicting"]
    totals = np.zeros(2)
    for data in SETS.values():
        row, seconds = race(data)
        totals += seconds
        yield row
    yield ["All twelve", "", *map(duration, totals), "", ""]


def with_layers() -> Iterator[list[str]]:
    yield ["Data", "Without", "With", "With, in int8"]
    for data in (SETS["sst2"], SETS["lgpif"]):
        train, test = data.read("train"), data.read(data.held_out)
        model = lx.TextGAM(vectors=VECTORS, family=data.family, progress=False)
        row = [data.title, f"{model.fit(*train).score(*test):.3f}"]
        for precision in ("float32", "int8"):
            model.encoder = lx.Encoder(ENCODER, precision, device="cpu", progress=False)
            start = time.perf_counter()
            model.fit(*train)
            seconds = time.perf_counter() - start
            row.append(f"{model.score(*test):.3f} ({duration(seconds)})")
        yield row


def amounts() -> Iterator[list[str]]:
    yield ["Data and family", "Deviance removed", "Predicted over actual", "Coverage"]
    claims = ("lgpif", "validation", "description", "loss")
    storms = ("storms", "test", "text", "y")
    for title, (folder, held_out, text, target), settings in [
        ("Claims, `log_target`", claims, {"log_target": True}),
        ("Claims, gamma", claims, {"family": "gamma"}),
        ("The same, with the peril", claims, {"family": "gamma", "covariates": ["peril"]}),
        ("Storm damage, Tweedie", storms, {"family": "tweedie"}),
        (
            "The same, with type, state and magnitude",
            storms,
            {"family": "tweedie", "covariates": ["event_type", "state", "magnitude"]},
        ),
    ]:
        train, test = (
            pl.read_parquet(DATA / folder / f"{it}.parquet") for it in ("train", held_out)
        )
        models = [
            lx.TextGAM(text, VECTORS, random_state=it, **settings).fit(train, target)
            for it in range(5)
        ]
        removed = [it.evaluate(test, target)["deviance_explained"] for it in models]
        prices = np.array([it.predict(test) for it in models])
        print(title, f"highest over lowest seed: {np.median(prices.max(0) / prices.min(0)):.2f}")
        yield [
            title,
            f"{min(removed):.2f} to {max(removed):.2f}",
            f"{prices.mean() / test[target].mean():.2f}",
            coverage(models[0], test, test[target].to_numpy()),
        ]


def scorecard() -> Iterator[list[str]]:
    yield ["Model", "Cross-validated", "Test rows"]
    train, test = (pl.read_parquet(DATA / f"lgpif/{it}.parquet") for it in ("train", "validation"))
    model = lx.TextGAM("description", VECTORS, log_target=True).fit(train, "loss")
    for title, it in (("Scorecard", model.scorecard(train, "loss")), ("`TextGAM`", model)):
        scores = it.evaluate(test, "loss")
        yield [title, f"{it.cv_error_:.2f}", f"{scores['deviance']:.2f}"]
    yield ["The mean alone", f"{model.null_error_:.2f}", f"{scores['null_deviance']:.2f}"]


def main() -> None:
    warnings.simplefilter("ignore", lx.LexigamWarning)
    sections = {
        "sets": beside_tfidf(),
        "amounts": amounts(),
        "scorecard": scorecard(),
        "layers": with_layers(),
    }
    for name, rows in sections.items():
        lines = list(markdown(rows))
        print(*lines, sep="\n")
        publish.replace_section("accuracy.md", name, lines)

    train, test = (pl.read_parquet(DATA / "gamsim" / f"{it}.parquet") for it in ("train", "test"))
    numeric = lx.ThreeStageGAM().fit(train.drop("y"), train["y"])
    error = numeric.evaluate(test, test["y"])["deviance"]
    print(f"gamsim: squared error {error:.4f}, {len(numeric.selected_)} columns")


if __name__ == "__main__":
    main()
