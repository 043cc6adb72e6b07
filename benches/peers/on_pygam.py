"""Stage 3 by pyGAM's own search."""

import numpy as np
import pygam


def smooth(x: np.ndarray, y: np.ndarray) -> pygam.LinearGAM:
    terms = pygam.terms.TermList(*(pygam.s(column, n_splines=6) for column in range(x.shape[1])))
    return pygam.LinearGAM(terms).gridsearch(x, y, progress=False)
