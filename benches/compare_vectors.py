"""Fit the text GAM with each source of word vectors, and print the table of docs/vectors.md.

    python benches/compare_vectors.py train.parquet validation.parquet --file VECTORS --cache FOLDER

The tables are Parquet or CSV. The target is modelled on the log scale. It needs the `transformers`
extra. The manual's figures are for `Data/peril.training.csv` and `Data/peril.validation.csv` of the
GitHub repository OpenActTexts/Loss-Data-Analytics, with `--text Description --target Loss`. Their
`--file` was 39,193 words of spaCy's `en_core_web_lg`, in 300 dimensions.

The source `layers` is layer -2 of all-MiniLM-L6-v2 for its whole vocabulary, `layers-centred` is
the same with `center=True`, and `context` is that layer averaged over the training texts. Making
them takes up to a minute, which is not in the time of a fit; `--cache` keeps them for the next run.
"""

import argparse
import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx
from lexigam.vectors.hub import DEFAULT_MODEL

SOURCES = ("file", "default", "train", "layers", "layers-centred", "context")
HEADER = (
    "| Source | Validation error | Range over seeds | CV error | Curves | Fit |\n"
    + "| --- " * 6
    + "|"
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n\n")[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("validation", type=Path)
    parser.add_argument("--text", default="description", help="the text column")
    parser.add_argument("--target", default="loss", help="a column of positive amounts")
    parser.add_argument("--file", type=Path, help="GloVe, word2vec or fastText vectors")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the transformer")
    parser.add_argument("--layer", type=int, default=-2)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the layers' vectors")
    parser.add_argument("--seeds", type=int, default=5, help="how many fits to average")
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    arguments = parser.parse_args()
    if "file" in arguments.sources and arguments.file is None:
        parser.error("give --file, or leave `file` out of --sources")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    return arguments


def cached(folder: Path | None, recipe: object, make: Callable[[], lx.WordVectors]):
    if folder is None:
        return make()
    path = folder / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.lexigam"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        make().save(path)
    return lx.load(path)


def word_vectors(source: str, arguments: argparse.Namespace, texts: pl.Series):
    """What `TextGAM` takes as `vectors`. Only training texts are ever read."""
    if source == "file":
        return lx.WordVectors.load(arguments.file)
    if source == "default":
        return lx.WordVectors.from_pretrained()
    if source == "train":
        return "train"
    options = {
        "layers": arguments.layer,
        "center": source == "layers-centred",
        "corpus": texts.to_list() if source == "context" else None,
    }
    return cached(
        arguments.cache,
        (arguments.model, options),
        lambda: lx.Encoder(arguments.model).word_vectors(**options),
    )


def main() -> None:
    arguments = parse_arguments()
    train, validation = (
        pl.read_csv(path, infer_schema_length=None)
        if path.suffix == ".csv"
        else pl.read_parquet(path)
        for path in (arguments.train, arguments.validation)
    )
    y, truth = (frame[arguments.target].log().to_numpy() for frame in (train, validation))
    print(HEADER)
    for source in arguments.sources:
        vectors = word_vectors(source, arguments, train[arguments.text])
        fits = []
        for seed in range(arguments.seeds):
            start = time.perf_counter()
            model = lx.TextGAM(arguments.text, vectors, random_state=seed).fit(train, y)
            seconds = time.perf_counter() - start
            error = np.mean((model.predict(validation) - truth) ** 2)
            fits.append((error, model.cv_error_, len(model.words_), seconds))
        errors, cv_errors, words, times = np.transpose(fits)
        print(
            f"| {source} | {errors.mean():.3f} | {errors.min():.3f} to {errors.max():.3f} "
            f"| {cv_errors.mean():.3f} | {words.mean():.0f} | {np.median(times):.1f} s |",
            flush=True,
        )
    print(f"| no text | {np.mean((y.mean() - truth) ** 2):.3f} | | {y.var():.3f} | 0 | |")


if __name__ == "__main__":
    main()
