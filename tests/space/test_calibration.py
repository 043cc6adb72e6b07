import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, log_loss

import lexigam as lx


def noisy(count, seed, agreement=0.7):
    """The first word names the label so often, and the others are there to be learnt by heart."""
    random = np.random.default_rng(seed)
    named = random.integers(4, size=count)
    others = (named + random.integers(1, 4, size=count)) % 4
    fillers = random.integers(3000, size=(count, 4))
    return pl.DataFrame(
        {
            "text": [
                " ".join(["abcd"[a], *map(str, b)]) for a, b in zip(named, fillers, strict=True)
            ],
            "labels": np.where(random.random(count) < agreement, named, others),
        }
    )


def mean_confidence(space, rows):
    return space.predict(rows["text"]).list.first().struct["probability"].mean()


@pytest.mark.parametrize(
    "options", [{}, {"loss": "hinge"}, {"similarity": "dot"}, {"validation": 0.3}]
)
def test_confidence_is_the_share_of_right_answers(options):
    space, test = lx.train_tagspace(noisy(12_000, 0), dim=30, **options), noisy(8000, 1)
    assert mean_confidence(space, test) == pytest.approx(space.evaluate(test)["hit@1"], abs=0.04)


def test_calibration_lowers_the_loss_and_costs_the_model_no_row():
    rows, test = noisy(4000, 0), noisy(4000, 1)
    space, plain = (lx.train_tagspace(rows, calibrate=it) for it in (None, False))
    assert plain.temperature == 1 < space.temperature
    np.testing.assert_array_equal(space.word_matrix, plain.word_matrix)
    np.testing.assert_array_equal(space.label_matrix, plain.label_matrix)
    found, before = space.evaluate(test), plain.evaluate(test)
    assert found["log_loss"] < before["log_loss"]
    assert found["calibration_error"] < before["calibration_error"] / 2


def test_repeated_rows_do_not_pass_for_new_ones():
    space, test = lx.train_tagspace(pl.concat([noisy(2000, 0)] * 4)), noisy(4000, 1)
    assert mean_confidence(space, test) == pytest.approx(space.evaluate(test)["hit@1"], abs=0.05)


def test_a_few_rows_without_a_mistake_give_no_certainty(tagspace, held_out):
    assert 0.9 < mean_confidence(tagspace, held_out) < 0.999
    assert lx.train_tagspace(noisy(30, 0)).temperature == 1


def test_the_temperature_is_saved_in_checkpoints_too_and_kept_on_resuming(tmp_path):
    rows = noisy(2000, 0)
    space = lx.train_tagspace(rows, checkpoint=tmp_path / "m")
    loaded = lx.load(tmp_path / "m")
    assert loaded.temperature == space.temperature != 1
    assert loaded.predict(rows["text"], k=4).equals(space.predict(rows["text"], k=4))
    assert lx.train_tagspace(rows, init=loaded).temperature == space.temperature
    assert lx.train_tagspace(rows, init=loaded, validation=noisy(500, 1)).temperature > 1.5


def test_evaluate_agrees_with_scikit_learn():
    space, test = lx.train_tagspace(noisy(1000, 0)), noisy(1000, 1)
    order = np.argsort(space.labels.to_numpy())
    chances = space.scores(test["text"], probabilities=True).to_numpy()[:, order]
    truth, best, top = test["labels"].to_numpy(), chances.argmax(axis=1), chances.max(axis=1)
    bins = [(top >= it / 15) & (top < (it + 1) / 15) for it in range(15)]
    gaps = [it.mean() * abs((best == truth)[it].mean() - top[it].mean()) for it in bins if it.any()]
    expected = {"log_loss": log_loss(truth, chances), "calibration_error": sum(gaps)}
    expected |= {f"{it}_f1": f1_score(truth, best, average=it) for it in ("micro", "macro")}
    found = space.evaluate(test)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_a_threshold_keeps_the_labels_that_reach_it():
    space, texts = lx.train_tagspace(noisy(1000, 0)), [*noisy(50, 1)["text"], None]
    ranked = space.predict(texts, k=None)
    assert ranked.list.len().to_list() == [4] * 50 + [None]
    for threshold in (0, 0.15, 0.6, 1):
        expected = ranked.list.filter(pl.element().struct["probability"] >= threshold)
        assert space.predict(texts, threshold=threshold).equals(expected)
        assert space.predict(texts, 2, threshold=threshold).equals(expected.list.head(2))
        query = pl.LazyFrame({"text": texts}).select(
            pl.col("text").lex.predict(space, threshold=threshold)
        )
        assert query.collect(engine="streaming").to_series().equals(expected)
    with pytest.raises(lx.LexigamError, match="threshold must be"):
        space.predict(texts, threshold=50)
