"""The group lasso against gglasso, and against its optimality conditions."""

import json
from dataclasses import replace

import numpy as np
import pytest

import lexigam as lx
from lexigam import _native
from lexigam.gam.data.families import named_family
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.folds import TRAIN, Folds


def plain_target(y, family="gaussian"):
    return Target(named_family(family), y.astype(float), np.ones(len(y)), np.zeros(len(y)))


@pytest.mark.parametrize(("loss", "family"), [("ls", "gaussian"), ("logit", "binomial")])
def test_the_path_matches_gglasso(shared, loss, family):
    reference = json.loads((shared / "reference/gam/gglasso_path.json").read_text())
    x, y, groups = (np.array(reference[key]) for key in ("x", "y", "group"))
    # With a code for each row, the binned form is exact.
    codes = np.arange(len(y), dtype=np.uint8)
    design = _native.Design(
        [
            (codes, np.ascontiguousarray(x[:, groups == group]), 3**0.5)
            for group in np.unique(groups)
        ]
    )
    target = plain_target(y if family == "gaussian" else y > 0, family)
    path = design.fit_path(
        target, Folds(5).split(len(y)), reference[loss]["lambda"], tolerance=1e-13
    )
    assert path.converged
    expected = np.column_stack([reference[loss]["coef"], reference[loss]["intercept"]])
    np.testing.assert_allclose(path.coefficients, expected, atol=1e-5, rtol=0)


def problem(rows, family="gaussian"):
    """Correlated columns with ties and gaps, many repeated rows, weights and offsets."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(rows, 12)) + generator.normal(size=(rows, 1))
    x[:, 3], x[::7, 4] = x[:, 3] > 0, np.nan
    x[: rows // 4] = x[-(rows // 4) :]
    offset = generator.normal(0, 0.3, rows)
    eta = np.sin(x[:, 0]) + 0.3 * x[:, 1] + x[:, 3] + offset
    draws = {
        "gaussian": generator.normal(eta),
        "binomial": generator.logistic(eta) > 0,
        "gamma": generator.exponential(np.exp(eta)),
    }
    y = draws.get(family, generator.poisson(np.exp(eta))).astype(float)
    builder = _native.DesignBuilder()
    builder.add_numbers(x, 6, 0.01)
    return builder.finish(rows, [])[0], Target(
        named_family(family, 1.5), y, generator.uniform(0.5, 2, rows), offset
    )


SCORES = {
    "gaussian": lambda y, eta: y - eta,
    "binomial": lambda y, eta: y - 1 / (1 + np.exp(-eta)),
    "poisson": lambda y, eta: y - np.exp(eta),
    "gamma": lambda y, eta: y / np.exp(eta) - 1,
    "tweedie": lambda y, eta: (y - np.exp(eta)) / np.exp(eta) ** 0.5,
    "negative_binomial": lambda y, eta: (y - np.exp(eta)) / (1 + np.exp(eta) / 1.5),
}


@pytest.mark.parametrize(
    ("rows", "family"),
    [
        (25_003, "gaussian"),
        (210_000, "gaussian"),
        (210_000, "gamma"),
        *((301, it) for it in SCORES),
    ],
)
def test_every_solution_is_optimal(rows, family):
    design, target = problem(rows, family)
    path = design.fit_path(target, Folds(3).split(rows), (0.6, 8), tolerance=1e-11)
    assert path.converged
    assert np.abs(path.coefficients[0, :-1]).max() < 1e-5 < np.abs(path.coefficients[1, :-1]).max()
    blocks = [basis[codes].astype(float) for codes, basis, _ in design.groups()]
    for penalty, coefficients in zip(path.penalties, path.coefficients, strict=True):
        eta = target.offset + coefficients[-1] + np.hstack(blocks) @ coefficients[:-1]
        scores = target.weights * SCORES[family](target.y, eta) / target.weights.sum()
        assert abs(scores.sum()) < 1e-5
        parts = np.split(coefficients, np.cumsum([block.shape[1] for block in blocks]))[:-1]
        for block, part, (*_, weight) in zip(blocks, parts, design.groups(), strict=True):
            if part.any():
                np.testing.assert_allclose(
                    scores @ block, penalty * weight * part / np.linalg.norm(part), atol=3e-5
                )
            else:
                assert np.linalg.norm(scores @ block) <= penalty * weight + 3e-5


def test_each_fold_is_a_fit_that_never_saw_its_rows():
    design, target = problem(240)
    groups, penalties = design.groups(), [0.3, 0.05]
    splits = Folds(np.arange(240) % 9).split(240)
    errors = np.zeros(2)
    for kept in splits == TRAIN:
        alone = _native.Design(
            [(codes[kept], basis.astype(float), weight) for codes, basis, weight in groups]
        )
        part = replace(
            target, y=target.y[kept], weights=target.weights[kept], offset=target.offset[kept]
        )
        fit = alone.fit_path(part, Folds(2).split(kept.sum()), penalties, tolerance=1e-11)
        held_out = np.hstack(
            [*(basis[codes[~kept]] for codes, basis, _ in groups), np.ones(((~kept).sum(), 1))]
        )
        errors += (
            target.weights[~kept]
            @ ((target.y - target.offset)[~kept, None] - held_out @ fit.coefficients.T) ** 2
        )
    together = design.fit_path(target, splits, penalties, tolerance=1e-11)
    np.testing.assert_allclose(together.errors, errors / target.weights.sum(), rtol=1e-4)


def test_stage_two_reports_an_honest_error():
    """Weights taken from all rows would put the error well below that of the noise itself."""
    generator = np.random.default_rng(0)
    x, noise = generator.random((500, 600)), generator.normal(size=500)
    model = lx.ThreeStageGAM(n_splines=5).fit(x, 2 * x[:, :8].sum(axis=1) + noise)
    assert len(model.stage1_.selected) > 20
    assert model.stage2_.cv_error > noise.var()


def test_screening_skips_no_column_that_has_an_effect_of_its_own():
    design, target = problem(3000)
    exact, screened = (
        design.fit_path(target, Folds(5).split(3000), (0.7, 30), tolerance=1e-7, screening=it)
        for it in (0.0, 0.6)
    )
    assert screened.converged
    assert screened.penalties[0] == exact.penalties[0]
    np.testing.assert_allclose(screened.errors[screened.best], exact.errors[exact.best], rtol=1e-3)
    np.testing.assert_allclose(screened.norms[:, [0, 1, 3]], exact.norms[:, [0, 1, 3]], rtol=0.05)
