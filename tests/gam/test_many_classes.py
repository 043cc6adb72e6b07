"""Classes whose covariates' curves are fitted together."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import lexigam as lx
from lexigam.gam.data.families import Gaussian, named_family
from lexigam.gam.data.target import Target
from lexigam.gam.fitting.basis import Columns
from lexigam.gam.fitting.classes import ClassColumns, MultinomialFit, fit_least_squares
from lexigam.gam.fitting.smoothing import fit_smooths
from lexigam.gam.terms.shape import Shape


def test_least_squares_together_are_those_apart():
    generator = np.random.default_rng(0)
    x = np.column_stack([generator.random(900), generator.integers(0, 4, 900)])
    x[::50, 0] = np.nan
    columns = Columns([Shape([0, 1], 8, False), Shape([-0.5, 3.5], 4, True)], x)
    weights = generator.integers(0, 3, 900).astype(float)
    means = [np.sin(k * np.nan_to_num(x[:, 0])) + 0.3 * k * (x[:, 1] == 2) + k for k in range(6)]
    targets = [Target(Gaussian(), generator.normal(it), weights, np.zeros(900)) for it in means]
    for target, found in zip(
        targets, fit_least_squares(columns, targets, shrink=True), strict=True
    ):
        alone = fit_smooths(columns, target, shrink=True, is_rough=True)
        np.testing.assert_allclose(found.eta, alone.eta, atol=1e-6)
        np.testing.assert_allclose(found.model.predict(x), found.eta, atol=1e-9)
        np.testing.assert_allclose(found.model.covariance, alone.model.covariance, atol=1e-6)


def test_the_joint_fit_reaches_the_likelihood_of_a_plain_multinomial_regression():
    """Two classes are easily confused, which makes separate steps overshoot, and one is rare."""
    generator, rows = np.random.default_rng(0), 6000
    x, scores = generator.uniform(-1, 1, rows), generator.normal(size=(4, rows))
    scores[1] = scores[0]
    eta = 2 * scores + np.outer([4, -3, 1, 6], x) + np.c_[[0, 0, 0, -8]]
    classes = (eta + generator.gumbel(size=eta.shape)).argmax(axis=0)

    def loss(eta):
        return -log_softmax(eta, axis=0)[classes, np.arange(rows)].sum()

    best = minimize(lambda it: loss(it[0] * scores + np.outer(it[1:5], x) + np.c_[it[5:]]), [0] * 9)
    shared = [ClassColumns(Columns([Shape([-1, 1], 2, False)], np.c_[x]), np.arange(4), 0)]
    target = Target(named_family("binomial"), 1.0 * (classes == 0), np.ones(rows), np.zeros(rows))
    fit = MultinomialFit(classes, scores[np.newaxis], shared, target)
    assert loss(fit.eta) == pytest.approx(best.fun, abs=2)
    curves = [model.predict(np.c_[x]) for model in fit.models().values()]
    np.testing.assert_allclose(fit.line.eta(scores[np.newaxis]) + curves, fit.eta, atol=1e-9)


def test_forty_classes_learn_a_covariate_and_gain_no_credit_from_noise(vectors):
    generator, rows = np.random.default_rng(0), 16_000
    words, age = generator.integers(0, 40, (rows, 3)), generator.random(rows)
    held = 2.0 * (words == np.arange(40)[:, None, None]).any(axis=2)
    eta = held.copy()
    eta[:8] += 3 * np.sin(np.outer(np.arange(1, 9), age))
    y = (eta + generator.gumbel(size=eta.shape)).argmax(axis=0)
    table = pl.DataFrame(
        {"text": [" ".join(f"w{it}" for it in own) for own in words], "age": age, "y": y}
        | {f"noise{it}": generator.integers(0, 12, rows).astype(str) for it in range(4)}
    )
    models = _, plain, noisy = [
        lx.TextGAM("text", vectors, it, "multinomial").fit(table[:4000], "y")
        for it in ([], ["age"], ["age", *table.columns[3:]])
    ]
    learnt, harm = np.diff([it.evaluate(table[4000:], "y")["deviance"] for it in models])
    # What the true model would lose without the age.
    chances = softmax(eta, axis=0)
    ageless = (
        softmax(held, axis=0) * (chances.mean(axis=1) / softmax(held, axis=0).mean(axis=1))[:, None]
    )
    worth = 2 * np.log(chances / ageless * ageless.sum(axis=0))[y, np.arange(rows)].mean()
    assert -learnt > 0.75 * worth
    assert noisy.cv_error_ - plain.cv_error_ == pytest.approx(harm, abs=0.02)
    assert noisy.cv_error_ > plain.cv_error_
