"""Word vectors: reading them, looking words up, and turning texts into numbers."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

import numpy as np
import polars as pl

from lexigam import _checks, _native, storage
from lexigam._arrays import Singles
from lexigam._columns import Column, Texts, map_texts, text_series
from lexigam._files import FilePath, as_path, replacing
from lexigam._progress import progress_bar
from lexigam.errors import InputError, LexigamWarning
from lexigam.text import Tokenizer, as_tokenizer
from lexigam.vectors import hub
from lexigam.vectors.matrices import finite_singles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Method: TypeAlias = Literal["max", "sum", "mean"]


class WordVectors(storage.Storable):
    """A table with a vector for each word, and the tokenizer that finds them in a text. Immutable.

    >>> vectors = lx.WordVectors(["hail", "storm", "fire"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> vectors.nearest("hail", k=2)["word"].to_list()
    ['storm', 'fire']
    >>> vectors.embed(["Hail and fire"]).to_list()
    [[0.5, 0.5]]

    A table may have been made with other rules than the tokenizer's. With a lower-casing tokenizer,
    `paris` finds the entry `Paris`, unless there is a lower-case one. With `split="words"` and any
    table but a subword table, `embed`, `similarity` and `TextGAM` also match in these ways:

    - A token that is no entry, such as `neighbor's`, `water_damage` or `保险`, stands for its
      parts: the longest entries between apostrophes, underscores and the characters of a script
      without spaces. A trained space first tries its character ngrams.
    - `A+`, `c++` and `-5` also find the word without its sign.
    - An entry such as `x-ray`, `U.S.`, `New York` or `火灾现场` counts beside its tokens. It may
      span six tokens, but no stop word. An entry in which katakana or Latin letters follow Chinese
      characters or hiragana, such as `维生素C`, does not match as a whole.

    Args:
        words: The words. Of two equal words the first is kept.
        matrix: A row for each word; stored as float32.
        tokenizer: By default, lower-cased Unicode words.
    """

    def __init__(
        self, words: Iterable[str], matrix: Any, *, tokenizer: Tokenizer | None = None
    ) -> None:
        table = _native.Vectors(_checks.word_list("words", words), finite_singles("matrix", matrix))
        self._table = table.with_tokenizer(as_tokenizer(tokenizer)._json())

    @classmethod
    def _wrap(cls, table: _native.Vectors, tokenizer: Tokenizer | None = None) -> Self:
        vectors = cls.__new__(cls)
        vectors._table = (
            table if tokenizer is None else table.with_tokenizer(as_tokenizer(tokenizer)._json())
        )
        return vectors

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        member: str | None = None,
        limit: int | None = None,
        words: Iterable[str] | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """Read GloVe, word2vec (text or binary) or fastText `.vec` vectors, or a saved model's.

        The file may be plain, gzip or zip; its content tells the format.

        In a text file, the last `dim` fields of a line are the numbers and the rest is the word, so
        `new york 3 4` is one word. Only ASCII spaces and tabs separate fields. A word that ends in
        a number, such as `route 66`, must be followed by a tab. A wrong count of values, a value
        that is not finite or a cut-off file is an error that names the line. Words that are not
        UTF-8 are left out with a warning, and StarSpace's empty word is skipped.

        Args:
            path: The file.
            member: Which file of a zip archive, if it has several.
            limit: Read only this many words.
            words: Keep only these words, in whatever letter case the file has them.
            tokenizer: By default, lower-cased Unicode words, or the saved model's.
        """
        limit = None if limit is None else _checks.whole_number("limit", limit, 1)
        wanted = None if words is None else _checks.word_list("words", words)
        with progress_bar("Reading vectors", "B") as advance:
            table, left_out = _native.Vectors.read(as_path(path), member, limit, wanted, advance)
        if left_out:
            message = f"{path}: left out {left_out:,} of its words for not being UTF-8"
            warnings.warn(message, LexigamWarning, stacklevel=2)
        return cls._wrap(table, tokenizer)

    @classmethod
    def from_pretrained(
        cls,
        model: FilePath = hub.DEFAULT_MODEL,
        *,
        revision: str | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """The input embedding table of a Hugging Face model or a local folder. No torch is needed.

        It reads a transformer's safetensors weights and `tokenizer.json`, or the table of a
        model2vec or static sentence-transformers model. The default model is pinned to revision
        `1110a24`.

        Every word has a vector in such a subword table, though `len`, `words`, `nearest` and export
        cover only its whole-word entries. The plain mean of a word's pieces would make any two
        emoji equal, and `1.5` equal to `5.1`. So any other word is `spelling + share * pieces`,
        where both parts have unit length:

        - `spelling` sums a fixed pseudo-random vector of signs for `<word>` and for each of its
          character 3- to 5-grams.
        - `pieces` sums the unit rows of its pieces, weighted by their length, without `[UNK]` and
          single characters. `share` is the part of the word that they cover.

        A Chinese or Japanese word has half of its `spelling`, and adds the unit vector of each of
        its characters. If the model's tokenizer fails on a word, so does the call.
        """
        return cls._wrap(hub.read_input_table(model, revision), tokenizer)

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """The same vectors, not copied, with another tokenizer."""
        return self._wrap(self._table, tokenizer)

    def weighted(self, texts: Texts) -> Self:
        """The same vectors, not copied, with an `embed` that is fitted to a collection of texts.

        That `embed` weights each word by `1 + ln((1 + texts) / (1 + texts with the word))`, and
        subtracts the mean embedding of `texts`. Unrelated texts then have a cosine near 0. `save`
        keeps the weights, under hashes of the words.
        """
        if isinstance(texts, str | pl.Expr):
            raise InputError('weighted needs the texts themselves, such as df["text"]')
        return self._wrap(self._table.weighted(self._corpus(texts)))

    @property
    def is_weighted(self) -> bool:
        """Whether these vectors come from `weighted`."""
        return self._table.is_weighted

    @property
    def tokenizer(self) -> Tokenizer:
        """What splits a text before its words are looked up."""
        return Tokenizer(**json.loads(self._table.tokenizer()))

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self._table.dim

    @property
    def words(self) -> list[str]:
        """The entries, in the table's order."""
        return self._table.words()

    @property
    def matrix(self) -> Singles:
        """A read-only view with a row for each of `words`."""
        return self._table.matrix()

    def __len__(self) -> int:
        """The number of `words`."""
        return len(self._table)

    def __iter__(self) -> Iterator[str]:
        """Goes through `words`."""
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether a word has a vector. With a subword table, every word has."""
        return isinstance(word, str) and word in self._table

    def __getitem__(self, words: str | Iterable[str]) -> Singles:
        """A word's vector, or a matrix for a list of words."""
        if isinstance(words, str):
            return self._table.look_up([words]).ravel()
        return self._table.look_up(_checks.word_list("words", words))

    def __repr__(self) -> str:
        return f"WordVectors({len(self):,} words, dim={self.dim}{', weighted' * self.is_weighted})"

    def cosine(self, a: Iterable[str], b: Iterable[str]) -> Singles:
        """The cosine of each word of `a` with each word of `b`: `len(a)` by `len(b)`."""
        left, right = self[_checks.word_list("a", a)], self[_checks.word_list("b", b)]
        return _native.pairwise(left, right, "cosine")

    def nearest(self, query: str | Any, k: int = 10) -> pl.DataFrame:
        """The `k` words closest to a word (itself left out) or a vector: `word`, `similarity`."""
        k = _checks.whole_number("k", k, 1)
        own_row = self._table.row_of(query) if isinstance(query, str) else None
        vector = (
            self[[query]]
            if isinstance(query, str)
            else finite_singles("query", np.atleast_2d(query))
        )
        if vector.shape != (1, self.dim):
            raise InputError(f"query must be a word or a vector of {self.dim} values")
        rows, scores = _native.top_k(vector, self.matrix, k + 1, "cosine")
        others = rows != own_row
        words = pl.Series([self._table.word_at(row) for row in rows[others]], dtype=pl.String)
        return pl.DataFrame({"word": words, "similarity": scores[others]}).head(k)

    @overload
    def embed(self, texts: Column) -> pl.Expr: ...  # type: ignore[overload-overlap]
    @overload
    def embed(self, texts: Texts) -> pl.Series: ...
    def embed(self, texts: Column | Texts) -> pl.Expr | pl.Series:
        """The mean vector of each text's known words, as the column `<column>_embedding`.

        A repeated word counts each time, and a text with no known word gets zeros. To compare texts
        with each other, call `weighted` first.
        """
        return map_texts(texts, "_embedding", self._table.embedding())

    @overload
    def unknown_share(self, texts: Column) -> pl.Expr: ...  # type: ignore[overload-overlap]
    @overload
    def unknown_share(self, texts: Texts) -> pl.Series: ...
    def unknown_share(self, texts: Column | Texts) -> pl.Expr | pl.Series:
        """The share of each text's tokens that have no vector: `<column>_unknown_share`."""
        return map_texts(texts, "_unknown_share", self._table.unknown_share())

    @overload
    def similarity(  # type: ignore[overload-overlap]
        self,
        texts: Column,
        words: Iterable[str],
        method: Method = "max",
        epsilon: float | None = None,
    ) -> pl.Expr: ...
    @overload
    def similarity(
        self,
        texts: Texts,
        words: Iterable[str],
        method: Method = "max",
        epsilon: float | None = None,
    ) -> pl.Series: ...
    @overload
    def similarity(
        self,
        texts: Texts,
        words: Iterable[str],
        method: Method = "max",
        epsilon: float | None = None,
        *,
        sparse: Literal[True],
    ) -> csr_array: ...
    def similarity(
        self,
        texts: Column | Texts,
        words: Iterable[str],
        method: Method = "max",
        epsilon: float | None = None,
        *,
        sparse: bool = False,
    ) -> pl.Expr | pl.Series | csr_array:
        """How close each text comes to each of `words`, as the column `<column>_similarity`.

        >>> vectors = lx.WordVectors(["hail", "storm", "fire"], [[1, 0], [0.8, 0.6], [0, 1]])
        >>> vectors.similarity(["hail on the roof"], ["storm", "fire"]).to_numpy()
        array([[0.8, 0. ]], dtype=float32)

        Args:
            texts: A column name, an expression, or texts in hand.
            words: One output value for each. All must have a vector.
            method: How the cosines of a text's distinct known words are combined. A word with
                itself is exactly 1, and a zero vector has cosine 0. A text with no known word
                scores -1.
            epsilon: Scores below this become 0.
            sparse: Return a SciPy `csr_array`, in which a null text is an empty row. It needs texts
                in hand, and saves memory only with `epsilon`.
        """
        cut = None if epsilon is None else _checks.number("epsilon", epsilon)
        columns = _checks.word_list("words", words)
        similarity = _native.Similarity(self._table, columns, method, cut)
        if not sparse:
            return map_texts(texts, "_similarity", similarity.handle())
        from lexigam._sparse import sparse_rows

        return sparse_rows(texts, len(columns), lambda it: similarity.sparse(self._corpus(it)))

    def similarity_to(
        self, words: list[str], method: Method = "max", epsilon: float | None = None
    ) -> Callable[[pl.Series], Any]:
        """A function that computes `similarity` for one batch after another, and caches cosines."""
        function = _native.Similarity(self._table, words, method, epsilon).handle()
        return lambda texts: map_texts(texts, "_similarity", function)

    def count_unmatched(self, texts: pl.Series) -> int:
        """How many of the texts have no word with a vector."""
        return int((self._table.known_counts(self._corpus(texts)) == 0).sum())

    def _corpus(self, texts: object) -> _native.Corpus:
        return self._table.corpus(text_series(texts))

    def save_word2vec(self, path: FilePath) -> None:
        """Write word2vec text, which reads back to the same floats."""
        with replacing(path) as temporary:
            self._table.write_word2vec_text(temporary)

    def _contents(self) -> storage.Contents:
        return storage.contents("WordVectors", {}, vectors=self._table)

    @classmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self:
        table = file.vectors()
        if table is None:
            raise InputError("it holds no word vectors")
        return cls._wrap(table)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.from_bytes, (_native.model_bytes(self._contents()),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def as_word_vectors(source: WordVectors | FilePath | None) -> WordVectors:
    """Vectors from a file, a model folder or a hub name; the default table for `None`."""
    if isinstance(source, WordVectors):
        return source
    if source is None:
        return WordVectors.from_pretrained()
    try:
        path = as_path(source)
    except TypeError:
        raise InputError(
            f"vectors must be WordVectors, a path or a model's name, not {source!r}"
        ) from None
    return WordVectors.load(path) if names_a_file(path) else WordVectors.from_pretrained(source)


def names_a_file(path: Path) -> bool:
    """Whether a path stands for a file, and not for a model's folder or its name on the hub."""
    is_file_name = path.suffix in (".txt", ".vec", ".bin", ".gz", ".zip", ".lexigam")
    return not path.is_dir() and (path.exists() or is_file_name or path.is_absolute())


def common_words(
    vectors: WordVectors, corpus: _native.Corpus, min_texts: int, max_words: int
) -> list[str]:
    """The known words that enough texts hold, commonest first."""
    words, counts = corpus.words(), corpus.text_counts()
    is_common = counts >= _checks.whole_number("min_texts", min_texts, 1)
    usable = np.flatnonzero(is_common & vectors._table.known_words(corpus))
    ranked = sorted((-int(counts[index]), words[index]) for index in usable)
    return [word for _, word in ranked[: _checks.whole_number("max_words", max_words, 1)]]
