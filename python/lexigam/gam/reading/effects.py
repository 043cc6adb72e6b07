"""A fitted model's curves as a frame."""

from functools import partial

import polars as pl
from scipy.special import ndtri

from lexigam._fork import require_polars_threads
from lexigam.gam.model.component import Component
from lexigam.gam.model.fitted import Fitted

_SCHEMA = pl.Schema(
    {"term": pl.String, "value": pl.Float64, "level": pl.String}
    | dict.fromkeys(("effect", "lower", "upper"), pl.Float64)
)


def effects(fitted: Fitted, points: int, width: float) -> pl.DataFrame:
    require_polars_threads()
    return fitted.outcome.stack([_curves(fitted, it, points, width) for it in fitted.components])


def _curves(fitted: Fitted, component: Component, points: int, width: float) -> pl.DataFrame:
    curves = [pl.DataFrame(schema=_SCHEMA)]
    for position, term in enumerate(fitted.candidates.subset(component.columns)):
        curve, shape = (
            partial(component.stage3.curve, position),
            component.stage3.smooths[position].shape,
        )
        values, levels, effect, error = term.tabulated(curve, shape, points)
        margin = ndtri(0.5 + width / 2) * error
        columns = [
            [term.name] * len(values),
            values,
            levels,
            effect,
            effect - margin,
            effect + margin,
        ]
        curves.append(pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), schema=_SCHEMA))
    return pl.concat(curves)
