"""What each common level of a large factor does, and whether the held-out rows bear it out."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from lexigam import _native
from lexigam.gam.fitting.significance import HeldOutTests
from lexigam.gam.fitting.word_effects import Findings, ranked_findings
from lexigam.gam.model.fitted import LEVEL_EFFECTS
from lexigam.gam.model.predictor import LinearPredictor
from lexigam.gam.terms.batch import Batch
from lexigam.gam.terms.levels import LargeFactor


def level_effects(model: LinearPredictor, batch: Batch, tests: HeldOutTests) -> pl.DataFrame:
    """The levels of one factor are one family of tests."""
    found = []
    for factor in model.chosen.of_kind(LargeFactor):
        if factor.is_column and factor.levels:
            holders, effects = _holders(factor, batch), _effects(model, factor)
            columns = {"column": factor.name, "level": factor.levels}
            items = pl.DataFrame(columns | {"n_rows": holders.sum(axis=0).astype(np.int64)})
            found.append(Findings(items, tests.evidence(holders, effects).findings(effects)))
    return ranked_findings(found, LEVEL_EFFECTS, model.outcome)


def _holders(factor: LargeFactor, batch: Batch) -> sparse.csr_array:
    common, keys = _native.level_keys(pl.Series(factor.levels)), factor.keys(batch)
    rows, order = np.flatnonzero(np.isin(keys, common)), np.argsort(common)
    places = rows, order[np.searchsorted(common, keys[rows], sorter=order)]
    return sparse.csr_array((np.ones(len(rows)), places), (len(keys), len(common)))


def _effects(model: LinearPredictor, factor: LargeFactor) -> np.ndarray:
    effects = np.zeros((len(model.components), len(factor.levels)))
    for own, component in zip(effects, model.components, strict=True):
        curves = component.stage3
        for at, term in enumerate(model.candidates.subset(component.columns)):
            if type(term) is LargeFactor and term.source == factor.source:
                own[:] = term.tabulated(partial(curves.curve, at), curves.smooths[at].shape, 0)[2]
    return effects
