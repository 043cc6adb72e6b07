"""The known part of a linear predictor."""

from typing import Any

import numpy as np

from lexigam._arrays import Floats
from lexigam.errors import InputError
from lexigam.gam.data.frames import complete_numbers, refuse_rows


def total_offset(rows: int, offset: Any, exposure: Any, has_log_link: bool) -> Floats:
    """The offset plus the log of the exposure, either of which may be `None`."""
    total = np.zeros(rows) if offset is None else complete_numbers("the offset", offset, rows)
    if exposure is None:
        return total
    if not has_log_link:
        raise InputError(
            "an exposure multiplies the mean, so it needs a family with a log link; use an "
            "offset or weights"
        )
    amounts = complete_numbers("the exposure", exposure, rows)
    refuse_rows(amounts <= 0, "the exposure is 0 or less", "drop or correct those rows")
    return total + np.log(amounts)
