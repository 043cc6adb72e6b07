"""What a job does to a batch of rows: the base of all operations, embedding and similarity."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Literal

import polars as pl

from lexigam.models import kind_of, text_space, word_vectors_of
from lexigam.protocol import Input, Vocabulary


class Operation(ABC):
    """A model with its settings, which are JSON: the manifest records them and workers get them.

    Attributes:
        inputs: The columns that it reads, the texts first.
        vocabulary: What tells whether a text has a known word.
        takes_lines: Whether a file of no clear format may be fastText's, with a text on each line.
        bytes_per_text_byte: For a result that grows with its text.
    """

    name: str
    vocabulary: Vocabulary | None = None
    takes_lines = False
    compression: Literal["zstd", "snappy"] = "zstd"
    batch_rows, batches_at_once, shard_rows = 1 << 17, 2, 1_000_000
    bytes_per_text_byte = 0

    def __init__(self, model: Any, **settings: Any) -> None:
        self.model, self.settings = model, settings
        self.inputs = [Input(name, "text") for name in settings["text"]]

    @abstractmethod
    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The new columns. `rows` has `inputs` in order, under the table's own names."""

    def count_unmatched(self, texts: pl.Series, is_counted: pl.Series, result: pl.Series) -> int:
        """How many of the counted texts have no word that the model knows."""
        if self.vocabulary is None:
            # A transformer knows every word, but the rules may leave a text no token.
            return int((is_counted & result.is_null()).sum())
        if self.name != "explain" and (len(self.inputs) == 1 or result.dtype == pl.Array):
            # Only a text with the result of an unknown one need be tokenised again.
            found, unknown = _lead(result), _lead(self._of_unknown)
            is_counted &= found.eq_missing(unknown[:1]) | found.eq_missing(unknown[1:])
        return self.vocabulary.count_unmatched(texts.filter(is_counted))

    @cached_property
    def _of_unknown(self) -> pl.Series:
        return self.results(pl.DataFrame({"text": ["", "qzxjq"]}))[-1]


class Embed(Operation):
    # zstd takes as long as the embedding itself, to save under a tenth.
    name, compression = "embed", "snappy"

    def __init__(self, model: Any, text: list[str], rules: dict[str, Any]) -> None:
        if (kind := kind_of(model)) == "Encoder":
            # As the encoder understood them, so that two ways to name a layer are one job.
            rules = model.embed_arguments(**rules)
            # A transformer is ten thousand times slower than a table.
            self.batch_rows, self.batches_at_once, self.shard_rows = 2048, 1, 20_480
            if rules.get("across_tokens", "") in (None, "concatenate"):
                # Four bytes a value, and about four bytes of text a token.
                self.bytes_per_text_byte = model.dim * len(rules["layers"])
        else:
            self.vocabulary = model = (text_space if kind == "Space" else word_vectors_of)(model)
        super().__init__(model, text=text, rules=rules)

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return [self.model.embed(texts, **self.settings["rules"]) for texts in rows]


class CompareWithWords(Operation):
    name = "similarity"

    def __init__(self, model: Any, text: list[str], **how: Any) -> None:
        super().__init__(model, text=text, **how)
        self.vocabulary, self._similarity = model, model.similarity_to(**how)

    def results(self, rows: pl.DataFrame) -> list[pl.Series]:
        return [self._similarity(texts) for texts in rows]


def _lead(result: pl.Series) -> pl.Series:
    return result.arr.first() if result.dtype == pl.Array else result
