"""What a reader needs beside a curve: where the data lie, and which words lie along it."""

from dataclasses import dataclass, field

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
