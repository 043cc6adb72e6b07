"""The GAM's stages and the whole fit on the claims data, and a fit of many classes."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import lexigam as lx
from cores import PROCESSES, THREADS, fastest
from harness import DATA, Result, claims, common_words, timed, vectors
from lexigam import _native
from lexigam.gam.data.families import named_family
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.folds import TEST, Folds
from lexigam.gam.fitting.selection import tolerance
from peers import on_numpy
from text_sets import SETS


def _features(texts: pl.Series, words: list[str]) -> np.ndarray:
    return vectors().similarity(texts, words).to_numpy()


def _validation_error(predict) -> float:
    frame = pl.read_parquet(DATA / "lgpif" / "validation.parquet")
    return float(np.mean((predict(frame["description"]) - np.log(frame["loss"].to_numpy())) ** 2))


def stage1() -> Iterator[Result]:
    texts, y = claims()
    builder = _native.DesignBuilder()
    similarity = _native.Similarity(vectors()._table, common_words(texts, 3), "max", None)
    builder.add_similarities(similarity, vectors()._corpus(texts), 6, 0.01)
    design, _ = builder.finish(len(y), [])
    yield _race_path(design, "gaussian", y)
    yield _race_path(design, "binomial", (y > np.median(y)).astype(float))


def _race_path(design: _native.Design, family: str, y: np.ndarray) -> Result:
    """The same design, penalties, folds and objective on both sides."""
    from peers import on_adelie

    target, splits = (
        Target(named_family(family), y, np.ones(len(y)), np.zeros(len(y))),
        Folds(5).split(len(y)),
    )
    largest = np.array(
        design.fit_path(target, splits, (0.5, 1), tolerance=tolerance(len(y))).penalties
    )
    penalties = largest * np.geomspace(1, 0.01, 40)
    blocks = [basis[codes] for codes, basis, _ in design.groups()]
    dense = on_adelie.DenseDesign(
        np.asfortranarray(np.hstack(blocks)),
        np.cumsum([0] + [block.shape[1] for block in blocks[:-1]]),
        np.array([weight for *_, weight in design.groups()]),
    )

    def objective(intercepts: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        eta = dense.matrix @ coefficients.T.astype(float) + intercepts
        loss = on_adelie.deviance(family, y[:, np.newaxis], eta).mean(axis=0) / 2
        return loss + penalties * (dense.norms(coefficients) @ dense.weights)

    ours, fit = timed(
        lambda: design.fit_path(target, splits, penalties.tolist(), tolerance=tolerance(len(y)))
    )
    fitter = on_adelie.fold_fitter([dense] * 6, y, splits == TEST, penalties, family)
    theirs = fastest(fitter, range(6), [THREADS, PROCESSES], runs=1)
    assert np.allclose(fit.errors, sum(it[2] for it in theirs.results), rtol=5e-3)
    found = objective(fit.coefficients[:, -1], fit.coefficients[:, :-1])
    excess = (found / objective(*theirs.results[0][:2]) - 1).mean()
    assert excess < 1e-4
    work = f"Stage 1, {family}, 689 words, 40 penalties, 5 folds"
    note = f"our objective differs by {excess:+.0e} on average"
    return Result(work, ours, theirs.of("adelie"), theirs.seconds, 5, note)


def stage3() -> Iterator[Result]:
    from peers import on_pygam

    texts, y = claims()
    words = common_words(texts, 3)[:100]
    x = _features(texts, words).astype(float)
    ours, gam = timed(lambda: lx.ThreeStageGAM(n_splines=6, select=False).fit(x, y).gam_, runs=3)
    theirs, peer = timed(lambda: on_pygam.smooth(x, y), runs=0)
    errors = [
        _validation_error(lambda texts, model=model: model.predict(_features(texts, words)))
        for model in (gam, peer)
    ]
    assert errors[0] <= 1.01 * errors[1]
    yield Result(
        "Stage 3, 4,991 rows, 100 terms",
        ours,
        "pyGAM `gridsearch`",
        theirs,
        10,
        "validation error {:.3f} against {:.3f}".format(*errors),
    )


def _fit_claims() -> lx.TextGAM:
    model = lx.TextGAM(vectors=vectors()).fit(*claims())
    assert model.gam_.coef_.size > 1
    return model


def _peak_megabytes() -> float:
    """Of a new process that loads the vectors from text and fits."""
    script = "import bench_gam, harness; bench_gam._fit_claims(); print(harness.peak_megabytes())"
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent))


def whole_fit() -> Iterator[Result]:
    from peers import on_adelie, on_pygam

    texts, y = claims()
    words = common_words(texts, 3)
    similarity = on_numpy.Similarity(texts, words)

    def peer_fit():
        x = similarity()
        chosen = on_adelie.select(x, y, Folds(5).split(len(y)) == TEST)
        return chosen, on_pygam.smooth(x[:, chosen], y)

    ours, model = timed(_fit_claims)
    theirs, (chosen, peer) = timed(peer_fit, runs=1)
    error = _validation_error(model.predict)
    peer_error = _validation_error(lambda texts: peer.predict(_features(texts, words)[:, chosen]))
    assert error <= 1.01 * peer_error
    note = (
        f"a new process peaks at {_peak_megabytes():.0f} MB; validation error {error:.3f} "
        f"({len(model.words_)} curves) "
        f"against {peer_error:.3f} ({len(chosen)})"
    )
    yield Result("Whole fit on the claims", ours, "NumPy, adelie and pyGAM", theirs, 10, note)


def many_classes() -> Iterator[Result]:
    """Banking77 with a number that goes with the class, and a factor that is noise."""
    texts, labels = SETS["banking77"].read("train")
    generator, classes = np.random.default_rng(0), np.unique(labels, return_inverse=True)[1]
    number, factor = generator.normal(np.sin(classes)), generator.choice([*"abcdef"], len(labels))
    table = pl.DataFrame({"text": texts, "number": number, "factor": factor})
    default_vectors = lx.WordVectors.from_pretrained()

    def fit(covariates: list[str]) -> lx.TextGAM:
        return lx.TextGAM("text", default_vectors, covariates, "multinomial").fit(table, labels)

    ours, model = timed(lambda: fit(["number", "factor"]), runs=3)
    without, plain = timed(lambda: fit([]), runs=3)
    assert model.cv_error_ < plain.cv_error_
    note = f"cross-validated deviance {model.cv_error_:.3f} against {plain.cv_error_:.3f}"
    yield Result("77 classes with two covariates", ours, "Ours without them", without, 0.5, note)
