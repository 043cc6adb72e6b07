import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, ShuffleSplit

import lexigam as lx
from lexigam.gam.fitting.folds import TEST, TRAIN, Folds


def make_splits(cv, rows, classes=None, **columns):
    return Folds(cv, **columns).split(rows, classes=classes)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_a_group_is_never_split(cv):
    groups = np.random.default_rng(0).zipf(2, 600).astype(str)
    splits = make_splits(cv, 600, groups=groups)
    assert ((splits == TEST).sum(axis=0) == 1).all()
    for roles in splits:
        assert not set(groups[roles == TRAIN]) & set(groups[roles == TEST])


def test_time_only_predicts_forwards():
    days = np.random.default_rng(0).integers(0, 50, 600)
    splits = make_splits(
        4, 600, time=pl.Series([dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days])
    )
    assert len(splits) == 4
    for roles in splits:
        assert days[roles == TRAIN].max() < days[roles == TEST].min()
        assert 80 < (roles == TEST).sum() < 160


def test_classes_are_spread_evenly():
    classes = np.repeat([0, 1, 2], [585, 10, 5])
    for roles in make_splits(5, 600, classes=classes):
        assert np.bincount(classes[roles == TEST]).tolist() == [117, 2, 1]


def test_small_data_is_split_repeatedly():
    assert (len(make_splits(5, 499)), len(make_splits(5, 500))) == (15, 5)


def test_a_splitter_and_its_splits_agree():
    data = lx.simulate_additive(400, 5, 2)
    splitter = ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)
    a, b = (
        lx.ThreeStageGAM(cv=cv).fit(data.X, data.y)
        for cv in (splitter, list(splitter.split(data.y)))
    )
    assert a.stage1_.path.equals(b.stage1_.path)
    assert set(data.active) <= set(a.selected_)


def test_folds_by_group_see_through_repeated_rows():
    generator = np.random.default_rng(0)
    groups = np.arange(60).repeat(10)
    x, y = generator.random((60, 40))[groups], generator.normal(size=60)[groups]
    assert lx.ThreeStageGAM(n_penalties=20).fit(x, y).cv_error_ < 0.5 * y.var()
    with pytest.warns(lx.LexigamWarning, match="only an intercept"):
        lx.ThreeStageGAM().fit(x, y, groups=groups)


def test_dates_that_would_sort_wrongly_are_refused():
    with pytest.raises(lx.LexigamError, match="ISO date"):
        make_splits(2, 4, time=["02/01/2020", "01/02/2020", "03/01/2021", "04/01/2019"])


@pytest.mark.parametrize("family", ["binomial", "tweedie"])
def test_a_fold_without_events_is_left_out(family):
    generator = np.random.default_rng(0)
    x = generator.random((3000, 3))
    y = (generator.random(3000) < 0.3 * x[:, 0] ** 2) & (np.arange(3000) >= 500)
    with pytest.warns(lx.LexigamWarning, match="1 of 5 folds are left out"):
        model = lx.ThreeStageGAM(family).fit(x, y * 1.0, time=np.arange(3000))
    assert 0 in model.selected_
    with pytest.warns(lx.LexigamWarning, match="left out|only an intercept"):
        assert not len(lx.ThreeStageGAM(family).fit(x, 1.0 * (np.arange(3000) == 3)).selected_)


@pytest.mark.parametrize("groups", [None, np.arange(1200) // 2])
def test_equal_texts_share_a_fold(groups):
    firsts = np.arange(1200) % 600
    for roles in Folds(5, groups=groups).split(1200, firsts=firsts):
        assert np.array_equal(roles, roles[firsts])
        assert (roles == TEST).sum() == pytest.approx(240, abs=4)
