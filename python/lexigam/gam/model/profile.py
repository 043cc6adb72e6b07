"""Where the training rows lie along each curve and in each column."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

LEAST_TEXTS = 10
"""A word labels a curve only if this many distinct texts hold it, as a rare word may be a name."""


@dataclass(frozen=True)
class Profile:
    """A term in the training rows. Shares are of all rows.

    Attributes:
        shares: In each step of its `Shape.grid`, or in each level; less `present`.
        present: For a word, the share of texts that hold it.
        missing: The share of rows without a value.
        landmarks: For a word, other words with their cosines.
    """

    shares: list[float]
    present: float
    missing: float
    landmarks: list[tuple[str, float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """One of the user's columns in the training rows, with all its terms together.

    Attributes:
        importance: The standard deviation of its contribution, held out where that could overfit.
        means, spread: The mean of its fitted contribution to each component, and its deviation.
        edges, counts: The values up to each edge, above the last, and missing. A text has only the
            last two counts, and a large factor none.
        usual_psi: The greatest population stability index of a fold's held-out rows.
        unseen_share: The share of its words or levels that are new in held-out rows.
        word_keys: The hashes of a text's words, less the rarest.
    """

    name: str
    importance: float
    means: list[float]
    spread: float
    edges: list[float] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    usual_psi: float = 0.0
    unseen_share: float = 0.0
    word_keys: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
