"""The group lasso against gglasso, and against its optimality conditions."""

import json

import numpy as np
import pytest

import lexigam as lx
from lexigam import _native
from lexigam.gam.folds import fold_ids


def test_the_least_squares_path_matches_gglasso(shared):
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
    path = design.fit_path(y, fold_ids(5, len(y), 0), reference["ls"]["lambda"], tolerance=1e-13)
    assert path["converged"]
    np.testing.assert_allclose(path["coefficients"], reference["ls"]["coef"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(path["intercepts"], reference["ls"]["intercept"], atol=1e-5, rtol=0)


def problem(rows):
    """Correlated columns with ties and gaps, and many repeated rows."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(rows, 12)) + generator.normal(size=(rows, 1))
    x[:, 3], x[::7, 4] = x[:, 3] > 0, np.nan
    x[: rows // 4] = x[-(rows // 4) :]
    y = np.sin(x[:, 0]) + x[:, 1] + x[:, 3] + generator.normal(size=rows)
    return x, y


def design_of(x):
    columns = _native.Columns()
    columns.add_numbers(x, 6, 0.01)
    return columns.take_design()


@pytest.mark.parametrize("rows", [301, 25_003])
def test_every_solution_is_optimal(rows):
    x, y = problem(rows)
    design = design_of(x)
    path = design.fit_path(y, fold_ids(3, rows, 0), (0.6, 8), tolerance=1e-11)
    assert path["sizes"][0] <= 1 < path["sizes"][-1]
    assert np.abs(path["coefficients"][0]).max() < 1e-5 < np.abs(path["coefficients"][1]).max()
    blocks = [basis[codes].astype(float) for codes, basis, _ in design.groups()]
    for penalty, intercept, coefficients in zip(
        path["penalties"], path["intercepts"], path["coefficients"], strict=True
    ):
        residual = y - intercept - np.hstack(blocks) @ coefficients
        assert abs(residual.mean()) < 1e-5
        parts = np.split(coefficients, np.cumsum(design.sizes())[:-1])
        for block, part, (*_, weight) in zip(blocks, parts, design.groups(), strict=True):
            gradient = block.T @ residual / rows
            if part.any():
                np.testing.assert_allclose(
                    gradient, penalty * weight * part / np.linalg.norm(part), atol=3e-5
                )
            else:
                assert np.linalg.norm(gradient) <= penalty * weight + 3e-5


def test_each_fold_is_a_fit_that_never_saw_its_rows():
    x, y = problem(240)
    groups, penalties = design_of(x).groups(), [0.3, 0.05]
    folds = fold_ids(np.arange(len(y)) % 9, len(y), 0)
    errors = np.zeros(2)
    for fold in range(9):
        kept = folds[0] != fold
        alone = _native.Design(
            [(codes[kept], basis.astype(float), weight) for codes, basis, weight in groups]
        )
        fit = alone.fit_path(y[kept], fold_ids(2, kept.sum(), 0), penalties, tolerance=1e-11)
        held_out = np.hstack([basis[codes[~kept]] for codes, basis, _ in groups])
        errors += (
            (y[~kept, None] - fit["intercepts"] - held_out @ fit["coefficients"].T) ** 2
        ).sum(axis=0)
    together = design_of(x).fit_path(y, folds, penalties, tolerance=1e-11)
    np.testing.assert_allclose(together["errors"], errors / len(y), rtol=1e-4)


def test_stage_two_reports_an_honest_error():
    """Weights taken from all rows would put the error well below that of the noise itself."""
    generator = np.random.default_rng(0)
    x, noise = generator.random((500, 600)), generator.normal(size=500)
    model = lx.ThreeStageGAM(n_splines=5).fit(x, 2 * x[:, :8].sum(axis=1) + noise)
    assert len(model.stage1_.selected) > 20
    assert model.stage2_.cv_error > noise.var()
