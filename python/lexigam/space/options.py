"""The options of training, as keyword arguments."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Literal, TypedDict

from lexigam._columns import Column
from lexigam._files import FilePath
from lexigam.errors import InputError
from lexigam.space.model import Space
from lexigam.space.rows import Data
from lexigam.text import Tokenizer
from lexigam.vectors.word_vectors import WordVectors


class Options(TypedDict, total=False):
    """The options that every `train_*` function takes. `None` asks for the default.

    Many defaults depend on the task and on the size of the data; `Space.options` shows the values
    that were used. Below, "documents" means the tasks pair, doc, article and sentence.

    Args:
        dim: The length of the vectors: 100, or 128 for tag.
        epochs: Passes over the data: 5; 7 for word, 8 for `loss="ova"` and 10 for documents. Under
            about 2,000 rows the default rises, up to 50.
        learning_rate: It starts at 0.02 and falls linearly to 0. It starts at 0.08 for tag unless
            the loss is hinge, and at 0.1 with dot similarity.
        adagrad: Whether each row has its own sum of squared gradients. `False` is plain SGD.
        adagrad_epsilon: 1e-6, or 0.01 for tag unless the loss is hinge.
        loss: "softmax", "hinge", or "ova" (one against all), which is the default if a row has
            several labels. With ova, each label's probability is the logistic of `scale /
            temperature` times its similarity, plus an offset. A row with an empty list teaches that
            no label applies, and a row with a null list is left out.
        calibrate: Whether a tagspace fits its `temperature`, and for ova the offset, on rows that
            it has not learnt. Those are the `validation` rows, if 20 or more have a label.
            Otherwise a second model is trained alongside on 50 to 80% of the texts (at most
            100,000), and calibrated on others. The model itself keeps every row. Under about 100
            labelled rows the temperature stays 1. With `init` and no `validation`, an earlier
            tagspace of the same loss and scale keeps its calibration, as it may have learnt any of
            the rows.
        margin, max_negatives: The hinge loss is the mean over the first `max_negatives` (10) wrong
            answers that come within `margin` (0.05) of the right one.
        similarity, p: "cosine" or "dot". For dot, an embedding is its sum divided by `size**p`. The
            defaults are cosine and 0.5, or for word dot and 1.
        scale: Multiplies similarities before a softmax or a logistic: 8; 10 for page and graph; 1
            for dot; 14 for ova; and for tag with softmax 4 to 11, rising with the number of labels.
        negatives: The wrong answers that a block of up to 128 examples shares: every label if there
            are at most 1,024, and else 256; 64 for documents; 16 for word.
        batch_size: 32 to 1,024 examples, by the size of the data; 128 for documents. It also limits
            how many threads can help.
        window: How many words on each side predict a word: 5.
        subsample: word2vec's thinning of common words: 1e-4, or 100 / tokens if that is more. 0
            turns it off.
        max_context: For page, doc and article, a larger group is sampled down to this many other
            rows: 32.
        min_count, min_count_label: Rarer words and labels get no vector. Both are 1, except that
            `min_count` is 5 for word.
        ngrams, buckets: Runs of up to `ngrams` words (1) are hashed into `buckets` rows: 2^10 to
            2^20, by the size of the data.
        char_ngrams: With `(3, 5)` or `True`, a word is its own row plus those of the runs of 3 to 5
            characters in `<word>`. An unseen or rare word is the sum of its known runs, over the
            square root of their number. After training the runs are added into `word_matrix`, so a
            known word costs prediction one row. They are on for a tagspace whose texts average up
            to 100 tokens, and for any task of texts on up to a million tokens. They are off with
            `max_norm`, and for word, whose vectors they did not improve.
        max_char_ngrams: How many of the commonest runs get a row: 2^13 to 2^17, by the size of the
            data.
        idf: Whether common words start smaller and take smaller steps. On for documents, and for
            tag texts that average over 25 tokens.
        sublinear: Whether a repeated word has the weight `1 + ln(count)`. On for tag texts that
            average over 25 tokens.
        dropout_lhs, dropout_rhs: The chance to drop a feature of a query, and of an answer that is
            a text. A word's repeats go together. 0; with `char_ngrams` 0.4, except for word.
        share_embeddings: Whether queries and answers use the same rows, as they do by default.
        init_sd: The spread of the first values: 0.02; 0.04 for documents; 0.1 for tag unless the
            loss is hinge. Ngrams start at zero.
        max_norm: Caps the length of every row during training. No cap by default.
        word_weight: Trains word vectors beside the task. Every token is an example, so start near
            0.01. Off by default.
        weight: A column of row weights. Only their ratios matter.
        feature_weights: A column with a list of numbers beside each list of tokens or items. It
            applies in training only.
        validation: Held-out rows, or a share such as 0.1. Where rows have groups, a share holds out
            whole groups.
        patience: Stop after this many epochs without a lower validation loss, and keep the best
            epoch.
        max_time: Stop after this many seconds of training, not counting the reading.
        init: A `Space` or `WordVectors` to go on from. Its rows are kept, and new words and labels
            are added. The learning rate and Adagrad's sums start again.
        checkpoint: A path that is saved after every epoch, with any `{epoch}` in it replaced.
        tokenizer: By default that of `init`, or else lower-cased Unicode words.
        seed: The same seed gives the same bytes on any number of threads. A batch is scored in
            parallel against fixed weights, and one thread then updates each row, in order.
        threads: By default, as many as a batch can use.
        max_memory: The tokens are kept as 4 bytes each. Past this many bytes (1 GiB) they move to a
            nameless memory-mapped file in the system's temporary folder. The matrix, the distinct
            words and group keys, and about 40 bytes a row stay in memory.
        progress: Whether to show progress. By default, on a terminal or in a notebook.
    """

    dim: int | None
    epochs: int | None
    learning_rate: float | None
    loss: Literal["softmax", "ova", "hinge"] | None
    calibrate: bool | None
    margin: float | None
    similarity: Literal["cosine", "dot"] | None
    p: float | None
    scale: float | None
    negatives: int | None
    max_negatives: int | None
    adagrad: bool | None
    adagrad_epsilon: float | None
    idf: bool | None
    sublinear: bool | None
    batch_size: int | None
    window: int | None
    subsample: float | None
    max_context: int | None
    min_count: int | None
    min_count_label: int | None
    ngrams: int | None
    buckets: int | None
    char_ngrams: tuple[int, int] | bool | None
    max_char_ngrams: int | None
    dropout_lhs: float | None
    dropout_rhs: float | None
    share_embeddings: bool | None
    init_sd: float | None
    max_norm: float | None
    word_weight: float | None
    patience: int | None
    max_time: float | None
    seed: int | None
    threads: int | None
    max_memory: int | None
    tokenizer: Tokenizer | None
    weight: Column | None
    feature_weights: Column | None
    validation: Data | float | None
    init: Space | WordVectors | None
    checkpoint: FilePath | None
    progress: bool | None


def refuse_unknown(names: Iterable[str]) -> None:
    for name in set(names) - Options.__annotations__.keys():
        close = difflib.get_close_matches(name, Options.__annotations__, n=1)
        raise InputError(f"there is no option {name!r}" + (f"; try {close[0]!r}" if close else ""))
