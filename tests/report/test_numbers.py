import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexigam.report.chart import padded
from lexigam.report.dates import date_ticks
from lexigam.report.numbers import Scale, linear_ticks, log_ticks, number, percent


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (number(1234567.8), "1,234,568"),
        (number(-0.012345), "−0.0123"),
        (number(9.999), "10.0"),
        (number(math.nan), "n/a"),
        (percent(0.0004), "<0.1%"),
        (percent(0.9999), ">99.9%"),
        (percent(0.996), "99.6%"),
        (Scale("added").size(2), "+2.00"),
        (Scale("factor").size(math.log(1.35)), "×1.35"),
        (Scale("factor").change(math.log(0.4)), "−60%"),
        (Scale("odds").size(math.log(250)), "×250"),
    ],
)
def test_formats(text, expected):
    assert text == expected


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=2))
def test_any_range_has_a_few_distinct_ticks(values):
    ticks = linear_ticks(*padded(values, 0.05))
    assert 2 <= len({text for _, text in ticks}) == len(ticks) <= 8


@given(st.floats(-1e5, 1e5), st.floats(0.01, 1e5))
def test_date_ticks_lie_within_the_axis_and_name_their_place(low, span):
    ticks = date_ticks(low, low + span)
    assert 1 <= len(ticks) <= 6
    for at, text in ticks:
        assert low - 1e-4 <= at <= low + span + 1e-4
        assert np.datetime64(text, "s").astype(int) == round(at * 86_400)


@given(st.floats(-2000, 2000), st.floats(1e-6, 2000))
def test_log_ticks_lie_within_the_axis(low, span):
    assert all(low - 1e-9 <= at <= low + span + 1e-9 for at, _ in log_ticks(low, low + span))
