import pickle
import signal
import threading
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lexigam as lx


@pytest.fixture(scope="module")
def data():
    return lx.simulate_additive(1600, 30, 6, noise=0.3, seed=1)


@pytest.fixture(scope="module")
def model(data):
    return lx.ThreeStageGAM().fit(data.X[:600], data.y[:600])


def test_it_finds_the_simulated_truth(data, model):
    assert set(data.active) <= set(model.selected_) <= set(model.stage1_.selected)
    assert len(model.selected_) <= 9
    assert np.mean((model.predict(data.X[600:]) - data.mean[600:]) ** 2) < 0.01
    assert model.stage3_.scale == pytest.approx(0.3, rel=0.1)
    importance = dict(model.terms_.select("term", "importance").iter_rows())
    for column, _, weight in data.truth[data.active].iter_rows():
        assert importance[column] == pytest.approx(abs(weight), abs=0.06)


def test_gamsim(shared):
    train, test, truth = (
        pl.read_parquet(shared / f"data/gamsim/{name}.parquet")
        for name in ("train", "test", "truth")
    )
    model = lx.ThreeStageGAM().fit(train.drop("y"), train["y"])
    true_columns = set(truth.filter(pl.col("kind") != "zero")["column"])
    assert len(true_columns) == 82
    assert true_columns <= set(model.terms_["term"])
    assert np.mean((model.predict(test) - test["y"].to_numpy()) ** 2) <= 0.030


def test_the_pygam_model_agrees_and_stays_flat(data, model, capsys):
    x = model.features(data.X) * 1.4 - 0.2
    gam = pickle.loads(pickle.dumps(model.gam_))
    np.testing.assert_allclose(gam.predict(x), model.stage3_.predict(x), atol=1e-8)
    assert np.ptp(gam.partial_dependence(0, x)[x[:, 0] > 1]) == 0
    low, high = gam.prediction_intervals(model.features(data.X[600:]), width=0.9).T
    assert 0.86 < np.mean((low < data.y[600:]) & (data.y[600:] < high)) < 0.94
    gam.summary()
    assert model.terms_["term"][0] in capsys.readouterr().out


@pytest.mark.parametrize("shrink", [True, False])
def test_pygam_finds_the_same_fit_at_our_penalties(data, shrink):
    x = data.X[:, data.active].to_numpy().copy()
    x[:, 0], x[:, 1] = x[:, 0] > 0.5, (x[:, 1] * 3).astype(int)
    model = lx.ThreeStageGAM(select=False, shrink=shrink).fit(x, data.y)
    refitted = pickle.loads(pickle.dumps(model.gam_)).fit(x, data.y)
    np.testing.assert_allclose(refitted.coef_, model.gam_.coef_, atol=1e-5)
    assert refitted.statistics_["edof"] == pytest.approx(model.stage3_.edf, abs=1e-3)


def test_settings_shape_the_stages(data):
    x, y = data.X[:600], data.y[:600]
    given = lx.ThreeStageGAM(penalties=[0.01, 0.1], adaptive_penalties=[0.001], n_splines=5).fit(
        x, y
    )
    assert given.stage1_.path["penalty"].to_list() == [0.1, 0.01]
    assert given.stage2_.penalty == 0.001
    assert len(given.gam_.coef_) == 5 * len(given.selected_) + 1
    assert len(lx.ThreeStageGAM(n_penalties=7).fit(x, y).stage1_.path) == 7


def test_the_path_runs_until_the_error_turns_up(model):
    errors = model.stage1_.path["cv_error"]
    assert errors.arg_min() < len(errors) - 1 < 119
    assert errors[-1] > errors.min() == model.stage1_.cv_error


def test_own_folds_replace_the_seed(data):
    ids = np.array(["a", "b", "c"])[np.arange(600) % 3]
    a, b = (
        lx.ThreeStageGAM(cv=cv, random_state=seed).fit(data.X[:600], data.y[:600])
        for cv, seed in [(ids, 0), (pl.Series(ids), 1)]
    )
    assert a.stage1_.path.equals(b.stage1_.path)
    assert a.null_error_ == pytest.approx(
        np.mean([(data.y[:600][ids == k] - data.y[:600][ids != k].mean()) ** 2 for k in "abc"]),
        rel=1e-5,
    )


@pytest.mark.parametrize("settings", [{}, {"select": False}, {"select": False, "shrink": False}])
def test_degenerate_columns(settings):
    generator = np.random.default_rng(0)
    smooth, two, three = (
        generator.random(300),
        generator.integers(0, 2, 300),
        generator.integers(0, 3, 300),
    )
    x = np.column_stack([np.ones(300), two, three, smooth, smooth, -smooth, np.full(300, np.nan)])
    truth = two + (three == 1) + np.sin(5 * smooth)
    model = lx.ThreeStageGAM(**settings).fit(x, truth + generator.normal(0, 0.1, 300))
    assert {1, 2} <= set(model.selected_) <= {1, 2, 3, 5}
    assert [len(smooth.means) for smooth in model.stage3_.smooths[:2]] == [2, 3]
    assert np.abs(model.predict(x) - truth).max() < 0.15


@pytest.mark.parametrize("rows", [30, 60])
def test_more_columns_than_rows(rows):
    generator = np.random.default_rng(0)
    x = generator.random((rows + 200, 100))
    y = 5 * x[:, 7] + generator.normal(0, 0.2, len(x))
    model = lx.ThreeStageGAM().fit(x[:rows], y[:rows])
    assert 7 in model.selected_
    assert model.score(x[rows:], y[rows:]) > 0.9
    with pytest.raises(lx.LexigamError, match="select=False needs more rows than columns"):
        lx.ThreeStageGAM(select=False).fit(x[:rows], y[:rows])


@pytest.mark.parametrize(
    "y", [np.random.default_rng(1).normal(size=600), np.full(600, 3.0)], ids=["noise", "constant"]
)
def test_no_signal_gives_the_mean_and_says_so(data, y, tmp_path):
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        model = lx.ThreeStageGAM().fit(data.X[:600], y)
    model.save(tmp_path / "m")
    np.testing.assert_allclose(lx.load(tmp_path / "m").predict(data.X), y.mean(), atol=1e-9)
    np.testing.assert_allclose(model.gam_.predict(model.features(data.X)), y.mean(), atol=1e-9)


def test_a_target_without_noise():
    x = np.random.default_rng(0).random((200, 3))
    np.testing.assert_allclose(
        lx.ThreeStageGAM().fit(x, 2 * x[:, 1]).predict(x), 2 * x[:, 1], atol=1e-3
    )


def test_a_rare_missing_value_gets_the_average_effect():
    generator = np.random.default_rng(0)
    x = generator.random((800, 1))
    y = 10 * x[:, 0] ** 3 + generator.normal(0, 0.1, 800)
    x[:19] = np.nan
    predictions = lx.ThreeStageGAM().fit(x, y).predict(x)
    np.testing.assert_allclose(predictions[:19], predictions[19:].mean())


def test_frames_are_matched_by_name(data, model):
    expected = model.predict(data.X.to_numpy())
    shuffled = data.X.select(reversed(data.X.columns))
    assert np.array_equal(model.predict(shuffled), expected)
    assert np.array_equal(model.predict(pd.DataFrame(shuffled.to_dict(as_series=False))), expected)
    with pytest.raises(lx.LexigamError, match="x3"):
        model.predict(data.X.drop("x3"))


def test_save_and_load(data, model, tmp_path):
    model.save(tmp_path / "m.lexigam")
    for back in (lx.load(tmp_path / "m.lexigam"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(back.predict(data.X), model.predict(data.X))
        assert back.get_params() == model.get_params()
        assert back.stage2_.path.equals(model.stage2_.path)
        assert back.terms_.equals(model.terms_)
        assert np.array_equal(back.gam_.statistics_["cov"], model.gam_.statistics_["cov"])


def test_ctrl_c_stops_a_fit(request):
    data = lx.simulate_additive(20_000, 300, 200)
    model = lx.ThreeStageGAM(cv=100, penalty_ratio=0.999, n_penalties=1000)
    began, is_over = time.process_time(), threading.Event()

    def interrupt_once_busy():
        while not is_over.wait(0.01):
            if time.process_time() > began + 1:
                return signal.raise_signal(signal.SIGINT)

    request.addfinalizer(is_over.set)
    threading.Thread(target=interrupt_once_busy).start()
    with pytest.raises(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        model.fit(data.X, data.y)
    assert not hasattr(model, "selected_")


X, Y = np.arange(20.0).reshape(10, 2), np.arange(10.0)


@pytest.mark.parametrize(
    ("settings", "x", "y", "message"),
    [
        (
            {},
            X,
            [1, 2, None, 4, None, 6, 7, 8, 9, 10],
            "null or NaN in 2 of 10 rows, first in row 2.*drop",
        ),
        ({}, X, Y[:9], "each of the 10 rows"),
        ({}, X, ["a"] * 10, "target must be"),
        ({}, np.where(X == 7, np.inf, X), Y, "infinite value in 1 of 10 rows, first in row 3"),
        ({}, pl.DataFrame({"name": [["a"]] * 10}), Y, "'name' has type List"),
        ({}, Y, Y, "rows and columns"),
        ({}, X[:0], Y[:0], "no rows"),
        ({}, X[:3], Y[:3], "5 folds need at least 5 rows"),
        ({"cv": [1, 2]}, X, Y, "cv must have one value for each"),
        ({"cv": [1] * 10}, X, Y, "2 to 100 distinct"),
        ({"n_splines": 1}, X, Y, "n_splines"),
        ({"penalties": [0]}, X, Y, "positive"),
        ({"family": "normal"}, X, Y, "family must be one of 'gaussian'"),
    ],
)
def test_bad_input_is_named(settings, x, y, message):
    with pytest.raises(lx.LexigamError, match=message):
        lx.ThreeStageGAM(**settings).fit(x, y)


def test_an_unfitted_model_says_so(tmp_path):
    for call in (lambda it: it.predict(X), lambda it: it.save(tmp_path / "m")):
        with pytest.raises(lx.LexigamError, match="not fitted"):
            call(lx.ThreeStageGAM())
