"""A transformer whose layers and tokens you choose."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, cast, overload

import numpy as np
import polars as pl

from lexigam import _checks, _native
from lexigam._arrays import Singles
from lexigam._columns import Column, Texts, as_strings
from lexigam._files import FilePath, as_path
from lexigam._progress import progress_bar
from lexigam.errors import FileError, FormatError, InputError, LexigamWarning
from lexigam.layers import words as word_forms
from lexigam.layers.pieces import PieceTokenizer
from lexigam.layers.reader import Reader
from lexigam.layers.recipe import Recipe
from lexigam.layers.rules import (
    AcrossLayers,
    AcrossTokens,
    Aggregation,
    Layers,
    TokenNames,
    token_rows,
)
from lexigam.text import Tokenizer, as_tokenizer
from lexigam.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from lexigam.layers.sentence import SentenceModel

# The tokens of a batch, and the padding that costs as much as starting another batch.
_CPU_BATCH = (512, 24)
_GPU_BATCH = (16_384, 2048)
# transformers gives 1e30 as the length of a tokenizer that states none.
_LONGEST_REAL_LIMIT = 2**32
_USUAL_LIMIT = 512


class Encoder:
    """A transformer from the Hugging Face Hub or a folder. It needs the `transformers` extra.

    >>> encoder = lx.Encoder("sentence-transformers/all-MiniLM-L6-v2")
    >>> encoder.embed(["Hydrants froze"], layers=[5, 6]).dtype
    Array(Float32, shape=(768,))

    The model runs as transformers' own code, so any layer of any architecture can be had. Text
    reaches its tokenizer unchanged. A pickle holds the settings and no weights, so a worker loads
    the model itself, at the same commit of the hub. A folder whose weights have changed since is an
    error.

    On an x86 CPU, linear layers use weights that are packed once for oneDNN. A model that reads
    those weights in other ways, such as Mamba, runs unpacked and cannot use int8. So does any model
    under a release of torch that lacks the private operators for it.

    Args:
        model: A name on the hub, or a folder. Of an encoder-decoder, the encoder is used.
        precision: "bfloat16" is faster on hardware that has it, and warns on any other. "int8" is
            the fastest on an x86 CPU, and less exact; without VNNI instructions its weights have 7
            bits. The results are always Float32.
        device: A torch device, such as "cpu" or "cuda:1". By default a GPU if there is one.
        revision: A branch, tag or commit on the hub.
        trust_remote_code: Run the Python code that the model comes with.
        max_length: The tokens that the model reads at once; by default its limit. A longer text is
            read whole, in windows that overlap by a quarter. Each token counts once, from the
            window in which it is further from the edge. Special tokens and the prompt are added to
            every window and averaged.
        batch_tokens: The tokens in a batch, which bounds the memory at work: 512, or 16,384 on a
            GPU. A model whose tokens are changed by padding, such as FNet, ConvBERT or BigBird,
            gets batches of equal length.
        progress: Whether to show progress. By default, on a terminal or in a notebook.

    Attributes:
        revision: The commit that was loaded from the hub.
        weights_digest: A hash of the weights, rounded to bfloat16, and of the vocabulary.
    """

    def __init__(
        self,
        model: FilePath,
        precision: Literal["float32", "bfloat16", "int8"] = "float32",
        *,
        device: str | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
        max_length: int | None = None,
        batch_tokens: int | None = None,
        progress: bool | None = None,
    ) -> None:
        if not isinstance(model, str | os.PathLike) or not os.fspath(model):
            raise InputError(f"model must be a name on the hub or a folder, not {model!r}")
        if not isinstance(trust_remote_code, bool):
            raise InputError(f"trust_remote_code must be True or False, not {trust_remote_code!r}")
        if batch_tokens is not None:
            batch_tokens = _checks.whole_number("batch_tokens", batch_tokens, 1, 2**32)
        self.name = str(as_path(model).resolve()) if as_path(model).is_dir() else os.fspath(model)
        self.precision = _checks.one_of("precision", precision, ("float32", "bfloat16", "int8"))
        self.progress = progress

        # First, as it explains how to install what the other imports.
        from lexigam.layers import loading  # isort: skip
        from lexigam.layers.files import ModelFiles
        from lexigam.layers.network import Network
        from lexigam.layers.sentence import read_sentence_model

        place = loading.choose_device(device, precision)
        tokenizer, weights, digest = loading.load_pretrained(
            self.name, revision, trust_remote_code, precision, place
        )
        pieces = PieceTokenizer(tokenizer, self.name)
        network = Network(weights, place, self.name, precision)
        usual_tokens, max_padding = _CPU_BATCH if place.type == "cpu" else _GPU_BATCH
        length = _window_length(max_length, pieces, network.max_positions)
        padding = 0 if network.mixes_padding else max_padding
        self._reader = Reader(pieces, network, length, batch_tokens or usual_tokens, padding)
        self._files = ModelFiles(self.name, revision)
        self.revision, self.weights_digest = self._files.revision, digest
        self._sentence_model: SentenceModel | FormatError | None
        try:
            self._sentence_model = read_sentence_model(self._files, self.n_layers, self.dim)
        except FormatError as error:
            # Raised when that embedding is asked for. The layers can be used without it.
            self._sentence_model = error
        self.device = str(place)
        self._options: dict[str, Any] = {
            "device": device,
            "revision": self.revision,
            "trust_remote_code": trust_remote_code,
            "max_length": max_length,
            "batch_tokens": batch_tokens,
            "progress": progress,
        }

    @property
    def n_layers(self) -> int:
        """The number of the last layer. Layer 0 is the input."""
        return self._reader.network.n_layers

    @property
    def dim(self) -> int:
        """The length of a token's vector in one layer."""
        return self._reader.network.dim

    @property
    def max_length(self) -> int:
        """The tokens that the model reads at once. A longer text is read in windows."""
        return self._reader.max_length

    @property
    def special_tokens(self) -> list[str]:
        """The tokens to deselect to be left with those of the text itself."""
        return list(self._reader.tokenizer.special_tokens)

    @property
    def prompts(self) -> dict[str, str]:
        """The prompts that a sentence-transformers model comes with, by name."""
        return dict(getattr(self._sentence_model, "prompts", {}))

    def __repr__(self) -> str:
        return (
            f"Encoder({self.name!r}, {self.n_layers} layers, dim={self.dim}, "
            f"{self.precision} on {self.device})"
        )

    def hidden_states(
        self, texts: Texts, layers: Layers = -2, *, prompt: str | None = None
    ) -> pl.DataFrame:
        """Every token's vector in `layers`: `text_id`, `token_id`, `token`, `layer`, `embedding`.

        Both ids are positions, from 0. A null text, or one without tokens, is one row of nulls.
        The column `last_layer` tells `aggregate_layers` which layer is -1.
        """
        recipe = self._recipe(layers, across_tokens=None, prompt=prompt)
        aggregation = cast(Aggregation, recipe.pooling)
        strings = _in_hand("texts", texts)
        lists = self._embed(recipe, strings)
        tokens = token_rows(pl.Series(np.arange(len(strings), dtype=np.int64)), lists)
        last = pl.when(pl.col("layer").is_not_null()).then(pl.lit(self.n_layers, pl.Int64))
        return _row_per_layer(tokens, aggregation).with_columns(last_layer=last)

    @overload
    def embed(  # type: ignore[overload-overlap]
        self,
        texts: Column,
        layers: Layers | Literal["auto"] = "auto",
        across_layers: AcrossLayers = "concatenate",
        across_tokens: AcrossTokens | Literal["auto"] = "auto",
        tokens_select: TokenNames = None,
        tokens_deselect: TokenNames = None,
        *,
        prompt: str | None = None,
    ) -> pl.Expr: ...
    @overload
    def embed(
        self,
        texts: Texts,
        layers: Layers | Literal["auto"] = "auto",
        across_layers: AcrossLayers = "concatenate",
        across_tokens: AcrossTokens | Literal["auto"] = "auto",
        tokens_select: TokenNames = None,
        tokens_deselect: TokenNames = None,
        *,
        prompt: str | None = None,
    ) -> pl.Series: ...
    def embed(
        self,
        texts: Column | Texts,
        layers: Layers | Literal["auto"] = "auto",
        across_layers: AcrossLayers = "concatenate",
        across_tokens: AcrossTokens | Literal["auto"] = "auto",
        tokens_select: TokenNames = None,
        tokens_deselect: TokenNames = None,
        *,
        prompt: str | None = None,
    ) -> pl.Expr | pl.Series:
        """Each text's embedding, as `<column>_embedding`.

        With no layers, pooling or tokens named, a sentence-transformers model gives its own
        embedding: its default prompt, pooling, dense modules and normalisation. A step that lexigam
        cannot follow, such as a custom module or a chat template, is an error that names it.
        Offline, a model that another program cached may lack the files that tell its kind, and then
        there is a warning.

        Otherwise this is `aggregate_layers` of `hidden_states`, without holding the states, and
        "auto" is layer -2 and the mean. With `across_tokens=None`, a text's result is a list of
        structs: `token_id`, `token`, `embedding`.

        Equal texts are encoded once; in a lazy query, once in each chunk of rows.

        Args:
            prompt: Put before each text, such as "query: ". A model's own embedding has that
                model's default prompt unless you pass another, or "". When you name layers there is
                no default, and a prompt's tokens count like any others.
        """
        recipe = self._recipe(
            layers, across_layers, across_tokens, tokens_select, tokens_deselect, prompt
        )
        strings = as_strings(texts, "_embedding")
        if isinstance(strings, pl.Series):
            return self._embed(recipe, strings)
        return strings.map_batches(
            partial(self._embed, recipe), recipe.pooling.dtype, is_elementwise=True
        )

    def word_vectors(
        self,
        words: Iterable[str] | None = None,
        *,
        corpus: Texts | None = None,
        layers: Layers = -2,
        across_layers: AcrossLayers = "concatenate",
        center: bool = False,
        tokenizer: Tokenizer | None = None,
    ) -> WordVectors:
        """The chosen layers as word vectors, for `similarity` and `TextGAM`.

        By default each entry of the model's vocabulary is read alone, and any other word is
        composed from its pieces and its spelling, as in `WordVectors.from_pretrained`.

        A word's vector is the mean of its own pieces, without special tokens. A word that is read
        alone has the pieces that it has inside a sentence. With a model such as GPT-2 it follows
        the start token, because such a model gives its first position nearly the same vector for
        any word.

        Args:
            words: Only these words, each read alone.
            corpus: Only the words of these texts, each averaged over the distinct texts it is in.
                The texts are read after the tokenizer's normalisation, with their case kept.
            layers, across_layers: As in `aggregate_layers`.
            center: Subtract the mean vector. A layer's vectors share a large common part, which
                makes the cosine of any two words high.
            tokenizer: What finds the words in a text. By default, lower-cased Unicode words.
        """
        if words is not None and corpus is not None:
            raise InputError("pass words or corpus, not both")
        aggregation, reader = self._aggregation(layers, across_layers), self._reader
        tokenizer = as_tokenizer(tokenizer)
        bar = partial(progress_bar, "Encoding", show=self.progress)

        def finish(matrix: Singles) -> Singles:
            return (
                matrix - matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
                if center
                else matrix
            )

        if corpus is not None:
            texts = _in_hand("corpus", corpus).drop_nulls().unique(maintain_order=True)
            with bar("text", len(texts)) as advance:
                words, matrix = word_forms.vectors_in_context(
                    reader, aggregation, texts, tokenizer, advance
                )
        elif words is not None:
            words = list(dict.fromkeys(_checks.word_list("words", words)))
            if not words:
                raise InputError("words is empty; leave it out for the whole vocabulary")
            with bar("word", len(words)) as advance:
                matrix = word_forms.vectors_alone(reader, aggregation, words, advance)
        else:
            with bar("piece", reader.tokenizer.size) as advance:
                matrix = word_forms.piece_vectors(reader, aggregation, advance)
            table = _native.Vectors.from_pieces(reader.tokenizer.definition(), finish(matrix))
            return WordVectors._wrap(table, tokenizer)
        return WordVectors(words, finish(matrix), tokenizer=tokenizer)

    def embed_arguments(self, **arguments: Any) -> dict[str, Any]:
        """The options of `embed` as JSON, spelt alike for any two calls that ask for the same."""
        return self._recipe(**arguments).arguments

    def digest(self) -> str:
        """A hash of the weights and settings, which can change under one name."""
        reader = self._reader
        settings = [reader.network.config, reader.tokenizer.definition(), reader.max_length]
        settings += [self.precision, self.weights_digest, *self._files.digests]
        return hashlib.sha256(
            json.dumps(settings, sort_keys=True, default=str).encode()
        ).hexdigest()

    def _aggregation(self, layers: Layers, *rules: Any) -> Aggregation:
        aggregation = Aggregation.check(
            range(self.n_layers + 1), self.dim, layers, *rules, last_layer=self.n_layers
        )
        for argument, tokens in aggregation.named_tokens.items():
            self._reader.tokenizer.check_tokens(argument, tokens)
        return aggregation

    def _recipe(
        self,
        layers: Any = "auto",
        across_layers: Any = "concatenate",
        across_tokens: Any = "auto",
        tokens_select: TokenNames = None,
        tokens_deselect: TokenNames = None,
        prompt: str | None = None,
    ) -> Recipe:
        if not isinstance(prompt, str | None):
            raise InputError(f"prompt must be a string, not {prompt!r}")
        names_nothing = (
            _is(layers, "auto")
            and _is(across_layers, "concatenate")
            and _is(across_tokens, "auto")
            and tokens_select is tokens_deselect is None
        )
        if names_nothing and (model := self._own_model()):
            recipe = self._own_recipe(model, prompt)
        else:
            aggregation = self._aggregation(
                -2 if _is(layers, "auto") else layers,
                across_layers,
                "mean" if _is(across_tokens, "auto") else across_tokens,
                tokens_select,
                tokens_deselect,
            )
            recipe = Recipe(aggregation, prompt or "", self.max_length)
        empty = self._reader.tokenizer.in_case(recipe.lowercase).texts([""], recipe.prompt)
        if empty.leading + empty.trailing >= recipe.max_length:
            raise InputError(f"prompt leaves a text no room in {recipe.max_length} tokens")
        return recipe

    def _own_model(self) -> SentenceModel | None:
        if isinstance(self._sentence_model, FormatError):
            raise FormatError(self._sentence_model) from self._sentence_model.__cause__
        if self._files.unanswered:
            warnings.warn(
                f"the hub could not be asked whether {self.name} has {self._files.unanswered[0]}, "
                "which would change its embedding; load it once with a connection, or name layers",
                LexigamWarning,
                stacklevel=4,
            )
        return self._sentence_model

    def _own_recipe(self, model: SentenceModel, prompt: str | None) -> Recipe:
        prompt = model.default_prompt if prompt is None else prompt
        pooling, length = model.pooling, self.max_length
        if prompt and not model.pools_prompt:
            pieces = self._reader.tokenizer.in_case(model.lowercase)
            pooling = replace(pooling, skipped=pieces.leading(prompt))
        if model.max_length and self._options["max_length"] is None:
            length = min(model.max_length, self._reader.network.max_positions or model.max_length)
        return Recipe(pooling, prompt, length, model.lowercase)

    def _embed(self, recipe: Recipe, texts: pl.Series) -> pl.Series:
        return recipe.embed(self._reader, texts, self.progress)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads the model itself: the same commit of the hub, or the same folder."""
        load = partial(type(self), **self._options)
        return load, (self.name, self.precision), self.weights_digest

    def __setstate__(self, weights_digest: str) -> None:
        if weights_digest != self.weights_digest:
            raise FileError(
                f"{self.name} no longer has the weights and vocabulary that it had when the "
                "encoder was pickled; restore those, or make a new Encoder"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _is(value: object, word: str) -> bool:
    """Whether `value` is this string. A plain `==` would compare an array item by item."""
    return isinstance(value, str) and value == word


def _in_hand(argument: str, texts: Texts) -> pl.Series:
    if isinstance(texts, str | pl.Expr):
        raise InputError(f'{argument} must be the texts themselves: df["text"], or ["your text"]')
    return cast(pl.Series, as_strings(texts))


def _window_length(asked: int | None, tokenizer: PieceTokenizer, positions: int | None) -> int:
    limits = [it for it in (tokenizer.max_length, positions) if it and it < _LONGEST_REAL_LIMIT]
    if asked is None:
        return min(limits, default=_USUAL_LIMIT)
    # Room for the token that may be put before a lone word, and for one piece.
    shortest = tokenizer.added_tokens + 2
    return _checks.whole_number("max_length", asked, shortest, positions or _LONGEST_REAL_LIMIT)


def _row_per_layer(tokens: pl.DataFrame, aggregation: Aggregation) -> pl.DataFrame:
    """Split each token's concatenated layers into a row for each layer."""
    layers, has_token = aggregation.layers, pl.col("token_id").is_not_null()
    numbers = pl.lit(list(layers), pl.List(pl.Int64))
    keys = tokens.drop("embedding").with_columns(layer=pl.when(has_token).then(numbers))
    keys = keys.explode("layer", empty_as_null=True)
    matrix = tokens["embedding"].drop_nulls().to_numpy().reshape(-1, aggregation.dim)
    states = pl.Series("embedding", matrix, pl.Array(pl.Float32, aggregation.dim))
    if len(states) < len(keys):
        states = states.gather(
            keys.select(pl.when(has_token).then(has_token.cum_sum() - 1)).to_series()
        )
    return keys.with_columns(states)
